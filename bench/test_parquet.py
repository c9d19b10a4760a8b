"""Asking a Parquet file's Bloom filters about a batch of keys, against reading its column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scale import SCALE

from bloomx.interop import ParquetFilters

ROWS, KEYS, GROUPS = int(10_000_000 * SCALE), int(100_000 * SCALE), 10


@pytest.mark.parametrize("kind", ["int64", "string"])
def test_probing_against_reading(race, tmp_path, kind):
    values = pa.array(np.random.default_rng(0).integers(0, 2**62, ROWS + KEYS // 2)).cast(kind)
    keys, path = values[-KEYS:], tmp_path / "ids.parquet"  # half of the keys are in the file
    pq.write_table(
        pa.table({"id": values[:ROWS]}),
        path,
        row_group_size=ROWS // GROUPS,
        bloom_filter_options={"id": {"ndv": ROWS // GROUPS, "fpp": 0.01}},
    )
    opened = ParquetFilters(path, "id")
    column_bytes = path.stat().st_size - opened.nbytes
    found = opened.contains_many(keys)
    assert found[: KEYS // 2].all()

    def read_column():
        return pq.read_table(path, columns=["id"])["id"]

    def read_and_match():
        column = read_column()  # the fast way round: the hash table holds the keys, not the rows
        return pc.is_in(keys, value_set=column.filter(pc.is_in(column, value_set=keys)))

    race(
        f"{KEYS:,} {kind} keys against a cached Parquet file of {ROWS:,} rows in {GROUPS} groups",
        {
            "bloomx, open and probe": lambda: (
                lambda: ParquetFilters(path, "id").contains_many(keys)
            ),
            "bloomx, probe only": lambda: lambda: opened.contains_many(keys),
            "pyarrow, read the column": lambda: read_column,
            "pyarrow, read the column and match": lambda: read_and_match,
        },
        items=KEYS,
        notes={
            "bloomx, open and probe": f"reads {opened.nbytes / 1e6:.0f} MB; "
            f"{found[KEYS // 2 :].mean():.2%} of absent keys are maybe",
            "pyarrow, read the column": f"reads {column_bytes / 1e6:.0f} MB",
        },
    )
