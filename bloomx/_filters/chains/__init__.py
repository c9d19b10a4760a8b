"""The kinds that are a chain of Bloom filters, of which only the newest takes keys.

A link of the chain is a stage in a scalable filter, and a generation in a rotating one.
"""

from collections.abc import Sequence

from bloomx._files.format import Spec
from bloomx._filters.mutable import MutableFilter
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._types import Section


class ChainFilter(MutableFilter):
    """Section 0 counts the inserts into the newest link. The links follow, oldest first."""

    _CAN_OVERFILL = False

    @classmethod
    def _links(cls, spec: Spec) -> tuple[Sequence[int], int]:
        """The bits in each link, and how many inserts the newest takes; or ValueError."""
        raise NotImplementedError

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        return [TALLY_BITS, *cls._links(spec)[0]]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        if read_tally(sections[0]) > cls._links(spec)[1]:
            raise ValueError("the newest stage or generation has had more inserts than it takes")
