from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._types import Section

class CuckooKernel(Kernel):
    def __init__(
        self, probes: Probes, slots: Section, tally: Section, buckets: int, width: int
    ) -> None: ...
    refused_a_repeat: bool
    def used_slots(self) -> int: ...
