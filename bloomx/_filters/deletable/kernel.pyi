from bloomx._core import BitArray
from bloomx._engine.probes import Probes
from bloomx._types import Section

class DeletableBits(BitArray):
    def __init__(
        self, probes: Probes, section: Section, flags: Section, region_bits: int
    ) -> None: ...
    def flag_common(self, other: Section, /) -> None: ...
