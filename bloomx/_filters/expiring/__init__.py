"""A Bloom filter whose keys expire by the clock."""

import math
import numbers
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, cast

import numpy as np

from bloomx import sizing
from bloomx._engine.probes import Probes
from bloomx._errors import CapacityWarning, warn
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.geometry import Figure, field
from bloomx._filters.base import MutableFilter
from bloomx._filters.cells import SAMPLE_BYTES, check_geometry, classic_geometry
from bloomx._filters.expiring.kernel import LINE_CELLS, TICK_LIMIT, StampArray
from bloomx._filters.overfill import check_overfill, plan_next_check, schedule_check
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import round_up
from bloomx._types import Section

_MAX_LINES = 2**32 - 1
_SHORTEST_TTL, _LONGEST_TTL = 0.001, 1e12
# People count the keys of one ttl, but keys linger for up to a sixth longer, and in busy hours too.
_HEADROOM = 1.25
_ADVICE = "use a larger capacity or a shorter ttl"


def check_ttl(ttl: Any) -> float:
    """``ttl`` in seconds."""
    if isinstance(ttl, timedelta):
        ttl = ttl.total_seconds()
    # NumPy counts its timedelta among the integers, whatever its unit.
    if isinstance(ttl, bool | np.timedelta64) or not isinstance(ttl, numbers.Real):
        raise TypeError(f"ttl must be seconds or a datetime.timedelta, not {type(ttl).__name__}")
    if ttl < _SHORTEST_TTL or not ttl <= _LONGEST_TTL:
        raise ValueError(f"ttl must be from {_SHORTEST_TTL} to {_LONGEST_TTL:g} seconds")
    return float(ttl)


class ExpiringBloomFilter(MutableFilter):
    """A Bloom filter that remembers each key for a span of time, whatever the traffic.

    Parameters
    ----------
    capacity : int
        The number of distinct keys that are alive at once, however unevenly they come. Beyond it
        the error rate rises, but nothing expires early.
    error_rate, seed, spelling
        As for :class:`BloomFilter`.
    ttl : float or timedelta
        A key is found for at least so many seconds after its last add, and is gone after 1.2
        times as many. A lookup does not refresh it.
    clock : callable
        Gives the time in seconds.

    Examples
    --------
    >>> now = 0
    >>> f = bloomx.ExpiringBloomFilter(1000, ttl=60, clock=lambda: now)
    >>> f.add("a"), f.add("a")
    (True, False)
    >>> now = 72
    >>> "a" in f
    False
    """

    _KIND = Kind.ExpiringBloomFilter
    _IS_SHAREABLE = True
    _OWN = MutableFilter._OWN | {"_warned_at"}

    _clock: Callable[[], float] = staticmethod(time.time)
    _warned_at = math.inf

    num_cells = field(0, "The number of cells, each of which holds a time.")
    num_hashes = field(1, "The number of cells that each key touches.")
    ttl = Figure(lambda fields: field_to_float(fields[2]), "The seconds that a key surely lives.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        ttl: float | timedelta,
        seed: int = 0,
        clock: Callable[[], float] = time.time,
        spelling: Rules = (),
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling, ttl=check_ttl(ttl)))
        self.clock = clock

    @property
    def clock(self) -> Callable[[], float]:
        """What gives the time. A file holds none: a loaded filter has ``time.time`` until set."""
        return self._clock

    @clock.setter
    def clock(self, clock: Callable[[], float]) -> None:
        if not callable(clock):
            raise TypeError(f"clock must be a function, not {type(clock).__name__}")
        self._clock = clock

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float, ttl: Any = None) -> tuple[int, ...]:
        cells, num_hashes = classic_geometry(math.ceil(capacity * _HEADROOM), error_rate)
        if cells > LINE_CELLS * _MAX_LINES:
            raise ValueError("this passes an ExpiringBloomFilter's limit of 256 GiB")
        return round_up(cells, LINE_CELLS), num_hashes, float_to_field(check_ttl(ttl))

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        cells, num_hashes, ttl = spec.fields
        check_geometry(cells, num_hashes, "num_cells")
        check_ttl(field_to_float(ttl))
        if cells % LINE_CELLS or cells > LINE_CELLS * _MAX_LINES:
            raise ValueError(f"num_cells must be {LINE_CELLS} times a number below 2**32")
        return [512 * (cells // LINE_CELLS), TALLY_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        if max(sections[0].view("<u8")[7::8].max(), read_tally(sections[1])) >= TICK_LIMIT:
            raise ValueError("a time is out of range")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> StampArray:
        cells, num_hashes, ttl = spec.fields
        probes, (lines, tally) = Probes(spec.seed, num_hashes), sections
        return StampArray(probes, lines, tally, cells // LINE_CELLS, field_to_float(ttl))

    def _estimate(self, quick: bool) -> tuple[float, float]:
        stamps, cells = cast(StampArray, self._kernel), self.num_cells
        fill = stamps.share_live(self._clock(), SAMPLE_BYTES // 64 if quick else _MAX_LINES)
        count = sizing.estimated_count(cells, self.num_hashes, round(fill * cells))
        return count, fill**self.num_hashes

    def _check_fill(self) -> None:
        """It drains by itself, so it may overfill again: it warns at most once in a ttl."""
        if abs((now := self._clock()) - self._warned_at) < self.ttl:
            plan_next_check(self)
        elif message := check_overfill(self, type(self).__name__, _ADVICE):
            self._warned_at = now
            schedule_check(self, unmute=True)
            warn(message, CapacityWarning)

    def _clear_sections(self) -> None:
        self._warned_at = math.inf
        super()._clear_sections()
