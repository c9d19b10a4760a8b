"""A set of any number of names in fixed memory, which gives them back in order.

Names gather in a buffer. When that is full it is sorted, and unless that drops half of them as
repeats, it goes to disk as a run. A range of names is then a piece of each run.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bloomx._filters.ribbon.kernel import drop_repeats
from bloomx._filters.ribbon.scratch import Scratch
from bloomx._memory import allocate
from bloomx._threads import map_blocks
from bloomx._types import Counts

_Result = TypeVar("_Result")

_BUFFER_NAMES = 12_000_000
_SORTED_AT_ONCE = 1 << 22  # Ctrl-C is heard between sorts
_RANGE_NAMES = 1 << 19
_SHARED_NAMES = 1 << 16  # fewer are not worth a thread
_MOST_THREADS = 8  # each holds a few ranges


class NameSet:
    """Add to it, then ``finish`` it, and then read it."""

    def __init__(self, threads: int, folder: str | None) -> None:
        self._threads, self._scratch = min(threads, _MOST_THREADS), Scratch(folder)
        self._buffer: Counts = allocate(8 * _BUFFER_NAMES).view(np.uint64)
        self._filled = 0
        self._runs: list[range] = []

    def extend(self, count: int) -> Counts:
        """Room for up to so many more names, which the caller must fill."""
        if self._filled == len(self._buffer):
            self._sort()
            if self._filled > len(self._buffer) // 2:
                self._spill()
        room = self._buffer[self._filled :][:count]
        self._filled += len(room)
        return room

    def add(self, names: Counts) -> None:
        while len(names):
            room = self.extend(len(names))
            room[:], names = names[: len(room)], names[len(room) :]

    def finish(self) -> int:
        """The number of distinct names."""
        self._sort()
        if not self._runs:
            return self._filled
        self._spill()
        self._buffer = np.empty(0, np.uint64)
        return sum(self.map_all(len))

    def close(self) -> None:
        self._buffer = np.empty(0, np.uint64)
        self._scratch.close()

    @property
    def range_count(self) -> int:
        """Into how many equal ranges to cut it, for the sake of memory and of the threads."""
        size = self._scratch.length or self._filled
        return max(-(-size // _RANGE_NAMES), min(size // _SHARED_NAMES, 8 * self._threads), 1)

    def map_all(self, work: Callable[[Counts], _Result]) -> Iterator[_Result]:
        """:meth:`map_ranges` for ranges that start at even numbers."""
        count = self.range_count
        return self.map_ranges(work, [2 * ((n << 63) // count) for n in range(count + 1)])

    def map_ranges(
        self, work: Callable[[Counts], _Result], bounds: Sequence[int]
    ) -> Iterator[_Result]:
        """``work`` on the distinct names of each range, in order. Bounds go from 0 to 2**64."""
        if self._runs:
            return map_blocks(
                lambda names: work(_distinct(names)), self._read(bounds), self._threads
            )
        held = self._buffer[: self._filled]
        cuts = held.searchsorted(np.array(bounds[1:-1], np.uint64))
        return map_blocks(work, np.split(held, cuts), self._threads)

    def _sort(self) -> None:
        pieces = [self._buffer[: self._filled]]
        while (size := len(pieces[-1])) > _SORTED_AT_ONCE or (
            len(pieces) < self._threads and size > 2 * _SHARED_NAMES
        ):
            pieces = list(itertools.chain(*map_blocks(_halves, pieces, self._threads)))
        list(map_blocks(np.ndarray.sort, pieces, self._threads))
        self._filled = drop_repeats(self._buffer[: self._filled])

    def _spill(self) -> None:
        start = self._scratch.length
        self._scratch.append(self._buffer[: self._filled])
        self._runs.append(range(start, self._scratch.length))
        self._filled = 0

    def _read(self, bounds: Sequence[int]) -> Iterator[Counts]:
        """Each range's names, not yet in order. Repeats are dropped early if they pile up."""
        unread = list(self._runs)
        for low, high in itertools.pairwise(bounds):
            pieces, size, most = [np.empty(0, np.uint64)], 0, 5 * _RANGE_NAMES // 4
            for number, run in enumerate(self._runs):
                expected = len(run) * (high - low) >> 64
                for piece in self._read_below(high, unread[number], expected):
                    pieces.append(piece)
                    unread[number], size = unread[number][len(piece) :], size + len(piece)
                if size > most:
                    pieces = [_distinct(np.concatenate(pieces))]
                    size, most = len(pieces[0]), max(most, 2 * len(pieces[0]))
            yield np.concatenate(pieces)

    def _read_below(self, high: int, run: range, expected: int) -> Iterator[Counts]:
        """Hashes are spread evenly, so one read nearly always does, and a run needs no index."""
        step = expected + 4 * math.isqrt(expected) + 16
        for start in run[::step]:
            names = self._scratch.read(start, min(step, run.stop - start))
            yield names[: (cut := names.searchsorted(np.uint64(high - 1), "right"))]
            if cut < len(names):
                return


def _halves(names: Counts) -> list[Counts]:
    names.partition(len(names) // 2)
    return np.split(names, [len(names) // 2])


def _distinct(names: Counts) -> Counts:
    names.sort()
    return names[: drop_repeats(names)]
