import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run

NAMES = ["t/day=1/a.parquet", "t/day=1/b.parquet", "t/day=2/000000_0"]


def parquet(*ids):
    pq.write_table(pa.table({"id": ids}), file := io.BytesIO(), compression=None)
    return file.getvalue()


def filled(store):
    for n, name in enumerate(NAMES):
        store.write(name, parquet(n))
    for other in "t/_temporary/x.parquet", "t2/x.parquet":
        store.write(other, parquet(0))
    store.write("t/notes.txt", b"hi")
    return [store / name for name in NAMES]


def test_forms_of_source(store):
    urls = filled(store)
    for source, count in [
        (store / "t", 3), (store / "t/", 3), (store / "t/day=*", 3), (urls, 3), (urls[0], 1),
        (store / "t/day=*/*.parquet", 2), (store / "t/day=1", 2),
    ]:  # fmt: skip
        index = ParquetIndex.build(source, ["day", "id"])
        assert index.files([(1, 0), (1, 1), (2, 2)]) == urls[:count] and len(index) == count
        assert index.files([(1, 2)]) == []


def test_changes_in_a_store_are_seen(store):
    a, _, _ = filled(store)
    index = ParquetIndex.build(store / "t", "id")
    store.write(NAMES[0], parquet(7))
    store.fs.rm(store / NAMES[1])
    new = store.write("t/day=3/c.parquet", parquet(8))
    assert index.files([1]) == index.refresh() == [a, new]
    assert (index.files([0, 1]), index.files([7])) == ([], [a])
    store.fs.rm(store / "t", recursive=True)
    with pytest.raises(FileNotFoundError, match="new place"):
        index.files([7])


def test_a_copy_in_a_bucket_keeps_its_versions_and_options_are_not_saved(s3):
    filled(s3)
    data = ParquetIndex.build(s3 / "t", "id", storage_options={"secret": "hush", "key": "k"})
    assert b"hush" not in data.to_bytes()
    index = bloomx.from_bytes(data.to_bytes())
    for name in NAMES:
        s3.write(f"moved/{name}", s3.read(name))
    index.relocate(s3 / "moved/t")
    assert index.files([1]) == [s3 / f"moved/{NAMES[1]}"]


def test_the_commands(store):
    urls = filled(store)
    summary = f"bloomx: {store / 't'}: passed over 2 names: _temporary/, notes.txt\n"
    assert run("index", store / "t", "--column", "id", "-o", store / "t/index") == (0, b"", summary)
    Path("keys").write_text("2\n")
    assert run("locate", store / "t/index", "keys") == (0, f"{urls[2]}\n".encode(), "")
