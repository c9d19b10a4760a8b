"""What the kinds share that spread k probes over m cells: geometry, estimates, bit operations."""

import math
from typing import Self

import numpy as np

from bloomx import _formulas
from bloomx._arguments import check_int
from bloomx._engine.probes import MAX_HASHES
from bloomx._files.geometry import field
from bloomx._files.structure import add_key_type, key_type_of
from bloomx._filters.cell_sums import count_cells
from bloomx._filters.mixins import SupportsOr
from bloomx._filters.mutable import MutableFilter
from bloomx._memory import MAX_BYTES, round_up
from bloomx._types import Section

SAMPLE_BYTES = 1 << 18


def check_geometry(cells: object, num_hashes: object, name: str = "num_bits") -> tuple[int, int]:
    return (
        check_int(name, cells, 1, 8 * MAX_BYTES),
        check_int("num_hashes", num_hashes, 1, MAX_HASHES),
    )


def classic_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
    """Cells and hashes that make ``error_rate`` a ceiling for the classic probe rule."""
    cells, num_hashes = _formulas.strict_size(capacity, error_rate)
    if num_hashes > MAX_HASHES:
        raise ValueError(f"error_rate {error_rate} needs more than {MAX_HASHES} hashes")
    if cells > 8 * MAX_BYTES:
        raise ValueError(f"{capacity:,} keys at this rate pass the limit of 1 TiB for one filter")
    # The formula takes probes as independent, which flatters tiny filters; k more cells mend it.
    return round_up(cells + num_hashes, 64), num_hashes


def share_in_use(
    first: Section, second: Section, cells: int, quick: bool, cell_bits: int = 1
) -> float:
    """The share of cells that are not zero in either section; by a sample, if ``quick``."""
    size = min(len(first), SAMPLE_BYTES) if quick else len(first)
    used = count_cells(first[:size], second[:size], cell_bits)
    return min(used / min(cells, 8 * size // cell_bits), 1.0)


class CellFilter(MutableFilter):
    """Fields 0 and 1 are the numbers of cells and hashes, and section 0 holds the cells."""

    num_hashes = field(1, "The number of cells that each key touches.")

    @property
    def _cell_bits(self) -> int:
        """The bits in a cell: 1, 4, 8, 16, 32 or 64."""
        return 1

    def _fill(self, quick: bool, other: "CellFilter | None" = None) -> float:
        """The share of cells in use, here or in ``other``."""
        ours, theirs = self._sections[0], (self if other is None else other)._sections[0]
        return share_in_use(ours, theirs, self._spec.fields[0], quick, self._cell_bits)

    def _count_at(self, fill: float) -> float:
        """The number of distinct keys that is expected to give this fill."""
        cells = self._spec.fields[0]
        return _formulas.estimated_count(cells, self.num_hashes, round(fill * cells))

    def _estimate(self, quick: bool) -> tuple[float, float]:
        fill = self._fill(quick)
        return self._count_at(fill), fill**self.num_hashes

    def estimated_jaccard(self, other: Self) -> float:
        """The keys in both filters as a share of the keys in either, corrected for chance.

        Two empty filters give 1. If together they fill every cell, the answer is NaN.

        >>> a, b = bloomx.BloomFilter(10_000), bloomx.BloomFilter(10_000)
        >>> a.update(range(0, 6000)); b.update(range(2000, 8000))
        >>> round(a.estimated_jaccard(b), 1)
        0.5
        """
        self._require_compatible(other)
        with self._reading(other):
            union = self._count_at(self._fill(False, other))
            total = self._count_at(self._fill(False)) + self._count_at(other._fill(False))
        if math.isinf(union):
            return math.nan
        return min(max(total - union, 0.0) / union, 1.0) if union else 1.0


class OneBitCells(CellFilter):
    """Each cell is a bit."""

    num_bits = field(0, "The number of bits that probes fall on.")

    @property
    def bits(self) -> Section:
        """A read-only view of the bits: bit i is bit ``i % 8`` of byte ``i // 8``."""
        with self._reading():
            used = self._sections[0][: -(-self._spec.fields[0] // 8)]
        return np.frombuffer(used.data.toreadonly(), np.uint8)


class BitFilter(OneBitCells, SupportsOr):
    """``|`` and ``&`` combine its sections bit by bit."""

    def _merge_sections(self, other: Self) -> None:
        for ours, theirs in zip(self._sections, other._sections, strict=True):
            np.bitwise_or(ours, theirs, out=ours)

    def __and__(self, other: Self) -> Self:
        return self._combined("_intersect", other, in_place=False)

    def __iand__(self, other: Self) -> Self:
        return self._combined("_intersect", other, in_place=True)

    def _intersect(self, other: Self) -> None:
        with self._writing(other):
            add_key_type(self, key_type_of(other))
            for ours, theirs in zip(self._sections, other._sections, strict=True):
                np.bitwise_and(ours, theirs, out=ours)
