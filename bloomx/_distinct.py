"""Counts keys, and estimates how many are distinct, in fixed memory."""

import math
from typing import NamedTuple

import numpy as np

from bloomx._engine.evaluator import hasher
from bloomx._errors import at_index, index_of
from bloomx._keys.batches import open_batch
from bloomx._threads import thread_count
from bloomx._types import Counts, Keys

# The k smallest hashes are kept. The estimate's standard error is 1 / sqrt(k), or 0.4%.
_KEPT_HASHES = 1 << 16
_MARGIN = 1 + 5 / math.sqrt(_KEPT_HASHES)
_HASHED_AT_ONCE = 1 << 19
# Not a filter's usual seed, whose hashes would then decide its own size.
_SEED = 0xC0FFEE


def estimate_distinct(keys: Keys, *, threads: int | None = None) -> int:
    """About how many distinct keys a batch has, from one pass in fixed memory.

    Below 65,536 the answer is exact. Above, its standard error is 0.4%: add 2% for a capacity.

    >>> bloomx.estimate_distinct(number % 1000 for number in range(100_000))
    1000
    """
    return count_keys(keys, threads).distinct


class KeyCount(NamedTuple):
    total: int
    distinct: int  # exact below _KEPT_HASHES

    def capacity(self, counts_repeats: bool) -> int:
        """What a filter needs to hold the keys at its error rate."""
        if counts_repeats:
            return self.total
        if self.distinct < _KEPT_HASHES:
            return self.distinct
        return min(math.ceil(self.distinct * _MARGIN), self.total)


def count_keys(keys: Keys, threads: int | None = None) -> KeyCount:
    smallest: list[Counts] = [np.empty(0, np.uint64)]
    count = waiting = 0
    limit, hashing, threads = 2**64 - 1, hasher(_SEED), thread_count(threads)
    try:
        for column in open_batch(keys):
            for start in range(0, column.length, _HASHED_AT_ONCE):
                hashes = hashing.values(column.window(start, _HASHED_AT_ONCE), threads)
                count += len(hashes)
                smallest.append(hashes[hashes <= limit])
                waiting += len(smallest[-1])
                if waiting > _KEPT_HASHES or len(smallest) > 1000:
                    smallest, waiting = [_smallest_distinct(smallest)], 0
                    if len(smallest[0]) == _KEPT_HASHES:
                        limit = int(smallest[0][-1])
    except BaseException as error:
        at_index(error, count + (index_of(error) or 0))
        raise
    kept = _smallest_distinct(smallest)
    if len(kept) < _KEPT_HASHES:
        return KeyCount(count, len(kept))
    estimate = (_KEPT_HASHES - 1) * 2**64 // int(kept[-1])
    return KeyCount(count, min(max(estimate, _KEPT_HASHES), count))


def _smallest_distinct(pieces: list[Counts]) -> Counts:
    hashes = np.sort(np.concatenate(pieces))  # several times faster than np.unique
    is_first = np.ones(len(hashes), np.bool_)
    is_first[1:] = hashes[1:] != hashes[:-1]
    return hashes[is_first][:_KEPT_HASHES]
