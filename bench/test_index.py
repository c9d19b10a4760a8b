"""FilterIndex against a loop over filters."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scale import scaled

import bloomx
from bloomx.interop import ParquetIndex

SETS = scaled(5000)
RATE = 1e-6


def ready(calls):
    return {name: partial(lambda call: call, call) for name, call in calls.items()}


def test_against_a_loop(race):
    chance, index = np.random.default_rng(0), bloomx.FilterIndex(RATE)
    sets = {str(n): chance.integers(0, 2**62, chance.integers(1, 3001)) for n in range(SETS)}
    for name, keys in sets.items():
        index.add(name, keys)
    asked = np.array([sets[str(n)][0] for n in chance.integers(0, SETS, 1000)])
    asked[::2] *= -1

    def loop(filters):
        return [name for name, f in filters.items() if f.contains_many(asked, threads=1).any()]

    calls, sizes = (
        {"FilterIndex": partial(index.candidates, asked, 1)},
        {"FilterIndex": index.nbytes},
    )
    for kind in bloomx.BloomFilter, bloomx.BlockedBloomFilter:
        filters = {name: kind.from_keys(keys, RATE) for name, keys in sets.items()}
        calls[kind.__name__] = partial(loop, filters)
        sizes[kind.__name__] = sum(f.nbytes for f in filters.values())
    truth = {name for name, keys in sets.items() if np.isin(keys, asked).any()}
    assert all(truth <= set(call()) for call in calls.values())
    race(
        f"1,000 keys against {SETS:,} sets",
        ready(calls),
        items=1000,
        rounds=25,
        targets=[("FilterIndex", rival, 10) for rival in list(calls)[1:]],
        notes={
            name: f"{size / 1e6:.1f} MB, {size / sizes['BloomFilter']:.2f} of the classic filters'"
            for name, size in sizes.items()
        },
    )


def test_adding_late_costs_what_adding_early_does(race):
    keys = np.arange(2000)

    def add_some(index, first):
        for n in range(first, first + 512):
            index.add(str(n), keys, threads=1)

    full = bloomx.FilterIndex(RATE)
    for first in range(0, 2 * SETS, 512):
        add_some(full, first)
    entrants = {
        "empty": lambda: partial(add_some, bloomx.FilterIndex(RATE), 0),
        "large": lambda: partial(add_some, full.copy(), -512),
    }
    race("Adding sets to an index", entrants, items=512 * 2000, targets=[("large", "empty", 0.67)])


def tiny_sets(count):
    index = bloomx.FilterIndex(RATE)
    for n in range(count):
        index.add(str(n), np.arange(10 * n, 10 * n + 10), threads=1)
    return index


def test_removing_from_many_costs_what_removing_from_few_does(race):
    total = 20 * SETS
    few, many = tiny_sets(total // 10), tiny_sets(total)

    def empty(indexes, names):
        for index in indexes:
            for name in names:
                index.remove(name)

    def emptying(index):
        names = np.random.default_rng(0).permutation(index.names).tolist()
        return partial(empty, [index.copy() for _ in range(total // len(index))], names)

    entrants = {"ten indexes": partial(emptying, few), "one index": partial(emptying, many)}
    targets = [("one index", "ten indexes", 0.5)]
    race(f"Removing {total:,} sets", entrants, items=total, unit="set", rounds=3, targets=targets)


def test_the_first_query_after_an_add_costs_what_a_later_one_does(race):
    index, asked = tiny_sets(20 * SETS), np.arange(100) * 997
    query = partial(index.candidates, asked, 1)

    def after_an_add():
        index.add(str(len(index)), np.arange(-10, 0), threads=1)
        return query

    race(
        f"100 keys against {len(index):,} sets",
        {"after an add": after_an_add, "later": lambda: query},
        items=1,
        unit="query",
        rounds=50,
        targets=[("after an add", "later", 0.9)],
    )


def test_many_keys_cost_a_parquet_index_what_they_do_a_filter_index(race, tmp_path):
    chance, sets = (
        np.random.default_rng(0),
        {one: bloomx.FilterIndex(1e-9) for one in ("id", "name")},
    )
    for n in range(100):
        ids = chance.integers(0, 2**62, 10_000)
        pq.write_table(pa.table({"id": ids, "name": ids.astype(str)}), tmp_path / f"{n}.parquet")
        sets["id"].add(str(n), ids)
        sets["name"].add(str(n), ids.astype(str))
    asked = chance.integers(0, 2**62, scaled(1_000_000))
    entrants, targets = {}, []
    for form, column, keys in [
        ("list", "id", asked.tolist()),
        ("array", "id", asked),
        ("texts", "name", asked.astype(str).tolist()),
    ]:
        index = ParquetIndex.build(tmp_path, column, 1e-9)
        entrants[f"files, {form}"] = partial(partial, index.files, keys)
        entrants[f"candidates, {form}"] = partial(partial, sets[column].candidates, keys)
        targets.append((f"files, {form}", f"candidates, {form}", 1 / 1.5))
    race("A million keys against 100 files", entrants, items=len(asked), rounds=9, targets=targets)
