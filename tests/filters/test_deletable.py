import collections
import math

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import bloomx
from bloomx import DeletableBloomFilter, sizing

from support import variants
from support.variants import NUMBERS, TEXTS, bit_section, forged, padded, stored_payload


@pytest.mark.parametrize("keys", [NUMBERS, TEXTS], ids=["numbers", "texts"])
@pytest.mark.parametrize(("m", "k", "regions"), [(30_000, 5, 10_000), (9001, 9, 9001), (70, 2, 1)])
def test_follows_the_specification(keys, m, k, regions):
    f = DeletableBloomFilter.from_size(m, k, regions=regions, seed=2)
    model = variants.Deletable(2, m, k, regions)
    assert variants.stored_fields(f) == (m, k, regions)
    variants.assert_follows(f, model, keys)
    assert f.remove_many(keys).tolist() == [model.remove(key) for key in keys]
    assert stored_payload(f) == model.payload()


def test_worked_example_of_schierz():
    x, y = variants.key_with_probes([2, 8], 10), variants.key_with_probes([2, 5], 10)
    f = DeletableBloomFilter.from_size(10, 2, regions=5)
    f.update([x, y])
    assert stored_payload(f) == padded(bit_section([2, 5, 8], 10), bit_section([1], 5))
    assert f.remove(x)
    assert stored_payload(f) == padded(bit_section([2, 5], 10), bit_section([1], 5))
    assert (x in f, y in f) == (False, True)


@pytest.mark.parametrize(
    ("m", "regions", "k", "n", "predicted", "simulated"),
    [
        (216, 24, 5, 22, 0.8024, 0.786),
        (180, 60, 5, 22, 0.9326, 0.930),
        (96_000, 9600, 7, 10_000, 0.4995, 0.502),
        (96_000, 24_000, 7, 10_000, 0.8995, 0.898),
        (160_000, 8000, 5, 10_000, 0.8733, 0.874),
    ],
)
def test_prediction_matches_measurement(m, regions, k, n, predicted, simulated):
    assert sizing.deletability(m, k, n, regions=regions) == pytest.approx(predicted, abs=5e-5)
    shares = []
    for seed in range(1000 if n < 100 else 10):
        f = DeletableBloomFilter.from_size(m, k, regions=regions, seed=seed)
        f.update(np.arange(n))
        shares.append(f.remove_many(np.arange(n)).mean())
    assert np.mean(shares) == pytest.approx(simulated, abs=0.012)


@pytest.mark.parametrize(
    ("rate", "wanted"), [(0.01, 0.49), (0.01, 0.9), (0.01, 0.999), (0.3, 0.9), (1e-6, 0.5)]
)
def test_regions_are_as_few_as_give_the_wanted_deletability(rate, wanted):
    n = 50_000
    f = DeletableBloomFilter.from_keys(np.arange(n), rate, deletability=wanted)
    wider = math.ceil(f.num_bits / (math.ceil(f.num_bits / f.regions) + 1))
    assert (
        sizing.deletability(f.num_bits, f.num_hashes, n, regions=wider) < wanted <= f.deletability
    )
    assert variants.measured_rate(f, 100_000) <= rate + variants.noise(rate, 100_000)
    gone = f.remove_many(np.arange(n))
    assert gone.mean() == pytest.approx(f.deletability, abs=0.01)
    assert (f.contains_many(np.arange(n)) == ~gone).all()


def test_a_false_positive_that_is_added_survives_the_removal_of_the_others():
    f = DeletableBloomFilter.from_keys(range(100), 0.05)
    twin = next(key for key in range(100, 10_000) if key in f)
    assert not f.add(twin)
    f.remove_many(range(100))
    assert twin in f


def test_merging_equals_adding_to_one_filter():
    a, b, both = (DeletableBloomFilter(3000) for _ in range(3))
    a.update(range(1500))
    b.update(range(1000, 2500))
    both.update([*range(1500), *range(1000, 2500)])
    assert a | b == both
    a |= b
    a.remove_many(range(1500))
    assert a.contains_many(range(1000, 2500)).all()


def test_a_merge_that_is_cut_short_leaves_removal_safe():
    class Interrupting(np.ndarray):
        def __array_ufunc__(self, *args, **options):
            raise KeyboardInterrupt

    f, other = DeletableBloomFilter(1000), DeletableBloomFilter.from_keys(range(1000))
    bits, flags = other._sections
    other._sections = bits, flags.view(Interrupting)
    with pytest.raises(KeyboardInterrupt):
        f.merge(other)
    kept = f.contains_many(range(500, 1000))
    f.remove_many(range(500))
    assert (f.contains_many(range(500, 1000)) == kept).all()


def test_has_no_intersection():
    with pytest.raises(TypeError):
        DeletableBloomFilter(10) & DeletableBloomFilter(10)


class Multiset(RuleBasedStateMachine):
    keys = st.lists(st.integers(0, 80), max_size=6)

    @initialize(m=st.integers(1, 300), k=st.integers(1, 5), width=st.integers(1, 9))
    def make(self, m, k, width):
        self.empty = DeletableBloomFilter.from_size(m, k, regions=math.ceil(m / width))
        self.filter, self.counts = self.empty.copy(), collections.Counter()

    @rule(keys=keys)
    def add(self, keys):
        self.filter.update(keys)
        self.counts.update(keys)

    @rule(keys=keys)
    def merge(self, keys):
        other = self.empty.copy()
        other.update(keys)
        self.filter.merge(other)
        self.counts.update(keys)

    @precondition(lambda self: +self.counts)
    @rule(data=st.data())
    def remove(self, data):
        key = data.draw(st.sampled_from(sorted(+self.counts)))
        gone = self.filter.remove(key)
        assert gone == (key not in self.filter)
        self.counts[key] -= 1

    @rule(key=st.integers(100, 200))
    def remove_absent(self, key):
        before = self.filter.copy()
        assert key in before or (not self.filter.remove(key) and self.filter == before)

    @rule()
    def reload(self):
        self.filter = bloomx.from_bytes(self.filter.to_bytes())

    @invariant()
    def loses_no_key(self):
        assert all(key in self.filter for key in +self.counts)


TestMultiset = Multiset.TestCase
TestMultiset.settings = settings(
    max_examples=40, stateful_step_count=25, derandomize=True, deadline=None, database=None
)


def test_bad_options():
    for wanted in (0, 1, math.nan):
        with pytest.raises(ValueError, match="deletability"):
            DeletableBloomFilter(100, deletability=wanted)
    for regions in (0, 101):
        with pytest.raises(ValueError, match="regions"):
            DeletableBloomFilter.from_size(100, 3, regions=regions)


def test_invalid_files_are_refused():
    f = DeletableBloomFilter.from_size(10, 2, regions=5)
    files = [forged(f, fields) for fields in [(10, 2), (10, 2, 0), (10, 2, 11)]]
    files.append(forged(f, payload=padded(bit_section([], 10), bit_section([5], 5))))
    for data in files:
        with pytest.raises(bloomx.FormatError):
            bloomx.from_bytes(data)
