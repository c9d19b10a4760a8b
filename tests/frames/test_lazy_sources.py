"""Queries, datasets and iterators of tables are batches, and are read as they stream."""

import io
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import bloomx
from bloomx.apps import HeavyFlows, StoreGuard
from bloomx.similarity import MinHash, similar_items

from support.children import run_python
from support.frames import assert_keys
from support.libraries import pl, skip_where_absent

TABLE = pa.table({"id": range(3000), "shop": [f"s{number % 7}" for number in range(3000)]})
ROWS = list(zip(*TABLE.to_pydict().values(), strict=True))

SOURCES = {
    "query": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "dataset": ds.dataset,
    "filtered dataset": lambda folder: ds.dataset(folder).filter(ds.field("id") >= 0),
    "scanner": lambda folder: ds.dataset(folder).scanner(batch_size=100),
    "iterator of batches": lambda folder: ds.dataset(folder).to_batches(),
    "list of batches": lambda _: TABLE.to_batches(700),
    "tables": lambda folder: map(pq.read_table, sorted(folder.iterdir())),
    "pandas chunks": lambda _: pd.read_csv(
        io.StringIO(TABLE.to_pandas().to_csv(index=False)), chunksize=700
    ),
    "polars batches": lambda folder: pl.scan_parquet(folder / "*.parquet").collect_batches(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("parts")
    for part in range(3):
        pq.write_table(TABLE.slice(1000 * part, 1000), made / f"{part}.parquet", row_group_size=300)
    return made


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_rows_come_in_order_to_filters_and_tools(source, folder):
    assert_keys(source(folder), ROWS)
    f = bloomx.CuckooFilter.from_keys(source(folder), 1e-8)
    assert f == bloomx.CuckooFilter.from_keys(ROWS, 1e-8)
    half = bloomx.BloomFilter.from_keys(ROWS[::2], 1e-9)
    assert half.contains_many(source(folder)).tolist() == [True, False] * 1500

    flows = HeavyFlows(2997)
    flows.update(source(folder), np.arange(3000))
    assert list(flows.report()) == [ROWS[2999], ROWS[2998]]
    guard = StoreGuard(bloomx.BloomFilter(3000), lambda _: {}, (stored := []).extend)
    guard.add_many(source(folder), range(3000))
    assert stored == list(zip(ROWS, range(3000), strict=True))


def test_the_partitions_of_a_dataset_are_columns_like_any_other(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, ["shop"], row_group_size=100)
    dataset = ds.dataset(tmp_path, partitioning="hive")
    assert_keys(dataset, zip(*dataset.to_table().to_pydict().values(), strict=True))


def test_similarity_takes_a_query():
    family, sets = MinHash(), [[1, 2], [2, 3, 4]]
    assert family.sign_sets(pl.LazyFrame({"tokens": sets})) == family.sign_sets(sets)
    assert family.sign_texts(pl.LazyFrame({"text": ["a b"]})) == family.sign_texts(["a b"])
    rows = [(basket, item) for basket in range(5) for item in "ab"]
    assert repr(similar_items(pl.LazyFrame(rows, orient="row"))) == repr(similar_items(rows))


def test_a_source_without_rows():
    assert bloomx.BloomFilter(10).contains_many(pl.LazyFrame({"id": []})).shape == (0,)
    assert bloomx.BloomFilter(10).contains_many(ds.dataset(TABLE.slice(0, 0))).shape == (0,)


def test_a_failing_source_leaves_a_prefix():
    def failing():
        yield TABLE.slice(0, 5)
        raise OSError("gone")

    for source, error in ((failing(), OSError), ([TABLE.slice(0, 5), 7], TypeError)):
        f = bloomx.BloomFilter(100, 1e-9)
        with pytest.raises(error) as caught:
            f.update(source)
        assert caught.value.index == 5 and f.contains_many(ROWS[:6]).sum() == 5


@pytest.mark.parametrize("options", [{"error_rate": 2}, {"seed": -1}, {"threads": 0}])
@pytest.mark.parametrize("kind", [bloomx.BloomFilter, bloomx.CuckooFilter, bloomx.BinaryFuseFilter])
def test_bad_arguments_are_refused_before_a_stream_is_read(kind, options):
    keys = iter(range(5))
    with pytest.raises(ValueError, match=next(iter(options))):
        kind.from_keys(keys, **options)
    assert list(keys) == [*range(5)]


@pytest.fixture(scope="module")
def many_keys(tmp_path_factory):
    """The file is small, and its 100 million keys take 800 MB."""
    path = tmp_path_factory.mktemp("many") / "keys.parquet"
    group = pa.table({"id": np.arange(500_000) // 1000})
    with pq.ParquetWriter(path, group.schema) as writer:
        for _ in range(200):
            writer.write_table(group)
    return path


@pytest.mark.unsanitized
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "source",
    [
        "pl.scan_parquet(path)",
        "ds.dataset(path)",
        "pq.ParquetFile(path).iter_batches()",
    ],
)
def test_memory_does_not_follow_the_source(source, many_keys):
    skip_where_absent("polars")
    code = f"""
        import polars as pl, pyarrow.dataset as ds, pyarrow.parquet as pq
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        f, path, before = bloomx.BlockedBloomFilter(1000), sys.argv[1], peak()
        f.update({source})
        print(499 in f, peak() - before < 300e6)
    """
    assert run_python(code, many_keys, POLARS_MAX_THREADS="2") == "True True"
