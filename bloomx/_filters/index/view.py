"""The sets of an index at one moment. Nothing in it changes, so a search needs no lock."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bloomx._filters.index.kernel import Search, Stripe
from bloomx._threads import map_blocks
from bloomx._types import Counts

_LOOKUPS_AT_ONCE = 1 << 20  # of a key in a stripe; between them, Ctrl-C is heard
_FEWEST_KEYS = 500


class View:
    """``owners`` has a row for each stripe: each column's position in ``names``, or -1."""

    def __init__(
        self, names: tuple[str, ...], stripes: Sequence[Stripe], owners: NDArray[np.int32]
    ) -> None:
        self.names, self.stripes, self.owners = names, stripes, owners
        self._search = Search(stripes, owners)
        self._step = max(_LOOKUPS_AT_ONCE // max(len(stripes), 1), _FEWEST_KEYS)

    def candidates(self, batches: Iterable[Counts], threads: int) -> list[str]:
        left = self._search.in_use

        def search(hashes: Counts) -> Counts:  # a set that is found already is not asked again
            return self._search.without_hits(hashes, left)

        blocks = (block for hashes in batches for _, block in self._blocks(hashes))
        for without_hits in map_blocks(search, blocks, threads):
            left = left & without_hits
        found = np.unpackbits((self._search.in_use & ~left).view(np.uint8), 1, bitorder="little")
        return [self.names[number] for number in np.sort(self.owners[found.view(bool)]).tolist()]

    def matches(self, hashes: Counts, threads: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        def search(block: tuple[int, Counts]) -> NDArray[np.int64]:
            pairs = np.sort(self._search.pairs(block[1])).view(np.int64)
            return np.stack([block[0] + (pairs >> 32), pairs & 0xFFFFFFFF])

        parts = [np.empty((2, 0), np.int64), *map_blocks(search, self._blocks(hashes), threads)]
        keys, sets = np.concatenate(parts, axis=1)
        return keys, sets

    def _blocks(self, hashes: Counts) -> Iterator[tuple[int, Counts]]:
        return ((at, hashes[at : at + self._step]) for at in range(0, len(hashes), self._step))
