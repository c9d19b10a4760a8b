"""``index`` and ``locate``."""

import datetime
import json
import os
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run


def write(n, name=None):
    columns = {
        "id": [n, 2**60 + n],
        "name": [f"é{n}", None if n == 1 else "x"],
        "day": [datetime.date(2024, 1, n + 1)] * 2,
        "uuid": pa.array([uuid.UUID(int=n).bytes] * 2, pa.uuid()),
    }
    Path("data").mkdir(exist_ok=True)
    with open(name or f"data/{n}.parquet", "wb") as file:
        pq.write_table(pa.table(columns), file)


def build(*columns):
    for n in range(4):
        write(n)
    flags = [word for column in columns for word in ("--column", column)]
    assert run("index", "data", *flags, "-o", "f") == (0, b"", "")


def located(*arguments, stdin=b""):
    done = run("locate", "f", *arguments, stdin=stdin)
    assert (done.code, done.err) == (0 if done.out else 1, "")
    assert all(map(os.path.exists, done.lines))
    return "".join(Path(line).stem for line in done.lines)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("id", "3\n1\n99\n"),
        ("id", f"\ufeff 3 \r\n\r\n{2**60 + 1}.0"),
        ("name", "é3\né1\n"),
        ("day", "2024-01-02\n2024-01-04T00:00:00\n"),
        ("uuid", f"{uuid.UUID(int=1)}\n{uuid.UUID(int=3).hex.upper()}\n"),
    ],
)
def test_lines_are_read_as_the_column_needs(column, text):
    build(column)
    assert located(stdin=text.encode()) == "13" and located() == ""


@pytest.mark.parametrize("columns", [["id"], ["name", "id"], ["day", "uuid"]])
def test_tables_give_the_columns_of_the_index(columns):
    build(*columns)
    row = {"uuid": str(uuid.UUID(int=2)), "id": 2, "name": "é2", "day": "2024-01-03"}
    Path("k.csv").write_text(",".join(row) + "\n" + ",".join(map(str, row.values())))
    Path("k.jsonl").write_text(json.dumps(row))
    write(2, "k.parquet")
    assert located("k.csv") == located("k.jsonl") == located("k.parquet") == "2"
    flags = [f"--column={[*row].index(name) + 1}" for name in columns]
    assert located("--no-header", *flags, stdin=Path("k.csv").read_bytes().split()[1]) == "2"


def test_partitions_blanks_and_tables_in_a_pipe():
    Path("data/month=03").mkdir(parents=True)
    pq.write_table(pa.table({"sku": [""]}), "data/month=03/a.parquet")
    run("index", "data", "--column", "month", "--column", "sku", "-o", "f")
    assert located(stdin=b"sku,month\n,3\n") == located(stdin=b"sku,month\n,03\n") == "a"
    assert located(stdin=b"sku,month\n,4\n") == ""
    assert "index's order" in run("locate", "f", "--column=sku", "--column=month").error
    run("index", "data", "--column", "sku", "-o", "g")
    for table in b"shop,sku\nn,1\n", b'{"sku": "1"}':
        assert "pass --column or --field" in run("locate", "g", stdin=table).err


def test_a_second_run_refreshes_and_a_move_is_followed():
    build("id")
    write(7)
    os.remove("data/1.parquet")
    stale = run("locate", "f", stdin=b"1\n")
    assert stale.lines == [os.path.abspath("data/7.parquet")] and "1 file cannot" in stale.err
    assert located("--unchanged", stdin=b"2\n7\n") == "2"
    assert run("index", "data", "-o", "f") == (0, b"", "")
    os.rename("data", "moved")
    assert "new place" in run("locate", "f", stdin=b"1\n").error
    assert located("--dataset", "moved", stdin=b"1\n2\n7\n") == "27"
    assert run("index", "moved/*.parquet", "--column", "id", "-o", "f") == (0, b"", "")
    assert located(stdin=b"7\n") == "7"
    described = json.loads(run("info", "f", "--json").out)
    assert described.pop("nbytes") == bloomx.load("f").nbytes
    assert described == {
        "kind": "ParquetIndex",
        "dataset": os.path.abspath("moved"),
        "columns": ["id"],
        "num_files": 4,
        "error_rate": 1e-6,
        "key_type": {"parts": ["integer"], "spelling": [], "shingles": []},
        "key_families": ["number"],
    }


def test_odd_names_cannot_steer_a_terminal_and_come_whole_with_z():
    write(1, name := b"data/a\n\x1b\x9b.parquet")
    run("index", "data", "--column", "id", "-o", "f")
    assert run("locate", "f", stdin=b"1").out.endswith(rb"data/a\n\x1b\x9b.parquet" + b"\n")
    assert run("locate", "f", "-z", stdin=b"1\0").out == os.path.abspath(name) + b"\0"


def test_info_describes_a_filter_index():
    index = bloomx.FilterIndex(seed=3)
    index.add("a", [1])
    index.save("f")
    assert json.loads(run("info", "f", "--json").out).items() >= {("seed", 3), ("num_sets", 1)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("index data -o new", "needs a --column"),
        ("index data --column nope -o new", "0.parquet has no column 'nope'"),
        ("index nowhere --column id -o new", "nowhere"),
        ("index nowhere -o f", "nowhere"),
        ("index data/*.csv -o f", "No Parquet file"),
        ("index data --column name -o f", "built with --column 'id'"),
        ("index data --error-rate 1% -o f", "delete it first"),
        ("index data --column id -o data/0.parquet", "not a bloomx file"),
        ("index data --column id -o filter", "holds a BloomFilter"),
        ("locate filter keys", "holds a BloomFilter"),
        ("locate f keys", "keys, line 1: 'id' is not a whole number"),
        ("locate f keys --column a --column b", "give a --column or --field for each"),
        ("locate f keys --dataset data/*.csv", "No Parquet file"),
        ("check f keys", "not a filter"),
    ],
)
def test_a_failure_is_one_line_and_changes_no_file(arguments, cause):
    build("id")
    Path("keys").write_text("id\n1\n")
    bloomx.BloomFilter(10).save("filter")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert cause in run(*arguments.split()).error
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
