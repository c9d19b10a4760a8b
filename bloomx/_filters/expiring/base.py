"""What the kinds whose keys expire have in common: a ttl, a clock, and the record of its steps.

In each of them fields 2 and 3 are the ttl and whether the clock is the user's own, and section 1
holds the times of timed.pyx.
"""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, TypeAlias, cast

from bloomx._arguments import check_ttl
from bloomx._engine.locking import Hold
from bloomx._errors import FilterAccessError, IncompatibleFiltersError
from bloomx._files.format import Spec, field_to_float
from bloomx._files.geometry import Figure
from bloomx._files.structure import is_shared
from bloomx._filters.expiring.timed import INSTANT_LIMIT, TimedKernel
from bloomx._filters.mutable import MutableFilter
from bloomx._keys.spelling import Rules
from bloomx._types import Keys, Mask, Section

Clock: TypeAlias = Callable[[], float]

_DEFAULT_CLOCK = time.time
_CLOCKS = "the default clock, time.time", "a clock of its own"


def check_time_fields(spec: Spec) -> None:
    check_ttl(field_to_float(spec.fields[2]))
    if has_own_clock(spec) and spec.fields[3] != 1:
        raise ValueError("its record of the clock is unknown")


def check_times(times: Section, grain: int) -> None:
    latest, *shifts = times.view("<u8").tolist()
    if max([latest << grain, *shifts]) >= INSTANT_LIMIT:
        raise ValueError("a time is out of range")


def has_own_clock(spec: Spec) -> bool | None:
    """None for the first layout of an ExpiringBloomFilter, which does not say."""
    return bool(spec.fields[3]) if len(spec.fields) > 3 else None


def require_clock(spec: Spec, is_own: bool, name: str) -> None:
    """All who share a file must agree on the time."""
    if (recorded := has_own_clock(spec)) not in (None, is_own):
        raise IncompatibleFiltersError(
            f"{name} was made with {_CLOCKS[bool(recorded)]}, and another would expire its keys at "
            "the wrong time: open it with a template that has the same clock"
        )


class _ClockUntilSet:
    """The ``_clock`` of a loaded filter. A fork could inherit the lock of a cached_property."""

    def __get__(self, filter: "ExpiringFilter | None", owner: object = None) -> Clock:
        if filter is None:
            return self  # type: ignore[return-value]
        if has_own_clock(filter._spec):
            raise FilterAccessError(
                f"this {type(filter).__name__} was made with {_CLOCKS[True]}, which a file cannot "
                "hold: after loading it in Python, set its .clock to the same one"
            )
        return cast(Clock, vars(filter).setdefault("_clock", _DEFAULT_CLOCK))


class ExpiringFilter(MutableFilter):
    """The base of the kinds that forget a key some time after its last add."""

    _EXPIRES = True

    _clock = _ClockUntilSet()

    ttl = Figure(lambda fields: field_to_float(fields[2]), "The seconds that a key surely lives.")

    if TYPE_CHECKING:  # compiled, in inserts.pyx

        def add(self, key: object, /, *, refresh: bool = True) -> bool: ...
        def add_many(
            self, keys: Keys, *, refresh: bool = True, threads: int | None = None
        ) -> Mask: ...

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        ttl: float | timedelta,
        seed: int = 0,
        clock: Clock = time.time,
        spelling: Rules = (),
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling, ttl=check_ttl(ttl)))
        self.clock = clock

    @property
    def clock(self) -> Clock:
        """What gives the time. A file holds none, so set any but the default after loading."""
        return self._clock

    @clock.setter
    def clock(self, clock: Clock) -> None:
        if not callable(clock):
            raise TypeError(f"clock must be a function, not {type(clock).__name__}")
        is_own = clock is not _DEFAULT_CLOCK
        if is_shared(self):
            require_clock(self._spec, is_own, "this shared file")
        elif has_own_clock(self._spec) == (not is_own):
            with Hold(write=self):
                if not is_own:
                    self._refuse_to_lose_all()
                fields = self._spec.fields
                self._spec = self._spec._replace(fields=(*fields[:3], int(is_own), *fields[4:]))
        self._clock = clock

    def _refuse_to_lose_all(self) -> None:
        self._require_access(False)
        if self._live_at(None, False)[0] and not self._live_at(_DEFAULT_CLOCK(), False)[0]:
            raise IncompatibleFiltersError(
                f"this {type(self).__name__} was filled by {_CLOCKS[True]}, and by time.time all "
                "its keys would have expired: set the clock that it was made with, or clear() it"
            )

    def _clock_is_own(self) -> bool:
        if "_clock" in vars(self):
            return self._clock is not _DEFAULT_CLOCK
        return bool(has_own_clock(self._spec))

    def _live_at(self, reading: float | None, quick: bool) -> tuple[float, float]:
        """What ``_estimate`` gives at a reading of the clock, or for None at the latest add."""
        raise NotImplementedError

    def _estimate(self, quick: bool) -> tuple[float, float]:
        """A loaded filter that awaits its clock can still describe itself."""
        awaits_clock = has_own_clock(self._spec) and "_clock" not in vars(self)
        return self._live_at(None if awaits_clock else self._clock(), quick)

    def _follow_clock(self) -> None:
        """The write lock is held."""
        cast(TimedKernel, self._kernel).follow(self._clock())
