"""JSON Lines to Parquet and back, against Python's json and DuckDB."""

import datetime
import decimal
import json
import math
import os
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bloomx._tables import json_to_parquet

from support.command import run, start
from support.effort import EFFORT
from support.libraries import duckdb


def as_parquet(lines, *flags):
    Path("a.jsonl").write_text("".join(f"{line}\n" for line in lines))
    return run("dedup", "-q", "a.jsonl", *flags, "-o", "a.parquet")


def as_json(column):
    pq.write_table(pa.table({"id": range(len(column)), 'a "b"\n': column}), "a.parquet")
    done = run("dedup", "-q", "a.parquet", "--column", "id", "--format", "jsonl")
    assert (done.code, done.err) == (0, "")
    return [json.loads(line)['a "b"\n'] for line in done.out.split(b"\n")[:-1]]


def exactly(records):
    """Unlike ==, it tells 1 from 1.0 and True."""
    return json.dumps(records, sort_keys=True)


def nullable(values):
    return st.none() | values


LEAVES = [st.text(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.booleans()]
LEAVES += [st.dates().map(str), st.integers(0, 2**64 - 1)]
# Strategies for the values of one column.
COLUMNS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        inner.map(lambda item: st.lists(nullable(item), max_size=3))
        | st.dictionaries(st.text(max_size=2), inner.map(nullable), min_size=1, max_size=2).map(
            st.fixed_dictionaries
        )
    ),
    max_leaves=4,
)


@settings(max_examples=60 * EFFORT, deadline=None, derandomize=True)
@given(COLUMNS.flatmap(lambda column: st.lists(nullable(column), min_size=1, max_size=5)))
def test_values_come_back_as_they_were(values):
    records = [{"id": number, "v": value} for number, value in enumerate(values)]
    assert as_parquet(map(json.dumps, records), "--field", "id") == (0, b"", "")
    assert exactly(pq.read_table("a.parquet").to_pylist()) == exactly(records)
    assert run("dedup", "a.parquet", "--field", "id", "-o", "b.jsonl").code == 0
    assert exactly([*map(json.loads, Path("b.jsonl").read_bytes().splitlines())]) == exactly(
        records
    )


def test_late_rows_may_bring_fields_and_types(monkeypatch):
    monkeypatch.setattr(json_to_parquet, "_GROUP_BYTES", 1)
    early = [json.dumps({"id": n, "x": 1, "y": None, "z": {"a": []}}) for n in range(3000)]
    late = '{"new": "2020-01-01", "id": -1, "x": 0.5, "y": "s", "z": {"b": 1, "a": [2]}}'
    assert as_parquet([*early, early[0], late], "--field", "id").code == 0
    assert pq.read_metadata("a.parquet").num_row_groups == 3
    assert duckdb.sql("from 'a.parquet' where id < 1").fetchall() == [
        (0, 1.0, None, {"a": [], "b": None}, None),
        (-1, 0.5, "s", {"a": [2], "b": 1}, "2020-01-01"),
    ]


@pytest.mark.parametrize("end", ["\r\n", "\r", "\n\ufeff"])
def test_long_lines_and_any_line_end(end):
    records = [{"id": 1, "text": ""}, {"id": 2, "text": "é" * 300_000}]
    Path("a.jsonl").write_text(end.join(map(json.dumps, records)), newline="")
    assert run("dedup", "a.jsonl", "--field", "id", "-o", "a.parquet").code == 0
    assert pq.read_table("a.parquet").to_pylist() == records


@pytest.mark.parametrize("value", ["interval 3 day", "'infinity'::timestamp", "['infinity'::date]"])
def test_a_value_without_a_text_is_refused(value):
    duckdb.sql(f"copy (select 1 id, {value} v) to 'a.parquet'")
    assert "column 'v'" in run("dedup", "a.parquet", "--column", "id", "-o", "a.jsonl").error
    assert "interval" in value or run("dedup", "a.parquet", "--column", "id").error


def test_no_row_still_gives_the_columns():
    run("build", "-o", "f", stdin=b"x\n")
    flags = "--field", "id", "--bad-rows", "drop", "-o", "a.parquet"
    assert run("check", "f", *flags, stdin=b'oops\n{"id": "a"}\n').code == 1
    assert pq.read_table("a.parquet").to_pydict() == {"id": []}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (['{"a": 1}', '{"a": "x"}'], "a.jsonl, line 2"),
        (['{"a": 1}', "oops"], "a.jsonl, line 2"),
        (['{"a": 1}', "[1]"], "a.jsonl, line 2"),
        (['{"a": 1} {"a": 2}'], "a.jsonl, line 1"),
        (['{"a": 18446744073709551616}'], "'a' has an integer"),
        (['{"a": [0.5]}', '{"a": [9007199254740993]}'], "'a.[]' has an integer"),
        (['{"a": {}}'], "'a' is always an empty"),
        (['{"a": 0.5}', '{"a": true}'], "line 2 cannot be written as Parquet: 'a' has both"),
        (['{"a":' * 40 + "1" + "}" * 40], "depth of 32"),
        (["{}"], "no fields"),
        ([json.dumps({"m": {n: 1}}) for n in range(2500)], "limit is 2,000 fields"),
    ],
)
def test_what_parquet_cannot_hold_is_refused(lines, cause):
    assert cause in as_parquet(lines).error
    assert os.listdir() == ["a.jsonl"]


def test_deep_nesting_does_not_crash():
    Path("a.jsonl").write_text('{"a":' + "[" * 200_000 + "]" * 200_000 + "}\n")
    with start("dedup", "a.jsonl", "-o", "a.parquet") as process:
        assert b"line 1" in process.communicate()[1] and process.returncode == 2


MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5)
TYPED = [
    (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
    (pa.array([0.1], pa.float32()), 0.1),
    (pa.array([-math.inf]), -math.inf),
    (pa.array([decimal.Decimal("1.50")]), 1.5),
    (pa.array([MOMENT.date()]), "2020-01-02"),
    (pa.array([MOMENT], pa.timestamp("ns", "UTC")), "2020-01-02 03:04:05.000000000Z"),
    (pa.array([MOMENT.time()], pa.time32("ms")), "03:04:05.000"),
    (pa.array([5], pa.duration("ms")), 5),
    (pa.array([b"a\0\\"]), "a\0\\"),
    (pa.array(['"é"'], pa.string_view()), '"é"'),
    (pa.array(["x"]).dictionary_encode(), "x"),
    (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
    (pa.array(['{"a":\n1}'], pa.json_()), {"a": 1}),
    (
        pa.array([[("k", [1]), ("l", None)]], pa.map_(pa.string(), pa.list_(pa.int8()))),
        {"k": [1], "l": None},
    ),
    (pa.array([[(1, "v")]], pa.map_(pa.int8(), pa.string())), [{"key": 1, "value": "v"}]),
    (pa.array([["a", None]], pa.large_list(pa.string())), ["a", None]),
    (pa.array([{"t": [MOMENT.date()], "n": None}]), {"t": ["2020-01-02"], "n": None}),
]


@pytest.mark.parametrize(("column", "value"), TYPED, ids=[str(column.type) for column, _ in TYPED])
def test_each_type_as_json(column, value):
    both = pa.concat_arrays([pa.nulls(1, column.type), column] * 2)
    assert as_json(both) == [None, value] * 2


def test_bytes_that_are_no_text_are_named():
    pq.write_table(pa.table({"id": [1], "blob": [b"\xff"]}), "a.parquet")
    assert "column 'blob'" in run("dedup", "a.parquet", "--column", "id", "-o", "a.jsonl").error
    Path("b.jsonl").write_bytes(b'{"a": "\xff"}\n')
    assert "line 1" in run("dedup", "b.jsonl", "--encoding", "utf-8", "-o", "b.parquet").error


def test_format_is_that_of_a_pipe():
    lines = b'{"text":"a b c d e","n":1}\n{"text":"a b c d e","n":2}\n'
    first = lines.partition(b"\n")[0] + b"\n"
    assert run("dedup", "-q", "--near", "0.8", "--format", "jsonl", stdin=lines).out == first
    with start("dedup", "--field", "text", "--format", "parquet", "--state", "s") as process:
        packed = process.communicate(lines)[0]
    assert pq.read_table(pa.BufferReader(packed)).to_pylist() == [json.loads(first)]
    assert run("dedup", "-q", "--column", "n", "--format", "jsonl", stdin=packed).out == first
    assert run("measure", "-", "--column", "n", stdin=packed).out.startswith(b"1 line of stdin")


def test_other_conversions_are_refused():
    Path("a.csv").write_text("id\n1\n")
    Path("a.jsonl").write_text('{"id": "1"}\n')
    pq.write_table(pa.table({"id": ["2"]}), "b.parquet")
    for *inputs, output, cause in [
        ("a.csv", "o.parquet", "is CSV"),
        ("a.csv", "o.jsonl", "is CSV"),
        ("a.jsonl", "o.csv", "is JSON Lines"),
        ("a.jsonl", "b.parquet", "o.parquet", "is Parquet"),
        ("b.parquet", "a.jsonl", "o.parquet", "is JSON Lines"),
    ]:
        assert cause in run("dedup", *inputs, "--column", "id", "-o", output).error
    assert run("dedup", "a.jsonl", "b.parquet", "--column", "id", "-o", "o.jsonl").code == 0
    assert Path("o.jsonl").read_text() == '{"id": "1"}\n{"id":"2"}\n'
