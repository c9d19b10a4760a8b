"""A Bloom filter whose keys expire by the clock."""

import math
from collections.abc import Sequence
from typing import Any, cast

from bloomx import _formulas
from bloomx._arguments import check_ttl
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import CapacityWarning, warn
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.geometry import field, remembered
from bloomx._files.structure import is_shared
from bloomx._filters.cells import SAMPLE_BYTES, check_geometry, classic_geometry
from bloomx._filters.expiring.base import (
    ExpiringFilter,
    check_time_fields,
    check_times,
    has_own_clock,
)
from bloomx._filters.expiring.kernel import GRAIN, LINE_CELLS, StampArray
from bloomx._filters.expiring.timed import INSTANT_LIMIT, TIMES_BITS
from bloomx._filters.mutable import check_overfill, plan_next_check, schedule_check
from bloomx._filters.sections import TALLY_BITS
from bloomx._kinds import Kind
from bloomx._memory import allocate, round_up
from bloomx._types import Section

_MAX_LINES = 2**32 - 1
# Keys linger beyond their ttl, so a full burst may still be there when the next one comes.
_SPANS_ALIVE = 2
_ADVICE = "use a larger capacity or a shorter ttl"


@remembered
def _room_in(cells: int, error_rate: float) -> int:
    return _formulas.strict_capacity(cells, error_rate)


def estimate_cells(stamps: StampArray, spec: Spec, tick: int, quick: bool) -> tuple[float, float]:
    """The number of live keys, and the error rate."""
    cells, num_hashes = spec.fields[:2]
    fill = stamps.share_live(tick, SAMPLE_BYTES // 64 if quick else _MAX_LINES)
    return _formulas.estimated_count(cells, num_hashes, round(fill * cells)), fill**num_hashes


class ExpiringBloomFilter(ExpiringFilter):
    """A Bloom filter that remembers each key for a span of time, whatever the traffic.

    Parameters
    ----------
    capacity : int
        The most distinct keys that any one ``ttl`` brings, however unevenly they come. Beyond it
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
    _OWN = ExpiringFilter._OWN | {"_warned_at"}

    _warned_at = math.inf

    num_cells = field(0, "The number of cells, each of which holds a time.")
    num_hashes = field(1, "The number of cells that each key touches.")

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float, ttl: Any = None) -> tuple[int, ...]:
        cells, num_hashes = classic_geometry(_SPANS_ALIVE * capacity, error_rate)
        if cells > LINE_CELLS * _MAX_LINES:
            raise ValueError("this passes an ExpiringBloomFilter's limit of 256 GiB")
        return round_up(cells, LINE_CELLS), num_hashes, float_to_field(check_ttl(ttl)), 0

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        if len(spec.fields) not in (3, 4):
            raise ValueError("it must have three or four fields")
        cells, _ = check_geometry(spec.fields[0], spec.fields[1], "num_cells")
        check_time_fields(spec)
        if cells % LINE_CELLS or cells > LINE_CELLS * _MAX_LINES:
            raise ValueError(f"num_cells must be {LINE_CELLS} times a number below 2**32")
        is_first_layout = has_own_clock(spec) is None
        return [512 * (cells // LINE_CELLS), TALLY_BITS if is_first_layout else TIMES_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        check_times(sections[1], GRAIN)
        if sections[0].view("<u8")[7::8].max() >= INSTANT_LIMIT >> GRAIN:
            raise ValueError("a time is out of range")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> StampArray:
        cells, num_hashes, ttl = spec.fields[:3]
        probes, (lines, times) = Probes(spec.seed, num_hashes), sections
        return StampArray(probes, lines, times, cells // LINE_CELLS, field_to_float(ttl))

    def _live_at(self, reading: float | None, quick: bool) -> tuple[float, float]:
        stamps = cast(StampArray, self._kernel)
        return estimate_cells(stamps, self._spec, stamps.tick_for(reading), quick)

    def _make_room(self, kernel: Kernel, /) -> None:
        """It stops only when the clock has stepped."""
        with self._writing():
            if has_own_clock(self._spec) is None and not is_shared(self):
                self._leave_first_layout()
            self._follow_clock()

    def _leave_first_layout(self) -> None:
        """That has no room to record a step."""
        spec = self._spec._replace(fields=(*self._spec.fields, int(self._clock_is_own())))
        (lines, tally), times = self._sections, allocate(TIMES_BITS // 8)
        times[: len(tally)] = tally
        kernel = self._build_kernel(spec, (lines, times))
        self._spec, self._sections, self._kernel = spec, (lines, times), kernel

    def _planned_keys(self) -> int | None:
        """How many may be alive at once. A stored filter may have fewer cells than a new one."""
        if self.capacity is None or self.error_rate is None:
            return None
        return max(self.capacity, _room_in(self.num_cells, self.error_rate))

    def _check_fill(self) -> None:
        """It drains by itself, so it may overfill again: it warns at most once in a ttl."""
        if abs((now := self._clock()) - self._warned_at) < self.ttl:
            plan_next_check(self)
        elif message := check_overfill(self, type(self).__name__, _ADVICE, self._planned_keys()):
            self._warned_at = now
            schedule_check(self, unmute=True)
            warn(message, CapacityWarning)

    def _clear_sections(self) -> None:
        self._warned_at = math.inf
        super()._clear_sections()
