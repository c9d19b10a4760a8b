"""Only the rows of the current snapshot count."""

import os
import shutil

import pyarrow as pa
import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import contents, rows_of
from support.lakes import FORMATS, assert_reads, for_each

DELETES = {Delta: "deletion vector", Iceberg: "delete file"}


def rows(*keys):
    return {"k": pa.array(keys, pa.int64()), "v": pa.array([f"v{k}" for k in keys], pa.string())}


@for_each(FORMATS)
def test_a_refresh_reads_only_the_files_that_are_new(make):
    lake = make("t", rows(1, 2))
    index, old = ParquetIndex.build("t", "k"), lake.files()
    lake.append(rows(3))
    new = sorted(set(lake.files()) - set(old))
    assert index.files([99]) == new
    os.utime(old[0], (0, 0))
    assert index.refresh() == new and index.refresh() == []
    assert (index.files([1]), index.files([3]), index.files([99])) == (old, new, [])


@for_each(FORMATS)
def test_a_file_that_the_log_does_not_name_is_not_read(make):
    lake = make("t", rows(1))
    (file,) = lake.files()
    shutil.copy(file, file.replace(".parquet", "-uncommitted.parquet"))
    index = ParquetIndex.build("t", "k")
    assert index.files([1]) == [file] and len(index.read([1])) == 1


@for_each(FORMATS)
def test_it_follows_deletes_compactions_overwrites_and_restores(make):
    lake = make("t", rows(1, 2))
    lake.append(rows(2, 3))
    index, version = ParquetIndex.build("t", "k"), lake.version()
    for change, count in [
        (lambda: lake.delete("k", [1]), 3),
        (lake.compact, 3),
        (lambda: lake.overwrite(rows(3, 4)), 1),
        (lambda: lake.restore(version), 4),
    ]:
        change()
        assert sorted(index.files([1, 2, 3])) == lake.files()
        assert_reads(index, lake, "k", [1, 2, 3], count)
        assert len(index) == len(lake.files())


def test_a_delta_log_may_start_at_a_checkpoint():
    lake = Delta("t", rows(1, 2))
    index = ParquetIndex.build("t", "k")
    lake.append(rows(3, 4))
    lake.hide("k", [3])
    lake.checkpoint()
    for commit in sorted(lake.folder.glob("_delta_log/*.json"))[:-1]:
        commit.unlink()
    assert_reads(index, lake, "k", [1, 3, 4], 2)
    assert_reads(ParquetIndex.build("t", "k"), lake, "k", [1, 3, 4], 2)


@for_each(FORMATS)
def test_an_empty_table_gives_its_columns_and_no_rows(make):
    lake = make("t", rows(), ["v"])
    index = ParquetIndex.build("t", "k")
    assert len(index) == 0 and index.files([1]) == []
    assert_reads(index, lake, "k", [1], 0)
    lake.append(rows(1))
    assert_reads(index, lake, "k", [1], 1)
    lake.delete("k", [1])
    assert_reads(index, lake, "k", [1], 0)


@for_each(FORMATS)
def test_columns_come_as_they_are_asked_for(make):
    lake = make("t", rows(1, 2) | {"shop": [7, 8]}, ["shop"])
    index = ParquetIndex.build("t", "k")
    for columns in ["shop", "v", "k"], ["v"], ["shop"]:
        for keys in [2, 2, 99], [99], []:
            expected = lake.matching("k", keys).select(columns)
            assert contents(index.read(keys, columns=columns)) == contents(expected)
    with pytest.raises(ValueError, match="price"):
        index.read([1], columns=["price"])
    with pytest.raises(ValueError, match="price"):
        ParquetIndex.build("t", "price")


@for_each(FORMATS)
def test_a_live_file_that_is_missing_is_an_error(make):
    lake = make("t", rows(1))
    index, (file,) = ParquetIndex.build("t", "k"), lake.files()
    os.remove(file)
    with pytest.raises((OSError, ValueError), match=os.path.basename(file)):
        index.read([1])
    assert os.path.basename(file) in run("dedup", "t", "--column", "k").error


@for_each(FORMATS)
def test_rows_that_are_marked_as_deleted_are_left_out(make):
    lake = make("t", rows(1, 2, 3, 4) | {"shop": [7, 7, 8, 8]}, ["shop"])
    lake.append(rows(1, 5) | {"shop": [7, 7]})
    index = ParquetIndex.build("t", "k")
    lake.hide("k", [1, 4])
    assert_reads(index, lake, "k", [1, 2, 3, 4, 5], 3)
    lake.hide("k", [2])
    lake.append(rows(1) | {"shop": [7]})
    assert_reads(index, lake, "k", [1, 2, 3, 4, 5], 3)
    assert_reads(ParquetIndex.build("t", "shop"), lake, "shop", [7], 2)
    assert rows_of(index.read([1, 2, 3, 4], columns=["shop"])) == [(7,), (8,)]


@for_each(FORMATS)
def test_a_file_with_deleted_rows_is_not_handed_to_an_engine(make):
    lake = make("t", rows(1, 2))
    lake.append(rows(3, 4))
    index = ParquetIndex.build("t", "k")
    lake.hide("k", [3])
    for _ in range(2):
        with pytest.raises(ValueError, match=DELETES[make]):
            index.files([1, 4])
        index.refresh()
    index.save("i")
    assert DELETES[make] in run("locate", "i", stdin=b"4\n").error


@for_each(FORMATS)
def test_a_whole_file_is_named_beside_one_with_deleted_rows(make):
    lake = make("t", rows(1, 2))
    whole = lake.files()
    lake.append(rows(3, 4))
    lake.hide("k", [3])
    assert ParquetIndex.build("t", "k").files([1]) == whole


@for_each(FORMATS)
@pytest.mark.parametrize(
    "hidden", [[0, *range(9, 21), 25], [39], range(40)], ids=["some", "last", "all"]
)
def test_deleted_rows_are_counted_across_row_groups(make, hidden):
    lake = make("t", rows())
    lake.add_file(rows(*range(40)), row_group_size=10)
    lake.hide("k", hidden)
    index, live = ParquetIndex.build("t", "k"), sorted(set(range(40)) - set(hidden))
    for keys in range(40), [24, 25, 26], [0, 1, 38, 39]:
        assert_reads(index, lake, "k", list(keys), len(set(keys) & set(live)))
    assert run("dedup", "t", "--column", "k").lines[1:] == [f'{k},"v{k}"' for k in live]


@for_each(FORMATS)
def test_deleted_rows_are_counted_across_the_batches_of_a_long_file(make):
    lake, hidden = make("t", {"k": pa.array([], pa.int64())}), {3, 65_536, 70_001, 139_000}
    lake.add_file({"k": range(140_000)}, row_group_size=100_000)
    lake.hide("k", hidden)
    near = [key + step for key in hidden for step in (-1, 0, 1)]
    live = sorted(set(near) - hidden)
    assert sorted(ParquetIndex.build("t", "k").read(near)["k"].to_pylist()) == live
    bloomx.BloomFilter.from_keys(near, 1e-12).save("f")
    assert run("check", "f", "t", "--column", "k").lines[1:] == [*map(str, live)]


@pytest.mark.parametrize("folder", ["t", "a b é", "a=b+c"])
def test_deletion_vectors_find_files_with_odd_names(folder):
    lake = Delta(folder, {"k": [1, 2], "shop": ["a/b %20#é"] * 2}, ["shop"])
    lake.hide("k", [1])
    for source in folder, lake.table:
        assert_reads(ParquetIndex.build(source, "k"), lake, "k", [1, 2], 1)


def test_a_deletion_vector_may_lie_in_the_log():
    lake = Delta("t", rows(1, 2, 3))
    index = ParquetIndex.build("t", "k")
    lake.hide("k", [2], inline=True)
    assert_reads(index, lake, "k", [1, 2, 3], 2)


@for_each(FORMATS)
def test_rows_that_a_restore_brings_back_are_found(make):
    lake = make("t", rows(1, 2))
    version = lake.version()
    lake.hide("k", [1])
    index = ParquetIndex.build("t", "k")
    lake.restore(version)
    assert index.files([1]) == lake.files()
    assert_reads(index, lake, "k", [1], 1)


def test_iceberg_deletion_vectors_may_share_a_puffin_file():
    lake = Iceberg("t", rows(1, 2, 3))
    lake.append(rows(4, 5, 6))
    index = ParquetIndex.build("t", "k")
    lake.finish_with_vectors("k", [1, 5])
    assert_reads(index, lake, "k", [1, 2, 4, 5, 6], 3)
    with pytest.raises(ValueError, match=r"delete file|deletion vector"):
        index.files([2])


def test_equality_deletes_are_refused_by_name():
    lake = Iceberg("t", rows(1, 2))
    index = ParquetIndex.build("t", "k")
    lake.hide_by_equality("k", [1])
    for call in [
        lambda: ParquetIndex.build("t", "k"),
        lambda: index.read([1]),
        lambda: index.files([1]),
        lambda: bloomx.BloomFilter.from_keys(lake.table),
    ]:
        with pytest.raises(ValueError, match="equality deletes"):
            call()
    assert "equality deletes" in run("dedup", "t", "--column", "k").error


def test_only_icebergs_main_branch_counts():
    lake = Iceberg("t", rows(1), hinted=False)
    table = lake.table
    table.manage_snapshots().create_branch(lake.version(), "audit").commit()
    table.append(pa.table(rows(2)), branch="audit")
    assert rows_of(ParquetIndex.build(table, "k").read([1, 2])) == [(1, "v1")]


def test_an_iceberg_table_of_version_1_is_read():
    lake = Iceberg("t", rows(1, 2), ["v"], properties={"format-version": "1"})
    index = ParquetIndex.build("t", "k")
    lake.delete("k", [1])
    assert_reads(index, lake, "k", [1, 2], 1)
