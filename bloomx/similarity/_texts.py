"""Reads a batch of texts in blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from bloomx._engine.evaluator import Evaluator
from bloomx._engine.probes import Probes
from bloomx._errors import at_index, reindexing
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column
from bloomx._keys.libraries import is_from
from bloomx._keys.spelled import spelled
from bloomx._keys.values import is_refused_key
from bloomx._types import Keys
from bloomx.similarity._blocks import refuse_mapping
from bloomx.similarity._ngrams import SizeKernel

# The driver's own threads start at far more keys than this, since most keys are a few bytes long.
_BLOCK_TEXTS = 1000
_SIZED_TEXTS, _BLOCK_BYTES = 8000, 1 << 19


class TextBlock(NamedTuple):
    first: int
    column: Column


class SizedBlock(NamedTuple):
    first: int
    column: Column
    nbytes: int


def no_text(row: int) -> TypeError:
    advice = "give one text column. For sets of tokens, use sign_sets and an LSHIndex"
    return at_index(TypeError(f"text {row:,} is not a str or bytes: {advice}"), row)


def checked_texts(texts: Any) -> Keys:
    """Of a table or a Hugging Face dataset with several columns, the column "text"."""
    if isinstance(texts, str | bytes | bytearray | memoryview):
        raise TypeError(f"a bare {type(texts).__name__} is one text, not a batch: put it in a list")
    refuse_mapping(texts, "pass its .values(), or one split")
    if is_from("datasets", texts, "Dataset", "IterableDataset"):
        names = texts.column_names or ["text"]  # a stream may not know them
        texts = _text_column(texts, names) if names[1:] else texts[names[0]]
    elif is_from("pyarrow", texts, "Table", "RecordBatch") and texts.column_names[1:]:
        texts = _text_column(texts, texts.column_names)
    elif any(is_from(one, texts, "DataFrame") for one in ("pandas", "polars")):
        texts = _text_column(texts, list(texts.columns)) if len(texts.columns) > 1 else texts
    return cast(Keys, texts)


def _text_column(table: Any, names: list[Any]) -> Any:
    if "text" not in names:
        raise TypeError(f'this table has no column "text": give one text column of {names}')
    return table["text"]


def sized_blocks(texts: Keys, spelling: int = 0) -> Iterator[SizedBlock]:
    """Blocks of a bounded size in bytes, unless one text alone is larger."""
    sizing = Evaluator(SizeKernel(Probes(0)))
    for first, column in text_blocks(texts, _SIZED_TEXTS, spelling):
        with reindexing(first.__add__, "This happened at text {}."):
            sizes = sizing.values(column, 1)
        ends, start = np.cumsum(sizes, dtype=np.int64), 0
        while start < len(ends):
            before = int(ends[start - 1]) if start else 0
            end = max(int(ends.searchsorted(before + _BLOCK_BYTES, "right")), start + 1)
            window = column.window(start, end - start)
            yield SizedBlock(first + start, window, int(ends[end - 1]) - before)
            start = end


def text_blocks(texts: Keys, size: int = _BLOCK_TEXTS, spelling: int = 0) -> Iterator[TextBlock]:
    reader, first = open_batch(spelled(checked_texts(texts), spelling)), 0
    try:
        for column in reader:
            for start in range(0, column.length, size):
                yield TextBlock(first + start, column.window(start, size))
            first += column.length
    except (TypeError, ValueError) as error:
        if is_refused_key(error):
            raise no_text(first) from None
        at_index(error, first, "This happened at text {}.")
        raise
