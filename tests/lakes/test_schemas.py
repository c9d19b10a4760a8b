"""Old files are read under the table's current schema."""

import datetime
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import contents
from support.lakes import EVOLVING, FORMATS, assert_reads, for_each

ROWS = {"k": [1, 2], "other": [2, 3], "v": ["a", "b"]}


def assert_copies(lake, key):
    """The command writes the library's rows. Their keys must differ."""
    assert run("dedup", "-q", lake.place, "--column", key, "-o", "out.parquet") == (0, b"", "")
    assert contents(pq.read_table("out.parquet")) == contents(lake.scan())


@for_each(FORMATS)
def test_every_type_comes_as_the_library_gives_it(make):
    moment = datetime.datetime(2024, 2, 29, 1, 2, 3, 456789)
    values = {
        "flag": True,
        "small": pa.scalar(7, pa.int32()),
        "rate": pa.scalar(0.1, pa.float32()),
        "price": Decimal("12.50"),
        "bytes": b"\0\xff",
        "day": moment.date(),
        "naive": moment,
        "zoned": moment.replace(tzinfo=datetime.UTC),
        "list": [1, None],
        "struct": {"a": "x"},
        "map": pa.scalar([("a", 1)], pa.map_(pa.string(), pa.int64())),
    }
    lake = make("t", {"k": [1, 2]} | {name: [value, None] for name, value in values.items()})
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [1, 2], 2)
    assert_copies(lake, "k")


@for_each(FORMATS)
def test_a_column_that_was_added_is_missing_in_older_files(make):
    lake = make("t", ROWS)
    index = ParquetIndex.build("t", "k")
    lake.add_column("sku", pa.string())
    assert_reads(index, lake, "k", [1], 1)
    assert_copies(lake, "k")
    by_sku = ParquetIndex.build("t", "sku")
    lake.append({"k": [3], "other": [4], "v": ["c"], "sku": ["x"]})
    assert_reads(by_sku, lake, "sku", ["x"], 1)
    assert_reads(by_sku, lake, "sku", [None], 2)


@for_each(EVOLVING)
def test_renamed_keys_and_partitions_are_followed(make):
    lake = make("t", ROWS, ["v"])
    index = ParquetIndex.build("t", "k")
    index.save("i")
    lake.rename("k", "id")
    lake.rename("v", "shop")
    lake.append({"id": [5], "other": [6], "shop": ["c"]})
    assert_reads(index, lake, "id", [1, 5], 2)
    assert_reads(bloomx.load("i"), lake, "id", [1, 5], 2)
    assert_reads(ParquetIndex.build("t", "shop"), lake, "shop", ["a", "c"], 2)
    assert_copies(lake, "id")
    assert "'k'" in run("dedup", "t", "--column", "k").error


@for_each(EVOLVING)
def test_a_column_that_takes_the_keys_name_becomes_the_key(make):
    lake = make("t", ROWS)
    index = ParquetIndex.build("t", "k")
    lake.rename("k", "former")
    lake.rename("other", "k")
    assert index.files([3]) == lake.files()
    assert_reads(index, lake, "k", [1, 3], 1)
    assert index.files([1]) == []
    assert_copies(lake, "k")


@for_each(EVOLVING)
def test_a_column_that_is_dropped_and_added_again_has_lost_its_values(make):
    lake = make("t", ROWS)
    index, by_other = ParquetIndex.build("t", "k"), ParquetIndex.build("t", "other")
    lake.drop("other")
    assert_reads(index, lake, "k", [1], 1)
    for call in lambda: by_other.read([2]), lambda: by_other.files([2]), by_other.refresh:
        with pytest.raises(ValueError, match="other"):
            call()
    lake.add_column("other", pa.int64())
    lake.append({"k": [3], "v": ["c"], "other": [2]})
    assert_reads(index, lake, "k", [1, 3], 2)
    assert_reads(by_other, lake, "other", [None], 2)
    assert_reads(by_other, lake, "other", [2, 3], 1)
    assert_copies(lake, "k")


@for_each(EVOLVING)
def test_fields_change_inside_structs_lists_and_maps(make):
    item = {"a": 1, "b": "x"}
    maps = pa.array([[("z", item)], None, []], pa.map_(pa.string(), pa.scalar(item).type))
    lists = [[item, None], [], None]
    lake = make("t", {"k": [1, 2, 3], "s": [item, None, item], "l": lists, "m": maps})
    index = ParquetIndex.build("t", "k")
    for column in "slm":
        lake.rename((column, "a"), "c")
    # deltalake cannot scan a map whose values have gained a field.
    for column in "slm" if make is Iceberg else "sl":
        lake.add_column((column, "a"), pa.int64())
    assert_reads(index, lake, "k", [1, 2, 3], 3)
    assert_reads(index, lake, "k", [3], 1)
    assert_copies(lake, "k")


def test_delta_without_column_mapping_gains_nested_fields():
    lake = Delta("t", {"k": [1, 2], "s": [{"a": 1}, None], "l": [[{"a": 1}], None]})
    index = ParquetIndex.build("t", "k")
    lake.add_column(("s", "b"), pa.string())
    lake.add_column(("l", "b"), pa.string())
    assert_reads(index, lake, "k", [1, 2], 2)


def test_a_key_that_is_promoted_is_found_in_old_and_new_files():
    lake = Iceberg("t", {"k": pa.array([-1, 2], pa.int32())})
    index = ParquetIndex.build("t", "k")
    lake.promote("k")
    lake.append({"k": [2**40]})
    assert_reads(index, lake, "k", [-1, 2**40, 2**32 + 2], 2)
    assert_copies(lake, "k")


def test_a_delta_key_that_is_widened_is_found_in_old_and_new_files():
    lake = Delta("t", {"k": pa.array([-1, 2], pa.int32())})
    index = ParquetIndex.build("t", "k")
    lake.promote("k")
    lake.add_file({"k": [2**40]})
    assert contents(index.read([-1, 2**40, 2**32 + 2])) == contents(pa.table({"k": [-1, 2**40]}))


def test_sparks_int96_times_have_the_tables_type():
    times = [datetime.datetime(year, 1, 2, 3, tzinfo=datetime.UTC) for year in (2024, 9999)]
    rows = pa.table({"k": [1, 2], "at": times})
    Delta("t", rows[:0]).add_file(rows, use_deprecated_int96_timestamps=True, store_schema=False)
    assert contents(ParquetIndex.build("t", "at").read(times)) == contents(rows)


def test_icebergs_own_types_are_read_and_a_uuid_is_a_key():
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    rows = {
        "k": pa.array([each.bytes for each in ids], pa.uuid()),
        "digest": pa.array([b"ab", None], pa.binary(2)),
        "time": [datetime.time(1, 2, 3), None],
    }
    lake = Iceberg("t", rows)
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", ids[:1], 1)
    assert_copies(lake, "k")


@for_each(FORMATS)
def test_a_required_field_may_lie_in_a_missing_struct(make):
    kind = pa.struct([pa.field("a", pa.int64(), False)])
    schema = pa.schema([pa.field("k", pa.int64(), False), pa.field("s", kind)])
    lake = make("t", pa.table({"k": [1, 2], "s": [{"a": 1}, None]}, schema))
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [1, 2], 2)
    assert_copies(lake, "k")


def test_files_without_field_ids_are_read_through_the_name_mapping():
    rows = pa.table(ROWS | {"s": [{"a": 1}, {"a": 2}], "l": [[{"a": 3}], []]})
    lake = Iceberg("t", rows[:0])
    lake.add_file(rows.select(["v", "s", "l", "other", "k"]))
    index = ParquetIndex.build("t", "k")
    lake.rename("k", "id")
    lake.rename(("s", "a"), "b")
    lake.rename(("l", "a"), "c")
    assert_reads(index, lake, "id", [1], 1)
    assert_reads(ParquetIndex.build("t", "id"), lake, "id", [2], 1)
    assert_copies(lake, "id")


def test_older_files_have_a_columns_initial_default():
    lake = Iceberg("t", ROWS)
    lake.add_column("n", pa.int64())
    lake.add_column("day", pa.date32())
    lake.append({"k": [3], "other": [4], "v": ["c"], "n": [None], "day": [None]})
    lake.finish_as_version_3(n=7, day="2024-02-29")
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [1, 3], 2)
    assert_reads(ParquetIndex.build("t", "n"), lake, "n", [7], 2)
    assert_copies(lake, "k")


@for_each(EVOLVING)
def test_a_key_is_named_in_any_letter_case_and_a_dot_is_part_of_a_name(make):
    lake = make("t", {"Order.Id": [1, 2], "a b": ["x", "y"]})
    assert_reads(ParquetIndex.build("t", "order.id"), lake, "Order.Id", [2], 1)
    assert_copies(lake, "A B")
