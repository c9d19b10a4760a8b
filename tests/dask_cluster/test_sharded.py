import math
from collections import Counter

import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof

import bloomx
from bloomx.dask import ShardedFilter

from support.dask_keys import FORMS, MERGING_FILTERS, in_form, repeating_numbers


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gets_exact_counts_in_order(form):
    numbers = repeating_numbers()
    f = ShardedFilter.build(
        in_form(form, numbers)[1],
        "f",
        1000,
        1e-9,
        num_shards=3,
        kind=bloomx.CountingBloomFilter,
        counter_bits=16,
        partitions_per_task=1,
    )
    local_asked, asked = in_form(form, np.arange(1000))
    counts = Counter(numbers.tolist())
    expected = np.array([counts[number] for number in range(1000)])
    expected = expected.reshape(local_asked.shape) if form == "2-d array" else expected
    np.testing.assert_array_equal(f.count_many(asked, partitions_per_task=1).compute(), expected)
    np.testing.assert_array_equal(f.contains_many(asked).compute(), expected > 0)


@pytest.mark.parametrize("kind", MERGING_FILTERS)
def test_each_kind_keeps_its_keys_and_its_rate_through_a_folder(kind, tmp_path):
    keys = da.arange(40_000, chunks=10_000)
    ShardedFilter.build(keys, "f", 40_000, 0.02, num_shards=8, kind=kind, seed=3).save(tmp_path)
    f = ShardedFilter.load(tmp_path)
    assert (f.capacity, f.error_rate, f.seed, f.num_shards) == (40_000, 0.02, 3, 8)
    assert kind.__name__ in repr(f)
    assert f.contains_many(keys).all().compute()
    rate = f.contains_many(da.arange(40_000, 240_000)).mean().compute()
    assert 0 < rate < 0.02 + 4 * math.sqrt(0.02 / 200_000)


def test_shards_fill_evenly_and_use_all_their_bits(tmp_path):
    """A shard choice that was tied to the probes would crowd them into one part of each shard."""
    keys = da.arange(160_000, chunks=40_000) << 32
    f = ShardedFilter.build(keys, tmp_path, 160_000, num_shards=16, kind=bloomx.BlockedBloomFilter)
    shards = [bloomx.load(path) for path in tmp_path.glob("*.bloomx")]
    assert sum(shard.nbytes for shard in shards) == f.nbytes
    assert f.nbytes < 1.06 * bloomx.BlockedBloomFilter(160_000).nbytes
    for shard in shards:
        assert shard.estimated_count() == pytest.approx(10_000, rel=0.05)
        fills = [part.mean() for part in np.array_split(np.unpackbits(shard.bits), 8)]
        assert max(fills) - min(fills) < 0.1


def test_tiny_shards_keep_the_rate():
    f = ShardedFilter.build(da.arange(100), "f", 100, 1e-4, num_shards=100)
    assert f.contains_many(da.arange(100, 500_100)).sum().compute() <= 50


def test_a_key_is_its_value():
    f = ShardedFilter.build(
        db.from_sequence([17, "é", None, (1, "a")]), "f", 100, 1e-9, num_shards=5
    )
    assert all(key in f for key in [17.0, np.int8(17), "é".encode(), math.nan, (True, b"a")])
    assert not any(key in f for key in [18, "17", (1, "b")])


def test_the_bytes_do_not_depend_on_partitions_or_order(tmp_path):
    numbers, contents = repeating_numbers(), []
    for name, keys in [("a", da.from_array(numbers)), ("b", da.from_array(numbers[::-1], 30))]:
        ShardedFilter.build(keys, name, 1000, num_shards=3, kind=bloomx.CountingBloomFilter)
        contents.append([path.read_bytes() for path in sorted((tmp_path / name).glob("*.bloomx"))])
    assert len(contents[0]) == 3 and contents[0] == contents[1]


class PeakBytes(Callback):
    """The most that the local scheduler's results took at one time."""

    peak = 0

    def _posttask(self, key, result, graph, state, worker):
        self.peak = max(self.peak, sum(map(sizeof, state["cache"].values())))


def test_keys_stream_through_and_shards_are_never_results():
    keys = da.arange(2_000_000, chunks=20_000)
    with PeakBytes() as building:
        f = ShardedFilter.build(keys, "f", 2_000_000, num_shards=4, partitions_per_task=1)
    with PeakBytes() as asking:
        assert f.contains_many(keys, partitions_per_task=1).sum().compute() == 2_000_000
    assert building.peak < f.nbytes / 4
    assert asking.peak < keys.nbytes / 4


@pytest.mark.parametrize("on", ["id", ["id", "a"]])
def test_select_picks_the_right_rows_of_files_whose_index_repeats(on, tmp_path):
    table = pd.DataFrame({name: np.arange(800) for name in ["id", *"abcdefgh"]})
    for part in range(8):
        table[part * 100 :][:100].reset_index(drop=True).to_parquet(tmp_path / f"{part}.parquet")
    members = dd.from_pandas(table[::3][on], npartitions=2)
    f = ShardedFilter.build(members, "f", 300, 1e-9, num_shards=3)
    frame = dd.read_parquet(tmp_path / "*.parquet")[["id", "a", "b"]]
    assert f.select(frame, on)["b"].compute().tolist() == list(range(0, 800, 3))
    others = f.select(frame, on, present=False)
    assert others["b"].compute().tolist() == [number for number in range(800) if number % 3]
    assert len(f.select(frame[on])) == 267


def test_select_keeps_the_index_and_its_divisions():
    series = pd.Series(range(100), index=range(500, 600), name="id")
    lazy = dd.from_pandas(series, npartitions=4)
    picked = ShardedFilter.build(da.arange(0, 100, 2), "f", 50, 1e-9, num_shards=2).select(lazy)
    assert picked.divisions == lazy.divisions
    pd.testing.assert_series_equal(picked.compute(), series[::2])


def test_select_leaves_objects_as_they_are():
    table = pd.DataFrame({"id": np.array([17, b"\xff", 18], object)})
    frame = dd.from_dict({"row": range(3)}, 1).map_partitions(lambda _: table, meta=table[:0])
    f = ShardedFilter.build(db.from_sequence([17, b"\xff"]), "f", 10, 1e-9, num_shards=2)
    pd.testing.assert_frame_equal(f.select(frame, "id").compute(), table[:2])


def test_no_keys_give_an_empty_filter():
    f = ShardedFilter.build(da.arange(0), "f", 10, num_shards=2)
    assert 1 not in f
    assert f.contains_many(da.arange(0)).compute().shape == (0,)


def test_overfilling_warns_once():
    with pytest.warns(bloomx.CapacityWarning, match="ShardedFilter") as warnings:
        f = ShardedFilter.build(da.arange(20_000, chunks=500), "f", 1000, num_shards=4)
    assert len(warnings) == 1 and 19_999 in f


def test_keys_of_another_family_warn_even_after_a_save(tmp_path):
    built = ShardedFilter.build(db.from_sequence(["17"]), "f", 10, num_shards=2)
    built.save(tmp_path)
    for f in (built, ShardedFilter.load(tmp_path)):
        assert f.contains_many(db.from_sequence(["17"])).compute() == [True]
        with pytest.warns(bloomx.KeyTypeWarning, match="only text;"):
            f.contains_many(da.arange(20)).compute()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_shards": 0}, ValueError, "num_shards"),
        ({"capacity": -1}, ValueError, "capacity"),
        ({"error_rate": 1e-18}, ValueError, "cannot give"),
        ({"kind": bloomx.RotatingBloomFilter}, TypeError, "kind"),
        ({"kind": bloomx.CountMinSketch}, TypeError, "kind"),
        ({"kind": "BloomFilter"}, TypeError, "kind"),
        ({"scheme": "murmur3_32"}, ValueError, "scheme"),
        ({"keys": np.arange(3)}, TypeError, "Dask array"),
    ],
)
def test_bad_builds_are_refused(options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        ShardedFilter.build(
            path="f", **{"keys": da.arange(3), "capacity": 10, "num_shards": 2} | options
        )
    assert not (tmp_path / "f").exists()


def test_bad_lookups_are_refused():
    f = ShardedFilter.build(da.arange(3), "f", 10, num_shards=2)
    frame = dd.from_dict({"id": [1]}, npartitions=1)
    with pytest.raises(TypeError, match="do not count"):
        f.count_many(da.arange(3))
    for rowless in (da.arange(3), frame.index):
        with pytest.raises(TypeError, match="series or dataframe"):
            f.select(rowless)
    with pytest.raises(KeyError, match="name"):
        f.select(frame, on="name")
    with pytest.raises(TypeError, match="no columns"):
        f.select(frame["id"], on="id")
    with pytest.raises(TypeError, match="methods of its own"):
        bloomx.dask.contains_many(f, da.arange(3))
    with pytest.raises(TypeError, match="build"):
        ShardedFilter()


def test_a_spelling_reaches_the_workers_and_the_folder(tmp_path):
    keys, asked = (
        db.from_sequence([f"{word}{n}" for n in range(200)], npartitions=3)
        for word in ("Key", "kEY")
    )
    ShardedFilter.build(keys, tmp_path, 200, num_shards=3, spelling="lowercase")
    sharded = ShardedFilter.load(tmp_path)
    whole = bloomx.dask.build(bloomx.BloomFilter(200, spelling="lowercase"), keys).compute()
    for f in sharded, whole:
        assert str(f.recorded_key_type) == "text, in lower case" and "KEY7" in f
    assert all(sharded.contains_many(asked).compute())
    assert all(bloomx.dask.contains_many(whole, asked).compute())
