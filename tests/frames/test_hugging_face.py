"""A dataset gives the keys that iterating over it shows, without iterating where it can."""

import os

import numpy as np
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import MinHash

from support.frames import assert_keys

os.environ["HF_HUB_OFFLINE"] = "1"
datasets = pytest.importorskip("datasets")

ROWS = [
    {"id": i, "score": i / 10, "meta": {"url": f"u{i}", "site": {"rank": i % 7}}, "tokens": [i, 1]}
    for i in range(60)
]
ORDERS = {
    "stored": lambda ds: ds,
    "range": lambda ds: ds.select(range(10, 40)),
    "repeats": lambda ds: ds.select([59, 3, 3, 0]),
    "shuffled": lambda ds: ds.shuffle(seed=1).select(range(50)),
    "filtered": lambda ds: ds.filter(lambda row: row["id"] % 3 == 0),
    "empty": lambda ds: ds.filter(lambda row: False),
}


@pytest.fixture(scope="module")
def dataset():
    table = pa.Table.from_batches(pa.Table.from_pylist(ROWS).to_batches(7))
    return datasets.Dataset(table, fingerprint="rows")  # it cannot compute one under pyarrow 24


@pytest.mark.parametrize("gathered_bytes", [100, 1 << 26])
@pytest.mark.parametrize("order", ORDERS)
def test_columns_and_tables_are_read_as_arrow(dataset, order, gathered_bytes, monkeypatch):
    ds = ORDERS[order](dataset)
    rows, family = list(ds), MinHash()
    monkeypatch.setattr("bloomx._keys.hugging_face._GATHERED_BYTES", gathered_bytes)
    monkeypatch.setattr(datasets.Dataset, "__iter__", None)
    assert_keys(ds["id"], [row["id"] for row in rows])
    assert_keys([ds["id"], ds["id"]], [row["id"] for row in rows] * 2)
    assert_keys(ds["meta"]["site"]["rank"], [row["meta"]["site"]["rank"] for row in rows])
    pairs = [(row["id"], row["score"]) for row in rows]
    assert_keys(ds.select_columns(["id", "score"]), pairs)
    assert_keys(ds.with_format(None, columns=["id", "score"]), pairs)
    expected = family.sign_sets([row["tokens"] for row in rows])
    assert np.array_equal(family.sign_sets(ds["tokens"]).matrix, expected.matrix)


def test_values_that_are_not_shown_as_stored_are_taken_as_shown(dataset):
    doubled = dataset.with_transform(lambda rows: {"id": [2 * i for i in rows["id"]]})
    assert_keys(doubled["id"], list(range(0, 120, 2)))
    rounded = dataset.select_columns("score").with_format("numpy")
    assert_keys(rounded["score"], [row["score"] for row in rounded])
    for whole in (doubled, rounded):
        with pytest.raises(TypeError, match="pass one column"):
            bloomx.estimate_distinct(whole)


def test_the_names_of_splits_are_no_keys(dataset):
    with pytest.raises(TypeError, match="holds splits"):
        bloomx.estimate_distinct(datasets.DatasetDict(train=dataset))
