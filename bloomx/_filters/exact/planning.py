"""How many distinct keys to make room for, as a table that grows moves each key about twice."""

import contextlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from bloomx._engine.evaluator import hasher
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.columns import Column, Reader

LONG_COLUMN = 20_000  # keys; growing is cheap below that, and lists come in shorter columns
_SAMPLE_FACTOR = 8  # times the root of n: if each key comes twice, it has 32 pairs


def with_estimate(reader: Reader) -> tuple[Reader, int]:
    """The same keys, and seldom many more than their distinct number; or 0 if that is not known.

    Only long columns of a known total are sampled, as those are in memory already.
    """
    if reader.length < LONG_COLUMN:
        return reader, 0
    first = next(reader)
    rest: Iterator[Column] = reader
    distinct = 0
    if first.length >= LONG_COLUMN:
        rest = iter(others := list(reader))
        with contextlib.suppress(TypeError, ValueError):  # the insert will name the bad key
            distinct = _estimate([first, *others], reader.length)
    return Reader(itertools.chain([first], rest), reader.length, reader.shape), distinct


def _estimate(columns: list[Column], total: int) -> int:
    """Chao's lower bound, for a sample without replacement. Frequent keys do not mislead it."""
    chance, hashing = np.random.default_rng(0), hasher()
    rows = np.sort(chance.choice(total, _SAMPLE_FACTOR * math.isqrt(total), False, shuffle=False))
    starts = np.cumsum([0, *(column.length for column in columns)])
    shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    sample = [DictionaryColumn(c, own - at) for c, own, at in zip(columns, shares, starts, strict=False)]
    _, counts = np.unique(hashing.values(Reader(sample), threads=1), return_counts=True)
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    odds = len(rows) / (total - len(rows))
    return len(counts) + int(once**2 / (2 * twice + once * odds) if once else 0)
