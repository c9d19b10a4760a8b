"""Reads a batch of texts in blocks."""

from collections.abc import Iterator
from typing import NamedTuple

from bloomx._errors import at_index
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column
from bloomx._keys.values import is_refused_key
from bloomx._types import Keys
from bloomx.similarity._blocks import refuse_mapping

# The driver's own threads start at far more keys than this, since most keys are a few bytes long.
_BLOCK_TEXTS = 1000


class TextBlock(NamedTuple):
    first: int
    column: Column


def no_text(row: int) -> TypeError:
    advice = "give one text column. For sets of tokens, use sign_sets and an LSHIndex"
    return at_index(TypeError(f"text {row:,} is not a str or bytes: {advice}"), row)


def text_blocks(texts: Keys) -> Iterator[TextBlock]:
    if isinstance(texts, str | bytes | bytearray | memoryview):
        raise TypeError(f"a bare {type(texts).__name__} is one text, not a batch: put it in a list")
    refuse_mapping(texts, "pass its .values()")
    reader, first = open_batch(texts), 0
    try:
        for column in reader:
            for start in range(0, column.length, _BLOCK_TEXTS):
                yield TextBlock(first + start, column.window(start, _BLOCK_TEXTS))
            first += column.length
    except (TypeError, ValueError) as error:
        if is_refused_key(error):
            raise no_text(first) from None
        at_index(error, first, "This happened at text {}.")
        raise
