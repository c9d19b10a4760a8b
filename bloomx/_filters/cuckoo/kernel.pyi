from typing_extensions import disjoint_base

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._types import Section

@disjoint_base
class CuckooKernel(Kernel):
    def __init__(
        self, probes: Probes, slots: Section, tally: Section, buckets: int, width: int
    ) -> None: ...
    @property
    def refused_a_repeat(self) -> bool: ...
    def used_slots(self) -> int: ...
