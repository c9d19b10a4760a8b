"""Globs against Python's own, and which files of a folder are its data."""

import glob
import os
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._files.locate import locate
from bloomx.interop import ParquetIndex

from support.command import run
from support.effort import EFFORT


def write(files):
    for name, contents in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, dict):
            pq.write_table(pa.table(contents), name)
        else:
            Path(name).write_text(contents)


def test_a_glob_reaches_the_files_that_pythons_does():
    rng = random.Random(0)
    steps = ["a", "ab", "b", ".a", "_b"]
    write(
        {"/".join(["t", *rng.choices(steps, k=rng.randrange(4)), f"{n}.x"]): "" for n in range(80)}
    )
    reached = 0
    for _ in range(300 * EFFORT):
        start = rng.choices([*steps, "*", "a*", "?", "[ab]", "**", ".*"], k=rng.randrange(4))
        pattern = "/".join([*start, rng.choice(["*.x", "1*", "?.x", "7.x"])])
        expected = set(glob.glob(pattern, root_dir="t", recursive=True))
        assert {name for name, _ in locate("t").glob(pattern)} == expected, pattern
        reached += len(expected)
    assert reached > 500 * EFFORT


def test_a_run_never_reads_its_own_output():
    write({"crawl/a.jsonl": '{"id": 1}\n'})
    bloomx.BloomFilter(10).save("f")
    os.symlink("crawl", "link")
    for output in "crawl/clean.jsonl", "link/clean.jsonl", "crawl/clean/", "crawl/a.jsonl":
        refused = run("check", "-v", "f", "crawl", "--field", "id", "-o", output)
        assert "among the inputs" in refused.error
    assert "among the inputs" in run("dedup", "crawl", "--state", "crawl/seen.json").error
    assert os.listdir("crawl") == ["a.jsonl"]
    for _ in range(3):
        assert run("check", "-v", "f", "crawl", "--field", "id", "-o", "crawl/_clean/").code == 0
        assert Path("crawl/_clean/a.jsonl").read_text() == '{"id": 1}\n'


@pytest.mark.parametrize("name", ["a.jsonl", "a.log"])
def test_a_state_or_a_filter_in_the_folder_is_passed_over(name):
    write({f"crawl/{name}": '{"id": 1}\n'})
    runs = [run("dedup", "crawl", "--field", "id", "--state", "crawl/seen") for _ in range(2)]
    assert [done.out for done in runs] == [b'{"id": 1}\n', b""]
    assert "passed over 1 name: seen" in runs[1].err
    for _ in range(2):
        assert run("build", "crawl", "--field", "id", "-o", "crawl/f").code == 0


def test_notes_are_no_data_and_the_summary_names_them():
    licence, question = (" ".join(f"{word}{n}" for n in range(20)) for word in ("free", "why"))
    write({"bench/data/test.parquet": {"text": [question]}, "bench/LICENSE": licence})
    done = run("build", "bench", "--shingle", "word:13", "--error-rate", "1e-9", "-o", "f")
    assert done == (0, b"", "bloomx: bench: passed over 1 name: LICENSE\n")
    assert run("check", "f", stdin=f"{licence}\n{question}\n".encode()).lines == [question]

    write({"c/a.jsonl": '{"id": 1}\n', "c/README.md": "# C\n", "c/_b.jsonl": '{"id": 2}\n'})
    write({"c/_SUCCESS": "", "c/.a.jsonl.crc": "", "c/_old/x": "", "c/.git/y": ""})
    summary = "bloomx: c: passed over 3 names: _b.jsonl, README.md, _old/\n"
    assert run("build", "c", "--field", "id", "-o", "g") == (0, b"", summary)
    assert run("check", "g", "c", "--field", "id") == (0, b'{"id": 1}\n', summary)
    assert summary in run("dedup", "c", "--field", "id").err


def test_a_folder_of_plain_text_has_notes_too():
    write({"logs/a.log": "a\n", "logs/b": "b\n", "logs/README.md": "c\n"})
    assert run("dedup", "-q", "logs").lines == ["a", "b"]
    write({"logs/sizes.csv": "n\n1\n"})
    assert "CSV (sizes.csv) and text (a.log)" in run("dedup", "logs").error
    assert run("dedup", "-q", "logs", "--column", "n").lines == ["n", "1"]


@pytest.mark.parametrize("flag", ["--column", "--field"])
def test_a_doubtful_suffix_is_data_if_it_has_the_key(flag):
    write({"j/a.jsonl": '{"id": 1}\n', "j/a.jsonl.1": '{"id": 2}\n', "j/b.log": '{"id": 3}\n'})
    write({"c/a.csv": "id\n1\n", "c/b.txt": "id\n2\n", "c/part-0": "id\n3\n"})
    write({"p/a.parquet": {"id": ["1", "2", "3"]}})
    for folder in "jcp":
        write({f"{folder}/meta.json": '{\n"rows": 3\n}\n', f"{folder}/run.sh": "make all\n"})
        done = run("build", folder, flag, "id", "-o", "f")
        assert done == (0, b"", f"bloomx: {folder}: passed over 2 names: meta.json, run.sh\n")
        assert bloomx.load("f").contains_many(list("123")).all()
    write({"p/part-0.json": '{"id": 4}\n'})
    assert "JSON Lines (meta.json) and Parquet" in run("build", "p", flag, "id", "-o", "f").error


def test_columns_that_differ_in_case_are_one_in_the_output():
    write({"t/a.parquet": {"id": [1], "v": [None]}, "t/b.parquet": {"V": [5], "ID": [2]}})
    assert run("dedup", "t", "--column", "id").lines == ['"id","v"', "1,", "2,5"]
    assert run("dedup", "t", "--column", "id", "-o", "o.parquet").code == 0
    assert pq.read_table("o.parquet").to_pydict() == {"id": [1, 2], "v": [None, 5]}


def test_mixed_formats_are_an_error_until_one_is_chosen():
    write({"t/a.jsonl": '{"id": 1}\n', "t/b": {"id": ["2"]}, "t/c.tsv": "id\n3\n"})
    error = run("build", "t", "--column", "id", "-o", "f").error
    assert "CSV (c.tsv) and JSON Lines (a.jsonl) and Parquet (b)" in error
    for format, key in ("jsonl", "1"), ("parquet", "2"), ("tsv", "3"):
        done = run("build", "t", "--column", "id", "--format", format, "-o", "f")
        assert "passed over 2 names" in done.err
        assert [one for one in "123" if one in bloomx.load("f")] == [key]


@pytest.mark.parametrize("older", ["t/2023.parquet", "t/2025.parquet"])
def test_a_column_that_some_files_lack_is_missing_there(older):
    write({older: {"id": [1, 2]}, "t/2024.parquet": {"sku": [7, 7], "id": [3, 4]}})
    done = run("build", "t", "--column", "sku", "-o", "f")
    assert "1 file lacked" in done.err
    assert bloomx.load("f").contains_many([7, None, 8]).tolist() == [True, True, False]
    expected = [{"id": 1, "sku": None}, {"id": 2, "sku": None}, {"id": 3, "sku": 7}]
    for column in "sku", "id":
        assert run("dedup", "t", "--column", column, "-o", "out.parquet").code == 0
        rows = sorted(pq.read_table("out.parquet").to_pylist(), key=lambda row: row["id"])
        assert rows[:3] == expected and len(rows) == 3 + (column == "id")
        printed = pa.BufferReader(run("dedup", "t", "--column", column).out)
        assert pa.csv.read_csv(printed).sort_by("id").to_pylist() == rows

    index = ParquetIndex.build("t", ["id", "sku"])
    assert index.files([(1, None)]) == [os.path.abspath(older)]
    assert index.files([(3, 7), (1, 7)]) == [os.path.abspath("t/2024.parquet")]
    assert ParquetIndex.build("t", "sku").files([None]) == [os.path.abspath(older)]
    write({"t/2026.parquet": {"sku": [8]}})
    assert run("index", "t", "--column", "sku", "-o", "index").code == 0
    assert run("locate", "index", stdin=b"7\n") == (
        0,
        f"{Path.cwd()}/t/2024.parquet\n".encode(),
        "",
    )
    for command in "build", "index", "dedup":
        assert "No other file has it" in run(command, "t", "--column", "skew", "-o", "g").error


def test_one_rule_finds_a_column_in_every_format_and_command():
    write({"t/Day=1/a.parquet": {"id": ["7"]}, "a.csv": "Id \n7\n", "a.jsonl": '{"iD": 7}\n'})
    assert run("index", "t", "--column", "ID", "-o", "index").code == 0
    assert run("index", "t", "--column", "Id", "-o", "index").code == 0
    for source in "t", "a.csv", "a.jsonl":
        assert run("locate", "index", source).lines == [os.path.abspath("t/Day=1/a.parquet")]
        for flag in "--column", "--field":
            assert run("build", source, flag, "ID", "-o", "f").code == 0
            assert "7" in bloomx.load("f")
    index = ParquetIndex.build("t", ["DAY", "ID"])
    assert index.columns == ("Day", "id") and index.files({"ID": ["7"], "day": [1]})
    with pytest.raises(ValueError, match="order"):
        index.files(pa.table({"ID": ["7"], "day": [1]}))
