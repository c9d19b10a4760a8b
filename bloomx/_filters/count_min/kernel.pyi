from bloomx._core import ProbedKernel
from bloomx._engine.driver import Driver
from bloomx._engine.probes import Probes
from bloomx._types import Section

class WeightedAdd(Driver):
    def add(self, key: object, /, weight: int = 1) -> bool: ...

class CountMinKernel(ProbedKernel):
    def __init__(
        self,
        probes: Probes,
        counters: Section,
        total: Section,
        counter_bits: int,
        conservative: bool,
    ) -> None: ...
