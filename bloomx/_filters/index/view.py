"""The sets of an index at one moment. Nothing in it changes, so a search needs no lock."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bloomx._filters.index.kernel import NumberedStripe, Search, Stripe
from bloomx._threads import map_blocks
from bloomx._types import Counts

_LOOKUPS_AT_ONCE = 1 << 20  # of a key in a stripe; between them, Ctrl-C is heard
_FEWEST_KEYS = 500


class View:
    """The stripes know their sets by number. ``gaps`` are the numbers of removed sets, sorted.

    Making one takes no step for each set, and neither does a search.
    """

    def __init__(
        self, names_by_number: list[str], gaps: NDArray[np.int64], stripes: Sequence[NumberedStripe]
    ) -> None:
        self._names_by_number, self._gaps, self._stripes = names_by_number, gaps, stripes
        self._end = len(names_by_number)  # later sets are appended to the list
        self._names: tuple[str, ...] | None = None
        self._search = Search(stripes)
        self._step = max(_LOOKUPS_AT_ONCE // max(len(stripes), 1), _FEWEST_KEYS)

    @property
    def names(self) -> tuple[str, ...]:
        if self._names is None:
            is_live = np.ones(self._end, np.bool_)
            is_live[self._gaps] = False
            self._names = tuple(itertools.compress(self._names_by_number, is_live.tobytes()))
        return self._names

    def layout(self) -> tuple[list[Stripe], NDArray[np.int32]]:
        """The stripes by size, and for each of their columns a position in ``names``, or -1."""
        ordered = sorted(self._stripes, key=lambda numbered: numbered.stripe.size)
        numbers = np.concatenate([np.empty(0, np.int32), *(one.numbers for one in ordered)])
        return [one.stripe for one in ordered], self._positions(numbers).astype(np.int32)

    def candidates(self, batches: Iterable[Counts], threads: int) -> list[str]:
        left = self._search.in_use

        def search(hashes: Counts) -> Counts:  # a set that is found already is not asked again
            return self._search.without_hits(hashes, left)

        blocks = (block for hashes in batches for _, block in self._blocks(hashes))
        for without_hits in map_blocks(search, blocks, threads):
            left = left & without_hits
        found = np.sort(self._search.numbers_outside(left))
        return [self._names_by_number[number] for number in found.tolist()]

    def matches(self, hashes: Counts, threads: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        def search(block: tuple[int, Counts]) -> NDArray[np.int64]:
            pairs = np.sort(self._search.pairs(block[1])).view(np.int64)
            return np.stack([block[0] + (pairs >> 32), self._positions(pairs & 0xFFFFFFFF)])

        parts = [np.empty((2, 0), np.int64), *map_blocks(search, self._blocks(hashes), threads)]
        keys, sets = np.concatenate(parts, axis=1)
        return keys, sets

    def _positions(self, numbers: NDArray[np.integer]) -> NDArray[np.int64]:
        positions: NDArray[np.int64] = numbers - np.searchsorted(self._gaps, numbers)
        return positions

    def _blocks(self, hashes: Counts) -> Iterator[tuple[int, Counts]]:
        return ((at, hashes[at : at + self._step]) for at in range(0, len(hashes), self._step))
