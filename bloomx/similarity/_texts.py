"""Reads a batch of texts in blocks, and hands their shingles to a signer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bloomx._arguments import Shingle
from bloomx._core import Driver
from bloomx._engine.kernel import Op
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column
from bloomx._keys.values import is_refused_key
from bloomx._types import Keys
from bloomx.similarity._blocks import at_row, locate, refuse_mapping
from bloomx.similarity._shingler import ColumnSlice, Outcome, TextKernel
from bloomx.similarity._signers import Signer

# The driver's own threads start at far more keys than this, since most keys are a few bytes long.
_BLOCK_TEXTS = 1000


class TextBlock(NamedTuple):
    first: int
    column: Column


def _no_text(row: int) -> TypeError:
    advice = "give one text column. For sets of tokens, use sign_sets and an LSHIndex"
    return at_row(TypeError(f"text {row:,} is not a str or bytes: {advice}"), row)


def text_blocks(texts: Keys) -> Iterator[TextBlock]:
    if isinstance(texts, str | bytes | bytearray | memoryview):
        raise TypeError(f"a bare {type(texts).__name__} is one text, not a batch: put it in a list")
    refuse_mapping(texts, "pass its .values()")
    reader, first = open_batch(texts), 0
    try:
        for column in reader:
            for start in range(0, column.length, _BLOCK_TEXTS):
                yield TextBlock(first + start, ColumnSlice(column, start, _BLOCK_TEXTS))
            first += column.length
    except (TypeError, ValueError) as error:
        if is_refused_key(error):
            raise _no_text(first) from None
        locate(error, "text", first)
        raise


class Shingling(NamedTuple):
    seed: int
    shingle: Shingle
    lowercase: bool

    def feed(self, block: TextBlock, signer: Signer, first_row: int) -> None:
        """Sign the block's texts as the signer's rows from ``first_row`` on."""
        unit, size = self.shingle
        kernel = TextKernel(
            signer, first_row, block.column.length,
            seed=self.seed, by_word=unit == "word", shingle_size=size, lowercase=self.lowercase,
        )  # fmt: skip
        driver = Driver()
        driver._install(kernel)
        driver._run_batch(Op.COUNT, block.column, 1, kernel.outcomes)
        if np.count_nonzero(kernel.outcomes):
            place = int(np.flatnonzero(kernel.outcomes)[0])
            row = block.first + place
            if kernel.outcomes[place] == Outcome.NO_MEMORY:
                raise at_row(MemoryError(f"no memory for the shingles of text {row:,}"), row)
            raise _no_text(row)
