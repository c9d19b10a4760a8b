"""The sections of filters: arrays of cells or fields in whole words, and one-word tallies."""

from collections.abc import Iterable

from bloomx._memory import has_bits_from, round_up
from bloomx._types import Section

TALLY_BITS = 64


def section_bytes(bits: int) -> int:
    """Whole 64-bit words, as kernels read words."""
    return round_up(bits, 64) // 8


def check_unused_bits(sections: Iterable[Section], used_bits: Iterable[int]) -> None:
    if any(map(has_bits_from, sections, used_bits)):
        raise ValueError("bits beyond the last cell are set")


def read_tally(section: Section) -> int:
    return int.from_bytes(section.tobytes(), "little")
