"""Rows from an object store: how much is fetched, and tables behind URLs."""

import contextlib
import io
import time

import deltalake
import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem
from pyiceberg.catalog.sql import SqlCatalog

import bloomx
from bloomx.interop import ParquetIndex

from support.command import run
from support.failing_servers import s3_proxy

GROUP = 20_000


def test_a_key_takes_three_requests_and_one_row_group(s3, endpoint):
    chance, tables = np.random.default_rng(0), []
    for n in range(2):
        tables.append(pa.table({name: chance.integers(0, 2**62, 10 * GROUP) for name in "abkc"}))
        pq.write_table(tables[-1], file := io.BytesIO(), GROUP, use_dictionary=False)
        s3.write(f"t/{n}.parquet", file.getvalue())
    with s3_proxy(endpoint) as proxy:
        index = ParquetIndex.build(s3 / "t", "k", storage_options={"endpoint_url": proxy.url})

        def fetched(rows, columns, unchanged=True):
            proxy.requests[:], proxy.sent[:] = [], []
            wanted = tables[1].take(rows)
            assert index.read(wanted["k"], columns, unchanged=unchanged) == wanted.select(columns)
            return len(proxy.requests), (sum(proxy.sent) - 65_536) / (8 * GROUP)

        # The footer, the key's column, and then each run of adjacent columns.
        assert fetched([5], ["k"]) == (2, pytest.approx(1, 0.01))
        assert fetched([5], ["a", "b", "k"]) == (3, pytest.approx(3, 0.01))
        assert fetched([5, 6, 3 * GROUP], ["a", "b", "k", "c"]) == (7, pytest.approx(8, 0.01))
        assert fetched([5], ["k"], unchanged=False)[0] <= 2 + 4


def rows(*ids):
    return pa.table({"id": ids, "p": [f"a b/{n % 2}%" for n in ids]})


def ids_in(index):
    return sorted(index.read(range(10)).to_pylist(), key=str)


@contextlib.contextmanager
def without_credentials(monkeypatch, dead_endpoint):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", dead_endpoint)
        yield


def test_a_delta_table_in_a_bucket(s3, endpoint, monkeypatch, dead_endpoint):
    theirs, url = {"aws_endpoint_url": endpoint, "allow_http": "true"}, s3 / "my table"
    deltalake.write_deltalake(url, rows(1, 2), partition_by=["p"], storage_options=theirs)
    with without_credentials(monkeypatch, dead_endpoint):
        table = deltalake.DeltaTable(url, storage_options=theirs)
        options = {"client_kwargs": {"endpoint_url": endpoint}, "key": "k", "secret": "hush"}
        indexes = [ParquetIndex.build(table, "id")]
        indexes.append(ParquetIndex.build(url, "id", storage_options=options))
        deltalake.write_deltalake(table, rows(3, 4), mode="overwrite")
        for index in indexes:
            assert ids_in(index) == rows(3, 4).to_pylist() and len(index.refresh()) == 2
            assert all(map(s3.fs.exists, index.files([3]))) and len(index.files([3, 1])) == 1
    assert b"hush" not in indexes[1].to_bytes()
    assert ids_in(bloomx.from_bytes(indexes[0].to_bytes())) == rows(3, 4).to_pylist()
    assert sorted(run("dedup", url, "--column", "id").lines[1:]) == ['3,"a b/1%"', '4,"a b/0%"']
    assert "into the Delta table" in run("dedup", "-o", f"{url}/x/y.txt", stdin=b"a\n").error


def test_an_iceberg_table_in_a_bucket(s3, endpoint, monkeypatch, dead_endpoint):
    settings = {"s3.endpoint": endpoint, "s3.region": "us-east-1"}
    settings["py-io-impl"] = "pyiceberg.io.fsspec.FsspecFileIO"
    catalog = SqlCatalog("c", uri="sqlite:///catalog", warehouse=s3.url, **settings)
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", rows(1).schema)
    table.append(rows(1, 2))
    with without_credentials(monkeypatch, dead_endpoint):
        index = ParquetIndex.build(table, "id")
        table.overwrite(rows(3, 4))
        assert ids_in(index) == rows(3, 4).to_pylist() and len(index.refresh()) == 1
    assert ids_in(bloomx.from_bytes(index.to_bytes())) == rows(3, 4).to_pylist()
    assert len(run("dedup", table.metadata_location, "--column", "id").lines) == 3
    assert "without a version-hint" in run("dedup", table.location(), "--column", "id").error


class Lagging(LocalFileSystem):
    """As over SFTP: times in whole seconds, by a clock that is an hour behind."""

    protocol, clock = "lagging", {"now": 0.0, "written": 0.0}

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("lagging://"))

    def info(self, path, **options):
        return super().info(path, **options) | {"mtime": int(self.clock["written"]) - 3600}


def test_a_rewrite_within_the_second_of_a_coarse_clock_is_seen(tmp_path, monkeypatch):
    fsspec.register_implementation("lagging", Lagging, clobber=True)
    clock = Lagging.clock

    def write(key):
        pq.write_table(pa.table({"id": [key]}), "a.parquet", compression=None)
        clock["written"] = clock["now"]

    clock["now"] = 1e9 + 0.1
    monkeypatch.setattr(time, "time", lambda: clock["now"])
    monkeypatch.setattr(time, "sleep", lambda span: clock.update(now=clock["now"] + span))
    write(1)
    index = ParquetIndex.build(f"lagging://{tmp_path}", "id")
    assert index.files([2]) == []
    write(2)
    assert index.read([2])["id"].to_pylist() == [2]
