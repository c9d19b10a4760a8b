import pickle

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bloomx
import bloomx.dask

from support.dask_keys import FORMS, MERGING_FILTERS, in_form, repeating_numbers

TEMPLATES = {kind.__name__: lambda kind=kind: kind(2000, seed=5) for kind in MERGING_FILTERS} | {
    "CountMinSketch": lambda: bloomx.CountMinSketch(0.01, 0.01, seed=5),
    "16-bit counters": lambda: bloomx.CountingBloomFilter(2000, counter_bits=16),
    "exact geometry": lambda: bloomx.BloomFilter.from_size(10_001, 3, scheme="murmur3_32"),
}


def test_every_kind_that_merges_is_tested():
    merging = {name for name in bloomx.__all__ if hasattr(getattr(bloomx, name), "merge")}
    assert merging <= {*TEMPLATES, "ExactSet"}


@pytest.mark.parametrize("held", [[], [1, 1, 9999]], ids=["empty", "holding keys"])
@pytest.mark.parametrize("make", TEMPLATES.values(), ids=TEMPLATES)
def test_each_kind_gets_the_bytes_of_a_local_build(make, held):
    numbers, template = repeating_numbers(), make()
    template.update(held)
    before, local = template.to_bytes(), template.copy()
    local.update(numbers)
    keys = da.from_array(numbers, chunks=90)
    built = bloomx.dask.build(template, keys, partitions_per_task=2, split_every=2)
    assert built.compute().to_bytes() == built.compute().to_bytes() == local.to_bytes()
    assert template.to_bytes() == before


def test_an_exact_set_is_built_and_asked_but_is_no_shard():
    numbers, template = repeating_numbers(), bloomx.ExactSet.from_keys([-1])
    keys = da.from_array(numbers, chunks=90)
    built = bloomx.dask.build(template, keys, partitions_per_task=2, split_every=2)
    found = bloomx.dask.contains_many(built, da.arange(-1, 50_000, chunks=20_000)).compute()
    assert set(np.flatnonzero(found) - 1) == {-1, *numbers.tolist()}
    assert len(template) == 1
    with pytest.raises(TypeError, match="cannot be exact"):
        bloomx.dask.ShardedFilter.build(keys, "f", 1000, num_shards=2, kind=bloomx.ExactSet)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_builds_and_looks_up_as_it_does_locally(form):
    local_keys, keys = in_form(form, repeating_numbers())
    local = bloomx.CountingBloomFilter(1000)
    built = bloomx.dask.build(local, keys)
    local.update(local_keys)
    assert built.compute().to_bytes() == local.to_bytes()

    local_asked, asked = in_form(form, np.arange(1000))
    for method in ("contains_many", "count_many"):
        expected = getattr(local, method)(local_asked)
        for given in (local, built):
            answers = getattr(bloomx.dask, method)(given, asked)
            np.testing.assert_array_equal(answers.compute(), expected)
            assert form == "bag" or answers.dtype == expected.dtype


@pytest.mark.parametrize("split_every", [2, 3, 100])
@pytest.mark.parametrize("partitions_per_task", [1, 3, 100])
def test_the_shape_of_the_tree_does_not_matter(partitions_per_task, split_every):
    built = bloomx.dask.build(
        bloomx.CountingBloomFilter(1100),
        da.arange(1100, chunks=100),
        partitions_per_task=partitions_per_task,
        split_every=split_every,
    )
    assert built.compute() == bloomx.CountingBloomFilter.from_keys(range(1100))


def test_an_empty_template_travels_without_its_bytes():
    built = bloomx.dask.build(bloomx.BloomFilter(10**7), da.arange(100, chunks=10))
    assert len(pickle.dumps(dict(built.dask))) < 20_000


def test_later_changes_to_the_template_stay_out():
    template = bloomx.BloomFilter(100)
    template.add(-1)
    built = bloomx.dask.build(template, da.arange(10))
    template.add(-2)
    assert built.compute().contains_many([-1, -2]).tolist() == [True, False]


def test_nothing_runs_until_it_is_computed():
    keys = db.from_sequence([0]).map(lambda number: 1 / number)
    answers = bloomx.dask.contains_many(bloomx.dask.build(bloomx.BloomFilter(10), keys), keys)
    with pytest.raises(ZeroDivisionError):
        answers.compute()


def test_partitions_that_are_generators_serve_every_task_that_shares_them():
    keys = db.range(100, 2).map_partitions(lambda numbers: (number for number in numbers))
    first, second = (bloomx.dask.build(bloomx.BloomFilter(100, seed=n), keys) for n in (1, 2))
    for built in dask.compute(first, second):
        assert built.contains_many(range(100)).all()
    assert bloomx.dask.contains_many(first, keys).compute() == [True] * 100


@pytest.mark.parametrize("form", ["array", "dataframe"])
def test_a_local_call_points_to_bloomx_dask(form):
    with pytest.raises(TypeError, match=r"bloomx\.dask"):
        bloomx.BloomFilter(100).update(in_form(form, np.arange(100))[1])


def test_answers_pick_the_right_rows_of_files_whose_index_repeats(tmp_path):
    table = pd.DataFrame({name: np.arange(800) for name in ["id", *"abcdefgh"]})
    for part in range(8):
        table[part * 100 :][:100].reset_index(drop=True).to_parquet(tmp_path / f"{part}.parquet")
    frame, wanted = dd.read_parquet(tmp_path), list(range(0, 800, 3))
    answers = bloomx.dask.contains_many(bloomx.BloomFilter.from_keys(wanted, 1e-9), frame["id"])
    assert frame[answers]["a"].compute().tolist() == wanted


def test_overfilling_warns_once():
    built = bloomx.dask.build(bloomx.BloomFilter(100), da.arange(20_000, chunks=1000))
    with pytest.warns(bloomx.CapacityWarning) as warnings:
        built.compute()
    assert len(warnings) == 1


def test_a_built_filter_still_warns_when_it_is_overfilled_later():
    built = bloomx.dask.build(bloomx.BloomFilter(100), da.arange(50)).compute()
    with pytest.warns(bloomx.CapacityWarning):
        built.update(range(1000))


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        (bloomx.CuckooFilter(10), TypeError, "merges.*CuckooFilter"),
        (bloomx.ScalableBloomFilter(10), TypeError, "merges"),
        (bloomx.BloomFilter, TypeError, "a class"),
        (bloomx.CountMinSketch(0.1, 0.1, conservative=True), ValueError, "conservative"),
    ],
    ids=["cuckoo", "scalable", "class", "conservative"],
)
def test_templates_that_cannot_match_a_local_build_are_refused(template, error, message):
    with pytest.raises(error, match=message):
        bloomx.dask.build(template, da.arange(10))


def test_bad_arguments_are_refused():
    f, keys = bloomx.BloomFilter(10), da.arange(10)
    with pytest.raises(TypeError, match="Dask array, series, dataframe or bag, not list"):
        bloomx.dask.build(f, [1, 2])
    with pytest.raises(ValueError, match="split_every"):
        bloomx.dask.build(f, keys, split_every=1)
    with pytest.raises(ValueError, match="partitions_per_task"):
        bloomx.dask.build(f, keys, partitions_per_task=0)
    with pytest.raises(TypeError, match="count_many"):
        bloomx.dask.count_many(f, keys)
    with pytest.raises(TypeError, match="not set"):
        bloomx.dask.contains_many(dask.delayed(set)(), keys).compute()
    with pytest.raises(TypeError, match="dict"):
        bloomx.dask.build(f, db.from_sequence([{"id": 1}])).compute()
    f.close()
    with pytest.raises(bloomx.BloomxError, match="closed"):
        bloomx.dask.build(f, keys)


def test_the_class_names_its_public_home():
    assert bloomx.dask.ShardedFilter.__module__ == "bloomx.dask"


class Tagged(bloomx.BloomFilter):
    def __init__(self, capacity, tag):
        super().__init__(capacity)
        self.tag = tag


def test_a_subclass_keeps_its_attributes():
    built = bloomx.dask.build(Tagged(100, "x"), da.arange(100, chunks=10)).compute()
    assert (type(built), built.tag, 99 in built) == (Tagged, "x", True)
