"""The variable-increment counting Bloom filter."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._filters.cells import SAMPLE_BYTES, CellFilter, check_geometry
from bloomx._filters.mixins import SupportsCount, SupportsPlus, SupportsRemove
from bloomx._filters.variable_increment.kernel import IncrementKernel, add_counters, histogram
from bloomx._filters.variable_increment.sums import increment_sums
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import round_up
from bloomx._types import Counts, Section

_DEFAULT_INCREMENTS = (8, 12, 14, 15)
_MAX_INCREMENT = 4095
_MAX_INCREMENTS = 2048  # each is a field of the header
_MAX_COUNTER_BITS = 16
_HEADROOM_BITS = 4  # a counter holds 16 of the largest increment, as in the paper


def _check_counters(increments: object, counter_bits: object) -> tuple[int, ...]:
    """The width of a counter, then the increments in rising order."""
    if isinstance(increments, str | bytes) or not isinstance(increments, Iterable):
        raise TypeError(f"increments must be a set of numbers, not {type(increments).__name__}")
    given = list(itertools.islice(increments, _MAX_INCREMENTS + 1))
    if not 1 <= len(given) <= _MAX_INCREMENTS:
        raise ValueError(f"there must be from 1 to {_MAX_INCREMENTS:,} increments")
    chosen = sorted({check_int("an increment", value, 1, _MAX_INCREMENT) for value in given})
    needed = chosen[-1].bit_length()
    if counter_bits is None:
        return needed + _HEADROOM_BITS, *chosen
    return check_int("counter_bits", counter_bits, max(needed + 1, 4), _MAX_COUNTER_BITS), *chosen


class VariableIncrementBloomFilter(CellFilter, SupportsRemove, SupportsCount, SupportsPlus):
    """A counting filter in a third less memory (Rottenstreich, Kanizo and Keslassy).

    Each probe adds one of the ``increments``, chosen by its hash, and passes only if that increment
    can be part of the counter's sum. Any set of whole numbers from 1 to 4095 works, such as
    ``range(4, 8)``. ``counter_bits`` is by default 4 more than the largest of them needs.

    It is a multiset: a key that was added twice must be removed twice. A counter that reaches its
    maximum stays there for good and passes every probe, so no key is ever lost to an overflow.

    >>> f = bloomx.VariableIncrementBloomFilter(1000)
    >>> f.update(["a", "a", "b"])
    >>> f.remove("a"), f.count("a"), f.increments
    (True, 1, (8, 12, 14, 15))
    """

    _KIND = Kind.VariableIncrementBloomFilter
    _PACKED_SECTIONS = 1
    _COUNTS_REPEATS = True

    num_counters = field(0, "The number of counters.")
    counter_bits = field(2, "The bits in each counter.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        increments: Iterable[int] = _DEFAULT_INCREMENTS,
        counter_bits: int | None = None,
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(
                capacity,
                error_rate,
                seed,
                spelling,
                increments=increments,
                counter_bits=counter_bits,
            )
        )

    @classmethod
    def _fields_for(
        cls,
        capacity: int,
        error_rate: float,
        increments: Iterable[int] = _DEFAULT_INCREMENTS,
        counter_bits: int | None = None,
    ) -> tuple[int, ...]:
        counters = _check_counters(increments, counter_bits)
        sums = increment_sums(counters[1:], counters[0])
        size, num_hashes = sums.smallest_geometry(capacity, error_rate)
        # The formula takes probes as independent, which flatters tiny filters; k more mend it.
        return (round_up(size + num_hashes, 64), num_hashes, *counters)

    @classmethod
    def from_size(
        cls,
        num_counters: int,
        num_hashes: int,
        *,
        seed: int = 0,
        increments: Iterable[int] = _DEFAULT_INCREMENTS,
        counter_bits: int | None = None,
        spelling: Rules = (),
    ) -> Self:
        """An empty filter of exactly this geometry.

        >>> f = bloomx.VariableIncrementBloomFilter.from_size(1000, 5, increments=range(4, 8))
        >>> f.counter_bits
        7
        """
        geometry = check_geometry(num_counters, num_hashes, "num_counters")
        fields = (*geometry, *_check_counters(increments, counter_bits))
        return cls._from_fields(fields, seed, spelling)

    @property
    def increments(self) -> tuple[int, ...]:
        """What a probe may add to its counter, in rising order."""
        return self._spec.fields[3:]

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_counters, num_hashes, counter_bits, *increments = spec.fields
        check_geometry(num_counters, num_hashes, "num_counters")
        if _check_counters(increments, counter_bits) != spec.fields[2:]:
            raise ValueError("the increments are not in rising order")
        return [num_counters * counter_bits]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        num_counters, _, counter_bits = spec.fields[:3]
        super()._check_sections(spec, sections)
        seen = histogram(sections[0], sections[0], num_counters, counter_bits)
        reachable = increment_sums(spec.fields[3:], counter_bits).reachable
        if seen[:-1][reachable[:-1] == 0].any():
            raise ValueError("a counter is no sum of the increments")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        num_counters, num_hashes, counter_bits = spec.fields[:3]
        probes, increments = Probes(spec.seed, num_hashes), spec.fields[3:]
        reachable = increment_sums(increments, counter_bits).reachable
        return IncrementKernel(
            probes, sections[0], num_counters, counter_bits, increments, reachable
        )

    def _compatibility(self) -> dict[str, object]:
        return {**super()._compatibility(), "increments": self.increments}

    def _histogram(self, quick: bool, other: CellFilter) -> Counts:
        count = min(self.num_counters, SAMPLE_BYTES // 4) if quick else self.num_counters
        return histogram(self._sections[0], other._sections[0], count, self.counter_bits)

    def _fill(self, quick: bool, other: CellFilter | None = None) -> float:
        seen = self._histogram(quick, self if other is None else other)
        return float(1 - seen[0] / seen.sum())

    def _estimate(self, quick: bool) -> tuple[float, float]:
        seen = self._histogram(quick, self)
        shares = seen / seen.sum()
        # The sum counts insertions, until saturation makes the share in use the better guide.
        total = float((shares * np.arange(len(shares))).sum()) * self.num_counters
        count = total / (self.num_hashes * sum(self.increments) / len(self.increments))
        if seen[-1]:
            count = max(count, self._count_at(float(1 - shares[0])))
        passing = shares * increment_sums(self.increments, self.counter_bits).pass_by_value
        return count, min(float(passing.sum()), 1.0) ** self.num_hashes

    def _merge_sections(self, other: Self) -> None:
        add_counters(self._sections[0], other._sections[0], self.num_counters, self.counter_bits)
