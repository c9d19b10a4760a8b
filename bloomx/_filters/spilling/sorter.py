"""A set of any number of hashes in fixed memory, which gives them back in order.

Hashes gather in a buffer. When that is full it is sorted, and unless that drops half of them as
repeats, it goes to disk as a run. A range of hashes is then a piece of each run.
"""

import functools
import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bloomx._engine.evaluator import Evaluator
from bloomx._filters.spilling.loops import drop_repeats, split_by_bit
from bloomx._filters.spilling.scratch import Scratch
from bloomx._keys.columns import Column
from bloomx._keys.streams import read_in_windows
from bloomx._memory import allocate, round_up
from bloomx._threads import map_blocks
from bloomx._types import Counts, Keys

_Result = TypeVar("_Result")

_BUFFER_HASHES = 12_000_000
_SORTED_AT_ONCE = 1 << 22  # Ctrl-C is heard between sorts
_RANGE_HASHES = 1 << 19
_SHARED_HASHES = 1 << 16  # fewer are not worth a thread
_MOST_THREADS = 8  # each holds a few ranges


class HashSorter:
    """Add to it, then ``finish`` it, and then read it."""

    def __init__(self, threads: int, folder: str | None = None) -> None:
        self._threads, self._scratch = min(threads, _MOST_THREADS), Scratch(folder)
        self._buffer: Counts = np.empty(min(_SHARED_HASHES, _BUFFER_HASHES), np.uint64)
        self._filled = 0
        self._runs: list[range] = []

    def extend(self, count: int) -> Counts:
        """Room for up to so many more hashes, which the caller must fill."""
        if self._filled + count > len(self._buffer) < _BUFFER_HASHES:
            few, self._buffer = self._buffer, allocate(8 * _BUFFER_HASHES).view(np.uint64)
            self._buffer[: self._filled] = few[: self._filled]
        if self._filled == _BUFFER_HASHES:
            self._sort()
            if self._filled > len(self._buffer) // 2:
                self._spill()
        room = self._buffer[self._filled :][:count]
        self._filled += len(room)
        return room

    def add(self, hashes: Counts) -> None:
        while len(hashes):
            room = self.extend(len(hashes))
            room[:], hashes = hashes[: len(room)], hashes[len(room) :]

    def gather(
        self, keys: Keys, hashing: Evaluator, note: Callable[[Column, Counts], None] | None = None
    ) -> None:
        """Add the hashes of a stream. ``note`` also gets to see each run of them."""

        def take(column: Column, position: int) -> int:
            room = self.extend(column.length)
            hashing.values(column := column.window(0, len(room)), self._threads, room)
            if note:
                note(column, room)
            return len(room)

        read_in_windows(keys, take)

    def finish(self) -> int:
        """The number of distinct hashes."""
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
        count = max(-(-size // _RANGE_HASHES), min(size // _SHARED_HASHES, 8 * self._threads))
        return round_up(count, self._threads) if count > 1 else 1

    def ranges(self) -> Iterator[Counts]:
        """The distinct hashes in order, a few megabytes at a time."""
        if self._runs:
            return self.map_all(lambda hashes: hashes)
        held = self._buffer[: self._filled]
        return (held[start:][:_RANGE_HASHES] for start in range(0, len(held), _RANGE_HASHES))

    def map_all(self, work: Callable[[Counts], _Result]) -> Iterator[_Result]:
        """:meth:`map_ranges` for ranges that start at even numbers."""
        count = self.range_count
        return self.map_ranges(work, [2 * ((n << 63) // count) for n in range(count + 1)])

    def map_ranges(
        self, work: Callable[[Counts], _Result], bounds: Sequence[int]
    ) -> Generator[_Result, None, None]:
        """``work`` on the distinct hashes of each range, in order. Bounds go from 0 to 2**64."""
        if self._runs:
            return map_blocks(
                lambda hashes: work(_distinct(hashes)), self._read(bounds), self._threads
            )
        held = self._buffer[: self._filled]
        cuts = held.searchsorted(np.array(bounds[1:-1], np.uint64))
        return map_blocks(work, np.split(held, cuts), self._threads)

    def _sort(self) -> None:
        pieces, share = [self._buffer[: self._filled]], self._filled // self._threads
        most, bit = min(max(share, 2 * _SHARED_HASHES), _SORTED_AT_ONCE), 64
        while self._filled // len(pieces) > most:
            halves = functools.partial(_halves, bit=(bit := bit - 1))
            pieces = list(itertools.chain(*map_blocks(halves, pieces, self._threads)))
        list(map_blocks(np.ndarray.sort, pieces, self._threads))
        self._filled = drop_repeats(self._buffer[: self._filled])

    def _spill(self) -> None:
        start = self._scratch.length
        self._scratch.append(self._buffer[: self._filled])
        self._runs.append(range(start, self._scratch.length))
        self._filled = 0

    def _read(self, bounds: Sequence[int]) -> Iterator[Counts]:
        """Each range's hashes, not yet in order. Repeats are dropped early if they pile up."""
        unread = list(self._runs)
        for low, high in itertools.pairwise(bounds):
            pieces, size, most = [np.empty(0, np.uint64)], 0, 5 * _RANGE_HASHES // 4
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
            hashes = self._scratch.read(start, min(step, run.stop - start))
            yield hashes[: (cut := hashes.searchsorted(np.uint64(high - 1), "right"))]
            if cut < len(hashes):
                return


def _halves(hashes: Counts, bit: int) -> list[Counts]:
    return np.split(hashes, [split_by_bit(hashes, bit)])


def _distinct(hashes: Counts) -> Counts:
    hashes.sort()
    return hashes[: drop_repeats(hashes)]
