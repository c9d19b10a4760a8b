"""ParquetIndex.read on plain files, and the row groups behind it."""

import datetime
import math
import os
import random
import shutil
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.effort import EFFORT
from support.index_model import IndexReader
from support.libraries import duckdb, pl

NOON = datetime.datetime(2024, 2, 29, 12)
NOON_UTC = NOON.replace(tzinfo=datetime.UTC)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, group=None, options=None, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, group, **{"compression": None} | (options or {}))


def numbers(index, keys, **options):
    return index.read(keys, "n", **options)["n"].to_pylist()


@pytest.fixture
def reads(monkeypatch):
    """The row groups and the columns that pyarrow is asked for."""
    asked, real = [], pq.ParquetFile.iter_batches

    def noting(self, size, groups, names, *rest):
        asked.append((*groups, *names))
        return real(self, size, groups, names, *rest)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", noting)
    return asked


@pytest.mark.parametrize("seed", range(6 * EFFORT))
def test_it_gives_the_rows_that_duckdb_does_while_the_files_change(seed):
    chance, draws = random.Random(seed), np.random.default_rng(seed)
    spread, key = chance.choice([300, 10**5, 10**12]), chance.choice([["id"], ["day", "name"]])

    def rewrite():
        ids = draws.integers(0, spread, rows := chance.choice([0, 9, 20_000]))
        path = f"data/day={chance.randrange(3)}/{chance.randrange(2)}.parquet"
        group, names = chance.choice([900, 5000, None]), pa.array(ids.astype(str), pa.string())
        write(path, group, id=pa.array(ids, mask=ids % 97 == 0), name=names, n=np.arange(rows))

    for _ in range(4):
        rewrite()
    index = ParquetIndex.build("data", key)
    for _ in range(4):
        every = duckdb.sql("FROM 'data/*/*.parquet'").to_arrow_table().to_pylist()
        keys = {tuple(map(row.get, key)) for row in chance.sample(every, min(len(every), 5))}
        found = index.read(keys, threads=chance.choice([1, 3]))
        expected = [row for row in every if tuple(map(row.get, key)) in keys]
        assert found.to_pylist() == expected and found.column_names == ["id", "name", "n", "day"]
        chance.choice([rewrite, rewrite, index.refresh])()
        index = bloomx.from_bytes(index.to_bytes())


def test_it_reads_the_keys_of_likely_groups_and_more_only_for_a_match(reads):
    ids = np.random.default_rng(0).permutation(50_000)
    write("data/a.parquet", 5000, id=ids, n=np.arange(50_000), other=ids)
    write("data/b.parquet", 5000, id=-1 - ids, n=ids, other=ids)
    index = ParquetIndex.build("data", "id")
    reads.clear()
    assert numbers(index, [ids[17_000], 10**6]) == [17_000] and reads == [(3, "id"), (3, "n")]
    assert len(index) == 2 and index.files([ids[0], ids[-1]]) == [os.path.abspath("data/a.parquet")]
    os.utime("data/a.parquet", (0, 0))
    reads.clear()
    assert numbers(index, [ids[17_000]], threads=1) == [17_000]
    assert sorted(reads) == sorted([*((group, "id") for group in range(10)), (3, "n")])


def test_sets_are_named_for_their_groups_and_small_groups_share_one():
    write("data/a.parquet", 2500, id=np.arange(12_000))
    reader = IndexReader(ParquetIndex.build("data", "id"))
    assert reader.notes["names"] == [f"a.parquet\0{span}" for span in ("0-2", "2-4", "4-5")]
    assert len(reader.notes["files"]) == 1 and reader.sets_of(5000) == [1]


@pytest.mark.parametrize(
    ("groups", "distinct"), [(1, 300_000), (20, 300_000), (200, 300_000), (20, 100_000), (20, 900)]
)
def test_it_takes_at_most_41_bits_for_each_distinct_key(groups, distinct):
    ids = np.random.default_rng(0).permutation(300_000) % distinct
    write("a.parquet", 300_000 // groups, id=ids, n=np.arange(300_000))
    index = ParquetIndex.build("a.parquet", "id")
    assert 8 * (index.nbytes - 300) <= 41 * distinct
    assert numbers(index, [7]) == np.flatnonzero(ids == 7).tolist()


def test_the_error_rate_holds_for_a_file_of_many_groups():
    write("a.parquet", 4096, id=np.arange(40 * 4096))
    reader = IndexReader(ParquetIndex.build("a.parquet", "id", 0.02))
    wrong = sum(bool(reader.sets_of(-key)) for key in range(1, 2001))
    assert len(reader.notes["names"]) == 40 and 0 < wrong <= 40 + 4 * math.sqrt(40)


def test_a_file_that_changed_against_the_callers_word_is_read_whole():
    write("a.parquet", 5000, id=np.arange(20_000), n=np.arange(20_000))
    index = ParquetIndex.build("a.parquet", "id")
    write("a.parquet", 700, id=np.arange(20_000)[::-1], n=np.arange(20_000))
    assert numbers(index, [0], unchanged=True) == [19_999]


@pytest.mark.parametrize(
    ("array", "keys", "rows"),
    [
        (pa.array([-1, 17]), [2**64 - 1, 17.0], [1]),
        (pa.array([2**64 - 1, 1], pa.uint64()), [-1, True], [1]),
        (pa.array([0x7FF8 << 48, None]), [None], [1]),
        (pa.array([0.5, math.nan, None, -0.0]), [int(np.float64(0.5).view(np.int64)), 0], [3]),
        (pa.array([0.5, math.nan, None]), [math.nan], [1, 2]),
        (pa.array([2.0**60, 2]), [2**60 + 1], []),
        (pa.array([0.1, 0.2], pa.float32()), [0.1, np.float32(0.2)], [0, 1]),
        (pa.array([Decimal(10**30), Decimal(1)]), [10**30], [0]),
        (pa.array(["a", "é", "a", ""]).dictionary_encode(), ["a", "é".encode()], [0, 1, 2]),
        (pa.array(["a", "b"], pa.string_view()), pl.Series(["b"]), [1]),
        (pa.array([bytes(16), b"x" * 16], pa.binary(16)), [str(uuid.UUID(int=0))], [0]),
        (pa.array([bytes(16), b"x" * 16], pa.uuid()), [uuid.UUID(int=0)], [0]),
        (pa.array([NOON, None], pa.timestamp("ms", "Asia/Tokyo")), [NOON], [0]),
        (pa.array([NOON.date(), None]), np.array(["2024-02-29"], "M8[s]"), [0]),
        (pa.array([5, 6], pa.duration("s")), [datetime.timedelta(seconds=6)], [1]),
    ],
)
def test_rows_have_exactly_the_keys(array, keys, rows):
    write("a.parquet", id=array, n=range(len(array)), one=[1] * len(array))
    found = ParquetIndex.build("a.parquet", "id").read(keys)
    assert found["n"].to_pylist() == rows and found.schema == pq.read_schema("a.parquet")
    assert numbers(ParquetIndex.build("a.parquet", ["one", "id"]), [(1, k) for k in keys]) == rows


def test_a_spelling_applies_and_the_rows_stay_as_they_are():
    write("a.parquet", id=[" Ann", "ANN", "Bo"])
    index = ParquetIndex.build("a.parquet", "id", spelling=("trim", "lowercase"))
    assert index.read(["ann "])["id"].to_pylist() == [" Ann", "ANN"]


def test_every_form_of_keys_is_taken():
    write("a.parquet", x=[1, 1, 2], y=["a", "b", "a"], n=[0, 1, 2])
    index, asked = ParquetIndex.build("a.parquet", ["x", "y"]), {"x": [2, 1], "y": ["a", "b"]}
    for keys in asked, pd.DataFrame(asked), pl.LazyFrame(asked), iter([(2, "a"), (1, "b")] * 2):
        assert numbers(index, keys) == [1, 2]
    assert index.read([]).schema == pq.read_schema("a.parquet") and numbers(index, []) == []
    for keys in [1], [None], [(1, "a"), None]:
        with pytest.raises(ValueError, match="a key needs"):
            index.read(keys)


def test_keys_of_another_type_are_refused_unless_that_file_has_no_values():
    write("data/a.parquet", id=["17"], n=[0])
    write("data/b.parquet", id=pa.array([None], pa.float64()), n=[1])
    index = ParquetIndex.build("data", "id")
    assert numbers(index, ["17"]) == [0]
    with pytest.raises(TypeError, match=r"a\.parquet: column 'id' is of type text, but a key"):
        index.read([17])


def test_columns_are_found_in_any_file_and_are_missing_in_the_others():
    write("data/2023.parquet", id=[1], N=pa.array([5], pa.int32()))
    write("data/2024.parquet", id=[2], n=[6], sku=["x"], tags=[[1]])
    index = ParquetIndex.build("data", "id")
    assert index.read([1, 2], ["sku", "n"]).to_pydict() == {"sku": [None, "x"], "N": [5, 6]}
    assert index.read([1], "sku") == pa.table({"sku": pa.array([None], pa.string())})
    assert index.read([1, 2])["tags"].to_pylist() == [None, [1]]
    assert ParquetIndex.build("data", "sku").read([None], "id")["id"].to_pylist() == [1]
    with pytest.raises(ValueError, match="has no column 'nope'"):
        index.read([1], ["id", "nope"])
    write("data/2025.parquet", id=[3], n=["seven"])
    with pytest.raises(ValueError, match="differ in the type of a column"):
        index.read([2, 3])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"], pa.large_string())),
        (pa.array(["a"], pa.string_view()), pa.array(["b"])),
        (pa.array([NOON], pa.timestamp("ms", "Europe/Paris")), pa.array([NOON_UTC])),
    ],
)
def test_files_may_hold_the_same_values_in_other_types(first, second):
    write("data/a.parquet", id=[1], c=first)
    write("data/b.parquet", id=[2], c=second)
    found = ParquetIndex.build("data", "id").read([1, 2])
    assert found["c"].to_pylist() == first.to_pylist() + second.to_pylist()


def test_two_columns_of_one_name_are_an_error_that_names_the_file():
    pq.write_table(pa.table([[1], [2], [3]], names=["id", "v", "v"]), "a.parquet")
    index = ParquetIndex.build("a.parquet", "id")
    assert index.read([1], "id").to_pylist() == [{"id": 1}]
    with pytest.raises(ValueError, match=r"a\.parquet has 2 columns named 'v'"):
        index.read([1])


def test_far_int96_times_come_back_whole():
    times = [NOON, datetime.datetime(9999, 1, 1)] * 5000
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    write("a.parquet", 5000, options, id=np.arange(10_000), at=times)
    assert ParquetIndex.build("a.parquet", "id").read([0, 9999])["at"].to_pylist() == times[:2]


@pytest.mark.parametrize(
    ("texts", "keys", "found"),
    [
        (["7", "8"], ["07"], [7]),
        (["07", "7"], ["07"], ["07"]),
        (["07", "7"], [7], ["07", "7"]),
        ([str(2**59 + 1)], [2**59], []),
        ([str(2**59 + 1)], [str(2**59 + 2)], []),
        (["Nan", "nan"], [math.nan], ["nan"]),
        (["1e3", "abc"], ["1000"], []),
        (["0.1", "0.2"], np.array([0.1], np.float32), ["0.1"]),
        (["1", "__HIVE_DEFAULT_PARTITION__"], [None], [None]),
        (["2024-02-29 12%3A00%3A00"], ["2024-02-29T12:00"], ["2024-02-29 12:00:00"]),
        (["2024-02-29 13%3A00%3A00+01"], [NOON_UTC], ["2024-02-29 13:00:00+01"]),
    ],
)
def test_a_partition_is_a_key_and_a_column(texts, keys, found):
    for text in texts:
        write(f"data/p={text}/a.parquet", id=[1, 2])
    twice = [one for one in found for _ in range(2)]
    assert ParquetIndex.build("data", "p").read(keys, "p")["p"].to_pylist() == twice
    rows = ParquetIndex.build("data", ["id", "p"]).read([(2, key) for key in keys])
    assert rows.to_pylist() == [{"id": 2, "p": one} for one in found]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("2024-02-29 13%3A00%3A00", NOON_UTC),  # as Spark in Berlin writes it
        ("INTERVAL '0 00%3A00%3A05' DAY TO SECOND", datetime.timedelta(seconds=5)),
        ("5000000", np.timedelta64(5, "s")),
    ],
)
def test_a_folder_that_may_mean_the_key_is_named_and_gives_no_rows_in_doubt(text, key):
    write(path := f"data/p={text}/a.parquet", id=[1])
    write("data/p=other/a.parquet", id=[1])
    index = ParquetIndex.build("data", "p")
    with pytest.warns(bloomx.KeyTypeWarning, match="the folder .p="):
        assert index.files([key]) == [os.path.abspath(path)]
    with pytest.raises(ValueError, match="ask for the text that the folders have"):
        index.read([key])


@pytest.mark.parametrize(
    "value",
    [pa.array([0.1], pa.float32()), pa.array([b"a\1/"]), pa.array([NOON_UTC]), pa.array([NOON])],
    ids=lambda value: str(value.type),
)
@pytest.mark.parametrize("writer", ["pyarrow", "duckdb", "polars"])
@pytest.mark.filterwarnings("ignore::bloomx.KeyTypeWarning")
def test_the_folders_of_other_writers_are_found(writer, value):
    table = pa.table({"p": value, "id": [1]})
    if writer == "pyarrow":
        pq.write_to_dataset(table, "data", ["p"])
    elif writer == "duckdb":
        query = "COPY (FROM given) TO 'data' (FORMAT parquet, PARTITION_BY p)"
        duckdb.connect().register("given", table).execute(query)
    else:
        pl.from_arrow(table).write_parquet("data", partition_by="p")
    assert len(ParquetIndex.build("data", "p").files(value)) == 1


@pytest.mark.parametrize("form", [list, pa.array, lambda keys: {"at": keys}, pd.Series])
def test_an_engine_in_another_zone_finds_its_rows_in_the_files(form):
    write("data/a.parquet", at=[NOON_UTC])
    write("data/b.parquet", at=[NOON_UTC.replace(year=2000)])
    index, berlin = ParquetIndex.build("data", "at"), NOON.replace(hour=13)
    assert len(index.files(form([None, NOON_UTC]))) == 1
    with pytest.warns(bloomx.KeyTypeWarning, match="a key is one without a time zone"):
        files = index.files(form([None, berlin]))
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'Europe/Berlin'")
    query = 'SELECT count(*) FROM read_parquet(?) WHERE "at" = ?'
    assert connection.execute(query, [files, berlin]).fetchone() == (1,)


def test_the_text_of_a_uuid_finds_its_bytes():
    write("data/a.parquet", id=pa.array([uuid.UUID(int=5).bytes], pa.binary(16)))
    write("data/b.parquet", id=pa.array([uuid.UUID(int=6).bytes], pa.binary(16)))
    found = ParquetIndex.build("data", "id").files([str(uuid.UUID(int=5)).upper()])
    assert found == [os.path.abspath("data/a.parquet")]


def without_news(index):
    """As 1.1.0 would have made it."""
    for name, record in index._notes.records.items():
        types = tuple(one & 255 for one in record.types)
        index._notes.records[name] = record._replace(digest=None, types=types)
    assert IndexReader(index).notes.keys() == {"names", "root", "patterns", "columns", "files"}
    return bloomx.from_bytes(index.to_bytes())


@pytest.mark.parametrize("aged", [lambda index: index, without_news])
def test_another_file_with_the_same_name_size_and_time_is_noticed(aged):
    write("data/a.parquet", id=[1, 5, 9], n=[0, 1, 2])
    write("data/b.parquet", id=[2], n=[3])
    index = aged(ParquetIndex.build("data", "id"))
    shutil.copytree("data", "other")
    write("other/a.parquet", id=[1, 6, 9], n=[0, 1, 2])
    shutil.copystat("data/a.parquet", "other/a.parquet")
    assert os.path.getsize("data/a.parquet") == os.path.getsize("other/a.parquet")
    index.relocate("other")
    assert numbers(index, [6]) == [1]
    assert index.files([77]) == index.refresh() == [os.path.abspath("other/a.parquet")]


def test_an_index_that_did_not_record_zones_looks_at_a_file():
    write("data/a.parquet", at=[NOON_UTC])
    index = without_news(ParquetIndex.build("data", "at"))
    assert index.files([NOON_UTC.replace(hour=1)]) == []
    with pytest.warns(bloomx.KeyTypeWarning, match="time zone"):
        assert len(index.files([NOON.replace(hour=1)])) == 1


def test_the_command_prints_and_writes_rows():
    write("data/day=1/a.parquet", id=[1, 2], note=["a", "b\nc"])
    write("data/day=2/a.parquet", id=[2, 3], note=["d", None])
    assert run("index", "data", "--column", "id", "-o", "f").code == 0
    done = run("locate", "f", "--rows", stdin=b"2\n77\n")
    assert done == (0, b'"id","note","day"\n2,"b\nc",1\n2,"d",2\n', "")
    assert run("locate", "f", "--rows", stdin=b"77\n") == (1, b'"id","note","day"\n', "")
    for name, read in ("out.parquet", pl.read_parquet), ("out.jsonl.gz", pl.read_ndjson):
        assert run("locate", "f", "--rows", "-o", name, stdin=b"3\n") == (0, b"", "")
        assert read(name).to_dicts() == [{"id": 3, "note": None, "day": 2}]
    write("data/day=3/a.parquet", id=[77], note=["e"])
    done = run("locate", "f", "--rows", stdin=b"77\n")
    assert done.lines[1:] == ['77,"e",3'] and "1 file cannot be ruled out" in done.err
    for target, cause in [
        ("data/day=1/a.parquet", "among the dataset's files"),
        ("data/new.parquet", "among the dataset's files"),
        ("f", "would be replaced"),
        ("out/", "is a folder"),
    ]:
        assert cause in run("locate", "f", "--rows", "-o", target, stdin=b"2\n").error
    assert "is for --rows" in run("locate", "f", "-o", "out.csv").err


def test_the_command_tells_times_with_a_zone_from_those_without():
    write("data/a.parquet", at=[NOON_UTC])
    write("data/b.parquet", at=[NOON_UTC.replace(year=2000)])
    assert run("index", "data", "--column", "at", "-o", "f").code == 0
    done = run("locate", "f", stdin=b"2024-02-29T13:00+01:00\n")
    assert (len(done.lines), done.err) == (1, "")
    done = run("locate", "f", stdin=b"2024-02-29T13:00+01:00\n2024-02-29 13:00\n")
    assert len(done.lines) == 2 and "without a time zone" in done.err
