"""What the kinds share that are a row of Bloom filters, of which only the newest takes keys."""

from collections.abc import Sequence

from bloomx._files.format import Spec
from bloomx._filters.base import MutableFilter
from bloomx._filters.cell_sums import count_cells
from bloomx._filters.cells import SAMPLE_BYTES, cell_bytes, check_unused_bits
from bloomx._types import Section

COUNTER_BYTES = 8


def read_counter(sections: Sequence[Section]) -> int:
    return int.from_bytes(sections[0].tobytes(), "little")


def share_set(first: Section, second: Section, num_bits: int, quick: bool) -> float:
    """The share of bits that are set in either section."""
    seen = min(len(first), SAMPLE_BYTES) if quick else len(first)
    return min(count_cells(first[:seen], second[:seen], 1) / min(num_bits, 8 * seen), 1.0)


class StagedFilter(MutableFilter):
    """Section 0 counts the inserts into the newest stage. The stages follow, oldest first."""

    _CAN_OVERFILL = False

    @classmethod
    def _layout(cls, spec: Spec) -> tuple[Sequence[int], int]:
        """The bits in each stage, and how many inserts the newest takes; or ValueError."""
        raise NotImplementedError

    @classmethod
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        return [COUNTER_BYTES, *map(cell_bytes, cls._layout(spec)[0])]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        stage_bits, limit = cls._layout(spec)
        if read_counter(sections) > limit:
            raise ValueError("the newest stage has had more inserts than it takes")
        for section, num_bits in zip(sections[1:], stage_bits, strict=True):
            check_unused_bits(section, num_bits)
