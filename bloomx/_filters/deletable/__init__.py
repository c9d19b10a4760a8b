"""The deletable Bloom filter of Rothenberg et al."""

import bisect
from collections.abc import Sequence
from typing import Self

from bloomx import _formulas
from bloomx._arguments import check_fraction, check_int
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._filters.cells import OneBitCells, check_geometry, classic_geometry
from bloomx._filters.deletable.kernel import DeletableBits
from bloomx._filters.mixins import SupportsOr, SupportsRemove
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section


def _check_fields(num_bits: object, num_hashes: object, regions: object) -> tuple[int, int, int]:
    num_bits, num_hashes = check_geometry(num_bits, num_hashes)
    return num_bits, num_hashes, check_int("regions", regions, 1, num_bits)


def _fewest_regions(num_bits: int, num_hashes: int, capacity: int, deletability: float) -> int:
    def too_coarse(region_bits: int) -> bool:
        regions = -(-num_bits // region_bits)
        return (
            _formulas.deletability(num_bits, num_hashes, capacity, regions=regions) < deletability
        )

    widest = bisect.bisect_left(range(1, num_bits + 1), True, key=too_coarse)
    return -(-num_bits // max(widest, 1))


class DeletableBloomFilter(OneBitCells, SupportsRemove, SupportsOr):
    """A Bloom filter from which most keys can be removed, in far less memory than counters take.

    The bits are cut into regions, each with a flag for "two probes met here". A removal clears
    the key's bits in regions without that flag; a key that has no such bit stays. There are as
    few regions as let the share ``deletability`` of the keys be removed at capacity.

    Flags are never cleared, so the share falls as keys come and go, and a key that is added
    twice stays for good.

    >>> f = bloomx.DeletableBloomFilter(10_000, deletability=0.9)
    >>> f.update(range(10_000))
    >>> bool(f.remove_many(range(10_000)).mean() > 0.9)
    True
    """

    _KIND = Kind.DeletableBloomFilter

    regions = field(2, "The number of regions, each of ``ceil(num_bits / regions)`` bits.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        deletability: float = 0.9,
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(capacity, error_rate, seed, spelling, deletability=deletability)
        )

    @classmethod
    def _fields_for(
        cls, capacity: int, error_rate: float, deletability: float = 0.9
    ) -> tuple[int, ...]:
        deletability = check_fraction("deletability", deletability)
        # Even with a region for each bit, a key stays if the others make it a false positive.
        num_bits, num_hashes = classic_geometry(capacity, min(error_rate, 1 - deletability))
        regions = _fewest_regions(num_bits, num_hashes, capacity, deletability)
        return num_bits, num_hashes, regions

    @classmethod
    def from_size(
        cls, num_bits: int, num_hashes: int, *, regions: int, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of exactly this geometry. The flags come on top of ``num_bits``.

        >>> bloomx.DeletableBloomFilter.from_size(1024, 5, regions=256).nbytes
        160
        """
        return cls._from_fields(_check_fields(num_bits, num_hashes, regions), seed, spelling)

    @property
    def deletability(self) -> float | None:
        """The predicted share of keys that can be removed at capacity; None without a capacity."""
        if self.capacity is None:
            return None
        geometry = self.num_bits, self.num_hashes
        return _formulas.deletability(*geometry, self.capacity, regions=self.regions)

    def remove(self, key: object, /) -> bool:
        """Try to take out a key that was added. True means that it is gone.

        False means that it was absent, or that it stays because all its regions are flagged.
        Removing a key that was never added can remove another key.

        >>> f = bloomx.DeletableBloomFilter(100)
        >>> f.update(["once", "twice", "twice"])
        >>> f.remove("once"), f.remove("twice")
        (True, False)
        """
        return super().remove(key)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes, regions = spec.fields
        _check_fields(num_bits, num_hashes, regions)
        return [num_bits, regions]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> DeletableBits:
        num_bits, num_hashes, regions = spec.fields
        probes = Probes(spec.seed, num_hashes, num_bits)
        return DeletableBits(probes, sections[0], sections[1], -(-num_bits // regions))

    def _merge_sections(self, other: Self) -> None:
        # Flags go first: after Ctrl-C, a shared bit without its flag could lose a key.
        bits, flags = self._sections
        self._build_kernel(self._spec, self._sections).flag_common(other._sections[0])
        flags |= other._sections[1]
        bits |= other._sections[0]
