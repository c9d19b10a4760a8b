"""The rows of a few keys, from opening an index to an Arrow table, against each rival's routes."""

import itertools
import os
import shutil
from functools import partial
from typing import NamedTuple

import deltalake
import duckdb
import lance
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.expressions import In
from scale import scaled

import bloomx
from bloomx.interop import ParquetIndex

# Files, rows in a file, and rows in a group.
SHAPES = {"small": (scaled(2000), 4000, 4000), "large": (8, scaled(1_000_000), 50_000)}
ROUNDS = 9


class Data(NamedTuple):
    shape: str
    folder: object
    ids: np.ndarray
    catalog: SqlCatalog
    notes: dict


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module", params=SHAPES)
def data(request, tmp_path_factory):
    """The same files, with Parquet's own Bloom filters, as a folder and as both kinds of table."""
    (files, rows, group), folder = SHAPES[request.param], tmp_path_factory.mktemp("rows")
    chance, ids = np.random.default_rng(0), []
    (folder / "plain").mkdir()
    for n in range(files):
        columns = {
            "id": chance.integers(0, 2**62, rows),
            "amount": chance.integers(0, 1000, rows),
            "price": chance.random(rows),
            "note": pa.array(chance.integers(0, 10**12, rows)).cast(pa.string()),
        }
        filters = {"id": {"ndv": group, "fpp": 0.01}}
        path = folder / f"plain/{n}.parquet"
        pq.write_table(pa.table(columns), path, group, bloom_filter_options=filters)
        ids.append(columns["id"])
    shutil.copytree(folder / "plain", folder / "delta", copy_function=os.link)
    deltalake.convert_to_deltalake(folder / "delta")
    catalog = SqlCatalog("bench", uri=f"sqlite:///{folder}/catalog", warehouse=folder.as_uri())
    catalog.create_namespace("rows")
    table = catalog.create_table("rows.table", pq.read_schema(path))
    table.add_files([str(path) for path in (folder / "plain").iterdir()])
    rewritten = lance.write_dataset(ds.dataset(folder / "plain"), folder / "lance")
    rewritten.create_scalar_index("id", "BTREE")
    for name, source in ("plain", folder / "plain"), ("delta", folder / "delta"), ("ice", table):
        ParquetIndex.build(source, "id").save(folder / f"{name}.bloomx")
    sizes = {"bloomx": os.path.getsize(folder / "plain.bloomx")}
    sizes["Lance"] = bytes_in(folder / "lance/_indices")
    notes = {name: f"{8 * size / (files * rows):.1f} bits a key" for name, size in sizes.items()}
    yield Data(request.param, folder, chance.permutation(np.concatenate(ids)), catalog, notes)
    shutil.rmtree(folder)


@pytest.mark.parametrize("count", [1, 10, 100])
def test_fetching_rows(race, data, count):
    folder, plain, caching = data.folder, duckdb.connect(), duckdb.connect()
    caching.execute("SET parquet_metadata_cache = true")

    def ours(name, keys, verify=False):
        return bloomx.load(folder / f"{name}.bloomx", "r", verify).read(keys)

    def listed(keys):
        return f"id IN ({', '.join(map(str, keys))})"

    def joined(keys):
        return f"id IN (SELECT unnest({keys}))"

    def in_duckdb(connection, condition, keys):
        query = f"FROM '{folder}/plain/*.parquet' WHERE {condition(keys)}"
        return connection.sql(query).to_arrow_table()

    def in_delta(keys):
        return pa.table(deltalake.DeltaTable(folder / "delta").scan(predicate=listed(keys)))

    def in_delta_by_pyarrow(keys):
        dataset = deltalake.DeltaTable(folder / "delta").to_pyarrow_dataset()
        return dataset.to_table(filter=ds.field("id").isin(keys))

    def in_iceberg(keys):
        return data.catalog.load_table("rows.table").scan(In("id", keys)).to_arrow()

    in_duck = {
        "DuckDB": partial(in_duckdb, plain, listed),
        "DuckDB, with footers cached": partial(in_duckdb, caching, listed),
        "DuckDB, as a join": partial(in_duckdb, caching, joined),
    }
    of_delta = {"deltalake": in_delta, "deltalake, through pyarrow": in_delta_by_pyarrow}
    calls = {
        "bloomx": partial(ours, "plain"),
        "bloomx, verifying the index": partial(ours, "plain", verify=True),
        "bloomx, Delta": partial(ours, "delta"),
        "bloomx, Iceberg": partial(ours, "ice"),
        **in_duck,
        **of_delta,
        "pyiceberg": in_iceberg,
        "Lance": lambda keys: lance.dataset(folder / "lance").to_table(filter=listed(keys)),
    }
    for call in calls.values():  # which also warms each up
        rows = call(keys := data.ids[-count:].tolist())
        assert sorted(rows["id"].to_pylist()) == sorted(keys) and rows.num_columns == 4

    def with_new_keys(call):
        starts = itertools.count(0, count)
        return lambda: partial(call, data.ids[next(starts) :][:count].tolist())

    few = count < 100
    race(
        f"The rows of {count} ids in {data.shape} files",
        {name: with_new_keys(call) for name, call in calls.items()},
        items=1,
        unit="query",
        rounds=ROUNDS,
        targets=[
            ("bloomx", tuple(in_duck), 3 if few else 1),
            ("bloomx, Delta", tuple(of_delta), 10 if few else 3),
            ("bloomx, Iceberg", "pyiceberg", 10 if few else 3),
        ],
        notes=data.notes,
    )
