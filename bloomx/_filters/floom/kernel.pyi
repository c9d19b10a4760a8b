from bloomx._core import BitArray
from bloomx._engine.probes import Probes
from bloomx._types import Section

MAX_REGIONS: int

class FloomBits(BitArray):
    def __init__(self, probes: Probes, section: Section, table: Section, regions: int) -> None: ...
