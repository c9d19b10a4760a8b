"""The commands read a table's live rows, and never write into it."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx

from support.command import run
from support.delta_lake import Delta
from support.iceberg_lake import Iceberg
from support.lake import contents, rows_of
from support.lakes import FORMATS, for_each

LIVE = ['1,7,"new"', '3,8,"x"', '4,,"y"']
COMMANDS = ["dedup", "check f", "build", "index"]


@pytest.fixture(scope="module", params=FORMATS)
def lake(request, tmp_path_factory):
    """Keys 1, 3 and 4 are live. 2 is in a dead file, and 5 is marked as deleted."""
    old = {"k": [1, 2], "shop": [7, 7], "v": ["old", "deleted"]}
    lake = FORMATS[request.param](tmp_path_factory.mktemp("lake") / "orders", old, ["shop"])
    lake.overwrite({"k": [1, 5, 3, 4], "shop": [7, 7, 8, None], "v": ["new", "hidden", "x", "y"]})
    lake.hide("k", [5])
    assert rows_of(lake.scan()) == [(1, 7, "new"), (3, 8, "x"), (4, None, "y")]
    return lake


def printed(result):
    assert result.code == 0 and result.lines[0] == '"k","shop","v"', result
    return sorted(result.lines[1:])


@for_each(FORMATS)
def test_dedup_does_not_keep_a_dead_row_for_a_live_one(make):
    lake = make("t", {"k": [1, 2], "v": ["old", "deleted"]})
    lake.overwrite({"k": [1], "v": ["new"]})
    for place in ["t", "t/"] + ([lake.metadata_file] if make is Iceberg else []):
        assert run("dedup", "-q", place, "--column", "k") == (0, b'"k","v"\n1,"new"\n', "")


def test_every_command_sees_only_live_rows(lake):
    table = [lake.place, "--column", "k"]
    assert run("build", *table, "--error-rate", "1e-9", "-o", "f").code == 0
    assert bloomx.load("f").contains_many([1, 2, 3, 4, 5]).tolist() == [1, 0, 1, 1, 0]
    bloomx.BloomFilter.from_keys([1, 2, 5], 1e-9).save("some")
    assert printed(run("check", "some", *table)) == LIVE[:1]
    assert printed(run("check", "some", "-v", *table)) == LIVE[1:]
    assert run("check", "some", "-c", *table).lines == ["1"]
    assert printed(run("dedup", *table)) == LIVE
    assert printed(run("dedup", lake.place, "--column", "shop", "--column", "v")) == LIVE
    assert printed(run("near-dups", lake.place, "--column", "v", "--print", "keep")) == LIVE


def test_a_table_may_be_one_input_among_others(lake):
    pq.write_table(pa.table({"k": [1, 2], "shop": [9, 9], "v": ["a", "b"]}), "more.parquet")
    result = run("dedup", lake.place, "more.parquet", lake.place, "--column", "k")
    assert printed(result) == sorted([*LIVE, '2,9,"b"'])


@pytest.mark.parametrize("command", ["dedup", "near-dups --print keep"])
def test_outputs_hold_the_live_rows_with_their_partitions(lake, command):
    for output in "out.parquet", "out.jsonl", "out/":
        assert run(*command.split(), lake.place, "--column", "v", "-o", output).code == 0
    rows = lake.scan()
    assert contents(pq.read_table("out.parquet")) == contents(rows)
    lines = Path("out.jsonl").read_text().splitlines()
    assert rows_of(pa.Table.from_pylist([*map(json.loads, lines)])) == rows_of(rows)
    parts = [pq.ParquetFile(path).read() for path in Path("out").rglob("*") if path.is_file()]
    assert contents(pa.concat_tables(parts)) == contents(rows)
    assert printed(run("dedup", "out", "--column", "k")) == LIVE


@for_each(FORMATS)
def test_an_empty_table_gives_only_a_header(make):
    lake = make("t", pa.table({"k": [1], "v": ["a"]})[:0], ["v"])
    assert run("dedup", "-q", "t", "--column", "k") == (0, b'"k","v"\n', "")
    assert run("dedup", "-q", "t", "--column", "k", "-o", "out.parquet").code == 0
    assert contents(pq.read_table("out.parquet")) == contents(lake.scan())
    assert "price" in run("dedup", "t", "--column", "price").error


def test_locate_prints_or_writes_the_rows(lake):
    assert run("index", lake.place, "--column", "k", "-o", "i.bloomx").code == 0
    Path("keys.txt").write_text("1\n2\n4\n5\n1\n")
    assert printed(run("locate", "i.bloomx", "keys.txt", "--rows")) == [LIVE[0], LIVE[2]]
    written = run("locate", "i.bloomx", "keys.txt", "--rows", "-o", "out.parquet")
    assert (written.code, written.out) == (0, b"")
    assert contents(pq.read_table("out.parquet")) == contents(lake.matching("k", [1, 4]))
    nothing = run("locate", "i.bloomx", "--rows", stdin=b"2\n5\n")
    assert nothing.code == 1 and nothing.lines[1:] == []
    (file,) = run("locate", "i.bloomx", stdin=b"3\n").lines
    assert file in lake.files() and pq.ParquetFile(file).read()["k"].to_pylist() == [3]


def test_locate_takes_its_keys_from_a_table(lake):
    pq.write_table(pa.table({"k": range(10)}), "all.parquet")
    assert run("index", "all.parquet", "--column", "k", "-o", "i").code == 0
    for flags in ["--column", "k"], []:
        found = run("locate", "i", lake.place, "--rows", *flags)
        assert sorted(found.lines) == ['"k"', "1", "3", "4"]


@pytest.mark.parametrize("hinted", [True, False])
def test_index_refreshes_the_index_of_a_table(hinted):
    lake = Iceberg("t", {"k": [1]}, hinted=hinted)
    assert run("index", lake.place, "--column", "k", "-o", "i").code == 0
    lake.overwrite({"k": [2]})
    assert run("index", lake.place, "--column", "k", "-o", "i").code == 0
    assert run("locate", "i", stdin=b"1\n")[:2] == (1, b"")
    assert run("locate", "i", "--unchanged", stdin=b"2\n").lines == lake.files()


def test_an_output_folder_gets_the_files_that_a_table_borrows():
    lake, origin = Delta("t", {"k": [1]}), Delta("origin", {"k": [1, 2]})
    lake.borrow(origin)
    before = origin.listing()
    assert run("dedup", "t", "--column", "k", "-o", "out/").code == 0
    assert sorted(run("dedup", "out", "--column", "k").lines) == ['"k"', "1", "2"]
    assert origin.listing() == before


def test_nothing_is_written_into_a_table(lake):
    pq.write_table(pa.table({"k": [1], "v": ["a"]}), "plain.parquet")
    assert run("build", "plain.parquet", "--column", "k", "-o", "f").code == 0
    assert run("index", lake.place, "--column", "k", "-o", "i").code == 0
    os.symlink(lake.folder, "link")
    before, root = lake.listing(), lake.place
    places = [root, f"{root}/", f"{root}/_new/deep/", f"{root}/out.parquet", lake.files()[0]]
    commands = [["locate", "i", "--rows"], ["near-dups", root, "--column", "v", "--print=keep"]]
    for source in root, "plain.parquet":
        commands += [[*name.split(), source, "--column", "k"] for name in COMMANDS]
    for command in commands:
        for place in [*places, "link/out.parquet"]:
            result = run(*command, "-o", place, stdin=b"1\n")
            assert result.error and not result.out, (command, place)
            assert lake.listing() == before, (command, place)
        assert "table" in run(*command, "-o", f"{root}/_out.parquet", stdin=b"1\n").error


@for_each(FORMATS)
def test_an_output_folder_does_not_reach_into_a_table_below_it(make):
    lake = make("out/orders", {"k": [2]})
    os.makedirs("in/orders")
    pq.write_table(pa.table({"k": [1]}), "in/orders/a.parquet")
    before = lake.listing()
    assert "table" in run("dedup", "in", "--column", "k", "-o", "out/").error
    assert lake.listing() == before
