import collections
import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bloomx.similarity import similar_items

from support import similarity as reference
from support.libraries import duckdb, pl


def shopping(seed=0):
    """Shuffled rows, some repeated. Items of one decade tend to be bought together."""
    rng = np.random.default_rng(seed)
    rows = [
        (basket, decade * 10 + unit)
        for basket in range(300)
        for decade in rng.zipf(1.5, 2).tolist()
        for unit in rng.integers(0, 4, 6).tolist()
        if decade < 60
    ]
    return [rows[i] for i in rng.permutation(len(rows))]


def truth(rows, threshold, min_baskets=1):
    baskets = collections.defaultdict(set)
    for basket, item in rows:
        baskets[item].add(basket)
    items = [item for item in baskets if len(baskets[item]) >= min_baskets]
    pairs = reference.exact_pairs([baskets[item] for item in items], threshold)
    return {(items[i], items[j]): score for (i, j), score in pairs.items()}


@pytest.mark.parametrize(("threshold", "min_baskets"), [(0.3, 1), (0.7, 1), (1.0, 1), (0.5, 3)])
def test_pairs_equal_brute_force(threshold, min_baskets):
    rows = shopping()
    found = similar_items(iter(rows), threshold, recall=0.999999, min_baskets=min_baskets)
    wanted = truth(rows, threshold, min_baskets)
    assert len(wanted) > 20
    assert list(reference.as_dict(found).items()) == list(wanted.items())


def test_a_rare_pair_stands_out_among_common_items_in_a_long_stream():
    rng = np.random.default_rng(0)
    common = np.column_stack([np.arange(300_000) // 3, rng.integers(0, 20, 300_000)])
    rows = np.vstack([[[7, 900], [8, 900]], common, [[8, 800], [7, 800]]])
    assert reference.as_dict(similar_items(rows, 0.5, threads=2)) == {(900, 800): 1.0}


def table(rows):
    return pa.table(dict(zip(["basket", "item"], zip(*rows, strict=True), strict=True)))


FORMS = {
    "lists": lambda rows: map(list, rows),
    "objects": lambda rows: np.array(rows, object),
    "structured": lambda rows: np.array(rows, "i4,U8"),
    "pandas": lambda rows: pd.DataFrame(rows, index=range(len(rows), 0, -1)),
    "polars": lambda rows: pl.from_arrow(table(rows)),
    "arrow": table,
    "batches": lambda rows: table(rows).to_reader(max_chunksize=500),
    "duckdb": lambda rows: duckdb.connect().from_arrow(table(rows)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_rows_gives_the_same(form):
    rows = [(basket, f"sku{item}") for basket, item in shopping()]
    wanted = reference.as_dict(similar_items(rows))
    assert wanted and reference.as_dict(similar_items(form(rows))) == wanted


def test_items_come_back_as_they_were_given():
    items = [("shirt", "XL"), datetime.date(2024, 2, 29)]
    assert similar_items([("b", item) for item in items]).pairs.tolist() == [items]


def test_no_rows():
    assert similar_items([]).pairs.shape == (0, 2)


@pytest.mark.parametrize("bad", [(1, 2, 3), "ab", 5, (1, object()), {"basket": 1, "item": 2}])
def test_a_bad_row_is_located(bad):
    with pytest.raises(TypeError) as caught:
        similar_items([(1, 2), (1, 3), bad])
    assert caught.value.index == 2


def test_a_table_needs_two_columns():
    with pytest.raises(ValueError, match="two columns"):
        similar_items(pd.DataFrame({"basket": [1], "item": [2], "price": [3]}))
