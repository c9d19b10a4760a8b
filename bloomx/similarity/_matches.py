"""Pairs with scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_ROWS = 2**32 - 1  # links between rows have 32 bits


class Matches(NamedTuple):
    """``pairs``, an n by 2 array, and ``scores``, the similarity of each pair.

    >>> rows = [(1, "gin"), (1, "tonic"), (2, "milk")]
    >>> pairs, scores = bloomx.similarity.similar_items(rows)
    >>> pairs.tolist(), scores.tolist()
    ([['gin', 'tonic']], [1.0])
    """

    pairs: NDArray[Any]
    scores: NDArray[np.float64]


def sorted_matches(
    one: NDArray[np.int64], other: NDArray[np.int64], scores: NDArray[np.float64]
) -> Matches:
    """Pairs of row numbers with the lower first, in ascending order."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    order = np.argsort(low.astype(np.uint64) << np.uint64(32) | high.astype(np.uint64))
    return Matches(np.column_stack([low[order], high[order]]), scores[order])
