"""``texts_in``, and Hugging Face datasets as texts."""

import os

import pandas as pd
import pyarrow as pa
import pytest

import bloomx
from bloomx.similarity import (
    MinHash,
    SeenParagraphs,
    SeenTexts,
    _fields,
    near_duplicates,
    overlap,
    shingles,
    texts_in,
)

from support.libraries import pl
from support.paragraphs import words

TEXTS = [words(0, 20), words(50, 20), words(0, 20), None, "cat"]
CHATS = [["Hi", "Hello"], [], None, ["a", None, "小猫"], ["Hi", "Hello"]]
JOINED = ["Hi\nHello", None, None, "a\n小猫", "Hi\nHello"]
TABLE = pa.table(
    {
        "id": range(5),
        "text": TEXTS,
        "messages": [chat and [{"role": "user", "content": s} for s in chat] for chat in CHATS],
    }
)
CALLS = {
    "sift": lambda texts: SeenTexts(10).sift(texts).kept_row.tolist(),
    "contains_many": lambda texts: SeenTexts(10).contains_many(texts).tolist(),
    "near_duplicates": lambda texts: near_duplicates(texts).labels.tolist(),
    "clean": lambda texts: SeenParagraphs(100).clean(texts),
    "paragraphs": lambda texts: SeenParagraphs(100).add_many(texts).tolist(),
    "shingles": lambda texts: list(shingles(texts)),
    "from_keys": lambda texts: bloomx.BloomFilter.from_keys(shingles(texts)),
    "overlap": lambda texts: list(
        overlap(bloomx.BloomFilter.from_keys(shingles(TEXTS[:1])), texts)
    ),
    "sign_texts": lambda texts: MinHash().sign_texts(texts),
}
calls = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def dataset(table):
    os.environ["HF_HUB_OFFLINE"] = "1"
    return pytest.importorskip("datasets").Dataset(table, fingerprint="rows")


def characters(texts):
    return MinHash(shingle=("char", 2)).sign_texts(texts)


@calls
def test_every_tool_takes_the_texts_in_a_table(call):
    for texts in (
        texts_in(TABLE),
        TABLE,
        *TABLE.to_batches(),
        pl.DataFrame(TABLE),
        TABLE.to_pandas(),
    ):
        assert call(texts) == call(TEXTS)


@calls
def test_every_tool_reads_the_text_of_a_dataset(call):
    whole = dataset(TABLE)
    for texts in whole, whole.to_iterable_dataset(), dataset(pa.table({"body": TEXTS})):
        assert call(texts) == call(TEXTS)
    assert call(whole.select([4, 2, 0])) == call(TEXTS[::-2])


FORMS = {
    "arrow": lambda table: table,
    "batches": lambda table: table.to_batches(2),
    "reader": lambda table: table.to_reader(3),
    "pandas": lambda table: pd.DataFrame(table.to_pydict()),
    "polars": lambda table: pl.DataFrame(table),
    "dataset": dataset,
    "stream": lambda table: dataset(table).to_iterable_dataset(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_strings_of_a_row_are_joined_by_line_feeds(form, monkeypatch):
    monkeypatch.setattr(_fields, "_ROWS_AT_ONCE", 2)
    assert characters(texts_in(form(TABLE), "messages[].content")) == characters(JOINED)


def test_a_shuffled_dataset_is_read_in_its_order():
    chosen = dataset(TABLE).select([3, 0, 3])
    expected = [JOINED[row] for row in (3, 0, 3)]
    assert characters(texts_in(chosen, "messages[].content")) == characters(expected)


@pytest.mark.parametrize("form", ["arrow", "pandas", "polars", "dataset"])
def test_a_table_without_text_is_explained(form):
    with pytest.raises(TypeError, match=r'no column "text".*messages'):
        near_duplicates(FORMS[form](TABLE.drop_columns("text")))


@pytest.mark.parametrize(
    ("table", "field", "cause"),
    [(TEXTS, "text", "takes a table"), (TABLE, "body", "body"), (TABLE, "id", "not a str"),
     (TABLE, "messages[].body", "body"), (TABLE, "messages", "messages")],
)  # fmt: skip
def test_what_has_no_such_texts_is_explained(table, field, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        SeenTexts(10).add_many(texts_in(table, field))
