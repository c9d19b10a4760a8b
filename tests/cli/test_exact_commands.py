import datetime
import json
import random
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

import bloomx

from support.command import run, start

PEOPLE = b"id,name\n1,ann\n2,bob\n007,eve\n,nobody\n"


def write(name, data):
    Path(name).write_bytes(data)
    return name


def parquet(name, **columns):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pq.write_table(pa.table(columns), name)
    return name


def random_lines(count, seed):
    chance = random.Random(seed)
    numbers = (chance.randrange(60_000) for _ in range(count))
    return "".join(f"{n}{'é,x' * (n % 31)}\n" for n in numbers).encode()


@pytest.mark.skipif(not shutil.which("grep"), reason="needs grep")
@pytest.mark.parametrize("flags", [[], ["-v"], ["-c"], ["-v", "-c"]], ids=" ".join)
def test_check_keys_is_grep(flags):
    files = write("list", random_lines(30_000, 1)), write("input", random_lines(60_000, 2))
    grep = subprocess.run(["grep", "-a", *flags, "-Fxf", *files], capture_output=True, check=True)
    assert run("check", *flags, "--keys", *files) == (0, grep.stdout, "")


def test_lists_and_inputs_may_be_several_empty_or_piped():
    write("a", b"x\r\ny\r\n"), write("b", b"\xef\xbb\xbfz"), write("none", b"")
    assert run("check", "--keys", "a", "--keys", "b", stdin=b"w\nx\nz\n") == (0, b"x\nz\n", "")
    assert run("check", "--keys", "-", "-c", "a", "b", stdin=b"y\n").lines == ["a:1", "b:0"]
    assert run("check", "--keys", "none", "a") == (1, b"", "")
    assert run("check", "--keys", "none", "-v", "--column", "id", stdin=PEOPLE).out == PEOPLE
    assert (
        run("check", "--keys", "-", "-z", write("c", b"a\nb\0c\0"), stdin=b"a\nb\0").out
        == b"a\nb\0"
    )


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("ids.txt", b"2\n007\n"),
        ("ids", b"id\n2\n007\n"),
        ("ids.csv", b"id\n2\n007\n"),
        ("ids.tsv", b"note\tid\nx\t2\ny\t007\n"),
        ("ids.jsonl", b'{"id": 2}\n{"id": "007"}\n'),
        ("titled", b"Report\nid,x\n2,a\n007,b\n"),
        ("export", b'Note;"ID"\nx;2\ny;007\n'),
    ],
)
def test_the_list_is_lines_or_a_table_with_the_same_column(name, listed):
    found = run("check", "--keys", write(name, listed), "--column", "id", stdin=PEOPLE)
    assert found.out == b"id,name\n2,bob\n007,eve\n"
    assert ("skipped 1 line" in found.err) if name == "titled" else not found.err


def test_a_table_without_the_column_is_not_taken_for_lines():
    for listed in b"user,score\n2,3\n", b"Report\n2;bob\n1;ann\n":
        error = run("check", "-v", "--keys", write("list", listed), "--column", "id", stdin=PEOPLE)
        assert "looks like a table" in error.error and not error.out
    records = ["check", "--keys", write("list", b'{"uid": 7}\n'), "--field", "id"]
    assert "list, line 1" in run(*records, stdin=b'{"id": 7}\n').error
    names = ["check", "--keys", write("list", b"name\n"), "--column", "name"]
    assert run(*names, "-c", stdin=b"name\nname\n").out == b"0\n"
    write("list", b"Doe, Jo\n")
    assert run(*names, "-c", stdin=b'name\n"Roe, Al"\n"Doe, Jo"\n') == (0, b"1\n", "")


def test_a_piped_list_may_be_lines_or_a_table():
    records = write("in.jsonl", b'{"a": {"b": "x"}}\n{"a": {"b": "y"}}\n')
    stored = Path(parquet("list", a=[{"b": "y"}])).read_bytes()
    for listed in b"y\n", b'{"a": {"b": "y"}, "c": 1}\n', stored:
        with start("check", "--keys", "-", "--field", "a.b", records) as child:
            assert child.communicate(listed, timeout=100) == (b'{"a": {"b": "y"}}\n', b"")


def test_words_rows_and_spelling():
    assert (
        run("check", "--keys", write("a", b"b c\nd\n"), "--word", 2, stdin=b"a b c\nc d\n").out
        == b"c d\n"
    )
    rows = write("rows", b"name,id\nbob,1\nann,1\n")
    found = run("check", "--keys", rows, "--column", "id", "--column", "name", stdin=PEOPLE)
    assert found.lines == ["id,name", "1,ann"]
    names = ["check", "--keys", write("names", b" ANN\n"), "--column", "name"]
    assert "pass --trim" in run(*names, stdin=PEOPLE).err
    assert run(*names, "--trim", "--lowercase", stdin=PEOPLE) == (0, b"id,name\n1,ann\n", "")
    assert "pass --lowercase" in run("check", "--keys", write("a", b"x\n"), stdin=b"X\n").err


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([-1, 7], "007"),
        ([0.25, 0.1], "0.1"),
        ([datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)], "2020-01-02"),
        ([uuid.UUID(int=1), uuid.UUID(int=10)], str(uuid.UUID(int=10)).upper()),
        (["7", "007"], "007"),
    ],
)
def test_text_takes_the_type_of_a_parquet_column_on_either_side(values, text):
    table = parquet("t.parquet", id=values, place=[0, 1])
    for header in "", "id\n":
        listed = write("list", f"{header}{text}\n".encode())
        found = run("check", "--keys", listed, "--column", "id", table, "--format", "jsonl")
        assert [json.loads(line)["place"] for line in found.lines] == [1]
    assert run("check", "--keys", table, "--column", "id", "-c", listed) == (0, b"1\n", "")


def test_types_keep_apart_what_a_filter_takes_for_one_key():
    signed = parquet("signed.parquet", id=[-1, 0])
    listed = write("list", b"18446744073709551615\n")
    assert run("check", "--keys", listed, "--column", "id", "-c", signed).out == b"0\n"
    times = parquet("times.parquet", id=[datetime.date(1970, 1, 1)])
    for flags in [], ["--type", "int"]:
        error = run("check", "--keys", times, "--column", "id", signed, *flags).error
        assert "no time equals an integer" in error
    assert (
        "list, line 2"
        in run("check", "--keys", write("list", b"1\nx\n"), "--column", "id", signed).error
    )


def test_what_check_keys_refuses():
    write("a", b"x\n")
    assert "FILTER" in run("check").error
    assert "stdin" in run("check", "--keys", "-").error
    assert "stdin" in run("check", "--keys", "/dev/stdin").error
    bloomx.ExactSet().save("saved")
    assert "without --keys" in run("check", "--keys", "saved", "a").error
    assert "missing" in run("check", "--keys", "missing", "a").error
    assert "whole keys" in run("check", "--keys", "a", "--min-overlap", "0.5", "a").error
    assert "replace" in run("check", "--keys", "a", "-v", "-o", "a", stdin=b"y\n").error
    assert Path("a").read_bytes() == b"x\n"


@pytest.mark.parametrize(
    "flags", [["--error-rate", "0"], ["--error-rate=0.0%"], ["--kind", "exact"]]
)
def test_build_makes_an_exact_set_that_the_other_commands_take(flags):
    halves = random_lines(5000, 1), random_lines(5000, 2)
    for name, lines in zip("ab", halves, strict=True):
        assert run("build", *flags, "-o", name, stdin=lines) == (0, b"", "")
    assert run("merge", "a", "b", "-o", "both") == (0, b"", "")
    keys, asked = set(b"".join(halves).decode().splitlines()), random_lines(50_000, 3)
    assert bloomx.load("both") == bloomx.ExactSet.from_keys(keys)
    assert run("check", "both", stdin=asked).lines == [
        *filter(keys.__contains__, asked.decode().splitlines())
    ]
    described = json.loads(run("info", "both", "--json").out)
    assert (described["kind"], described["estimated_count"]) == ("ExactSet", len(keys))
    measured = run("measure", "--kind", "exact", write("lines", halves[0])).lines
    assert [line.split()[-1] for line in measured if line.startswith("false")] == ["0", "0"]


def test_dedup_is_exact_through_a_state():
    first, second = random_lines(60_000, 1), random_lines(20_000, 2)
    expected = list(dict.fromkeys((first + second).decode().splitlines()))
    alone = run("dedup", "--error-rate", 0, write("all", first + second))
    assert (alone.lines, alone.err) == (
        expected,
        f"bloomx: kept {len(expected):,} of 80,000 rows\n",
    )
    kept = run("dedup", "--error-rate", 0, "--state", "s", write("first", first)).lines
    assert kept + run("dedup", "--state", "s", stdin=second).lines == expected
    state = bloomx.load("s")
    assert len(state) == len(expected) and state.nbytes < sum(
        24 + len(one.encode()) for one in expected
    )


def test_exact_dedup_tells_missing_keys_and_signs_apart():
    rows = b"id\n-1\n18446744073709551615\n-1\n"
    flags = ["dedup", "--column", "id", "--type", "int", "--error-rate", 0]
    assert run(*flags, stdin=rows).lines == ["id", "-1", "18446744073709551615"]
    assert run(*flags, stdin=PEOPLE).err == "bloomx: kept 4 of 4 rows; 1 row had no key\n"
    assert run(*flags, "--bad-rows", "drop", stdin=b"id\nx\n1\n1\n").lines == ["id", "1"]


@pytest.mark.parametrize(
    "arguments",
    [
        "build -o f --kind bloom", "build -o f --ttl 1h", "build -o f --shingle word:3",
        "build -o f --exclude a", "dedup --ttl 1h", "dedup --near 0.8", "dedup --paragraphs",
        "dedup --state inexact", "size --capacity 5", "measure",
    ],
)  # fmt: skip
def test_a_rate_of_zero_is_refused_where_it_cannot_be_kept(arguments):
    run("dedup", "--state", "inexact", write("a", b"x\n"))
    error = run(*arguments.split(), "--error-rate", 0, stdin=b"y\n").error
    assert ("exact" in error or "rate" in error) and not Path("f").exists()
