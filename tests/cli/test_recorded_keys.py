"""The commands read keys as a filter has recorded them, with no flag."""

import datetime
import json
import random
import unicodedata
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._engine.evaluator import hash_keys
from bloomx._keys import part_types
from bloomx._keys.converted import convert
from bloomx._tables.cells import TextCells

from support.command import run
from support.effort import EFFORT

APART = unicodedata.normalize("NFD", "café")
VARIANTS = {"trim": (" a\u00a0", "a "), "lowercase": ("ÄBC", "äBc"), "normalize": (APART, "café")}
STATE = "--kind", "hash-set", "--error-rate", "1e-9"


def line(text):
    return f"{text}\n".encode()


@pytest.mark.parametrize("rule", VARIANTS)
@pytest.mark.parametrize("kind", ["blocked", "ribbon", "fuse", "hash-set"])
def test_a_spelling_needs_no_second_flag(kind, rule):
    given, other = VARIANTS[rule]
    assert run("build", "-o", "f", "--kind", kind, f"--{rule}", stdin=line(given)) == (0, b"", "")
    for text in given, other:
        assert text in bloomx.load("f")
        for flags in [], [f"--{rule}"]:
            assert run("check", "f", *flags, stdin=line(text)) == (0, line(text), "")
    assert json.loads(run("info", "--json", "f").out)["key_type"]["spelling"] == [rule]


@pytest.mark.parametrize("rule", VARIANTS)
@pytest.mark.parametrize("way", [[], ["--ttl", "52w"], ["--error-rate", "1e-6"]])
def test_a_state_keeps_its_spelling(way, rule):
    given, other = VARIANTS[rule]
    assert run("dedup", "--state", "s", *way, f"--{rule}", stdin=line(given)).out == line(given)
    assert run("dedup", "-q", "--state", "s", stdin=line(other)) == (0, b"", "")


def test_texts_keep_their_normal_form_and_their_way():
    composed, apart = (line(" ".join(f"{one}{n}" for n in range(40))) for one in ("café", APART))
    for way in ["--near", "0.8"], ["--paragraphs"]:
        assert run("dedup", "--state", way[0][2:], *way, "--normalize", stdin=composed).code == 0
        assert run("dedup", "-q", "--state", way[0][2:], stdin=apart) == (0, b"", "")
    flags = "--shingle", "word:13", "--normalize", "--lowercase", "--error-rate", "1e-9"
    assert run("build", "-o", "f", *flags, stdin=apart).code == 0
    for text in composed, apart.upper():
        assert run("check", "f", stdin=text + b"other\n") == (0, text, "")


def test_a_flag_against_the_record_is_an_error():
    run("build", "-o", "plain", *STATE, stdin=b"ABC\n")
    run("build", "-o", "trimmed", *STATE, "--trim", stdin=b"ABC\n")
    for command in ["check"], ["dedup", "--state"]:
        assert "made without --lowercase" in run(*command, "plain", "--lowercase").error
        assert "made with --trim" in run(*command, "trimmed", "--no-trim").error
    for name, flags in ("a", []), ("b", ["--lowercase"]):
        run("build", "-o", name, *flags, stdin=b"ABC\n")
    assert "differ in spelling: none and lowercase" in run("merge", "a", "b", "-o", "c").error


def test_blank_and_binary_keys_are_spelled_as_in_python():
    pq.write_table(pa.table({"text": ["  ", "A"], "data": [b" B ", b"C"]}), "t.parquet")
    Path("t.jsonl").write_text('{"text": "  ", "data": " B "}\n{"text": "A", "data": "C"}\n')
    expected = bloomx.BlockedBloomFilter(1000, spelling=("trim", "lowercase"))
    expected.update([("  ", " B "), ("A", "C")])
    for name, flag in ("t.parquet", "--column"), ("t.jsonl", "--field"):
        run("build", "-o", "f", name, flag, "text", flag, "data", "--trim", "--lowercase")
        assert bloomx.load("f") == expected


def test_an_index_has_a_spelling_too():
    pq.write_table(pa.table({"mail": ["Ann@x"]}), "a.parquet")
    assert run("index", "a.parquet", "--column", "mail", "--lowercase", "-o", "i").code == 0
    assert run("locate", "i", stdin=b"ANN@X\n").out.endswith(b"a.parquet\n")
    assert len(bloomx.load("i").files(["aNN@x"])) == 1
    for command in ["locate", "i"], ["index", "a.parquet", "-o", "i"]:
        assert "made without --trim" in run(*command, "--trim").error


def columns():
    rng = np.random.default_rng(0)
    ticks, floats = rng.integers(-(2**62), 2**62, 200), rng.standard_normal(200)
    return {
        "uuid": pa.array([rng.bytes(16) for _ in ticks], pa.uuid()),
        "int64": pa.array(ticks),
        "uint64": pa.array(ticks.view(np.uint64)),
        "bool": pa.array(ticks > 0),
        "double": pa.array(floats * 10.0 ** rng.integers(-30, 30, 200)),
        "float": pa.array(floats.astype(np.float32)),
        "large float": pa.array((floats * 10.0 ** rng.integers(-5, 12, 200)).astype(np.float32)),
        "whole double": pa.array((ticks >> 12).astype(float)),
        "large whole double": pa.array(ticks.astype(float)),
        "whole float": pa.array((ticks >> 30).astype(np.float32)),
        "widened float": pa.array(floats.astype(np.float32).astype(float)),
        "date": pa.array((ticks % 100_000 - 50_000).astype(np.int32), pa.date32()),
        "ns": pa.array(ticks, pa.timestamp("ns")),
        "zoned": pa.array(ticks % 2**40, pa.timestamp("ms", "Asia/Kolkata")),
        "far": pa.array(ticks % (2 * 10**17), pa.timestamp("us")),
    }


@pytest.mark.parametrize("name", columns())
@pytest.mark.parametrize("key", [["--column", "k"], ["--column", "n", "--column", "k"]], ids=len)
def test_parquet_is_found_again_in_its_own_csv(name, key):
    values = pa.concat_arrays([columns()[name], pa.nulls(1, columns()[name].type)])
    pq.write_table(pa.table({"n": [f"{n:03}" for n in range(201)], "k": values}), "t.parquet")
    assert run("dedup", "t.parquet", "--column", "n", "-o", "t.csv").code == 0
    for flags in ["--type", "text"], []:
        assert run("build", "-o", "f", "t.parquet", *key, *STATE, *flags) == (0, b"", "")
        assert run("check", "-c", "f", "t.parquet", *key, *flags) == (0, b"201\n", "")
        if not flags or "float" not in name + "float" * ("double" in name):
            assert run("check", "-c", "f", "t.csv", *key) == (0, b"201\n", "")
    assert "kept 0 of" in run("dedup", "--state", "f", "t.csv", *key, "--dedup-missing").err


def test_text_in_other_usual_forms():
    key, moment = uuid.UUID(int=2**127 + 0xABCDEF), datetime.datetime(2024, 2, 29, 12)
    cases = [
        (key, [str(key).upper(), key.hex, f"{{{key}}}", key.urn], ["abc", f"{key}0", "g" * 32]),
        (moment, ["2024-02-29T12:00", "2024-02-29 13:00:00+01", "20240229t120000z"], ["2/29/24"]),
        (datetime.date(2024, 2, 29), ["2024-02-29", " 2024-02-29T00:00:00.000"], ["2023-02-29"]),
        (
            12300,
            ["12300.0", "1.23e+4", "1.23E4", "+012300"],
            ["12,300", "1.23E+4", "12.300", "1.5"],
        ),
        (0.1, ["0.1", ".10", "1e-1"], ["0,1", "0x1", "1_0", "1e"]),
    ]
    for value, forms, others in cases:
        bloomx.BloomFilter.from_keys([value], 1e-6).save("f")
        assert run("check", "f", stdin=line("\n".join(forms))).lines == forms
        for other in others:
            assert (
                f"line 2: {other!r} is not a" in run("check", "f", stdin=line(f"\n{other}")).error
            )


def test_text_can_be_built_as_any_type():
    cases = {"float": 0.1, "uuid": uuid.UUID(int=1), "time": datetime.date(2024, 2, 29)}
    for flag, value in cases.items():
        assert run("build", "-o", "f", "--type", flag, stdin=line(value)).code == 0
        assert value in bloomx.load("f")
    for rows, new in (b"0.5\n", b"0.5\n"), (b".5\n0.1\n3.141592653589793\n", None), (b".1\n", b""):
        flags = ["--type", "float"] if rows == b"0.5\n" else []
        assert run("dedup", "--state", "s", *flags, stdin=rows).out == (
            rows[3:] if new is None else new
        )


def test_values_with_several_spellings_are_not_guessed_against_text():
    pq.write_table(
        pa.table({"t": [datetime.datetime(2024, 2, 29, 12)], "x": [1.5], "n": [7]}), "t.parquet"
    )
    run("build", "-o", "f", stdin=b"2024-02-29T12:00\n1.50\n007\n")
    for column in "t", "x", "n":
        assert "pass --type text if" in run("check", "f", "t.parquet", "--column", column).error
    bloomx.BloomFilter.from_keys([uuid.UUID(int=1)]).save("f")
    assert "never matches UUID" in run("check", "f", "t.parquet", "--column", "x").error


def test_an_integer_is_no_time_unless_that_is_asked_for():
    moment = datetime.datetime(1970, 1, 1, 0, 0, 1)
    pq.write_table(pa.table({"t": [moment], "n": [10**9]}), "t.parquet")
    for built, asked in "tn", "nt":
        run("build", "-o", "f", "t.parquet", "--column", built)
        check = "check", "-c", "f", "t.parquet", "--column", asked
        assert "count nanoseconds" in run(*check).error
        assert run(*check, "--type", "int") == (0, b"1\n", "")


@pytest.mark.parametrize("spelling", [(), "lowercase"])
def test_each_width_of_float_that_a_state_holds_is_looked_up(spelling):
    state = bloomx.HashSetFilter(100, 1e-9, spelling=spelling)
    state.update(pa.table({"x": np.array([0.1, 0.5], np.float32), "shop": ["A", "A"]}))
    state.update(pa.table({"x": [0.7, 2.0**60], "shop": ["A", "A"]}))
    state.save("s")
    old, new = ["0.1", ".5", "0.7", "1.152921504606847e18"], ["0.3", f"{2**61 + 1}", f"{2**61 + 2}"]
    rows, key = [f"{x},A" for x in ["x", *old, *new]], ["--column", "x", "--column", "A"]
    for printed in rows[:1] + rows[5:], rows[:1]:
        assert run("dedup", "--state", "s", *key, stdin=line("\n".join(rows))).lines == printed


def test_doubles_that_a_float32_could_hold_stay_doubles():
    bloomx.HashSetFilter.from_keys(np.array([0.5, 0.25]), 1e-9).save("s")
    assert run("dedup", "--state", "s", stdin=b"0.5\n0.1\n").lines == ["0.1"]
    assert 0.1 in bloomx.load("s")
    run("build", "-o", "f", *STATE, "--type", "float", stdin=b"9007199254740993\n")
    assert float("9007199254740993") in bloomx.load("f")


@pytest.mark.parametrize("flags", [[], ["--lowercase"]])
@pytest.mark.parametrize("built", ["binary", "uuid"])
def test_a_uuid_is_found_as_text_as_bytes_and_as_itself(built, flags):
    chance = random.Random(0)
    ids = [chance.randbytes(16) for _ in range(300)]
    texts = [str(uuid.UUID(bytes=one)) for one in ids]
    table = {
        "binary": pa.array(ids, pa.binary(16)),
        "uuid": pa.array(ids, pa.uuid()),
        "text": texts,
    }
    pq.write_table(pa.table(table), "t.parquet")
    assert run("build", "-o", "f", "t.parquet", "--column", built, *STATE, *flags).code == 0
    for column in table:
        assert run("check", "-c", "f", "t.parquet", "--column", column) == (0, b"300\n", "")


def as_time(text):
    return datetime.datetime.fromisoformat(text.encode("ascii").decode().upper())


@pytest.mark.parametrize(
    ("part_type", "parse", "sample"),
    [
        (part_types.FLOAT, float, "-12.5e+3"),
        (part_types.INTEGER, float, "+12.5e1"),
        (part_types.UUID, uuid.UUID, f"{{{uuid.UUID(int=2**100 + 0xABC)}}}"),
        (part_types.TIME, as_time, "2024-02-29T12:30:45.123+01:00"),
    ],
)
def test_damaged_text_converts_as_in_python_or_not_at_all(part_type, parse, sample):
    chance, texts = random.Random(1), []
    for _ in range(3000 * EFFORT):
        letters = list(sample)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(letters) + 1)
            letters[at : at + chance.randrange(4)] = chance.choice(["", *"019af-+.,:eEZ {}\0é"])
        texts.append("".join(letters))
    column = convert(TextCells.of([text.encode() for text in texts], None).spans, part_type)
    expected = [
        text if failed else parse(text.strip()) if text.strip() else None
        for text, failed in zip(texts, column.failed, strict=True)
    ]
    assert hash_keys(column).tolist() == hash_keys(expected).tolist()
    assert 0.3 < column.failed.mean() < 0.7


def test_quotes_that_swallow_rows_of_a_tsv_must_be_explained():
    rows = b'id\tname\n1\t"wide\n2\tpan\n3\tpot 9"\n'
    Path("t.tsv").write_bytes(rows)
    for arguments in ["build", "-o", "f", "--column", "id"], ["dedup", "t.tsv"]:
        error = run(*arguments, stdin=rows).error
        assert "line 2" in error and "--no-quotes" in error and "--quotes" in error
    for flag, found in ("--no-quotes", [True, True, True]), ("--quotes", [True, False, False]):
        assert run("build", "-o", "f", "--column", "id", flag, stdin=rows) == (0, b"", "")
        assert bloomx.load("f").contains_many(["1", "2", "3"]).tolist() == found


def test_an_object_is_one_key_however_it_is_written():
    same = [
        '{"x":1,"y":[2,{"a":"é","b":null}]}',
        '{ "y": [2, {"b": null, "a": "\\u00e9"}], "x": 1 }',
    ]
    others = ['{"x":"1","y":[2,{"a":"é","b":null}]}', "[1,2]", "[2,1]", "[]", "{}", '["1,2"]']
    records = [f'{{"k":{value}}}' for value in [*same, "[1, 2 ]", *others]]
    kept = run("dedup", "--field", "k", stdin=line("\n".join(records))).lines
    assert kept == [records[0], *records[2:4], *records[5:]]
    deep = line('{"k":' + "[" * 900 + "]" * 900 + "}")
    assert run("dedup", "--field", "k", stdin=deep).err.count("\n") == 1
