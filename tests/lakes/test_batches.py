"""The libraries' tables are batches of keys, in which a row is a key."""

import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.iceberg_lake import Iceberg
from support.lake import rows_of
from support.lakes import FORMATS, for_each


def assert_is_batch(batch, live, dead):
    made, filled = bloomx.BloomFilter.from_keys(batch, 1e-9), bloomx.BloomFilter(100, 1e-9)
    filled.update(batch)
    for each in made, filled:
        assert each.contains_many(live).all() and not each.contains_many(dead).any()
    first = bloomx.BloomFilter.from_keys(live[:1] + dead, 1e-9)
    assert sorted(first.contains_many(batch)) == [False] * (len(live) - 1) + [True]
    assert bloomx.estimate_distinct(batch) == pytest.approx(len(live), abs=0.5)


@for_each(FORMATS)
def test_a_table_gives_its_live_rows(make):
    lake = make("t", {"k": [1, 2], "shop": ["old", "old"]}, ["shop"])
    lake.overwrite({"k": [1, 3, 4], "shop": ["a", "b", "b"]})
    lake.hide("k", [4])
    assert_is_batch(lake.table, rows_of(lake.scan()), [(1, "old"), (2, "old"), (4, "b")])


@for_each(FORMATS)
def test_a_table_of_one_column_gives_its_values(make):
    lake = make("t", {"k": [1, 2, 3]})
    lake.delete("k", [2])
    assert_is_batch(lake.table, [1, 3], [2])
    assert rows_of(ParquetIndex.build("t", "k").read(lake.table)) == [(1,), (3,)]
    lake.delete("k", [1, 3])
    assert len(bloomx.BloomFilter(10).contains_many(lake.table)) == 0


def test_an_iceberg_scan_gives_the_rows_and_columns_that_it_selects():
    table = Iceberg("t", {"k": [1, 2, 3], "v": ["a", "b", "c"], "n": [7, 8, 9]}).table
    assert_is_batch(table.scan(selected_fields=("v",)), ["a", "b", "c"], ["d"])
    assert_is_batch(table.scan("n > 7", ("k", "v")), [(2, "b"), (3, "c")], [(1, "a")])
