from typing_extensions import disjoint_base

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._types import Section

class ProbedKernel(Kernel): ...

@disjoint_base
class CellArray(ProbedKernel): ...

class BitArray(CellArray):
    def __init__(self, probes: Probes, section: Section) -> None: ...

class CounterArray(CellArray):
    def __init__(self, probes: Probes, section: Section, counter_bits: int) -> None: ...
