import contextlib
import datetime
import io
import json
import os
import pickle
import random
import shutil
import uuid
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx._files import format as file_format
from bloomx._keys.key_type import NO_KEYS
from bloomx.interop import ParquetIndex

from support.children import run_python
from support.effort import EFFORT
from support.index_model import IndexReader
from support.libraries import duckdb, pl


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, ids, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = pa.table(ids if isinstance(ids, dict) else {"id": ids})
    pq.write_table(table, path, **{"compression": None} | options)


def short(paths):
    assert all(map(os.path.isabs, paths))
    return [os.path.relpath(path) for path in paths]


@pytest.fixture
def index(folder):
    for n, name in enumerate(["a.parquet", "b.parquet", "deep/c.parquet"]):
        write(f"data/{name}", [n, 10 + n])
    return ParquetIndex.build("data", "id")


def test_engines_get_the_same_rows_from_the_files_that_it_names():
    ids = np.random.default_rng(0).permutation(40_000)
    for n, part in enumerate(np.split(ids, 40)):
        write(f"data/day={n % 4}/{n}.parquet", {"id": part, "n": [n] * 1000}, row_group_size=300)
    wanted = [5, 777, 31_000, -1]
    files = ParquetIndex.build(Path("data"), ["id"], threads=3).files(wanted)
    query = "FROM read_parquet($files) WHERE id IN $ids ORDER BY id"
    rows = duckdb.connect().execute(query, {"files": files, "ids": wanted}).fetchall()
    everything = {"files": "data/*/*.parquet", "ids": wanted}
    assert rows == duckdb.connect().execute(query, everything).fetchall()
    assert len(rows) == 3 and len(files) == len({n for _, n, _ in rows})
    assert pl.scan_parquet(files).filter(pl.col("id").is_in(wanted)).collect().height == 3
    assert pq.read_table(files, filters=[("id", "in", wanted)]).num_rows == 3


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("data/", "abc"),
        (b"data", "abc"),
        ("data/*.parquet", "ab"),
        ("da?a/**/[bc].parquet", "bc"),
        ("data/d*", "c"),
        ("data/**", "abc"),
        ("data/a.parquet", "a"),
        (["data/a.parquet"], "a"),
        (["data/deep", Path("data/a.parquet"), "data/deep/*", "data/../data/a.parquet"], "ac"),
    ],
)
def test_forms_of_source(index, source, names):
    made = ParquetIndex.build(source, "id")
    for unchanged in False, True:
        assert [Path(path).stem for path in made.files(range(3), unchanged=unchanged)] == [*names]
    assert len(made) == len(names) and made.files([99]) == made.refresh() == []


def test_a_folder_holds_other_things_too(index):
    write("data/000000_0", [50])
    write("data/[x] é.PARQUET", [50])
    write("data/_temporary/d.parquet", [50])
    write("data/.hidden.parquet", [50])
    for name in "_SUCCESS", "README.md", "empty":
        Path("data", name).write_text(name[5:])
    index.save("data/ids.bloomx")
    expected = ["data/000000_0", "data/[x] é.PARQUET"]
    assert (
        short(index.files([99])) == short(index.refresh()) == short(index.files([50])) == expected
    )
    assert short(ParquetIndex.build(expected[1], "id").files([50])) == expected[1:]


def test_a_stale_index_is_never_wrong_and_a_refresh_reads_only_changes(index):
    write("data/a.parquet", [77, 78])  # of the same size, and at once
    write("data/new/d.parquet", [79])
    os.remove("data/b.parquet")
    stale = ["data/a.parquet", "data/new/d.parquet"]
    assert short(index.files([1])) == short(index.files([])) == stale
    assert short(index.files([1], unchanged=True)) == ["data/b.parquet"]
    assert short(index.refresh()) == stale and index.refresh() == [] and len(index) == 3
    assert index.files([0, 1], unchanged=True) == index.files([0, 1]) == []
    assert short(index.files([77, 2])) == ["data/a.parquet", "data/deep/c.parquet"]


def test_a_change_that_keeps_size_and_time_is_seen(index):
    before = os.stat("data/a.parquet")
    write("data/a.parquet", [77, 78])
    os.utime("data/a.parquet", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("data/a.parquet").st_size == before.st_size
    assert short(index.files([77])) == ["data/a.parquet"]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("source", ["data", "data/*.parquet", ["data/a.parquet", "data/b.parquet"]])
def test_it_follows_a_dataset_that_has_moved(index, source, move):
    ParquetIndex.build(source, "id").save("f")
    move("data", "far/away")
    shutil.rmtree("data", ignore_errors=True)
    mapped = bloomx.load("f", mmap_mode="r")
    with pytest.raises(FileNotFoundError, match="new place"):
        mapped.files([1])
    mapped.relocate("far/away")
    assert short(mapped.files([1])) == ["far/away/b.parquet"]
    with pytest.raises(bloomx.FilterAccessError):
        mapped.refresh()
    loaded = pickle.loads(pickle.dumps(mapped))
    assert loaded.refresh() == []
    assert loaded != mapped  # the refresh has noted the new change times


def test_a_copy_with_new_times_is_only_slower(index):
    shutil.copytree("data", "copy", copy_function=shutil.copy)
    index.relocate("copy")
    assert len(index.files([1])) == 3
    assert short(index.files([1], unchanged=True)) == ["copy/b.parquet"]
    assert len(index.refresh()) == 3 and short(index.files([1])) == ["copy/b.parquet"]


def test_a_dataset_that_is_emptied_gives_a_warning(index):
    shutil.rmtree("data")
    os.mkdir("data")
    with pytest.warns(bloomx.BloomxWarning, match="no file of the dataset"):
        assert index.files([1]) == []
    assert index.refresh() == [] == index.files([1]) and not index


NOON, FAR = datetime.datetime(2024, 2, 29, 12), datetime.datetime(9999, 1, 1, tzinfo=datetime.UTC)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("17", ["17", 17, 17.0]),
        ("007", ["007", 7]),
        ("2.5", [2.5]),
        ("9007199254740993", [2**53 + 1]),
        ("true", [True]),
        ("2024-02-29", [NOON.date(), np.datetime64("2024-02-29")]),
        ("2024-02-29%2012%3A00%3A00", [NOON, "2024-02-29 12:00:00"]),
        ("2024-02-29T13:00:00.000000005+01:00", [pd.Timestamp("2024-02-29T12:00:00.000000005Z")]),
        ("0.1", [0.1, np.float32(0.1)]),
        ("0.10000000149011612", [0.1, np.float32(0.1)]),
        ("1e+15", [np.float32(1e15)]),
        ("7", ["07", "7.0"]),
        ("%FF%00a", [b"\xff\0a"]),
        ("%5CxFF%5Cx00a", [b"\xff\0a"]),
        ("%2FwBh", [b"\xff\0a"]),
        ("a%2Fb", ["a/b"]),
        (str(uuid.UUID(int=5)), [uuid.UUID(int=5)]),
        ("__HIVE_DEFAULT_PARTITION__", [None]),
        ("-NaN", [None]),
        ("NULL", [None, "NULL"]),
    ],
)
def test_a_partition_is_a_column_of_any_type_that_it_could_have(text, keys):
    write(path := f"data/p={text}/a.parquet", [1, 2])
    write("data/p=other/a.parquet", [1, 2])
    alone, rows = ParquetIndex.build("data", "p"), ParquetIndex.build("data", ["id", "p"])
    inner = ParquetIndex.build(path, ["p", "id"])
    for key in keys:
        assert alone.files([key]) == rows.files([(2, key)]) == inner.files([(key, 1)])
        assert short(alone.files([key])) == [path] and rows.files([(3, key)]) == []


@pytest.mark.parametrize(
    ("array", "key", "options"),
    [
        (pa.array([200], pa.uint8()), 200.0, {}),
        (pa.array([0.1], pa.float32()), 0.1, {}),
        (pa.array([0.1], pa.float32()), np.float32(0.1), {}),
        (pa.array([Decimal(10**30)]), 10**30, {}),
        (pa.array(["é"]).dictionary_encode(), "é", {}),
        (pa.array(["é"], pa.large_string()), "é".encode(), {}),
        (pa.array([uuid.UUID(int=5).bytes], pa.uuid()), uuid.UUID(int=5), {}),
        (pa.array([NOON], pa.timestamp("ms", "UTC")), pd.Timestamp(NOON, tz="UTC"), {}),
        (pa.array([FAR]), FAR, {"use_deprecated_int96_timestamps": True}),
        (pa.array([None], pa.int64()), None, {}),
        (pa.nulls(1), float("nan"), {}),
    ],
    ids=str,
)  # fmt: skip
def test_types_of_column(array, key, options):
    write("data/a.parquet", array, **options)
    write("data/empty.parquet", array[:0], **options)
    index = ParquetIndex.build("data", "id")
    assert short(index.files([key])) == ["data/a.parquet"]
    assert short(index.files(array)) == ["data/a.parquet"]


def test_keys_of_another_type_rule_out_nothing():
    write("data/a.parquet", {"id": [17], "u": pa.array([bytes(16)], pa.uuid())})
    write("data/b.parquet", {"id": ["17"], "u": pa.array([bytes(16)], pa.uuid())})
    index, zero = ParquetIndex.build("data", ["id", "u"]), uuid.UUID(int=0)
    for key, names in ((5, zero), "b"), (("5", zero), "a"), ((None, str(zero)), "ab"):
        with pytest.warns(bloomx.KeyTypeWarning, match="whatever they hold"):
            assert [Path(path).stem for path in index.files([key])] == [*names]


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, lambda data: pl.LazyFrame(data)])
def test_rows_must_have_the_columns_of_the_index(table):
    write("a.parquet", {"x": [1], "y": [2]})
    index = ParquetIndex.build("a.parquet", ["x", "y"])
    assert (
        index.files(table({"x": [1], "y": [2]})) == index.files(table({"p": [1], "q": [2]})) != []
    )
    with pytest.raises(ValueError, match=r"in the index's order, \['x', 'y'\]"):
        index.files(table({"y": [2], "x": [1]}))
    with pytest.raises(ValueError, match="a part for each"):
        index.files(table({"x": [1]}))


@pytest.mark.parametrize(("kind", "key"), [("float64", 2**60 + 1), ("float32", 2**24 + 1)])
def test_a_column_that_would_round_a_key_is_not_ruled_out(kind, key):
    write("a.parquet", np.array([key], kind))
    index = ParquetIndex.build("a.parquet", "id")
    assert index.files([2**24 - 1]) == []
    for keys in [key], [None] * 999 + ["17"]:
        with pytest.warns(bloomx.KeyTypeWarning):
            assert short(index.files(pa.array(keys))) == ["a.parquet"]


def test_a_column_in_both_the_path_and_the_file_has_both_values():
    write("data/id=3/a.parquet", [4])
    index = ParquetIndex.build("data", "id")
    assert index.files([3]) == index.files([4]) != index.files([5]) == []


def test_a_path_back_from_a_link_leads_where_the_system_says(index):
    os.symlink("data/deep", "link")
    assert short(ParquetIndex.build("link/../*.parquet", "id").files([1])) == ["data/b.parquet"]


def cut(size):
    return lambda path: os.truncate(path, size)


def scramble(path):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[:4] + b"\xff" * 30 + data[34:])


@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda path: write(path, {"ID": [1], "Id": [2]}), ValueError, "2 columns named 'id'"),
        (lambda path: write(path, [[1]]), TypeError, "holds no keys"),
        (lambda path: write(path, [Decimal("0.5")]), TypeError, "fraction"),
        (cut(0), bloomx.FormatError, "cannot be read as Parquet"),
        (cut(100), bloomx.FormatError, "cannot be read as Parquet"),
        (scramble, bloomx.FormatError, "cannot be read as Parquet"),
    ],
)
def test_a_bad_file_is_named_and_stays_a_candidate(index, spoil, error, cause):
    spoil("data/b.parquet")
    for call in index.refresh, lambda: ParquetIndex.build("data", "id"):
        with pytest.raises(error, match=rf"data/b\.parquet.*{cause}"):
            call()
    assert short(bloomx.from_bytes(index.to_bytes()).files([99])) == ["data/b.parquet"]


@pytest.mark.parametrize(
    ("source", "columns", "error", "cause"),
    [
        ("nowhere", "id", FileNotFoundError, "nowhere"),
        ("data/*.csv", "id", FileNotFoundError, r"No Parquet file.*\*\.csv"),
        (["data", "data/z.parquet"], "id", FileNotFoundError, "z.parquet"),
        ([], "id", ValueError, "some paths"),
        (["data", "memory://data"], "id", ValueError, "in one store"),
        (5, "id", TypeError, "source"),
        ("data", [], ValueError, "at least one"),
        ("data", ["id", "id"], ValueError, "none twice"),
        ("data", 0, TypeError, "columns"),
    ],
)
def test_bad_arguments(index, source, columns, error, cause):
    with pytest.raises(error, match=cause):
        ParquetIndex.build(source, columns)


def test_its_file_is_as_documented_and_progress_shows(index, capsys):
    assert ParquetIndex.build("data", "id", progress=True) == index
    assert "indexing" in capsys.readouterr().err
    reader, status = IndexReader(index), os.stat("data/b.parquet")
    assert reader.sets_of(11) == [1]
    assert reader.notes.pop("files")[1] == [
        f"{status.st_size} {status.st_mtime_ns}", status.st_ctime_ns, "number"
    ]  # fmt: skip
    assert reader.notes.pop("digests")[1] == zlib.crc32(Path("data/b.parquet").read_bytes())
    assert reader.notes == {
        "names": ["a.parquet", "b.parquet", "deep/c.parquet"],
        "root": os.path.abspath("data"),
        "patterns": [["", ""]],
        "columns": ["id"],
    }


def with_notes(index, text):
    """Its file, with other JSON."""
    spec, (_, *sections) = index._spec, index._sections
    data, file = np.frombuffer(text, np.uint8), io.BytesIO()
    spec = spec._replace(fields=(len(data), *spec.fields[1:]))
    file_format.write(file, spec, NO_KEYS, [data, *sections])
    return file.getvalue()


def test_damaged_notes_work_or_are_a_format_error(index):
    chance, loaded = random.Random(0), 0
    odd = [None, 0, 1.5, True, "", "number", [], [[]], {}, ["a", "a", "a"], [None] * 3]

    def spoiled(value):
        if not value or not isinstance(value, list | dict) or chance.random() < 0.2:
            return chance.choice(odd)
        value = value.copy()
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.2:
            del value[place]
        else:
            value[place] = spoiled(value[place])
        return value

    texts = [json.dumps(spoiled(IndexReader(index).notes)).encode() for _ in range(300 * EFFORT)]
    for text in [*texts, b"[" * 100_000, b"\xff", b"1" * 5000]:
        with contextlib.suppress(bloomx.FormatError):
            mutant = bloomx.from_bytes(with_notes(index, text))
            assert mutant.copy() == mutant and repr(mutant)
            assert mutant.files([], unchanged=True) == []
            loaded += 1
    assert 0 < loaded < len(texts) / 2


@pytest.mark.unsanitized
@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="reads /proc")
def test_a_large_file_is_read_in_bounded_memory():
    piece = pa.table({"id": np.arange(1_000_000) % 1000})
    with pq.ParquetWriter("large.parquet", piece.schema) as writer:
        for _ in range(40):
            writer.write_table(piece)
    code = """
        import pyarrow.parquet
        def peak():
            return 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        before = peak()
        index = bloomx.interop.ParquetIndex.build("large.parquet", "id")
        print([peak() - before, index.nbytes, len(index.files([999]))])
    """
    extra, size, found = json.loads(run_python(code))
    assert extra < 250e6 and size < 5000 and found == 1
