"""The n-grams of texts as a batch of keys, and how many of them a filter holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._errors import IncompatibleFiltersError
from bloomx._files.structure import key_type_of
from bloomx._filters.base import Filter
from bloomx._keys.columns import Reader
from bloomx._keys.key_type import excludes, of_shingles, shingle_code, spelling_of
from bloomx._keys.native import LazyBatch
from bloomx._threads import map_blocks, thread_count
from bloomx._types import Counts, Keys
from bloomx.similarity._blocks import join
from bloomx.similarity._ngrams import NgramColumn
from bloomx.similarity._shingling import Shingle, Shingling
from bloomx.similarity._texts import SizedBlock, check_texts, sized_blocks


class Shingles(LazyBatch):
    def __init__(self, texts: Keys, shingling: Shingling, threads: int | None) -> None:
        self._texts, self._shingling, self._threads = texts, shingling, threads

    def open(self, spelling: int = 0) -> Reader:
        code = shingle_code(self._shingling.shingles)
        return Reader(NgramColumn(some, code, bool(spelling)) for some in self._hashes(spelling))

    def __iter__(self) -> Iterator[int]:
        return (key for hashes in self._hashes(0) for key in hashes.view(np.int64).tolist())

    def __repr__(self) -> str:
        return f"<the {of_shingles(self._shingling.shingles)} of some texts>"

    def _hashes(self, spelling: int) -> Iterator[Counts]:
        def collect(block: SizedBlock) -> Counts:
            return self._shingling.collect(block).hashes

        return map_blocks(collect, sized_blocks(self._texts, spelling), self._threads)


def shingles(
    texts: Keys,
    shingle: Shingle = ("word", 13),
    *,
    lowercase: bool = False,
    threads: int | None = None,
) -> Keys:
    """Every n-gram of the texts in order, as a batch that any filter takes.

    The keys are 64-bit hashes, made a block at a time whenever the batch is read. ``texts``,
    ``shingle`` and ``lowercase`` are as for :func:`near_duplicates`, and a filter records the last
    two. Ask it with :func:`overlap`.

    >>> keys = bloomx.similarity.shingles(["to be or not to be"], ("word", 2))
    >>> bloomx.BloomFilter(100).add_many(keys).tolist()
    [True, True, True, True, False]
    """
    check_texts(texts)
    thread_count(threads)
    return Shingles(texts, Shingling.checked(shingle, lowercase), threads)


def overlap(
    filter: Filter,
    texts: Keys,
    shingle: Shingle = ("word", 13),
    *,
    lowercase: bool = False,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """For each text, the share of its n-grams that the filter holds; 0 if it has none.

    False positives add up to the filter's error rate to a share. If the filter was not given
    :func:`shingles` of these settings, it is an IncompatibleFiltersError.

    >>> from bloomx.similarity import overlap, shingles
    >>> f = bloomx.BloomFilter.from_keys(shingles(["to be or not to be"], ("word", 2)), 1e-6)
    >>> overlap(f, ["not to be trusted at all", "be or not", ""], ("word", 2)).tolist()
    [0.4, 1.0, 0.0]
    """
    if not isinstance(filter, Filter):
        raise TypeError(f"overlap takes a filter first, not {type(filter).__name__}")
    shingling = Shingling.checked(shingle, lowercase)
    held, asked = key_type_of(filter), of_shingles(shingling.shingles)
    if excludes(held, asked):
        raise IncompatibleFiltersError(f"the filter holds {held}, but was asked for {asked}")

    def shares(block: SizedBlock) -> NDArray[Any]:
        sets = shingling.collect(block)
        found = filter.contains_many(Reader([NgramColumn(sets.hashes, 0, True)]), threads=1)
        hits = np.diff(np.flatnonzero(found).searchsorted(sets.offsets))
        return hits / np.maximum(np.diff(sets.offsets), 1)

    blocks = sized_blocks(texts, spelling_of(held) or 0)
    return join(map_blocks(shares, blocks, threads), np.float64)
