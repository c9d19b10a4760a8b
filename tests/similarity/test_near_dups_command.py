import gzip
import json
import os
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.command import run

FOX = "the quick brown fox jumps over the lazy dog and then runs far away into the woods"
TEXTS = [FOX, "something else", FOX + " again", "café", "something else"]
LINES = "".join(text + "\n" for text in TEXTS).encode()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def near_dups(*arguments, stdin=b""):
    return run("near-dups", *arguments, stdin=stdin)


def test_clusters_name_their_lines():
    result = near_dups(stdin=b"\n" + LINES)
    assert result.code == 0
    assert [line.split("\t") for line in result.lines] == [
        ["1", "stdin, line 2", FOX[:60]],
        ["1", "stdin, line 4", FOX[:60]],
        ["2", "stdin, line 3", "something else"],
        ["2", "stdin, line 6", "something else"],
    ]
    assert result.err.endswith("bloomx: 2 clusters of near-duplicates; 3 of 5 rows to keep\n")


def test_pairs_span_inputs(tmp_path):
    (tmp_path / "a.txt").write_text(FOX)
    (tmp_path / "b.gz").write_bytes(gzip.compress(f"other\n{FOX} again\n".encode()))
    result = near_dups("a.txt", "b.gz", "--print", "pairs", "-q")
    assert (result.lines, result.err) == (["a.txt, line 1\tb.gz, line 2\t0.9286"], "")


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (["--print", "keep"], [0, 1, 3]),
        (["--print", "drop"], [2, 4]),
        (["--print", "drop", "--threshold", "0.95"], [4]),
        (["--print", "drop", "--threshold", "100%"], [4]),
        (["--print", "drop", "--threshold", "80%", "--recall", "99%"], [2, 4]),
        (["--print", "drop", "--threshold", "0.93", "--shingle", "word:1"], [2, 4]),
    ],
)
def test_rows_to_keep_or_drop(options, rows):
    assert near_dups(*options, stdin=LINES).lines == [TEXTS[row] for row in rows]


def test_case_and_clustering_options():
    chain = "\n".join(" ".join(map(str, range(start, start + 20))) for start in (0, 2, 4)).encode()
    keep = ["--print", "keep", "--shingle", "word:1"]
    assert len(near_dups(*keep, stdin=chain).lines) == 2
    assert len(near_dups(*keep, "--clustering", "components", stdin=chain).lines) == 1
    assert len(near_dups(*keep, "--clustering", "representative", stdin=chain).lines) == 2
    assert near_dups(*keep, "--lowercase", stdin=b"Cat\ncat\n").lines == ["Cat"]


def test_bytes_that_are_not_utf8_stay_distinct():
    text = "кот\nпёс\n".encode("cp1251")
    assert near_dups("--print", "keep", stdin=text).out == text


def test_a_column_keeps_whole_rows_under_their_header(tmp_path):
    (tmp_path / "in.csv").write_text('id;body\n1;"a\nb"\n2;\n3;a b\n4;\n')
    assert near_dups("in.csv", "--column", "body", "--print", "keep", "-o", "in.csv").code == 0
    assert (tmp_path / "in.csv").read_text() == 'id;body\n1;"a\nb"\n2;\n4;\n'


def test_a_table_without_a_column_gets_a_warning(tmp_path):
    (tmp_path / "in.CSV").write_text("id,body\n1,a\n2,a\n")
    assert "--column" in near_dups("in.CSV").err


def test_parquet_stays_parquet():
    pq.write_table(pa.table({"id": range(6), "body": [*TEXTS, None]}), "in.parquet")
    near_dups("in.parquet", "--column", "body", "--print", "keep", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == [0, 1, 3, 5]
    assert "Parquet" in near_dups("in.parquet", "--column", "body", "-o", "out.parquet").error


def test_json_lines(tmp_path):
    records = [{"text": text, "meta": {"title": str(row % 2)}} for row, text in enumerate(TEXTS)]
    lines = [*map(json.dumps, records), '{"text": null, "meta": null}']
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    assert near_dups("in.jsonl", "--print", "drop").lines == [lines[2], lines[4]]
    assert near_dups("in.jsonl", "--field", "meta.title", "--print", "drop").lines == lines[2:5]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"body": "a"}', "no field 'text' among ['body']"),
        (b'{"text": 5}', "not a string"),
        (b'{"text": ', "not JSON Lines"),
        (b'[{"text": "a"}]', "not JSON Lines"),
        (b"[" * 100_000, "not JSON Lines"),
    ],
    ids=range(5),
)
def test_a_bad_json_line_is_located(line, words):
    error = near_dups("--field", "text", stdin=b'{"text": "a"}\n' + line).error
    assert "stdin, line 2" in error and words in error


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs/old/.git").mkdir(parents=True)
    for name, data in {
        "b.txt": FOX.encode(),
        "c.zip": b"PK\x03\x04\x14\0\0\0\x08\0",
        "d.txt": b"something else",
        "old/b.txt": (FOX + " again").replace(" ", "\r\n").encode("utf-16"),
        "old/.git/copy": FOX.encode(),
    }.items():
        (tmp_path / "docs" / name).write_bytes(data)
    os.symlink("b.txt", "docs/a-link")
    os.mkfifo("docs/pipe")
    return "docs"


def test_a_folder_is_compared_file_by_file(folder):
    result = near_dups(folder, "docs/old")
    assert result.lines == ["1\tdocs/b.txt", "1\tdocs/old/b.txt"]
    assert "not compared: docs/c.zip" in result.err
    assert near_dups(folder, "--print", "keep").lines == ["docs/b.txt", "docs/c.zip", "docs/d.txt"]
    named = near_dups("--files", "docs/old/b.txt", "docs/b.txt", "--print", "drop")
    assert named.lines == ["docs/b.txt"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--threshold", "80"], "is not a share from 0 to 1"),
        (["--recall", "most%"], "such as 0.8 or 80%"),
        (["--shingle", "5"], "word:5"),
        (["--shingle", "char:0"], "size of a shingle"),
        (["--field", "a", "--column", "b"], "only one of"),
        (["--files", "docs", "--column", "b"], "whole files have no --column"),
        (["--files"], "stdin"),
        (["--files", "docs/pipe"], "not an ordinary file"),
        (["absent"], "No such file"),
        (["docs", "-o", "docs/b.txt"], "one of the files"),
        (["docs/b.txt", "-o", "docs/b.txt"], "is an input"),
    ],
)
def test_mistakes_are_explained(folder, arguments, words):
    assert words in near_dups(*arguments).error


def test_empty_input():
    assert near_dups()[:2] == near_dups(".")[:2] == (0, b"")


def test_the_rows_to_drop_cannot_replace_the_input(tmp_path):
    (tmp_path / "in.txt").write_bytes(LINES)
    assert "is an input" in run("near-dups", "in.txt", "--print", "drop", "-o", "in.txt").error
    assert (tmp_path / "in.txt").read_bytes() == LINES


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('{"text": "кот спит"}\n{"text": "дом упал"}\n', ["--field", "text"]),
        ("a,b\nкот,спит\nдом,упал\n", ["--column", "a", "--column", "b"]),
    ],
)
def test_fields_that_are_not_utf8_stay_distinct(text, options):
    result = near_dups("--print", "keep", *options, stdin=text.encode("cp1251"))
    assert result.out == text.encode("cp1251") and "--encoding" in result.err


def test_a_document_beyond_the_limit_is_refused(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/huge.gz").write_bytes(gzip.compress(b"word " * 2**20) * 900)
    assert "huge.gz has more than the limit of 256 MiB" in near_dups("docs").error


def test_running_out_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    (tmp_path / "a.gz").write_bytes(gzip.compress(LINES))
    monkeypatch.setattr(gzip.GzipFile, "read", mock.Mock(side_effect=MemoryError))
    assert near_dups("--files", "a.gz").error == "bloomx: out of memory\n"


def test_whole_files_are_normalized_and_their_names_may_end_in_nul(tmp_path):
    (tmp_path / "a").write_text("caf\u00e9")
    (tmp_path / "b\nc").write_text("cafe\u0301")
    assert near_dups(".", "--print", "drop").out == b""
    assert near_dups(".", "--print", "drop", "--normalize").out == b"./b\\nc\n"
    assert near_dups(".", "--print", "drop", "--normalize", "-z").out == b"./b\nc\0"
