"""What stands for a table, and how an index finds the table's latest snapshot."""

import os
import pickle
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import contents, rows_of
from support.lakes import FORMATS, assert_reads, for_each

ROWS = {"k": [1, 2], "v": ["old", "deleted"]}
NEW = {"k": [1], "v": ["new"]}


@for_each(FORMATS)
def test_every_form_of_source_gives_the_live_rows(make):
    lake = make("t", ROWS)
    lake.overwrite(NEW)
    sources = [lake.table, "t", "t/", b"t", lake.folder, lake.folder.as_uri()]
    if make is Iceberg:
        file = lake.metadata_file
        sources += [file, Path(file).as_uri(), os.path.relpath(file)]
        sources.append(StaticTable.from_metadata(file))
    for source in sources:
        index = ParquetIndex.build(source, "k")
        assert rows_of(index.read([1, 2])) == [(1, "new")], source
        assert index.files([1, 2]) == lake.files() and len(index) == 1


def test_an_index_follows_a_delta_table_and_leaves_the_object_at_its_version():
    lake = Delta("t", ROWS)
    table = lake.table
    lake.append(NEW)
    index = ParquetIndex.build(table, "k")
    assert len(index) == 2
    lake.append(NEW)
    assert_reads(index, lake, "k", [1], 3)
    assert table.version() == 1


def test_an_index_asks_the_catalog_and_leaves_the_object_at_its_snapshot():
    lake = Iceberg("t", ROWS, hinted=False)
    table = lake.table
    before = table.metadata_location
    lake.append(NEW)
    index = ParquetIndex.build(table, "k")
    assert len(index) == 2
    lake.append(NEW)
    assert_reads(index, lake, "k", [1], 3)
    assert table.metadata_location == before


def test_a_hint_is_a_number_a_name_or_a_stem():
    lake = Iceberg("t", ROWS, hinted=False)
    lake.overwrite(NEW)
    name = os.path.basename(lake.metadata_file)
    shutil.copy(lake.metadata_file, "t/metadata/v7.metadata.json")
    for hint in "7", "7\n", name, f"{name}\n", name.removesuffix(".metadata.json"), "v7":
        lake.hint(hint)
        assert rows_of(ParquetIndex.build("t", "k").read([1, 2])) == [(1, "new")], hint


def test_versions_after_a_numbered_hint_count():
    lake = Iceberg("t", ROWS, hinted=False)
    shutil.copy(lake.metadata_file, "t/metadata/v9.metadata.json")
    lake.hint("9")
    index = ParquetIndex.build("t", "k")
    for number in 10, 11:
        lake.append(NEW)
        shutil.copy(lake.metadata_file, f"t/metadata/v{number}.metadata.json")
    assert_reads(index, lake, "k", [1], 3)


def test_an_iceberg_folder_without_a_usable_hint_is_refused():
    lake = Iceberg("t", ROWS, hinted=False)
    with pytest.raises(ValueError, match=r"metadata\.json"):
        ParquetIndex.build("t", "k")
    assert "metadata.json" in run("dedup", "t", "--column", "k").error
    for hint in "", "7":
        lake.hint(hint)
        with pytest.raises((ValueError, FileNotFoundError), match=r"metadata"):
            ParquetIndex.build("t", "k")


@for_each(FORMATS)
def test_a_stored_index_follows_its_table(make, monkeypatch):
    lake = make("t", ROWS)
    index = ParquetIndex.build("t", "k")
    index.save("i")
    loaded, mapped = bloomx.load("i"), bloomx.load("i", mmap_mode="r")
    copy = pickle.loads(pickle.dumps(index))
    assert loaded == copy == index and loaded.refresh() == []
    lake.overwrite(NEW)
    monkeypatch.chdir("t")
    assert rows_of(mapped.read([1, 2])) == [(1, "new")]
    for each in loaded, copy:
        assert_reads(each, lake, "k", [1, 2], 1)


@for_each(FORMATS)
def test_an_index_of_a_librarys_object_pickles(make):
    lake = make("t", ROWS)
    copy = pickle.loads(pickle.dumps(ParquetIndex.build(lake.table, "k")))
    assert_reads(copy, lake, "k", [1], 1)


@pytest.mark.parametrize("source", ["table", "metadata_file"])
def test_a_stored_index_without_a_hint_must_be_told_of_newer_metadata(source):
    lake = Iceberg("t", ROWS, hinted=False)
    ParquetIndex.build(getattr(lake, source), "k").save("i")
    assert_reads(bloomx.load("i"), lake, "k", [1, 2], 2)
    lake.overwrite(NEW)
    index = bloomx.load("i")
    for call in lambda: index.read([1]), lambda: index.files([1]), index.refresh:
        with pytest.raises(ValueError, match="relocate"):
            call()
    index.relocate(getattr(lake, source))
    assert_reads(index, lake, "k", [1, 2], 1)

    assert "--dataset" in run("locate", "i", "--rows", stdin=b"1\n").error
    found = run("locate", "i", "--rows", "--dataset", lake.metadata_file, stdin=b"1\n2\n")
    assert found.lines == ['"k","v"', '1,"new"']


def test_an_index_follows_a_delta_table_that_has_moved():
    Delta("t", ROWS).append(NEW)
    index = ParquetIndex.build("t", "k")
    os.rename("t", "moved")
    index.relocate("moved")
    assert rows_of(index.read([1])) == [(1, "new"), (1, "old")]
    assert index.refresh() == []


@for_each(FORMATS)
def test_a_table_that_is_gone_is_not_found(make):
    make("t", ROWS)
    index = ParquetIndex.build("t", "k")
    os.rename("t", "moved")
    with pytest.raises(FileNotFoundError, match="new place"):
        index.read([1])


def test_a_table_that_is_made_anew_in_the_same_place_is_another_table():
    Delta("t", ROWS, mapping="name")
    index = ParquetIndex.build("t", "k")
    size = os.path.getsize(index.files([1])[0])
    shutil.rmtree("t")
    lake = Delta("t", ROWS | {"k": [3, 4]}, mapping="name")
    assert os.path.getsize(lake.files()[0]) == size
    assert_reads(index, lake, "k", [1, 3], 1)


@for_each(FORMATS)
def test_a_part_of_a_table_or_a_folder_above_it_is_refused(make):
    lake = make("lake/orders", ROWS, ["v"])
    partition = Path(lake.files()[0]).parent
    for folder in {Path("lake"), partition, partition.parent} - {lake.folder}:
        with pytest.raises(ValueError, match="lake/orders"):
            ParquetIndex.build(folder, "k")
        assert "lake/orders" in run("dedup", folder, "--column", "k").error


@pytest.mark.parametrize("pattern", ["lake/orders/**/*.parquet", "{}/*", "lake/**/*.parquet"])
def test_a_glob_of_a_tables_files_is_refused(pattern):
    (file,) = Delta("lake/orders", NEW, ["v"]).files()
    with pytest.raises(ValueError, match="lake/orders"):
        ParquetIndex.build(pattern.format(os.path.dirname(file)), "k")


@pytest.mark.parametrize(("extra", "library"), [("delta", "deltalake"), ("iceberg", "pyiceberg")])
def test_without_the_library_the_error_names_the_extra(extra, library, monkeypatch):
    FORMATS[extra]("t", ROWS)
    ParquetIndex.build("t", "k")
    for name in list(sys.modules):
        if name.partition(".")[0] == library:
            monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"bloomx._tables.lakes.{extra}")
    with pytest.raises(ImportError, match=f"'{extra}' extra"):
        ParquetIndex.build("t", "k")
    assert f"'{extra}' extra" in run("dedup", "t", "--column", "k").error
    assert f"'{extra}' extra" in run("index", "t", "--column", "k", "-o", "j").error


def test_an_unknown_reader_feature_is_named():
    lake, feature = Delta("t", ROWS), "teleportation"
    index = ParquetIndex.build("t", "k")
    lake.require(feature)
    for call in lambda: ParquetIndex.build("t", "k"), lambda: index.read([1]), index.refresh:
        with pytest.raises(ValueError, match=feature):
            call()
    assert feature in run("dedup", "t", "--column", "k").error


def test_a_shallow_clone_reads_the_files_of_its_origin():
    lake, origin = Delta("t", NEW), Delta("the origin", ROWS)
    index = ParquetIndex.build("t", "k")
    lake.borrow(origin)
    assert_reads(index, lake, "k", [1, 2], 3)
    assert index.files([2]) == origin.files()
    assert run("dedup", "t", "--column", "v", "-o", "out.parquet").code == 0
    assert contents(pq.read_table("out.parquet")) == contents(lake.scan())
