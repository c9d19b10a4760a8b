"""Folders and logs that would give other rows than the table has."""

import glob
import os

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run

ROWS = pa.table({"id": [1], "p": ["a"]})


@pytest.fixture
def catalog(tmp_path):
    made = SqlCatalog("c", uri=f"sqlite:///{tmp_path}/catalog", warehouse=tmp_path.as_uri())
    made.create_namespace("n")
    return made


@pytest.mark.parametrize("oldest_remain", [True, False])
def test_a_table_that_is_made_again_is_not_taken_for_the_dropped_one(catalog, oldest_remain):
    table = catalog.create_table("n.t", ROWS.schema)
    for _ in range(3):
        table.append(ROWS)
    for path in () if oldest_remain else glob.glob("n/t/metadata/0000[01]-*"):
        os.remove(path)
    saved = ParquetIndex.build(table, "id").to_bytes()
    assert len(bloomx.from_bytes(saved).read([1])) == 3
    catalog.drop_table("n.t")
    catalog.create_table("n.t", ROWS.schema)
    with pytest.raises(ValueError, match="may have changed"):
        bloomx.from_bytes(saved).read([1])


@pytest.mark.parametrize("pattern", ["*-m0.avro", "snap-*.avro"])
def test_a_manifest_that_is_cut_between_blocks_is_an_error(catalog, pattern):
    table = catalog.create_table("n.t", ROWS.schema)
    table.append(ROWS)
    (path,) = glob.glob(f"n/t/metadata/{pattern}")
    with open(path, "r+b") as file:
        data = file.read()
        file.truncate(data.index(data[-16:]) + 16)  # the marker that follows each block
    error = run("dedup", table.metadata_location, "--column", "id").error
    assert f"{os.path.basename(path)} is cut short" in error


def test_a_file_that_is_listed_twice_is_an_error(catalog):
    table = catalog.create_table("n.t", ROWS.schema)
    pa.parquet.write_table(ROWS, path := os.path.abspath("a.parquet"))
    for _ in range(2):
        table.add_files([path], check_duplicate_files=False)
    with pytest.raises(ValueError, match="a data file twice"):
        ParquetIndex.build(table, "id")


def test_a_link_into_a_table_is_refused():
    deltalake.write_deltalake("t", ROWS, partition_by=["p"])
    os.mkdir("plain")
    os.symlink("../t/p=a", "plain/p=a")
    assert "is a Delta table" in run("dedup", "plain", "--column", "id").error
    with pytest.raises(ValueError, match="is a Delta table"):
        ParquetIndex.build("plain", "id")


def test_the_files_that_a_shell_finds_in_a_table_are_refused():
    for mode in "error", "overwrite":
        deltalake.write_deltalake("t", ROWS, mode=mode)
    files = glob.glob("t/*.parquet")
    assert "is a Delta table" in run("dedup", *files, "--column", "id").error
    for source in files, files[0]:
        with pytest.raises(ValueError, match="is a Delta table"):
            ParquetIndex.build(source, "id")
    with open(files[0], "rb") as file:
        assert run("dedup", "--column", "id", stdin=file.read()).lines[1:] == ['1,"a"']


def test_the_options_of_deltalake_are_not_taken_for_those_of_a_url():
    with pytest.raises(ValueError, match="open the DeltaTable"):
        ParquetIndex.build("memory://t", "id", storage_options={"AWS_REGION": "x"})
