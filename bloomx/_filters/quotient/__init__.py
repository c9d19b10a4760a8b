"""The quotient filter."""

import math
from collections.abc import Sequence
from typing import Self

from bloomx import _formulas
from bloomx._arguments import MAX_CAPACITY, check_int, check_one_hash_rate
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import FilterFullError, FormatError
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._files.structure import key_type_of
from bloomx._filters.cells import share_in_use
from bloomx._filters.mixins import SupportsCount, SupportsPlus, SupportsRemove
from bloomx._filters.quotient.kernel import QuotientKernel
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import allocate, copy_of, round_up
from bloomx._types import Section

_LOAD = 0.75  # clusters, and so times, grow as 1 / (1 - load)**2
_MIN_SLOTS = 64
_WIDTHS = range(1, 57)
_DAMAGED = "the flags and remainders of the QuotientFilter contradict each other"


def _check_geometry(num_slots: object, remainder_bits: object) -> tuple[int, int]:
    slots = check_int("num_slots", num_slots, _MIN_SLOTS, 2**50)
    width = check_int("remainder_bits", remainder_bits, _WIDTHS[0], _WIDTHS[-1])
    if slots << width >= 2**64:
        raise ValueError(f"{slots:,} slots of {width} bits need more than the 64 bits of a hash")
    return slots, width


def _rate(count: float, num_slots: int, remainder_bits: int) -> float:
    """The chance that one of ``count`` keys has an absent key's home and remainder."""
    return -math.expm1(count * math.log1p(-1 / (num_slots << remainder_bits) - 2**-64))


class QuotientFilter(SupportsRemove, SupportsCount, SupportsPlus):
    """A compact hash table of short hashes: it removes, counts, merges and doubles without keys.

    It is the Pagh-Pagh-Rao reduction on a Cleary-style table. Times are constant on average, not
    in the worst case: those of single keys rise as the table nears full, and around a key with
    thousands of copies. It is a multiset, so ``capacity`` counts insertions. About a third more
    than that fit; then :class:`FilterFullError` is raised, by a merge too, and nothing changes.

    >>> f = bloomx.QuotientFilter(1000)
    >>> f.update(["a", "a", "b"])
    >>> f.remove("a"), f.count("a"), (f + f).count("b")
    (True, 1, 2)
    """

    _KIND = Kind.QuotientFilter
    _PACKED_SECTIONS = 4
    _COUNTS_REPEATS = True

    num_slots = field(0, "The number of slots. Each takes ``remainder_bits + 3`` bits.")
    remainder_bits = field(1, "The bits of a key's hash that its slot holds.")

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        check_one_hash_rate("QuotientFilter", capacity, error_rate)
        num_slots = round_up(math.ceil(capacity / _LOAD), _MIN_SLOTS)
        width = next(bits for bits in _WIDTHS if _rate(capacity, num_slots, bits) <= error_rate)
        return num_slots, width

    @classmethod
    def from_size(
        cls, num_slots: int, remainder_bits: int, *, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of 64 or more slots, one of which always stays empty.

        >>> bloomx.QuotientFilter.from_size(1000, 8).num_slots
        1000
        """
        return cls._from_fields(_check_geometry(num_slots, remainder_bits), seed, spelling)

    def double(self) -> None:
        """Make room for twice the keys, in place, by moving one bit from remainder to address.

        Every answer stays as it was. ``capacity`` doubles, and so does ``error_rate``, which is
        reached when the table has filled again. To allow for ``d`` doublings, divide the first
        ``error_rate`` by ``2**d``.

        >>> f = bloomx.QuotientFilter.from_keys(range(1000), error_rate=0.001)
        >>> f.double()
        >>> f.capacity, f.error_rate, 999 in f
        (2000, 0.002, True)
        """
        with self._writing():
            old = self._spec
            if self.remainder_bits == _WIDTHS[0]:
                raise FilterFullError(
                    "this QuotientFilter cannot double: its remainders are down to one bit. "
                    "Start from a lower error_rate"
                )
            # With one bit left the rate is under a half, so a ceiling above that need not rise.
            rate = old.error_rate
            spec = old._replace(
                fields=(2 * self.num_slots, self.remainder_bits - 1),
                capacity=old.capacity and min(2 * old.capacity, MAX_CAPACITY),
                error_rate=2 * rate if rate and rate < 0.5 else rate,
            )
            sections = tuple(allocate(size) for size in self._section_sizes(spec))
            self._build_kernel(spec, sections).absorb(self._sound_table())
            self._set_contents(spec, sections, key_type_of(self))

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_slots, remainder_bits = spec.fields
        _check_geometry(num_slots, remainder_bits)
        return [num_slots, num_slots, num_slots, num_slots * remainder_bits, TALLY_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        if not cls._build_kernel(spec, sections).is_sound():
            raise ValueError(_DAMAGED)

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> QuotientKernel:
        return QuotientKernel(Probes(spec.seed), sections, *spec.fields)

    def _sound_table(self) -> QuotientKernel:
        """The table, checked, since it may have been loaded with ``verify=False``."""
        table = self._build_kernel(self._spec, self._sections)
        if not table.is_sound():
            raise FormatError(_DAMAGED)
        return table

    def _held(self) -> int:
        return read_tally(self._sections[4])

    def _estimate(self, quick: bool) -> tuple[float, float]:
        held, slots, occupied = self._held(), self.num_slots, self._sections[0]
        # Repeats do not raise the rate, and the homes in use tell how many keys are distinct.
        homes = round(share_in_use(occupied, occupied, slots, quick) * slots)
        distinct = min(held, _formulas.estimated_count(slots, 1, homes))
        return float(held), _rate(distinct, slots, self.remainder_bits)

    def _make_room(self, kernel: Kernel, /) -> None:
        with self._reading():
            if self._held() >= self.num_slots - 1:  # unless another thread has made room
                raise FilterFullError(
                    f"this QuotientFilter is full with {self._held():,} insertions, repeats "
                    "included. Call double(), or remove keys"
                )

    def _check_merge(self, others: Sequence[Self]) -> None:
        count = self._held()
        for other in others:
            other._sound_table()
            count += count if other is self else other._held()
        if count >= self.num_slots:
            raise FilterFullError(
                f"the merged QuotientFilter would hold {count:,} insertions, but it has room for "
                f"{self.num_slots - 1:,}. Call double() on each filter first"
            )

    def _merge_sections(self, other: Self) -> None:
        theirs = other._sections
        if other is self:
            theirs = tuple(copy_of(section) for section in theirs)
        table = self._build_kernel(self._spec, self._sections)
        table.absorb(self._build_kernel(self._spec, theirs))
