"""Paths into JSON Lines and Parquet, against each other and against plain Python."""

import datetime
import json
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._files.local import LocalPath
from bloomx._tables import Inputs, Layout
from bloomx._tables.arrow_paths import Reached
from bloomx._tables.paths import parse_path

from support.command import run
from support.lakes import EVOLVING, for_each
from support.nested import PATHS, SHAPES, follow, random_records, schema_of, strings_at

A = "The old ferry leaves the harbour each day before the bakers have lit the first oven."
B = "No one in the village could recall a winter when the river had frozen so very early."
C = "She kept the letters in a box under the stairs, where her brothers would never look."
D = "After a long walk through the hills we found a small inn that served soup and bread."
FILES = "in.jsonl", "in.parquet"
CONTENT = "--field", "messages[].content"


def write(records, schema=None, **options):
    write_json(records)
    try:
        pq.write_table(pa.Table.from_pylist(records, schema), "in.parquet", **options)
    except pa.ArrowNotImplementedError:
        if "list_view" not in str(schema):
            raise
        pytest.skip("this pyarrow cannot write list views")


def write_json(records, name="in.jsonl"):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def blocks_of(name, field, is_text):
    with Inputs([LocalPath(name)], Layout(fields=(field,), is_text=is_text)) as inputs:
        return list(inputs.blocks())


def read(name, field, is_text=True):
    cells = [block.cells[0].as_text() for block in blocks_of(name, field, is_text)]
    return [value.decode() for one in cells for value in one.spans.values()]


def chat(*contents):
    return {"messages": [{"role": "user", "content": content} for content in contents]}


@pytest.mark.parametrize("shape", SHAPES)
def test_texts_and_keys_are_those_of_plain_python(shape):
    write(records := random_records(), schema_of(*SHAPES[shape]), row_group_size=30)
    for field, steps in PATHS.items():
        texts = ["\n".join(strings_at(record, steps)) for record in records]
        keys = [
            json.dumps(follow(record, steps), separators=(",", ":"))
            if all in steps and strings_at(record, steps)
            else text
            for record, text in zip(records, texts, strict=True)
        ]
        for name in FILES:
            assert read(name, field) == texts, (name, field)
            assert read(name, field, is_text=False) == keys, (name, field)
    for field in "m.tags", "grid", "grid[]", "grid[0]":
        for is_text in True, False:
            assert read("in.jsonl", field, is_text) == read("in.parquet", field, is_text)
    assert read("in.jsonl", "grid") == read("in.jsonl", "grid[][]")


@pytest.mark.parametrize("shape", SHAPES)
def test_any_lines_are_cut_out_of_their_own_strings(shape):
    write(records := random_records(), schema_of(*SHAPES[shape]))
    rng = random.Random(2)
    for field, steps in PATHS.items():
        lines = {}

        def cut(string, row, lines=lines):
            keep = [rng.random() < 0.6 for _ in string.split("\n")]
            lines.setdefault(row, []).extend(keep)
            text = "\n".join(
                one for one, stays in zip(string.split("\n"), keep, strict=True) if stays
            )
            return text if keep[-1] else text.removesuffix("\r")

        expected = [
            follow(record, steps, lambda string, row=row: cut(string, row), whole=True)
            for row, record in enumerate(records)
        ]
        (text,), (table,) = (blocks_of(name, field, True) for name in FILES)
        written = text.keeping_lines(lines).lines(list(range(len(records))))
        assert written == [f"{json.dumps(record)}\n".encode() for record in expected]
        batch = table.keeping_lines(lines).batch
        batch.validate(full=True)
        assert batch.to_pylist() == expected and batch.schema == table.batch.schema


@pytest.mark.parametrize("listed", [pa.list_, pa.large_list_view, lambda kind: pa.list_(kind, 2)])
def test_slices_of_arrays(listed):
    pairs = [[{"t": f"a{n}"}, None if n == 3 else {"t": f"b{n}"}] for n in range(6)]
    rows = [{"x": pairs[0]}, {"x": pairs[1]}, None, {"x": pairs[3]}, {"x": None}, {"x": pairs[5]}]
    array = pa.array(rows, pa.struct({"x": listed(pa.struct({"t": pa.string()}))}))[1:]
    reached = Reached(array, ["x", None, "t"])
    assert reached.texts().to_pylist() == ["a1\nb1", None, "a3", None, "a5\nb5"]
    assert reached.replaced(reached.leaves).to_pylist() == rows[1:]
    assert Reached(array, ["x", -1, "t"]).values().to_pylist() == ["b1", None, None, None, "b5"]


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary()], ids=str)
def test_a_list_of_views_or_bytes_keeps_its_type(kind):
    table = pa.table({"text": pa.array([[A, None], None, [f"{B}\n{A}", A]], pa.list_(kind))})
    pq.write_table(table, "in.parquet")
    assert run("dedup", "--paragraphs", "in.parquet", "-o", "out.parquet").code == 0
    expected = pa.array([[A, None], None, [B, ""]], pa.list_(kind))
    assert pq.read_table("out.parquet")["text"].chunk(0).equals(expected)


def test_paragraphs_of_chats():
    write([chat(A, B), chat(f"{C}\n{A}", None, B, D), chat(B, A), chat()])
    expected = [chat(A, B), chat(C, None, "", D), chat()]
    assert list(map(json.loads, run("dedup", "--paragraphs", FILES[0], *CONTENT).lines)) == expected
    assert run("dedup", "--paragraphs", FILES[1], *CONTENT, "-o", "out.parquet").code == 0
    out = pq.read_table("out.parquet")
    assert out.to_pylist() == expected and out.schema == pq.read_schema(FILES[1])


def test_strings_and_parts_are_rewritten_and_the_rest_stays_byte_for_byte():
    def record(first, second):
        return (
            f'{{"m" : [ {{"c":0, "\\u0063" : "{first}"}},{{"tool":"{A}\\":"}} , '
            f'{{"c":[{{"n":1e400}},{{"text":"{second}" , "x":"\\\\"}}]}} ], "c":"{A}"}}\r\n'
        ).encode()

    before = record(A, B) + record(f"{B}\\n\\u00e9 {C}", A)
    done = run("dedup", "--paragraphs", "--field", "m[].c[].text", stdin=before)
    assert done.out == record(A, B) + record(f"\\u00e9 {C}", "")


@pytest.mark.parametrize("name", FILES)
def test_every_command_that_reads_text(name):
    records = [chat(A, B), chat(f"{A}\n{B}"), chat(C)]
    write(records)

    def rows(*command):
        done = run(*command, name, *CONTENT, "--format", "jsonl")
        return [records.index(json.loads(line)) for line in done.lines]

    assert rows("dedup", "--near=0.8") == rows("near-dups", "--print=keep") == [0, 2]
    assert rows("dedup") == [0, 1, 2]
    run("build", "--shingle=word:8", "--error-rate=1e-6", "-o", "c", stdin=C.encode())
    assert rows("check", "c") == [2]
    assert run("build", name, *CONTENT, "--shingle=word:8", "-o", "all").code == 0
    assert run("check", "all", stdin=f"{B}\n{D}".encode()).lines == [B]


@pytest.mark.parametrize("items", [["a", "é"], [1, -(2**63)], [True, None]])
def test_keys_of_lists_match_across_formats(items):
    write([{"a": items}, {"a": []}, {"a": items}, {"a": []}, {"a": None}])
    for built, checked in FILES, FILES[::-1]:
        assert (
            run("build", built, "--column", "a[]", "--error-rate=1e-6", "-o", built[3:]).code == 0
        )
        assert json.dumps(items, separators=(",", ":")) in bloomx.load(built[3:])
        assert run("check", built[3:], checked, "--field", "a[]", "-v", "--format=jsonl").code == 1
        done = run("dedup", built, "--field", "a[]", "--format=jsonl")
        assert "kept 4 of 5 rows; 3 rows had no key" in done.err


def test_a_member_of_a_struct_has_its_own_type():
    day = datetime.date(2020, 1, 2)
    pq.write_table(pa.table({"m": [{"n": 7, "days": [day]}, None]}), "in.parquet")
    for field, key in ("m.n", 7), ("m.days[0]", day):
        assert run("build", "in.parquet", "--column", field, "-o", field).code == 0
        assert key in bloomx.load(field)


def test_what_is_no_key_in_parquet():
    maps = pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"m": maps, "f": [[0.5]], "s": [{"id": 1}]}), "in.parquet")
    causes = {"m": "not a key", "m.k": "only a struct", "f[]": "must be strings", "s": "field s.id"}
    for field, cause in causes.items():
        assert cause in run("dedup", "in.parquet", "--column", field).error


def test_far_times_leave_the_rest_of_their_struct_alone():
    table = pa.table({"m": [{"at": datetime.datetime(3000, 1, 1), "n": "x"}]})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)
    assert read("in.parquet", "m.n") == ["x"]
    assert read("in.parquet", "m.at", is_text=False) == ["3000-01-01 00:00:00.000000000"]


@pytest.mark.parametrize("name", FILES)
def test_a_whole_name_wins(name):
    write([{"a": {"b": "inner", "c [x]": "odd"}, "a.b": "whole", "Tags[]": "t", "p [USD]": "9"}])
    for field, text in ("a.b", "whole"), ("tags[]", "t"), ("P [usd]", "9"), ("a.c [x]", "odd"):
        assert read(name, field) == read(name, field, is_text=False) == [text]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("messages[].contnet", "'role', 'content'"),
        ("messages[0].contnet", "'role', 'content'"),
        ("messages[].content.x", "messages[].content.x"),
        ("messages", "try --field messages[].content"),
        ("messages[]", "try --field messages[].content"),
        ("messages[0]", "try --field messages[0].content"),
        ("messages.content", "try --field messages[].content"),
        ("messages[][]", "'messages[]' is not a list"),
        ("messages[.content", "is not a path"),
        ("messages[x].content", "is not a path"),
        ("messages..content", "is not a path"),
        ("numbers[]", "not a string"),
    ],
)
def test_mistakes_are_explained(name, field, cause):
    write([chat() | {"numbers": [1]}, chat(A, B) | {"numbers": []}])
    assert cause in run("dedup", "--near=0.8", name, "--field", field).error


def test_items_may_lack_a_member_that_others_have():
    calls = {"messages": [{"role": "assistant", "tool_calls": []}]}
    write_json([calls, chat(A), calls])
    assert read("in.jsonl", CONTENT[1]) == ["", A, ""]
    write_json([calls], "later.jsonl")
    assert run("dedup", "in.jsonl", "later.jsonl", *CONTENT).code == 0
    assert "line 1: no field" in run("dedup", "later.jsonl", *CONTENT).error


def test_bad_rows():
    write_json([chat(A), {"messages": 5}, chat([{"text": B}]), {}, chat(A)])
    for flag, count in ("--bad-rows=keep", 4), ("--bad-rows=drop", 1):
        assert len(run("dedup", "--near=0.8", "in.jsonl", *CONTENT, flag).lines) == count
    assert run("dedup", "in.jsonl", "--field", "messages[].x", "--bad-rows=drop").lines == []


def test_files_that_lack_the_column_or_the_member():
    Path("in").mkdir()
    shards = [{"id": 1}, {"messages": [{"role": "user"}]}, chat(), chat(A)]
    for number, record in enumerate(shards):
        pq.write_table(pa.Table.from_pylist([record]), f"in/{number}.parquet")
    assert read("in", CONTENT[1]) == ["", "", "", A]
    assert read("in", CONTENT[1], is_text=False) == ["", "", "", f'["{A}"]']
    assert "2 files lacked" in run("dedup", "--paragraphs", "in", *CONTENT, "-o", "out/").err
    pq.write_table(pa.Table.from_pylist([chat(A)]).slice(0, 0), "empty.parquet")
    assert read("empty.parquet", CONTENT[1]) == read("empty.parquet", CONTENT[1], False) == []


@for_each(EVOLVING)
def test_tables(make, tmp_path):
    lake = make(tmp_path / "t", pa.Table.from_pylist([chat(A, B), chat(B, C)]))
    lake.rename("messages", "turns")
    flags = "--paragraphs", "--field", "turns[].content", "--format", "jsonl"
    rows = [json.loads(line)["turns"] for line in run("dedup", "t", *flags).lines]
    assert rows == [chat(A, B)["messages"], chat("", C)["messages"]]


def test_deep_and_huge_records():
    for depth in 400, 900, 20_000:
        line = f'{{"a": {"[" * depth}"x"{"]" * depth}}}'.encode()
        for field in "a", "a[]", "a" + "[]" * depth:
            for flags in [], ["--paragraphs"]:
                done = run("dedup", "--field", field, *flags, stdin=line)
                assert done.code == 0 or "too deep" in done.error
    write([chat(*[A] * 10_000)])
    for name in FILES:
        done = run("dedup", "--paragraphs", name, *CONTENT, "--format", "jsonl")
        assert json.loads(done.out) == chat(A, *[""] * 9_999)


def test_any_text_is_a_path_or_is_called_malformed():
    rng, well_formed = random.Random(3), 0
    for _ in range(5000):
        pieces = ["a", "é ", ".", "[", "]", "[]", "[1]", "[-2]", "-", "[٣]", "\n"]
        field = "".join(rng.choices(pieces, k=rng.randrange(7)))
        path = parse_path(field)
        assert path.before(len(path.steps)) == field
        if not path.is_malformed:
            well_formed += 1
            names = [step for step in path.steps if isinstance(step, str)]
            assert all(name and not set(name) & set(".[]") for name in names)
    assert well_formed > 500
    assert parse_path("a[][-1].b c[0]").steps == ("a", None, -1, "b c", 0)
    assert parse_path(f"a[{'9' * 5000}]").is_malformed
