"""Finds the flows whose total weight passes a threshold, in fixed memory."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from itertools import islice
from typing import Any, cast

import numpy as np

from bloomx._arguments import check_int
from bloomx._engine.locking import Hold
from bloomx._errors import CapacityWarning, at_index, index_of, warn
from bloomx._filters.count_min import CountMinSketch, check_weights
from bloomx._keys.batches import open_batch
from bloomx._keys.builtin import builtin
from bloomx._keys.native import native
from bloomx._keys.pieces import Piece, pieces
from bloomx._types import Counts, Keys
from bloomx.apps._lock import Lock


class HeavyFlows:
    """Reports every flow whose total weight is greater than ``threshold``.

    A flow is any key, such as a (source, destination) row. Weights go into a
    :class:`~bloomx.CountMinSketch` with the remaining arguments, and only the identities of
    reported flows are kept. A flow that is more than ``epsilon * total`` below the threshold is
    reported with a chance of at most ``delta``.

    >>> flows = bloomx.apps.HeavyFlows(threshold=2000)
    >>> flows.update([("a", "b"), ("c", "d"), ("a", "b")], weights=[1500, 40, 1500])
    >>> flows.report()
    {('a', 'b'): 3000}
    """

    def __init__(
        self,
        threshold: int,
        epsilon: float = 1e-4,
        delta: float = 0.01,
        *,
        seed: int = 0,
        conservative: bool = True,
    ) -> None:
        self._threshold = check_int("threshold", threshold, 0, 2**63)
        self._sketch = CountMinSketch(epsilon, delta, seed=seed, conservative=conservative)
        self._heavy: dict[bytes, tuple[Any, int]] = {}  # by key bytes, as "a" and b"a" are one
        self._warned = False
        self._lock = Lock()

    @property
    def threshold(self) -> int:
        """The weight that a flow must exceed."""
        return self._threshold

    @property
    def total(self) -> int:
        """The weight of all flows together."""
        return self._sketch.total

    def add(self, flow: object, /, weight: int = 1) -> bool:
        """Count one packet, and return whether its flow is now over the threshold.

        >>> flows = bloomx.apps.HeavyFlows(threshold=1)
        >>> flows.add("a"), flows.add("a")
        (False, True)
        """
        with Hold(write=self._lock):
            self._sketch.add(flow, weight)
            estimate = self._sketch.count(flow)
            if estimate <= self._threshold:
                return False
            self._record({builtin(flow): estimate})
        self._check_crowding()
        return True

    def update(
        self, flows: Keys, weights: Iterable[int] | None = None, *, threads: int | None = None
    ) -> None:
        """Count a batch of packets. ``weights`` has a whole number for each; the default is 1.

        >>> flows = bloomx.apps.HeavyFlows(threshold=2)
        >>> flows.update(np.array([7, 7, 8, 7]))
        >>> flows.report()
        {7: 3}
        """
        for piece, sizes in _weighted_pieces(native(flows), weights):
            with Hold(write=self._lock), piece.locating_errors():
                self._count(piece, sizes, threads)
        self._check_crowding()

    def report(self) -> dict[Any, int]:
        """The flows over the threshold, heaviest first, with weights that are never too low.

        >>> flows = bloomx.apps.HeavyFlows(threshold=10)
        >>> flows.update(["a", "b", "c"], [11, 10, 12])
        >>> flows.report()
        {'c': 12, 'a': 11}
        """
        with Hold(write=self._lock):
            return dict(sorted(self._heavy.values(), key=lambda item: -item[1]))

    def reset(self) -> dict[Any, int]:
        """Start a new interval, and return the old one's report. No packet falls in between.

        >>> flows = bloomx.apps.HeavyFlows(threshold=0)
        >>> flows.update(["a"])
        >>> flows.reset(), flows.report()
        ({'a': 1}, {})
        """
        with Hold(write=self._lock):
            report = self.report()
            self._sketch.clear()
            self._heavy, self._warned = {}, False
            return report

    def __repr__(self) -> str:
        return f"<HeavyFlows, {len(self._heavy):,} over {self.threshold:,}, total {self.total:,}>"

    def _count(self, piece: Piece, weights: Counts | None, threads: int | None) -> None:
        counted = 0
        try:
            self._sketch.update(piece.keys, weights, threads=threads)
            counted = len(piece)
            self._note_heavy(piece, threads)
        except BaseException as error:
            # The packets before a bad key or Ctrl-C are counted, and may have made a flow heavy.
            self._note_heavy(piece.head(counted or index_of(error) or 0), threads)
            raise

    def _note_heavy(self, piece: Piece, threads: int | None) -> None:
        if not len(piece):
            return
        estimates = self._sketch.count_many(piece.keys, threads=threads)
        rows = np.flatnonzero(estimates > self._threshold)
        self._record(dict(zip(piece.values(rows), estimates[rows].tolist(), strict=True)))

    def _record(self, estimates: dict[Any, int]) -> None:
        encoded = [key for column in open_batch(list(estimates)) for key, _ in column.encoded()]
        self._heavy.update(zip(encoded, estimates.items(), strict=True))

    def _check_crowding(self) -> None:
        reported, possible = len(self._heavy), self.total // (self._threshold + 1)
        if reported > 2 * possible + 10 and not self._warned:
            self._warned = True
            warn(
                f"{reported:,} flows are reported, but at most {possible:,} can be over the "
                "threshold. None is missed; use a smaller epsilon or reset() more often",
                CapacityWarning,
            )


def _weighted_pieces(
    flows: Keys, weights: Iterable[int] | None
) -> Iterator[tuple[Piece, Counts | None]]:
    """Each piece with its weights. An error's ``index`` tells how many packets came before it."""
    if weights is None:
        yield from ((piece, None) for piece in pieces(flows))
        return
    take, done = _weight_source(flows, weights), 0
    for piece in pieces(flows):
        with _after(done):
            sizes = take(done, len(piece))
            if len(sizes) < len(piece):
                raise ValueError(f"there are more flows than the {done + len(sizes):,} weights")
        yield piece, sizes
        done += len(piece)
    with _after(done):
        if len(take(done, 1)):
            raise ValueError(f"there are more weights than the {done:,} flows")


def _weight_source(flows: Keys, weights: Iterable[int]) -> Callable[[int, int], Counts]:
    """A function from a start and a count to those weights, to be asked in order."""
    if isinstance(weights, Iterable) and not any(isinstance(x, Sized) for x in (flows, weights)):
        stream = iter(weights)  # it may be endless, and no length tells where to stop
        return lambda start, n: cast(Counts, check_weights(list(islice(stream, n)), (), start))
    with _after(0):
        sizes = cast(Counts, check_weights(weights, flows))
        if isinstance(flows, Sized):
            count = flows.size if isinstance(flows, np.ndarray) else len(flows)
            if count != len(sizes):
                raise ValueError(f"there are {count:,} flows but {len(sizes):,} weights")
    return lambda start, n: sizes[start : start + n]


@contextmanager
def _after(counted: int) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        at_index(error, counted)
        raise
