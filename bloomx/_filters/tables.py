"""What the kinds share whose sections hold packed fields and a tally."""

from bloomx._filters.cells import cell_bytes
from bloomx._types import Section

TALLY_BYTES = 8


def packed_bytes(count: int, width: int = 1) -> int:
    """The size of a section of fields, with the spare word that lets kernels load any of them."""
    return cell_bytes(count, width) + 8


def read_tally(section: Section) -> int:
    return int.from_bytes(section.tobytes(), "little")
