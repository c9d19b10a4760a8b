"""The n-grams of texts as a batch of keys, and how many of them a filter holds.

A text that is shorter than an n-gram is one key, and its *start* is another. So a page is searched
for n-grams and starts, and for each shorter length only where a start has been found.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._errors import IncompatibleFiltersError
from bloomx._files.structure import key_type_of
from bloomx._filters.base import Filter
from bloomx._keys.columns import Reader
from bloomx._keys.key_type import (
    NO_KEYS,
    KeyType,
    WordRule,
    excludes,
    is_recorded,
    is_unknown,
    of_shingles,
    shingle_code,
    spelling_of,
)
from bloomx._keys.native import LazyBatch
from bloomx._threads import map_blocks, thread_count
from bloomx._types import Counts, Keys
from bloomx.similarity._blocks import join, slices
from bloomx.similarity._fields import FieldTexts
from bloomx.similarity._ngrams import NgramColumn, as_keys
from bloomx.similarity._shingler import windows
from bloomx.similarity._shingling import Shingle, Shingling, recorded_shinglings
from bloomx.similarity._texts import SizedBlock, checked_texts, sized_blocks

_NGRAM: Shingle = ("word", 13)
# Shorter texts, such as "None of the above", turn up in unrelated pages. Stored keys depend on it.
_SHORTEST_FOUND = {"word": 6, "char": 12}
_STARTS_AT_ONCE = 1 << 12

_Places = NDArray[np.int64]


class Shingles(LazyBatch):
    def __init__(
        self,
        texts: Keys,
        shingle: Shingle,
        lowercase: bool | None,
        threads: int | None,
        strings: Sequence[Keys] = (),
        held: KeyType = NO_KEYS,
    ) -> None:
        self._given = texts, shingle, lowercase, threads
        self._texts, self._strings, self._threads = texts, strings, threads
        self._shingling = _shinglings_for(held, shingle, lowercase)[-1]

    def fitted(self, held: KeyType) -> "Shingles":
        return Shingles(*self._given, self._strings, held)

    def joined_from(self, strings: Sequence[Keys]) -> "Shingles":
        """So that a short question is found without the answer that it was joined to."""
        return Shingles(*self._given, strings)

    def open(self, spelling: int = 0) -> Reader:
        code = shingle_code(self._shingling.shingles)
        return Reader(NgramColumn(some, code, bool(spelling)) for some in self._hashes(spelling))

    def __iter__(self) -> Iterator[int]:
        return (key for hashes in self._hashes(0) for key in hashes.view(np.int64).tolist())

    def __repr__(self) -> str:
        return f"<the {of_shingles(self._shingling.shingles)} of some texts>"

    def count_too_short(self) -> int:
        """How many of the texts :func:`overlap` would not find within longer ones."""
        unit, size = self._shingling.shingle
        counts = (_Units(self._shingling, block).counts for block in sized_blocks(self._texts))
        least = min(size, _SHORTEST_FOUND[unit])
        return sum(int(np.count_nonzero((some > 0) & (some < least))) for some in counts)

    def _hashes(self, spelling: int) -> Iterator[Counts]:
        def collect(job: tuple[SizedBlock, bool]) -> Counts:
            units, is_joined = _Units(self._shingling, job[0]), job[1]
            return units.short_keys() if is_joined else units.keys()

        jobs = (
            (block, is_joined)
            for texts, is_joined in self._batches()
            for block in sized_blocks(texts, spelling)
        )
        return map_blocks(collect, jobs, self._threads)

    def _batches(self) -> Iterator[tuple[Keys, bool]]:
        """With whether it has strings that other texts were joined from."""
        groups: Iterable[Sequence[Keys]] = [(self._texts, *self._strings)]
        if isinstance(self._texts, FieldTexts):
            groups = self._texts.with_strings()
        return ((batch, at > 0) for group in groups for at, batch in enumerate(group))


class _Units:
    """The hashes of the words or characters of some texts."""

    def __init__(self, shingling: Shingling, block: SizedBlock) -> None:
        unit, self._size = shingling.shingle
        units = shingling._replace(shingle=(unit, 1)).collect(block)
        self._hashes, self._offsets = units.hashes, units.offsets
        self.counts = np.diff(self._offsets)
        has_starts = shingling.rule != WordRule.spaces
        self._start_size = _SHORTEST_FOUND[unit] if has_starts else self._size

    def keys(self) -> Counts:
        ngrams, offsets = windows(self._hashes, self._offsets, self._size)
        if not len(short := self._short()):
            return ngrams
        starts = ~self._runs(self._offsets[short], self._start_size)
        return np.insert(ngrams, offsets[short + 1], starts)

    def short_keys(self) -> Counts:
        """Those of just the texts that have a start. Any other n-gram is also the joined text's."""
        ngrams, offsets = windows(self._hashes, self._offsets, self._size)
        starts = ~self._runs(self._offsets[short := self._short()], self._start_size)
        return np.append(ngrams[offsets[short]], starts)

    def _short(self) -> _Places:
        return np.flatnonzero((self.counts >= self._start_size) & (self.counts < self._size))

    def shares(self, filter: Filter) -> NDArray[np.float64]:
        ngrams, offsets = windows(self._hashes, self._offsets, self._size)
        hits = np.diff(_found(filter, ngrams).searchsorted(offsets))
        if self._start_size < self._size:
            hits += np.diff(self._short_texts(filter).searchsorted(self._offsets))
        return np.minimum(hits / np.maximum(np.diff(offsets), 1), 1, dtype=np.float64)

    def _short_texts(self, filter: Filter) -> _Places:
        """The units at which a short text of the filter starts."""
        starts, offsets = windows(self._hashes, self._offsets, self._start_size)
        found = _found(filter, np.invert(starts, out=starts))
        rows = offsets.searchsorted(found, "right") - 1
        places, ends = found - offsets[rows] + self._offsets[rows], self._offsets[rows + 1]
        is_whole = np.zeros(len(places), np.bool_)
        for part in slices(len(places), _STARTS_AT_ONCE):
            for size in range(self._start_size, self._size):
                fits = part.start + np.flatnonzero(places[part] + size <= ends[part])
                is_whole[fits[_found(filter, self._runs(places[fits], size))]] = True
        return np.asarray(places[is_whole])

    def _runs(self, places: _Places, size: int) -> Counts:
        """The hash of the shingle of this size at each place."""
        units = self._hashes[places[:, None] + np.arange(size)].ravel()
        return windows(units, np.arange(len(places) + 1) * size, size)[0]


def _found(filter: Filter, hashes: Counts) -> _Places:
    return np.flatnonzero(filter.contains_many(as_keys(hashes), threads=1))


def _shinglings_for(held: KeyType, shingle: Any, lowercase: Any) -> list[Shingling]:
    """Those that a filter's keys may have been made with. New keys take the last."""
    if shingle is None:
        first, *others = {one[:2] for one in held.shingles} or [_NGRAM]
        shingle = _NGRAM if others else first
    new = Shingling.for_leaks(shingle, lowercase)
    old = Shingling(new.shingle, bool(lowercase), WordRule.spaces)
    recorded = recorded_shinglings(held, new.shingle, lowercase)
    if is_unknown(held):
        return [old, *(recorded or [new])]
    return recorded or [new if is_recorded(held) else old]


def shingles(
    texts: Keys,
    shingle: Shingle = _NGRAM,
    *,
    lowercase: bool | None = None,
    threads: int | None = None,
) -> Shingles:
    """Every n-gram of the texts in order, as a batch that any filter takes.

    The keys are 64-bit hashes, made a block at a time whenever the batch is read. ``texts`` and
    ``shingle`` are as for :func:`near_duplicates`. Case, accents and Unicode form are ignored,
    unless ``lowercase`` is False or the filter already holds such n-grams that mind them. A filter
    records these settings. Ask it with :func:`overlap`.

    >>> keys = bloomx.similarity.shingles(["To be, or not to be"], ("word", 2))
    >>> bloomx.BloomFilter(100).add_many(keys).tolist()
    [True, True, True, True, False]
    """
    texts = checked_texts(texts)
    thread_count(threads)
    return Shingles(texts, Shingling.for_leaks(shingle, lowercase).shingle, lowercase, threads)


def overlap(
    filter: Filter,
    texts: Keys,
    shingle: Shingle | None = None,
    *,
    lowercase: bool | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """For each text, the share of its n-grams that the filter holds; 0 if it has none.

    A text of the filter that is shorter than an n-gram counts as one wherever it occurs whole, down
    to 6 words, or 12 characters for shingles of those. False positives add up to the filter's error
    rate to a share. Settings that are left out are the filter's. If it was not given
    :func:`shingles` of these settings, it is an IncompatibleFiltersError.

    >>> from bloomx.similarity import overlap, shingles
    >>> f = bloomx.BloomFilter.from_keys(shingles(["to be or not to be"], ("word", 2)), 1e-6)
    >>> overlap(f, ["Not to be trusted at all.", "be or not", ""]).tolist()
    [0.4, 1.0, 0.0]
    """
    if not isinstance(filter, Filter):
        raise TypeError(f"overlap takes a filter first, not {type(filter).__name__}")
    shinglings = _shinglings_for(held := key_type_of(filter), shingle, lowercase)
    if excludes(held, asked := of_shingles(shinglings[-1].shingles)):
        raise IncompatibleFiltersError(f"the filter holds {held}, but was asked for {asked}")

    def shares(block: SizedBlock) -> NDArray[Any]:
        each = (_Units(shingling, block).shares(filter) for shingling in shinglings)
        return functools.reduce(np.maximum, each)

    blocks = sized_blocks(texts, spelling_of(held) or 0)
    return join(map_blocks(shares, blocks, threads), np.float64)
