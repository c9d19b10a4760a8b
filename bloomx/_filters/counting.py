"""The counting Bloom filter."""

from collections.abc import Sequence
from typing import Self

from bloomx._arguments import check_int
from bloomx._core import CounterArray
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._files.structure import add_key_type, key_type_of
from bloomx._filters.bloom import BloomFilter
from bloomx._filters.cell_sums import add_cells, cells_to_bits
from bloomx._filters.cells import CellFilter, check_geometry, classic_geometry
from bloomx._filters.mixins import SupportsCount, SupportsPlus, SupportsRemove
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section


def _check_counter_bits(counter_bits: object) -> int:
    bits = check_int("counter_bits", counter_bits, 0, 2**63)
    if bits not in (4, 8, 16, 32):
        raise ValueError(f"counter_bits must be 4, 8, 16 or 32, not {bits}")
    return bits


class CountingBloomFilter(CellFilter, SupportsRemove, SupportsCount, SupportsPlus):
    """A Bloom filter with a small counter in place of each bit, so that keys can be removed.

    It is a multiset: a key that was added twice must be removed twice. A counter that reaches
    its maximum (15 for 4 bits) stays there for good, so no key is ever lost to an overflow.

    Parameters
    ----------
    capacity, error_rate, seed
        As for :class:`BloomFilter`.
    counter_bits : {4, 8, 16, 32}
        Wider counters count further, in that much more memory.

    Examples
    --------
    >>> f = bloomx.CountingBloomFilter(1000)
    >>> f.update(["a", "a", "b"])
    >>> f.remove("a"), f.count("a")
    (True, 1)
    """

    _KIND = Kind.CountingBloomFilter
    _COUNTS_REPEATS = _IS_SHAREABLE = True

    num_counters = field(0, "The number of counters.")
    counter_bits = field(2, "The bits in each counter.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        counter_bits: int = 4,
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(capacity, error_rate, seed, spelling, counter_bits=counter_bits)
        )

    @classmethod
    def _fields_for(
        cls, capacity: int, error_rate: float, counter_bits: int = 4
    ) -> tuple[int, ...]:
        return (*classic_geometry(capacity, error_rate), _check_counter_bits(counter_bits))

    @classmethod
    def from_size(
        cls,
        num_counters: int,
        num_hashes: int,
        *,
        seed: int = 0,
        counter_bits: int = 4,
        spelling: Rules = (),
    ) -> Self:
        """An empty filter of exactly this geometry.

        >>> bloomx.CountingBloomFilter.from_size(1024, 3).nbytes
        512
        """
        geometry = check_geometry(num_counters, num_hashes, "num_counters")
        fields = (*geometry, _check_counter_bits(counter_bits))
        return cls._from_fields(fields, seed, spelling)

    def to_bloom_filter(self) -> BloomFilter:
        """The same answers in a fraction of the memory: a bit for each counter that is not zero.

        >>> f = bloomx.CountingBloomFilter.from_keys(["a", "b"])
        >>> f.to_bloom_filter() == bloomx.BloomFilter.from_keys(["a", "b"])
        True
        """
        fields = (self.num_counters, self.num_hashes, 0)
        bits = BloomFilter._from_spec(self._spec._replace(kind=Kind.BloomFilter, fields=fields))
        with self._reading():
            cells_to_bits(bits._sections[0], self._sections[0], self.counter_bits)
            add_key_type(bits, key_type_of(self))
        return bits

    @property
    def _cell_bits(self) -> int:
        return self._spec.fields[2]

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_counters, num_hashes, counter_bits = spec.fields
        check_geometry(num_counters, num_hashes, "num_counters")
        return [num_counters * _check_counter_bits(counter_bits)]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        num_counters, num_hashes, counter_bits = spec.fields
        return CounterArray(Probes(spec.seed, num_hashes, num_counters), sections[0], counter_bits)

    def _merge_sections(self, other: Self) -> None:
        add_cells(self._sections[0], other._sections[0], self.counter_bits)
