"""``-o folder/``: one output for each input, under its relative name and in its format."""

import gzip
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def crawl():
    os.makedirs("crawl/b")
    Path("crawl/a.jsonl").write_text('{"text": "ant"}\n{"text": "bee"}\n')
    Path("crawl/b/c.jsonl.gz").write_bytes(gzip.compress(b'{"text":"bee"}\n{"text": "cat"}\n'))
    Path("crawl/d.jsonl").write_text('{"text": "ant"}\n')
    Path("crawl/e.jsonl").write_text("")


@pytest.mark.parametrize(
    "command",
    [
        ["dedup", "--field", "text"],
        ["dedup", "--near", "0.8"],
        ["near-dups", "--print", "keep", "--field", "text"],
    ],
)
@pytest.mark.parametrize("output", ["new/deep/", "there", "crawl/"])
def test_each_input_has_its_output(crawl, command, output):
    os.mkdir("there")
    first = Path("crawl/a.jsonl").read_bytes()
    for _ in range(2):
        assert run(*command, "crawl", "-o", output).code == 0
        written = tree(output)
        assert gzip.decompress(written.pop("b/c.jsonl.gz")) == b'{"text": "cat"}\n'
        assert written == {"a.jsonl": first, "d.jsonl": b"", "e.jsonl": b""}


def test_formats_and_headers_stay():
    Path("a.csv").write_text("May\nid,v\n1,x\n2,y\n")
    Path("empty.csv").write_text("")
    Path("b.tsv").write_text("w\tid\nz\t2\nz\t3\n")
    pq.write_table(pa.table({"id": ["3", "4"]}), "hive", compression="zstd")
    bloomx.BloomFilter.from_keys(["2", "4"], 1e-9).save("f")
    assert (
        run("check", "f", "a.csv", "empty.csv", "b.tsv", "hive", "--column", "id", "-o", "o/").code
        == 0
    )
    written = tree("o")
    assert pq.read_table(pa.BufferReader(written.pop("hive"))).to_pydict() == {"id": ["4"]}
    assert pq.read_metadata("o/hive").row_group(0).column(0).compression == "ZSTD"
    assert written == {"a.csv": b"May\nid,v\n2,y\n", "empty.csv": b"", "b.tsv": b"w\tid\nz\t2\n"}


def test_a_table_keeps_its_header_when_whole_rows_are_compared():
    for name in "ab":
        Path(f"{name}.csv").write_text(f"id\n1\n{name}\n")
    assert run("dedup", "a.csv", "b.csv", "-o", "o/").code == 0
    assert tree("o") == {"a.csv": b"id\n1\na\n", "b.csv": b"id\nb\n"}


def test_partitions_stay_in_the_names_of_folders():
    table = pa.table({"id": [1, 1, 1, 2], "day": [1, 1, 2, 2]})
    pq.write_to_dataset(table, "t", ["day"], basename_template="p{i}.parquet")
    pq.write_table(pa.table({"other": ["x"]}), "t/day=2/q.parquet")
    assert run("dedup", "t", "--column", "id", "--column", "day", "-o", "o/").code == 0
    assert {
        name: pq.read_table(pa.BufferReader(data)).to_pydict() for name, data in tree("o").items()
    } == {
        "day=1/p0.parquet": {"id": [1]},
        "day=2/p0.parquet": {"id": [1, 2]},
        "day=2/q.parquet": {"other": ["x"]},
    }


def test_a_state_refuses_a_folder_that_holds_anything(crawl):
    job = "dedup", "crawl", "--field", "text", "--state", "seen", "-o", "out/"
    assert run(*job).code == 0
    before = tree("out")
    assert "--overwrite" in run(*job).error
    assert tree("out") == before


def test_a_failure_leaves_whole_files_and_the_state_unsaved(crawl):
    Path("crawl/d.jsonl").write_text('{"text": "dog"}\noops\n')
    assert (
        "d.jsonl, line 2"
        in run("dedup", "crawl", "--field", "text", "--state", "s", "-o", "o/").error
    )
    assert sorted(tree("o")) == ["a.jsonl", "b/c.jsonl.gz"] and not os.path.exists("s")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dedup - -o o/", "no name to keep"),
        ("dedup crawl/a.jsonl other/a.jsonl -o o/", "both be written"),
        ("dedup other/d.jsonl crawl/b/../d.jsonl -o crawl/", "is an input"),
        ("near-dups crawl --field text -o o/", "only rows can go"),
        ("near-dups crawl --print keep -o o/", "only rows can go"),
        ("near-dups crawl --field text --print drop -o crawl/", "only --print keep"),
        ("dedup crawl -o crawl/a.jsonl/", "crawl/a.jsonl"),
    ],
)
def test_a_refusal_changes_nothing(crawl, arguments, cause):
    os.mkdir("other")
    for name in "a.jsonl", "d.jsonl":
        Path("other", name).write_text('{"text": "x"}\n')
    before = tree(".")
    assert cause in run(*arguments.split()).error
    assert tree(".") == before
