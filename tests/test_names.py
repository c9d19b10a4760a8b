"""What the submodules have in common with the filters."""

import inspect

import pytest

from bloomx.apps import DocumentComparer
from bloomx.apps.network import ResourceRouter, SummaryCache
from bloomx.ring import HashRing
from bloomx.similarity import BitSampling, Hyperplanes, MinHash

from support.children import run_python

SUBJECTS = {
    "node": [HashRing.add, HashRing.remove],
    "resource": [ResourceRouter.add, ResourceRouter.remove],
    "neighbour": [
        *(ResourceRouter.advertise, ResourceRouter.receive, ResourceRouter.forget),
        *(SummaryCache.receive, SummaryCache.forget),
    ],
    "a b": [
        *(DocumentComparer.compare, MinHash.estimated_jaccard, MinHash.union),
        *(Hyperplanes.estimated_angle, Hyperplanes.estimated_cosine, BitSampling.estimated_hamming),
    ],
}


@pytest.mark.parametrize("names", SUBJECTS)
def test_like_arguments_have_one_name_and_are_positional(names):
    for method in SUBJECTS[names]:
        parameters = inspect.signature(method).parameters.values()
        positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]
        assert positional == ["self", *names.split()], method


def test_the_network_models_load_on_first_use():
    code = """
        print(hasattr(bloomx.apps, "other"), "bloomx.apps.network" in sys.modules)
        print(bloomx.apps.network.Trip.__name__)
    """
    assert run_python(code).split() == ["False", "False", "Trip"]
