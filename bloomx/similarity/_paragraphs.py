"""Tells which paragraphs of a stream mostly repeat earlier ones.

As in AllenAI's bff, a paragraph's n-grams are counted before any is added, and those of a paragraph
that goes are not added. Unlike there, false positives alone do not remove a paragraph: it needs
more matches than chance would give, and one with too few n-grams for that must repeat whole.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._filters.base import MutableFilter
from bloomx._keys.columns import Reader
from bloomx._keys.key_type import shingle_code
from bloomx._threads import map_blocks
from bloomx._types import Mask
from bloomx.similarity._blocks import join
from bloomx.similarity._ngrams import Collector, NgramColumn, sift_paragraphs
from bloomx.similarity._shingling import Shingling
from bloomx.similarity._texts import SizedBlock, sized_blocks

# Shorter lines are such as "Yes." and "}", which repeat without being copies.
LEAST_UNITS = 5
# The stored keys depend on it, so it cannot follow the rates. At 1% these give 1e-12 together.
_WHOLE_KEYS = 6
_TABLED = 256


class RepeatedParagraphs:
    """``error_rate`` is the most that the chance of removing an unrelated paragraph may be."""

    def __init__(
        self, shingling: Shingling, min_overlap: float, filter_rate: float, error_rate: float
    ) -> None:
        self._shingling, self._min_overlap = shingling, min_overlap
        self._beyond_chance = _beyond_chance(filter_rate, error_rate)

    def find(self, seen: MutableFilter, paragraphs: Any) -> Mask:
        """Which are repeats. The n-grams of the others go into the filter, spelled as they come."""

        def collect(block: SizedBlock) -> Collector:
            least_units = min(LEAST_UNITS, self._shingling.shingle[1])
            return self._shingling.collect(block, _WHOLE_KEYS, least_units)

        blocks = map_blocks(collect, sized_blocks(paragraphs), None)
        return ~join((self._sift(seen, sets) for sets in blocks), np.bool_)

    def _sift(self, seen: MutableFilter, sets: Collector) -> Mask:
        held = seen.contains_many(Reader([NgramColumn(sets.hashes, 0, True)]))
        judged = np.where(sets.is_whole, _WHOLE_KEYS, np.diff(sets.offsets))
        chance = self._beyond_chance[np.minimum(judged, _TABLED)] * np.maximum(judged / _TABLED, 1)
        share = np.where(sets.is_whole, 1, self._min_overlap) * judged
        enough = np.ceil(np.maximum(chance, share) - 1e-9).astype(np.int64)
        kept, new = sift_paragraphs(sets.hashes, sets.offsets, held.view(np.uint8), judged, enough)
        seen.update(Reader([NgramColumn(new, shingle_code(self._shingling.shingles), True)]))
        return kept


def least_error_rate(filter_rate: float) -> float:
    """Below this, even a short paragraph that repeats whole would have to be kept."""
    return float(f"{filter_rate**_WHOLE_KEYS:.12g}")


def _beyond_chance(filter_rate: float, error_rate: float) -> NDArray[np.int64]:
    """For each number of absent keys, the fewest matches that come at most at the error rate."""
    table, chances = [1], np.ones(1)
    for _ in range(_TABLED):
        chances = np.convolve(chances, [1 - filter_rate, filter_rate])
        tails = np.cumsum(chances[::-1])
        table.append(max(int(np.count_nonzero(tails > error_rate * (1 + 1e-9))), 1))
    return np.array(table, np.int64)
