"""Partition values come from the log, with the table's types."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bloomx.interop import ParquetIndex

from support.command import run
from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import contents
from support.lakes import FORMATS, assert_reads, for_each

MOMENTS = [datetime.datetime(2024, 2, 29, 1, 2, 3, 456789), datetime.datetime(1969, 12, 31)]
VALUES = {
    "text": pa.array(["a/b=c d%20é+:#?[*]", "07", "7", "null", None]),
    "int32": pa.array([7, -7, None], pa.int32()),
    "date": pa.array([moment.date() for moment in MOMENTS] + [None]),
    "naive": pa.array(MOMENTS),
    "zoned": pa.array(MOMENTS, pa.timestamp("us", "UTC")),
    "float32": pa.array([0.1, 1e20], pa.float32()),
    "bool": pa.array([True, False, None]),
    "decimal": pa.array([Decimal(12), Decimal(300)]),
}


@for_each(FORMATS)
@pytest.mark.parametrize("kind", VALUES)
def test_a_partition_column_is_a_key_of_its_type(make, kind):
    values = VALUES[kind]
    lake = make("t", {"p": values, "n": range(len(values))}, ["p"])
    index, rows = ParquetIndex.build("t", "p"), lake.scan().sort_by("n")
    for number, key in enumerate(rows["p"].to_pylist()):
        assert contents(index.read([key])) == contents(rows.slice(number, 1))
    assert sorted(index.files(rows["p"])) == lake.files()
    assert len(index.files(rows["p"][:1])) == 1
    assert run("dedup", "-q", "t", "--column", "p", "-o", "out.parquet") == (0, b"", "")
    assert contents(pq.read_table("out.parquet")) == contents(rows)


@for_each(FORMATS)
def test_a_binary_partition_has_the_bytes_that_were_written(make):
    """deltalake's own scan gives them as they are escaped in the log."""
    rows = pa.table({"p": [b"ab", b"c"], "n": [0, 1]})
    make("t", rows, ["p"])
    assert contents(ParquetIndex.build("t", "p").read([b"ab"])) == contents(rows[:1])


@for_each(FORMATS)
def test_a_key_of_several_columns_may_include_a_partition(make):
    lake = make("t", {"receipt": [1, 2, 1, 2, 1], "shop": ["a", "a", "b", "b", None]}, ["shop"])
    key, wanted = ["shop", "receipt"], [("a", 1), ("b", 2), (None, 1), ("c", 1)]
    index = ParquetIndex.build("t", key)
    assert_reads(index, lake, key, wanted, 3)
    as_table = pa.table(list(zip(*wanted, strict=True)), key)
    assert contents(index.read(as_table)) == contents(lake.matching(key, wanted))
    assert len(index.files([("a", 1), ("b", 3)])) == 1


def test_the_folders_around_a_table_and_its_files_give_no_columns():
    lake = Delta("year=2024/t", {"k": [1], "p": ["log"]}, ["p"])
    (add,) = lake.adds()
    (lake.folder / "p=log").rename(lake.folder / "p=path")
    lake.commit(
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": add | {"path": add["path"].replace("p=log", "p=path")}},
    )
    assert_reads(ParquetIndex.build(lake.place, "p"), lake, "p", ["log"], 1)
    assert run("dedup", lake.place, "--column", "k").lines == ['"k","p"', '1,"log"']


def test_icebergs_partitioning_may_change():
    rows = {"k": [1, 2], "shop": ["a", "b"], "day": [7, 7]}
    lake = Iceberg("t", rows, ["shop"])
    index = ParquetIndex.build("t", "shop")
    for columns in ["day"], []:
        lake.partition_by(*columns)
        lake.append(rows)
    lake.hide("k", [2])
    assert_reads(index, lake, "shop", ["a", "b"], 3)


def test_a_file_may_leave_its_identity_partition_to_the_manifest():
    lake = Iceberg("t", {"k": [1], "day": [datetime.date(1970, 1, 3)]}, ["day"])
    lake.add_bare_file({"k": [2]}, 2)
    lake.add_bare_file({"k": [3]}, 0)
    lake.add_bare_file({"k": [4]}, None)
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [2, 3, 4], 3)
    assert_reads(ParquetIndex.build("t", "day"), lake, "day", [datetime.date(1970, 1, 3)], 2)


def test_a_transformed_partition_is_not_the_columns_value():
    lake = Iceberg("t", {"k": pa.array([], pa.int64())})
    lake.partition_by("k", transform="truncate[10]")
    lake.add_bare_file({"k": [11, 12]}, 10)
    index = ParquetIndex.build("t", "k")
    assert_reads(index, lake, "k", [10, 12], 1)
    assert index.files([10]) == []


def test_a_nested_field_does_not_take_the_value_of_a_partition_of_its_name():
    lake = Delta("t", {"k": [1], "s": [{"a": 1}], "shop": ["x"]}, ["shop"])
    lake.add_column(("s", "shop"), pa.string())
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [1], 1)
