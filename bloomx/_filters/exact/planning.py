"""What a sample says of a batch. A table that grows instead moves each key two or three times."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bloomx._engine.evaluator import Evaluator, hash_keys
from bloomx._engine.probes import Probes
from bloomx._filters.exact.kernel import IntegerKernel
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.columns import Column, Reader

LONG_COLUMN = 20_000  # keys; growing is cheap below that, and lists come in shorter columns
_SAMPLE_FACTOR = 8  # times the root of n: if each key comes twice, it has 32 pairs
_BITS_PER_KEY = 64  # at most, for integers to count as dense
_INT64 = range(-(2**63), 2**63)


class Survey(NamedTuple):
    distinct: int = 0  # seldom many more than there are; 0 if nothing is known
    span: range | None = None  # where nearly all keys lie, if they are dense integers


_UNKNOWN = Survey()


def surveyed(reader: Reader) -> tuple[Reader, Survey]:
    """The same keys. Only long columns of a known total are sampled: those are in memory."""
    if reader.length < LONG_COLUMN:
        return reader, _UNKNOWN
    first, survey = next(reader), _UNKNOWN
    rest: Iterator[Column] = reader
    if first.length >= LONG_COLUMN:
        rest = iter(others := list(reader))
        sample = _sample([first, *others], reader.length)
        with contextlib.suppress(TypeError, ValueError):  # the insert will name the bad key
            distinct = _distinct(sample, reader.length)
            survey = Survey(distinct, _span(sample, distinct))
    return Reader(itertools.chain([first], rest), reader.length, reader.shape), survey


def _sample(columns: list[Column], total: int) -> list[Column]:
    size = _SAMPLE_FACTOR * math.isqrt(total)
    rows = np.sort(np.random.default_rng(0).integers(0, total, size))
    rows = rows[np.diff(rows, prepend=-1) > 0]
    starts = [0, *itertools.accumulate(column.length for column in columns[:-1])]
    shares = np.split(rows, rows.searchsorted(starts[1:]))
    return [
        DictionaryColumn(column, own - start)
        for column, own, start in zip(columns, shares, starts, strict=True)
    ]


def _distinct(sample: list[Column], total: int) -> int:
    """Chao's lower bound, for a sample without replacement. Frequent keys do not mislead it."""
    hashes = hash_keys(Reader(sample), threads=1)
    _, counts = np.unique(hashes, return_counts=True)
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    odds = len(hashes) / (total - len(hashes))
    return len(counts) + int(once**2 / (2 * twice + once * odds) if once else 0)


def _span(sample: list[Column], distinct: int) -> range | None:
    """A few outliers, such as a code for "unknown", are left out, and the ends get a margin."""
    values = Evaluator(IntegerKernel(Probes(0))).values(Reader(sample), threads=1).view(np.int64)
    integers = values[values != _INT64.start]
    if 2 * len(integers) <= len(values):
        return None
    outliers = len(integers) // 500
    low, high = np.sort(integers)[[outliers, -1 - outliers]].tolist()
    margin = (high - low) // 32 + 1000
    if high - low > _BITS_PER_KEY * distinct:
        return None
    return range(max(low - margin, _INT64.start), min(high + margin, _INT64.stop))
