"""Columns are read in place or a slice at a time, never copied whole."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx

ROWS = 1_000_000


def numbers():
    return np.arange(ROWS) % 100


def words():
    return np.array([f"word {n}" for n in range(100)], object)[numbers()]


SOURCES = {
    "range index": lambda: pd.RangeIndex(ROWS),
    "nullable": lambda: pd.Series(numbers(), dtype="Int64"),
    "aware": lambda: pd.Series(numbers().view("M8[s]")).dt.tz_localize("UTC"),
    "objects": lambda: pd.Series(words(), dtype=object),
    "object categories": lambda: pd.Categorical.from_codes(
        numbers(), pd.Index(words()[:100], object)
    ),
    "frame": lambda: pd.DataFrame({"n": numbers(), "word": words()})[::-1],
    "multi-index": lambda: pd.MultiIndex.from_product([range(1000), np.arange(1000)]),
    "dates": lambda: pa.array(numbers().astype("i4")).cast(pa.date32()),
    "dictionary": lambda: pa.array(words()).dictionary_encode(),
}


@pytest.mark.parametrize("source", SOURCES)
def test_no_whole_copy(source):
    keys, target = SOURCES[source](), bloomx.BlockedBloomFilter(ROWS)
    target.update(keys[:10])
    pool = pa.default_memory_pool()
    arrow_bytes = pool.total_bytes_allocated()
    tracemalloc.start()
    try:
        target.update(keys)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5 * ROWS
    assert pool.total_bytes_allocated() - arrow_bytes < 10_000
