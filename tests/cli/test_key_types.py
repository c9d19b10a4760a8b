"""Keys that are read as another type than they went in as are converted, or refused."""

import datetime
import decimal
import sys
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run
from support.variants import without_record

ORDERS = {"id": list(range(100, 120)), "shop": [f"s{i}" for i in range(20)]}
BOTH = ("--column", "id", "--column", "shop")


@pytest.fixture
def orders():
    pq.write_table(pa.table(ORDERS), "orders.parquet", row_group_size=7)
    rows = zip(*ORDERS.values(), strict=True)
    Path("orders.csv").write_text("id,shop\n" + "".join(f"{i},{shop}\n" for i, shop in rows))


def build(*arguments, stdin=b""):
    assert run("build", "-o", "f", *arguments, stdin=stdin) == (0, b"", "")


def count(*arguments, stdin=b""):
    result = run("check", "f", "-c", *arguments, stdin=stdin)
    assert result.err == ""
    return int(result.out)


def test_text_stays_text_unless_parsed():
    build(stdin=b"007\n")
    assert run("check", "f", stdin=b"7\n007\n").lines == ["007"]
    assert "holds text where --type says int" in run("check", "f", "--type", "int").error
    build("--type", "int", "--kind", "hash-set", stdin=b"007\n")
    assert 7 in bloomx.load("f")
    for flags in [], ["--type", "int"]:
        assert run("check", "f", *flags, stdin=b"7\n8\n+07\n").lines == ["7", "+07"]
    assert run("dedup", "-q", "--state", "f", stdin=b"7\n8\n08\n") == (0, b"8\n", "")
    for command in (["check", "f"], ["check", "-v", "f"], ["dedup", "--state", "f"]):
        assert "line 2: 'x' is not a whole number" in run(*command, stdin=b"7\nx\n").error
        assert "leave out --type" in run(*command, "--type", "text", stdin=b"7\n").error


def test_a_filter_of_several_types_finds_each():
    bloomx.BloomFilter.from_keys(["a", 7, 0.1, uuid.UUID(int=1)], 1e-6).save("f")
    lines = f"a\n7\n0.1\n{uuid.UUID(int=1)}\nb\n8\n".encode()
    assert count(stdin=lines) == 4
    assert count("--type", "text", stdin=lines) == count("--type", "int", stdin=b"7\n") == 1


def test_the_number_of_columns_must_agree(orders):
    build("orders.csv", *BOTH)
    assert "give --column 2 times" in run("check", "f", "orders.csv", "--column", "id").error
    build("orders.csv", "--column", "id")
    assert "give --column 1 time" in run("check", "f", "orders.csv", *BOTH).error


def test_one_run_does_not_mix_numbers_and_text(orders):
    arguments = "build", "-o", "f", "orders.parquet", "orders.csv", "--column", "id"
    assert "orders.parquet has integers where orders.csv has text" in run(*arguments).error
    assert run(*arguments, "--type", "int").code == 0


@pytest.mark.parametrize("columns", [BOTH[:2], BOTH])
def test_each_part_is_read_as_it_went_in(orders, columns):
    build("orders.parquet", *columns)
    assert count("orders.csv", *columns) == count("orders.parquet", *columns) == 20
    build("orders.csv", *columns)
    assert "pass --type text" in run("check", "f", "orders.parquet", *columns).error
    assert count("orders.csv", *columns) == count("orders.parquet", *columns, "--type=text") == 20


def test_a_file_without_a_record_is_read_as_the_flags_say(orders):
    build("orders.parquet", *BOTH)
    Path("f").write_bytes(without_record(bloomx.load("f")))
    assert "does not record whether 'id' went in as" in run("check", "f", "orders.csv", *BOTH).err
    assert count("orders.parquet", *BOTH) == 20
    assert count("orders.csv", *BOTH, "--type", "int", "--type", "text") == 20
    Path("f").write_bytes(without_record(bloomx.BloomFilter.from_keys([7])))
    for command in (["check", "f"], ["dedup", "--state", "f", "--error-rate", "0.1"]):
        assert "pass --type int" in run(*command, stdin=b"7\n").err
    Path("f").write_bytes(without_record(bloomx.BloomFilter.from_keys(["abc"], 1e-6)))
    assert count("--lowercase", "--trim", stdin=b" ABC\n") == 1
    assert "not recorded; text or bytes" in run("info", "f").out.decode()
    pq.write_table(pa.table({"id": pa.array([uuid.UUID(int=5).bytes], pa.uuid())}), "u.parquet")
    Path("f").write_bytes(without_record(bloomx.BloomFilter.from_keys([uuid.UUID(int=5)])))
    assert count("u.parquet", "--column", "id", "--type", "text") == 1


@pytest.mark.parametrize("stored", [(None, None), ("", ""), (None, ""), ("", None)])
def test_blanks_match_both_missing_values_and_empty_strings(stored):
    bloomx.BloomFilter.from_keys([("a", *stored)], 1e-6).save("f")
    columns = "--column", "x", "--column", "y", "--column", "z", "--type", "text"
    assert count(*columns, stdin=b'x,y,z\na,,\na,"",""\nb,,\na,,c\n') == 2
    pq.write_table(pa.table({"x": ["a", "a"], "y": ["", None], "z": [None, None]}), "t.parquet")
    assert count("t.parquet", *columns) == 2


def test_an_empty_cell_goes_in_as_the_missing_value():
    for key_type in ("text", "int"):
        build("--column", "x", "--type", key_type, stdin=b"x,y\n,1\n")
        assert None in bloomx.load("f")


@pytest.mark.parametrize(
    ("array", "key_type", "keys"),
    [
        (
            pa.array([1.0, 1e15, None, float("nan"), 0.5]),
            "text",
            ["1", "1" + "0" * 15, None, "0.5"],
        ),
        (pa.array([1.0, None, 3.0]), "int", [1, None, 3]),
        (pa.array(["007", None, "", "-3"]), "int", [7, None, -3]),
        (pa.array(["a", "", None]).dictionary_encode(), "auto", ["a", "", None]),
        (pa.array(["1", "2"], pa.large_string()), "int", [1, 2]),
        (pa.array([b"\xff\0"], pa.binary(2)), "auto", [b"\xff\0"]),
        (pa.array([datetime.date(2020, 1, 2)]), "auto", [datetime.date(2020, 1, 2)]),
        (pa.array([datetime.date(2020, 1, 2)]), "text", ["2020-01-02"]),
    ],
)
def test_parquet_columns_give_the_keys_that_python_would(array, key_type, keys):
    pq.write_table(pa.table({"x": array}), "t.parquet")
    build("t.parquet", "--column", "x", "--type", key_type, "--capacity", 100)
    expected = bloomx.BlockedBloomFilter(100)
    expected.update(keys)
    assert bloomx.load("f") == expected
    assert count("t.parquet", "--column", "x", "--type", key_type) == len(array)


def test_values_that_are_no_keys_can_be_matched_as_text():
    table = pa.table({"price": [decimal.Decimal("1.50")], "at": [datetime.time(9)]})
    pq.write_table(table, "t.parquet")
    arguments = "t.parquet", "--column", "price", "--column", "at"
    for column in table.column_names:
        assert "pass --type text" in run("build", "-o", "f", "t.parquet", "--column", column).error
    build(*arguments, "--type", "text")
    assert count(*arguments, "--type", "text") == 1


def test_only_parquet_strings_are_trimmed():
    pq.write_table(pa.table({"x": [" a "], "y": [b" b"], "z": [1]}), "t.parquet")
    build("t.parquet", "--trim", "--column", "x", "--column", "y", "--column", "z")
    assert ("a", b" b", 1) in bloomx.load("f")


def test_parquet_rows_are_printed_as_csv_or_kept_as_parquet():
    table = pa.table({"id": [1, 2, 1], "tags": [["a"], [], ["b"]], "name": ["x", "y,z", "w"]})
    pq.write_table(table.drop_columns("tags"), "flat")
    printed = run("dedup", "--column", "id", stdin=Path("flat").read_bytes())
    assert printed.lines == ['"id","name"', '1,"x"', '2,"y,z"']

    pq.write_table(table, "t.parquet")
    assert "ends in .parquet" in run("dedup", "t.parquet", "--column", "id").error
    assert run("dedup", "t.parquet", "--column", "id", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet") == table.slice(0, 2)

    pq.write_table(table.slice(0, 0), "empty.parquet")
    assert run("dedup", "empty.parquet", "--column", "id", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet") == table.slice(0, 0)


def test_parquet_that_cannot_be_read_is_named(orders, monkeypatch):
    assert "choose a --column from 'id', 'shop'" in run("dedup", "orders.parquet").error
    assert "no column 'x'" in run("dedup", "orders.parquet", "--column", "x").error
    as_integers = run("dedup", "orders.parquet", "--column", "shop", "--type", "int")
    assert "orders.parquet, row 1: 's0' is not a whole number" in as_integers.error
    Path("cut.parquet").write_bytes(Path("orders.parquet").read_bytes()[:-20])
    assert "cut.parquet cannot be read as Parquet" in run("dedup", "cut.parquet", *BOTH).error
    pq.write_table(pa.table({"x": [[1.5]]}), "nested.parquet")
    assert "not a key" in run("dedup", "nested.parquet", "--column", "x").error

    for name in "parquet", "parquet_file":
        monkeypatch.delitem(sys.modules, f"bloomx._tables.{name}")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "'arrow' extra" in run("dedup", "orders.parquet", *BOTH).error
    assert run("dedup", "orders.csv", *BOTH).code == 0


@pytest.mark.parametrize(
    ("value", "kind", "printed"),
    [
        ("a", pa.string_view(), "a"),
        ("[1]", pa.json_(), "[1]"),
        (uuid.UUID(int=7).bytes, pa.uuid(), str(uuid.UUID(int=7))),
    ],
)
def test_newer_arrow_types_are_printed_and_kept(value, kind, printed):
    table = pa.table({"x": pa.array([value, value], kind)})
    pq.write_table(table, "x.pq")
    assert run("dedup", "x.pq", "--column", "x").lines == ['"x"', f'"{printed}"']
    # Whatever its name, a Parquet file that is replaced stays Parquet.
    assert run("dedup", "x.pq", "--column", "x", "-o", "x.pq").code == 0
    assert pq.read_table("x.pq") == table[:1]


def test_a_state_without_a_record_needs_its_flags_only_once():
    (seen := bloomx.BloomFilter(99, 1e-12)).add("abc")
    Path("s").write_bytes(without_record(seen))
    assert run("dedup", "-q", "--state", "s", "--lowercase", stdin=b"ABC\nDEF\n").lines == ["DEF"]
    assert run("dedup", "-q", "--state", "s", stdin=b"Abc\nDef\nGhi\n").lines == ["Ghi"]
