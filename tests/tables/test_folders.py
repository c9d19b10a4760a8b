"""A folder of parts is one table."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run, zstd
from support.libraries import duckdb


def write_parts(*tables):
    os.mkdir("parts")
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), f"parts/part-{number}.parquet")
    for name in ("_SUCCESS", ".part-0.parquet.crc"):
        Path("parts", name).write_bytes(b"\0")


def test_every_command_reads_a_folder_of_parquet():
    write_parts({"id": ["a", "b"]}, {"id": ["b", "c"]})
    folder = ["parts", "--column", "id"]
    assert run("build", *folder, "-o", "f").code == 0
    assert bloomx.load("f").contains_many(list("abc")).all()
    assert run("check", "f", "-c", *folder).lines == ["4"]
    assert run("dedup", *folder).lines == ['"id"', '"a"', '"b"', '"c"']
    pairs = run("near-dups", *folder, "--print", "pairs").lines
    assert pairs == ["parts/part-0.parquet, row 2\tparts/part-1.parquet, row 1\t1.0000"]


def test_a_folder_of_json_lines_at_any_depth():
    os.makedirs("parts/b")
    Path("parts/a.jsonl.gz").write_bytes(gzip.compress(b'{"id":1}\n'))
    Path("elsewhere").write_bytes(zstd.compress(b'{"id":1,"n":2}\n{"id":2}'))
    Path("parts/b/link.jsonl.zst").symlink_to("../../elsewhere")
    assert run("dedup", "parts", "--field", "id").lines == ['{"id":1}', '{"id":2}']
    assert run("measure", "parts", "--field", "id").out.startswith(b"3 lines of parts")
    Path("parts/b/loop").symlink_to("..")
    assert "link to a folder that it lies in" in run("dedup", "parts", "--field", "id").error


def test_an_empty_folder_is_an_error():
    write_parts()
    assert "holds no files" in run("dedup", "parts", "--column", "id").error


def test_columns_in_the_names_of_folders_are_keys_and_are_kept():
    rows = "values (1, 'a/b'), (2, 'c'), (2, 'c'), (3, null)"
    duckdb.sql(f"copy (from ({rows}) t(id, shop)) to 'parts' (format parquet, partition_by shop)")
    for column in ("id", "shop"):
        assert run("dedup", "parts", "--column", column, "-o", "out.parquet").code == 0
        kept = duckdb.sql("from 'out.parquet' order by id").fetchall()
        assert kept == [(1, "a/b"), (2, "c"), (3, None)]
    part = next(Path("parts").rglob("*.parquet"))
    assert "among the inputs" in run("dedup", "parts", "--column", "id", "-o", part).error


LIKE = {
    "large": (pa.array(["a"]), pa.array(["b"], pa.large_string())),
    "view": (pa.array([b"a"], pa.binary_view()), pa.array([b"b"])),
    "dictionary": (pa.array(["a"]).dictionary_encode(), pa.array(["b"])),
    "nested map": (
        pa.array([[("k", "a")]], pa.map_(pa.string(), pa.string())),
        pa.array([[("k", "b")]], pa.map_(pa.large_string(), pa.large_string())),
    ),
    "null": (pa.array([None]), pa.array([1])),
    "null with a type": (pa.array([None], pa.int32()), pa.array(["a"])),
    "nested": (
        pa.array([{"x": ["a"], "y": None}]),
        pa.array(
            [{"x": ["b"], "y": 1}],
            pa.struct({"x": pa.large_list(pa.large_string()), "y": pa.int8()}),
        ),
    ),
}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("name", LIKE)
def test_parts_whose_types_differ_only_in_form_share_one_output(name, step):
    columns = LIKE[name][::step]
    write_parts(*({"id": [number], "v": column} for number, column in enumerate(columns)))
    for key in ["id"] if "nested" in name else ["id", "v"]:
        assert run("dedup", "-q", "parts", "--column", key, "-o", "out.parquet") == (0, b"", "")
        values = [value for column in columns for value in column.to_pylist()]
        assert pq.read_table("out.parquet")["v"].to_pylist() == values


def test_a_part_of_only_nulls_says_nothing_of_the_keys_type():
    write_parts({"id": [None]}, {"id": [7]})
    bloomx.BloomFilter.from_keys([7], 1e-9).save("numbers")
    assert run("check", "numbers", "-c", "parts", "--column", "id") == (0, b"1\n", "")
    bloomx.BloomFilter.from_keys(["7"]).save("texts")
    assert "pass --type text" in run("check", "texts", "parts", "--column", "id").error


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"id": [2], "v": ["2"]}, "'v' is string and int64"),
        ({"id": [2], "v": [2.0]}, "'v' is double and int64"),
    ],
)
def test_a_real_difference_is_named(second, words):
    write_parts({"id": [1], "v": [1]}, second)
    error = run("dedup", "parts", "--column", "id", "-o", "out.parquet").error
    assert words in error and "part-1.parquet and parts/part-0.parquet" in error
    assert os.listdir() == ["parts"]
