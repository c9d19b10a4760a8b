"""Counts keys, and estimates how many are distinct, in fixed memory."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bloomx._cli.kinds import COUNTS_REPEATS
from bloomx._engine.hashing import hash_keys
from bloomx._types import Counts, Keys

# The k smallest hashes are kept. The estimate's standard error is 1 / sqrt(k), or 0.4%.
_KEPT_HASHES = 1 << 16
_MARGIN = 1 + 5 / math.sqrt(_KEPT_HASHES)
# Not a filter's usual seed, whose hashes would then decide its own size.
_SEED = 0xC0FFEE


class Census(NamedTuple):
    total: int
    distinct: int  # exact below _KEPT_HASHES

    def capacity(self, kind: str) -> int:
        """What a filter of this kind needs to hold the keys at its error rate."""
        if kind in COUNTS_REPEATS:
            return self.total
        if self.distinct < _KEPT_HASHES:
            return self.distinct
        return min(math.ceil(self.distinct * _MARGIN), self.total)


def take_census(batches: Iterable[Keys]) -> Census:
    smallest: list[Counts] = [np.empty(0, np.uint64)]
    count = waiting = 0
    limit = 2**64 - 1
    for keys in batches:
        hashes = hash_keys(keys, _SEED)
        count += len(hashes)
        smallest.append(hashes[hashes <= limit])
        waiting += len(smallest[-1])
        if waiting > _KEPT_HASHES or len(smallest) > 1000:
            smallest, waiting = [_smallest_distinct(smallest)], 0
            if len(smallest[0]) == _KEPT_HASHES:
                limit = int(smallest[0][-1])
    kept = _smallest_distinct(smallest)
    if len(kept) < _KEPT_HASHES:
        return Census(count, len(kept))
    estimate = (_KEPT_HASHES - 1) * 2**64 // int(kept[-1])
    return Census(count, min(max(estimate, _KEPT_HASHES), count))


def _smallest_distinct(pieces: list[Counts]) -> Counts:
    hashes = np.sort(np.concatenate(pieces))  # several times faster than np.unique
    is_first = np.ones(len(hashes), np.bool_)
    is_first[1:] = hashes[1:] != hashes[:-1]
    return hashes[is_first][:_KEPT_HASHES]
