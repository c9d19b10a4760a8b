"""Tells exactly which rows have the keys that are asked."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bloomx import BlockedBloomFilter
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._keys.part_types import BYTES, INTEGER, TEXT, TIME, UUID
from bloomx._keys.pieces import Piece
from bloomx._types import Counts, Keys, Mask, Rows
from bloomx.interop._dataset.query import Hashing, split_parts
from bloomx.interop._dataset.reading import as_rows

_RATE = 1e-4  # of the rows that are compared in vain
# Keys of one of these tags may be equal. Other tags tell -1 from 2^64 - 1, and None from a number.
_FAMILIES = [
    bytes([INTEGER if tag & TIME else TEXT if tag in (BYTES, UUID) else tag]) for tag in range(256)
]


class Wanted:
    """A filter of the keys' hashes turns most rows away, and the rest are compared."""

    def __init__(
        self,
        hashed: Iterable[tuple[Piece, Counts]],
        width: int,
        hashing: Hashing,
        spell: Callable[[Keys], Keys],
    ) -> None:
        self._hashing, self._spell = hashing, spell
        self._keys: set[bytes] = set()
        hashes = [np.empty(0, np.uint64)]
        for piece, some in hashed:
            parts = split_parts(piece.values(), width) if width > 1 else [piece.keys]
            self._keys.update(self._identities(parts))
            hashes.append(some)
        self.hashes: Counts = np.concatenate(hashes)
        self._filter = BlockedBloomFilter(max(len(self.hashes), 1000), _RATE)
        self._filter.update(self.hashes)

    def mask(self, forms: Iterable[Sequence[Any]], length: int) -> Mask:
        """The rows that are wanted in any of their forms, which have a batch for each part."""
        is_wanted = np.zeros(length, np.bool_)
        for parts in forms if length else ():
            hashes = self._hashing(Reader(as_rows(parts), length))[0]
            if len(rows := np.flatnonzero(self._filter.contains_many(hashes, threads=1))):
                found = self._identities([_at(part, rows) for part in parts])
                is_wanted[rows] |= np.fromiter(map(self._keys.__contains__, found), np.bool_)
        return is_wanted

    def _identities(self, parts: Sequence[Any]) -> Iterable[bytes]:
        def of(part: Keys) -> list[bytes]:
            encoded = (key for column in open_batch(self._spell(part)) for key in column.encoded())
            return [data + _FAMILIES[tag] for data, tag in encoded]

        if not parts[1:]:
            return of(parts[0])
        sized = ([b"%d %b" % (len(key), key) for key in of(part)] for part in parts)
        return map(b"".join, zip(*sized, strict=True))  # tuples would keep the collector busy


def _at(part: Any, rows: Rows) -> Any:
    if isinstance(part, list):  # one value from the path, for every row
        return part[: len(rows)]
    (column,) = open_batch(part)
    return DictionaryColumn(column, rows)
