"""Schierz's Floom filter, a published negative result."""

from collections.abc import Sequence
from typing import Self

from bloomx import _formulas
from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._files.format import Scheme, Spec
from bloomx._files.geometry import field
from bloomx._filters.cells import BitFilter, check_geometry, classic_geometry
from bloomx._filters.floom.kernel import MAX_REGIONS, FloomBits
from bloomx._filters.schemes import check_scheme
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section


def _check_regions(regions: object) -> int:
    return check_int("regions", regions, 1, MAX_REGIONS)


class FloomFilter(BitFilter):
    """A Bloom filter plus a table of the sets of regions that its keys touch. Not recommended.

    This is a negative result: its author, Schierz (2022), found that a :class:`BloomFilter` of
    the same total size is as accurate or better, and faster. It is here to repeat his experiments,
    whose bits ``scheme="murmur3_32"`` gives exactly. The bits are sized as a BloomFilter's, and
    the table takes ``2**regions`` more.

    >>> f = bloomx.FloomFilter(1000, 0.01, regions=16)
    >>> f.update(range(1000))
    >>> 7 in f, f.nbytes - len(f.bits)
    (True, 8192)
    """

    _KIND = Kind.FloomFilter
    _SCHEMES = (Scheme.murmur2_64a, Scheme.murmur2_32, Scheme.murmur3_32)

    regions = field(2, "The number of regions that the bits are cut into.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        regions: int = 8,
        scheme: str = "murmur2_64a",
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(capacity, error_rate, seed, spelling, regions=regions, scheme=scheme)
        )

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float, regions: int = 8) -> tuple[int, ...]:
        return *classic_geometry(capacity, error_rate), _check_regions(regions)

    @classmethod
    def from_size(
        cls,
        num_bits: int,
        num_hashes: int,
        *,
        seed: int = 0,
        regions: int = 8,
        scheme: str = "murmur2_64a",
        spelling: Rules = (),
    ) -> Self:
        """An empty filter of exactly this geometry. The table comes on top of ``num_bits``.

        >>> bloomx.FloomFilter.from_size(1024, 5, regions=10).nbytes
        256
        """
        fields = *check_geometry(num_bits, num_hashes), _check_regions(regions)
        return cls._from_fields(fields, seed, spelling, scheme)

    @property
    def scheme(self) -> str:
        """The name of the rule that turns a key into bit positions."""
        return self._spec.scheme.name

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes, regions = spec.fields
        check_scheme(spec, *check_geometry(num_bits, num_hashes))
        return [num_bits, 1 << _check_regions(regions)]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        num_bits, num_hashes, regions = spec.fields
        probes = Probes(spec.seed, num_hashes, num_bits, scheme=spec.scheme)
        return FloomBits(probes, sections[0], sections[1], regions)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        count, _ = super()._estimate(quick)
        geometry = self.num_bits, self.num_hashes
        return count, _formulas.floom_error_rate(*geometry, count, regions=self.regions)
