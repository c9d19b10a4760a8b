"""The partitioned Bloom filter."""

from collections.abc import Sequence
from typing import Self

from bloomx import _formulas
from bloomx._core import BitArray
from bloomx._engine.probes import MAX_HASHES, Probes
from bloomx._files.format import Spec
from bloomx._files.geometry import Figure
from bloomx._filters.cells import BitFilter, CellFilter, check_geometry
from bloomx._filters.sections import check_unused_bits
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section


def partitioned_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
    num_bits, num_hashes = _formulas.partitioned_size(capacity, error_rate)
    if num_hashes > MAX_HASHES:
        raise ValueError(f"error_rate {error_rate} needs more than {MAX_HASHES} hashes")
    return num_bits, num_hashes


def check_slices(num_bits: object, num_hashes: object) -> tuple[int, int]:
    num_bits, num_hashes = check_geometry(num_bits, num_hashes)
    if num_bits < num_hashes:
        raise ValueError(f"num_bits must be at least num_hashes, {num_hashes}, not {num_bits}")
    return num_bits, num_hashes


def sliced_bits(seed: int, num_bits: int, num_hashes: int, section: Section) -> BitArray:
    return BitArray(Probes(seed, num_hashes, num_bits // num_hashes, sliced=True), section)


class PartitionedBloomFilter(BitFilter):
    """A Bloom filter cut into one slice for each hash, so that a key's probes never coincide.

    Its size and speed are close to :class:`BloomFilter`'s, and the formula for its rate is exact
    however small it is.

    >>> f = bloomx.PartitionedBloomFilter(1000, 0.001)
    >>> f.add("a"), "a" in f
    (True, True)
    >>> f.num_hashes, f.slice_bits
    (10, 1439)
    """

    _KIND = Kind.PartitionedBloomFilter
    _WRITES_THROUGH = _IS_SHAREABLE = True

    slice_bits = Figure(
        lambda fields: fields[0] // fields[1],
        "The bits in each slice. Slice i starts at bit ``i * slice_bits``.",
    )

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        return partitioned_geometry(capacity, error_rate)

    @classmethod
    def from_size(
        cls, num_bits: int, num_hashes: int, *, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of exactly this geometry. Bits left over after the slices stay unused.

        >>> bloomx.PartitionedBloomFilter.from_size(1000, 3).slice_bits
        333
        """
        return cls._from_fields(check_slices(num_bits, num_hashes), seed, spelling)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes = spec.fields
        return [check_slices(num_bits, num_hashes)[0]]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        num_bits, num_hashes = spec.fields
        check_unused_bits(sections, [num_bits - num_bits % num_hashes])

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> BitArray:
        num_bits, num_hashes = spec.fields
        return sliced_bits(spec.seed, num_bits, num_hashes, sections[0])

    def _fill(self, quick: bool, other: CellFilter | None = None) -> float:
        in_slices = self.slice_bits * self.num_hashes / self.num_bits
        return min(super()._fill(quick, other) / in_slices, 1.0)

    def _count_at(self, fill: float) -> float:
        return _formulas.estimated_count(self.slice_bits, 1, round(fill * self.slice_bits))
