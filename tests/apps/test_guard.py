import pickle
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx
from bloomx.apps import StoreGuard


class Table:
    """A real SQLite table that refuses a second insert of a key, and counts what it is asked."""

    def __init__(self, keys=()):
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.execute("create table t (key primary key, value)")
        self.insert([(key, f"value {key}") for key in keys])
        self.asked = self.largest = 0

    def fetch(self, keys):
        self.asked += len(keys)
        self.largest = max(self.largest, len(keys))
        marks = ",".join("?" * len(keys))
        return self.db.execute(f"select key, value from t where key in ({marks})", keys)

    def insert(self, pairs):
        self.db.executemany("insert into t values (?, ?)", pairs)

    def rows(self):
        return dict(self.db.execute("select key, value from t"))

    def guard(self, known=None, **options):
        known = bloomx.BloomFilter(10_000) if known is None else known
        known.update(self.db.execute("select key from t"))
        return StoreGuard(known, self.fetch, self.insert, **options)


def leaky():
    """A filter that says "maybe" to most keys."""
    return bloomx.BloomFilter.from_size(64, 1)


def test_lookups_are_exact_and_spare_the_store():
    table = Table(range(0, 100_000, 10))
    guard = table.guard()
    keys = np.arange(100_000)
    assert np.array_equal(guard.contains_many(keys), keys % 10 == 0)
    skipped, found, false_positives = guard.stats
    assert (found, found + false_positives) == (10_000, table.asked)
    assert skipped == 100_000 - table.asked
    assert 780 < false_positives < 1020
    assert table.largest == 500


def test_maybe_is_never_trusted():
    table = Table(range(300))
    guard = table.guard(leaky())
    assert [key in guard for key in range(290, 310)] == [True] * 10 + [False] * 10
    assert (guard.get(7), guard.get(777), guard.get(777, "none")) == ("value 7", None, "none")
    assert guard.stats.false_positives >= 10
    assert [guard.add(key, "new") for key in (5, 400, 400)] == [False, True, False]
    assert guard.add_many(range(1000), range(1000)).sum() == 699
    assert len(table.rows()) == 1000
    assert [table.rows()[key] for key in (5, 400, 401)] == ["value 5", "new", 401]


@pytest.mark.parametrize("make", [leaky, lambda: bloomx.CountingBloomFilter(500)])
def test_it_shadows_a_dict(make, small_pieces):
    rng, table, shadow = random.Random(1), Table(), {}
    guard = table.guard(make(), batch_size=3)
    for step in range(40):
        keys = [f"k{rng.randrange(300)}" for _ in range(rng.randrange(20))]
        assert guard.get_many(keys, "none") == [shadow.get(key, "none") for key in keys]
        values = [100 * step + at for at in range(len(keys))]
        expected = [shadow.setdefault(k, v) == v for k, v in zip(keys, values, strict=True)]
        assert guard.add_many(iter(keys), iter(values)).tolist() == expected
    assert table.rows() == shadow
    assert table.largest == 3


@pytest.mark.parametrize("spell", [int, "k{}".format])
def test_every_form_of_batch(form, spell):
    table = Table(map(spell, range(0, 20, 2)))
    guard, keys = table.guard(), list(map(spell, range(20)))
    assert guard.get_many(form(keys)) == [table.rows().get(key) for key in keys]
    assert guard.add_many(form(keys), np.arange(20)).tolist() == [False, True] * 10
    assert table.rows()[spell(19)] == 19
    assert guard.contains_many(form(keys)).all()


def test_numpy_scalars_reach_sqlite_as_numbers():
    guard = Table([17]).guard()
    assert np.int64(17) in guard
    assert guard.get(np.float64(17)) == "value 17"


@pytest.mark.parametrize(
    "values", [pd.Series([5, 6], dtype="Int64"), pa.array([5, 6]), list(np.arange(5, 7))]
)
def test_values_reach_sqlite_as_numbers(values):
    table = Table()
    table.guard().add_many([1, 2], values)
    table.guard().add(3, np.int64(7))
    assert table.rows() == {1: 5, 2: 6, 3: 7}


@pytest.mark.parametrize("values", ["ab", {1: 5, 2: 6}, pd.DataFrame({"a": [5, 6], "b": [7, 8]})])
def test_values_that_iterate_over_something_else_are_refused(values):
    with pytest.raises(TypeError, match="a value for each key"):
        Table().guard().add_many([1, 2], values)


def test_a_stored_none_is_not_the_default():
    guard = Table().guard()
    guard.add("a")
    assert (guard.get("a", 1), guard.get_many(["a"], 1)) == (None, [None])


def test_the_filter_knows_a_key_before_the_store_shows_it():
    known, seen = bloomx.BloomFilter(100), []
    guard = StoreGuard(
        known, lambda keys: {}, lambda pairs: seen.extend(k in known for k, _ in pairs)
    )
    guard.add("a")
    guard.add_many(["b", "c"])
    assert seen == [True] * 3


def test_a_failed_insert_can_be_tried_again():
    table = Table()
    guard = table.guard()
    with pytest.raises(sqlite3.Error):
        guard.add("a", object())
    assert guard.add("a", 1)


def test_a_bad_key_leaves_a_prefix(small_pieces):
    table = Table()
    with pytest.raises(TypeError) as caught:
        table.guard().add_many([*range(10), object(), 11])
    assert (caught.value.index, list(table.rows())) == (10, list(range(10)))


def test_a_full_filter_leaves_a_prefix(small_pieces):
    table, keys = Table(), [n // 2 for n in range(2000)]
    with pytest.raises(bloomx.FilterFullError) as caught:
        table.guard(bloomx.CuckooFilter.from_size(18, 10), batch_size=2).add_many(keys)
    assert set(table.rows()) == set(keys[: caught.value.index])
    assert keys[caught.value.index] not in table.rows()


def test_a_store_that_changes_keys_is_an_error_and_not_a_miss():
    guard = StoreGuard(bloomx.BloomFilter.from_keys([17]), lambda keys: {"17": None})
    with pytest.raises(ValueError, match="'17'"):
        guard.get(17)


def test_only_one_thread_inserts_a_key():
    rows = []

    def insert(pairs):
        time.sleep(0.0002)  # others may run while the row is in the filter but not in the store
        rows.extend(pairs)

    guard = StoreGuard(
        bloomx.BloomFilter(100), lambda keys: [r for r in rows if r[0] in keys], insert
    )
    with ThreadPoolExecutor(4) as pool:
        added = pool.map(lambda _: sum(guard.add(key) for key in range(50)), range(4))
    assert sum(added) == len(rows) == 50


@pytest.mark.parametrize(("error_rate", "seconds"), [(1e-9, 12.7), (0.01, 12.825)])
def test_zulegers_timing(error_rate, seconds):
    """500 queries, half for members, at 0.05 s for the store and 0.0004 s for the filter."""
    times = []
    for seed in range(100):
        known = bloomx.BloomFilter.from_keys(range(5000), error_rate, seed=seed)
        guard = StoreGuard(known, lambda keys: {key: None for key in keys if key < 5000})
        guard.contains_many(range(4750, 5250))
        times.append(0.0004 * sum(guard.stats) + 0.05 * (500 - guard.stats.skipped))
    assert np.mean(times) == pytest.approx(seconds, abs=0.035)


def test_misuse_is_named():
    table, known = Table([1]), bloomx.BloomFilter.from_keys([1])
    with pytest.raises(TypeError, match="bloomx filter"):
        StoreGuard({1}, table.fetch)
    with pytest.raises(TypeError, match="functions"):
        StoreGuard(known, {})
    with pytest.raises(TypeError, match="insert function"):
        StoreGuard(known, table.fetch).add(2)
    with pytest.raises(TypeError, match="pairs"):
        StoreGuard(known, lambda keys: keys).get(1)
    with pytest.raises(ValueError, match="2 keys but 1 values"):
        table.guard().add_many([2, 3], ["a"])
    with pytest.raises(ValueError, match="more keys"):
        table.guard().add_many(iter([2, 3]), ["a"])
    assert list(table.rows()) == [1]
    with pytest.raises(ValueError, match="more values"):
        table.guard().add_many(iter([2]), ["a", "b"])
    with pytest.warns(bloomx.KeyTypeWarning):
        table.guard().contains_many(["1"])


def test_stats_count_every_threads_questions_and_survive_a_pickle():
    guard = StoreGuard(bloomx.BloomFilter.from_keys([1], error_rate=1e-9), dict.fromkeys)

    def ask(_):
        for key in [1, 2, 3] * 10_000:
            guard.get(key)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(4)))
    assert guard.stats == (80_000, 40_000, 0)
    assert pickle.loads(pickle.dumps(guard)).stats == guard.stats
