"""A set of hashes that grows as keys come, and shrinks as they expire."""

import math
from collections.abc import Sequence
from typing import Any, cast

from bloomx._arguments import check_int, check_ttl
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import FilterFullError
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.geometry import field
from bloomx._files.structure import key_type_of
from bloomx._filters.expiring import ExpiringBloomFilter, estimate_cells
from bloomx._filters.expiring.base import ExpiringFilter, check_time_fields, check_times
from bloomx._filters.expiring.kernel import GRAIN as CELL_GRAIN
from bloomx._filters.expiring.timed import TIMES_BITS
from bloomx._filters.expiring_set.kernel import CENSUS_BITS, GRAIN, TimedSet
from bloomx._filters.sections import TALLY_BITS
from bloomx._kinds import Kind
from bloomx._memory import MAX_BYTES, allocate, copy_of
from bloomx._types import Section

_BUCKET_BYTES = 64
_MOST_BUCKETS = MAX_BYTES // _BUCKET_BYTES - 16  # the other sections take the rest
_KEYS_PER_BUCKET = 4  # of its 5 slots
_HASH_BITS = 90
_NO_CELLS = 0, 0
_OWN_SECTIONS = 3  # the table, the times and the census; any carried cells follow


def _most_keys(error_rate: float) -> int:
    return math.floor(math.ldexp(error_rate, _HASH_BITS))


def _buckets_for(live: int) -> int:
    """With room for 45% more, which pays for the rebuild."""
    return min(4 * live // 11 + 8, _MOST_BUCKETS)


def _cells_spec(spec: Spec) -> Spec | None:
    """That of the ExpiringBloomFilter whose cells it carries, in the layout without shifts."""
    if spec.fields[:2] == _NO_CELLS:
        return None
    return spec._replace(kind=Kind.ExpiringBloomFilter, fields=spec.fields[:3])


class ExpiringHashSetFilter(ExpiringFilter):
    """A table of hashes that remembers each key for a span of time, and sizes itself.

    It grows as keys come and shrinks as they expire. With n live keys its rate is n / 2**90, and
    under steady or rising traffic a key takes 16 to 24 bytes.

    Parameters
    ----------
    capacity, error_rate
        As for :class:`HashSetFilter`. At a rate of 1e-18 it is full after a billion live keys.
    ttl : float or timedelta
        A key is found for at least so many seconds after its last add, and is gone after 1.05
        times as many. A lookup does not refresh it.
    seed, clock, spelling
        As for :class:`ExpiringBloomFilter`.

    Examples
    --------
    >>> now = 0
    >>> f = bloomx.ExpiringHashSetFilter(100, 1e-9, ttl=60, clock=lambda: now)
    >>> bool(f.add_many(np.arange(100_000)).all()), f.nbytes > 1_000_000
    (True, True)
    >>> now = 63
    >>> f.add(7), f.estimated_count(), f.nbytes < 2000
    (True, 1.0, True)
    """

    _KIND = Kind.ExpiringHashSetFilter
    _CAN_OVERFILL = False

    num_buckets = field(4, "The number of buckets just now. Each has room for five hashes.")

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float, ttl: Any = None) -> tuple[int, ...]:
        if capacity > _most_keys(error_rate):
            raise ValueError(
                f"at a capacity of {capacity:,}, an ExpiringHashSetFilter cannot give an "
                f"error_rate below {1.05 * capacity / 2**_HASH_BITS:.2g}; "  # rounded up
                "ExpiringBloomFilter can"
            )
        buckets = -(-capacity // _KEYS_PER_BUCKET)
        if buckets > _MOST_BUCKETS:
            raise ValueError(f"{capacity:,} keys pass the limit of 1 TiB for one filter")
        return *_NO_CELLS, float_to_field(check_ttl(ttl)), 0, buckets

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        _, _, ttl, _, buckets = spec.fields
        check_int("num_buckets", buckets, 1, _MOST_BUCKETS)
        check_time_fields(spec)
        if spec.capacity is None or spec.error_rate is None:
            raise ValueError("it needs a capacity and an error rate")
        cls._fields_for(spec.capacity, spec.error_rate, field_to_float(ttl))  # as clear() will
        carried = ExpiringBloomFilter._section_bits(cells) if (cells := _cells_spec(spec)) else []
        return [8 * _BUCKET_BYTES * buckets, TIMES_BITS, CENSUS_BITS, *carried]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        check_times(sections[1], GRAIN)
        if cells := _cells_spec(spec):
            ExpiringBloomFilter._check_sections(cells, sections[_OWN_SECTIONS:])
        if not cls._build_kernel(spec, sections).is_sound():
            raise ValueError("its hashes are out of place, or disagree with their census")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> TimedSet:
        assert spec.error_rate is not None
        _, _, ttl, _, buckets = spec.fields
        own, carried, cells = sections[:_OWN_SECTIONS], sections[_OWN_SECTIONS:], _cells_spec(spec)
        stamps = ExpiringBloomFilter._build_kernel(cells, carried) if cells else None
        limit = min(buckets * _KEYS_PER_BUCKET, _most_keys(spec.error_rate))
        probes = Probes(spec.seed, 2)
        return TimedSet(probes, tuple(own), buckets, limit, field_to_float(ttl), stamps)

    def _make_room(self, kernel: Kernel, /) -> None:
        self._resize()

    def _resize(self) -> None:
        """Shrink if most keys have expired, as an add would; or grow, if one found it full."""
        with self._writing():
            self._follow_clock()
            table = cast(TimedSet, self._kernel)
            live = table.count_live(table.tick_for(None))
            if not table.is_stale():
                if not table.is_full:
                    return
                self._require_room(live)
            self._rebuild(_buckets_for(live), table.needs_cells())

    def _require_room(self, live: int) -> None:
        assert self.error_rate is not None
        if live >= min(_most_keys(self.error_rate), _KEYS_PER_BUCKET * _MOST_BUCKETS):
            raise FilterFullError(
                f"this ExpiringHashSetFilter is full with {live:,} keys: more would pass its "
                "error_rate or 1 TiB. An ExpiringBloomFilter can give lower rates"
            )

    def _rebuild(self, buckets: int, keeps_cells: bool) -> None:
        fields, (_, times, census, *carried) = self._spec.fields, self._sections
        cells = fields[:2] if keeps_cells else _NO_CELLS
        spec = self._spec._replace(fields=(*cells, *fields[2:4], buckets))
        # A copy, as the times of a loaded filter would keep all of its old memory.
        sections = allocate(_BUCKET_BYTES * buckets), copy_of(times), allocate(len(census))
        kept = (*sections, *carried) if keeps_cells else sections
        self._build_kernel(spec, kept).take_over(self, spec, kept)

    def _clear_sections(self) -> None:
        assert self.capacity is not None and self.error_rate is not None
        buckets = self._fields_for(self.capacity, self.error_rate, self.ttl)[4]
        self._create(self._spec._replace(fields=(*_NO_CELLS, *self._spec.fields[2:4], buckets)))

    def _live_at(self, reading: float | None, quick: bool) -> tuple[float, float]:
        table = cast(TimedSet, self._kernel)
        live, count, rate = table.count_live(tick := table.tick_for(reading)), 0.0, 0.0
        if table.cells is not None:
            count, rate = estimate_cells(table.cells, self._spec, tick >> CELL_GRAIN - GRAIN, quick)
        return count + live, min(rate + live / 2**_HASH_BITS, 1)

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        return f"{self.nbytes:,} bytes, {count:,.0f} keys, error rate {rate:.2g}"


def growing_from(fixed: ExpiringBloomFilter) -> ExpiringHashSetFilter:
    """A filter that goes on where this one is, and keeps a copy of its cells until they expire."""
    with fixed._reading():
        (lines, old_times), key_type = map(copy_of, fixed._sections), key_type_of(fixed)
        fields = *fixed._spec.fields[:3], int(fixed._clock_is_own()), _buckets_for(0)
    spec = fixed._spec._replace(kind=Kind.ExpiringHashSetFilter, fields=fields)
    table, times, census = map(allocate, ExpiringHashSetFilter._section_sizes(spec)[:_OWN_SECTIONS])
    times[: len(old_times)] = old_times
    times.view("<u8")[0] <<= CELL_GRAIN - GRAIN
    sections = table, times, census, lines, old_times[: TALLY_BITS // 8]
    made = ExpiringHashSetFilter._from_parts(spec, sections, key_type)
    vars(made).update(fixed._extra_attributes())
    return made


def drop_expired(filter: ExpiringHashSetFilter) -> None:
    """Before a save, as only an add would otherwise shrink it."""
    filter._resize()
