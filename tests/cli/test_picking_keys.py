"""The options that pick a key out of a line work alike in every command that reads keys."""

import hashlib
import json
import random
import subprocess
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run, zstd
from support.effort import EFFORT
from support.variants import without_record

NFD = unicodedata.normalize("NFD", "café")
# The flags; lines with the keys "café", "tea", "café"; what ends a line; lines without a key.
CASES = {
    "word": ("--word 2", ["1  café  x y", "2\ttea", " 3 café"], "\n", " \n"),
    "comment": ("--comment #", ["café # a", "tea#b", "café"], "\n", "# top\n  # more\n"),
    "hosts": ("--word 2 --comment #", ["0.0.0.0 café # a", ":: tea", ":: café#"], "\r\n", "#\n"),
    "lowercase": ("--lowercase", ["CAFÉ", "Tea", "café"], "\n", ""),
    "normalize": ("--normalize", [NFD, "tea", "café"], "\n", ""),
    "zero": ("-z", ["café", "tea", "café"], "\0", "\0"),
    "field": (
        "--field a.b",
        ['{"id":1,"a":{"b":"caf\\u00e9"}}', '{"a.b":"tea"}', '{"id":3,"a":{"b":"café"}}'],
        "\n",
        " \n",
    ),
    "all at once": (
        "--field a --comment # --lowercase --normalize -z",
        [json.dumps({"a": NFD.upper(), "b": "#"}), '{"a":\n"tea"}', '{"a":"café"}'],
        "\0",
        "# top\0",
    ),
}


def built(*arguments, stdin=b""):
    result = run("build", "-o", "f", "--capacity", 100, *arguments, stdin=stdin)
    assert (result.code, result.err) == (0, "")
    return bloomx.load("f")


def holding(keys, spelling=()):
    expected = bloomx.BlockedBloomFilter(100, spelling=spelling)
    expected.update(keys)
    return expected


@pytest.mark.parametrize(("flags", "lines", "end", "filler"), CASES.values(), ids=CASES)
def test_every_command_finds_the_same_keys(flags, lines, end, filler):
    lines = [(line + end).encode() for line in lines]
    Path("in").write_bytes(zstd.compress(filler.encode().join([b"", *lines])))
    arguments = ["in", *flags.split()]
    spelling = [rule for rule in ("trim", "lowercase", "normalize") if f"--{rule}" in arguments]
    assert built(*arguments) == holding(["café", "tea"], spelling)
    holding(["café"], spelling).save("f")
    assert run("check", "f", *arguments) == (0, lines[0] + lines[2], "")
    assert run("dedup", "-q", *arguments) == (0, lines[0] + lines[1], "")
    assert run("near-dups", "-q", "--shingle=char:2", "--print", "drop", *arguments) == (
        0,
        lines[2],
        "",
    )
    assert run("measure", *arguments).out.startswith(b"3 lines")


def test_with_z_a_key_may_hold_line_ends():
    assert built("-z", "--no-trim", stdin=b"a\nb\0c\r\0d") == holding(["a\nb", "c\r", "d"])
    assert run("dedup", "-z", stdin=b"a\nb\0a\nb\0d").out == b"a\nb\0d\0"


def test_the_output_of_sha1sum():
    names = ["plain", "two  spaces", " first"]
    for name in names:
        Path(name).write_text(name)
    listed = subprocess.check_output(["sha1sum", *names])
    digests = [hashlib.sha1(name.encode()).hexdigest() for name in names]
    assert built("--word", 1, stdin=listed) == holding(digests)


def test_columns_of_text_and_parquet_are_lowered_and_normalized_alike():
    pq.write_table(pa.table({"k": [NFD.upper(), "", None], "n": [1, 2, 3]}), "t.parquet")
    flags = ["--lowercase", "--normalize", "--column", "k"]
    assert built("t.parquet", *flags) == holding(["café", "", None], ("lowercase", "normalize"))
    assert built("t.parquet", *flags, "--column", "n") == holding(
        [("café", 1), ("", 2), (None, 3)], ("lowercase", "normalize")
    )
    table = f"# note\nk,n\n{NFD.upper()},1 # note\n".encode()
    assert built(*flags, "--comment", "#", stdin=table) == holding(
        ["café"], ("lowercase", "normalize")
    )


def test_bytes_that_are_not_utf8_survive_lowering():
    assert built("--lowercase", "--encoding", "utf-8", stdin=b"A\xff\xc3\x89\n") == holding(
        [b"a\xff\xc3\xa9"], "lowercase"
    )


@pytest.mark.parametrize("space", "\u00a0\u2009\u3000\v")
def test_unicode_spaces_get_the_warning_and_are_trimmed(space):
    data = f"a{space}\n{space} b\n".encode()
    assert "--trim" in run("build", "-o", "f", stdin=data).err
    assert built("--trim", stdin=data) == holding(["a", "b"], "trim")
    assert built("--type", "int", stdin=f"7{space}".encode()) == holding([7])


def test_json_values_are_the_text_that_they_are_written_as():
    values = ["12345678901234567890123", "1.50", "true", '""', "null", "NaN", '"\\ud83d"', '"7"']
    data = "".join(f'{{"a": {value}, "n": 7}}\n' for value in values).encode()
    keys = ["12345678901234567890123", "1.50", "true", "", None, "\ud83d", "7"]
    assert built("--field", "a", stdin=data) == holding(keys)
    both = ["--field", "a", "--field", "n", "--type", "text", "--type", "int"]
    assert built(*both, stdin=data) == holding([(key, 7) for key in keys])


def test_json_lines_without_a_field_get_a_warning():
    Path("a.jsonl").write_text('{"a": 1}\n')
    assert "pass --field" in run("build", "a.jsonl", "-o", "f").err


def test_damaged_json_gives_its_own_rows_or_a_message():
    rng, accepted = random.Random(0), 0
    for _ in range(300 * EFFORT):
        data = bytearray(b'{"a":{"b":"x\\u00e9"},"c":[1,2]}\n{"a":null}\n')
        at = rng.randrange(len(data))
        data[at : at + rng.randint(0, 2)] = rng.choices(b'{}[]":,\\ 1a\n\xff', k=rng.randint(0, 2))
        result = run("dedup", "-q", "--encoding", "utf-8", "--field", "a.b", stdin=data)
        accepted += result.code == 0
        assert set(result.out.split()) <= set(bytes(data).split())
        assert result.code == 0 or ", line " in result.error
    assert 0 < accepted < 300 * EFFORT


DIGESTS = [hashlib.sha1(b"%d" % number).hexdigest() for number in range(4000)]


@pytest.mark.parametrize("asked", [slice(0, 1), slice(1900, 4000)])
@pytest.mark.parametrize(("stored", "given"), [(str.upper, str.lower), (str.lower, str.upper)])
def test_check_notices_the_other_case(stored, given, asked):
    listed, wanted = stored("\n".join(DIGESTS[:2000])), given("\n".join(DIGESTS[asked]))
    run("build", "-o", "f", stdin=listed.encode())
    assert "--lowercase" in run("check", "f", stdin=wanted.encode()).err
    assert run("check", "f", stdin=given("\n".join(DIGESTS[2000:])).encode()).err == ""
    run("build", "-o", "f", "--lowercase", "--error-rate", 1e-9, stdin=listed.encode())
    found = run("check", "f", "--lowercase", stdin=wanted.encode())
    assert (found.lines, found.err) == (wanted.split()[:100], "")


def test_a_filter_that_the_first_release_trimmed_loses_no_key():
    Path("f").write_bytes(without_record(holding(["a\u00a0", ("b\u3000", "c")])))
    assert run("check", "f", "--trim", "-c", stdin=" a\u00a0 ".encode()).lines == ["1"]
    columns = ["--column", "x", "--column", "y", "--type", "text"]
    assert run("check", "f", "--trim", "-c", *columns, stdin="x,y\nb\u3000, c".encode()).lines == [
        "1"
    ]
