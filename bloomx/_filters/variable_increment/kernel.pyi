from collections.abc import Sequence

from bloomx._core import ProbedKernel
from bloomx._engine.probes import Probes
from bloomx._types import Counts, Section

class IncrementKernel(ProbedKernel):
    def __init__(
        self,
        probes: Probes,
        section: Section,
        size: int,
        width: int,
        increments: Sequence[int],
        reachable: Section,
    ) -> None: ...

def histogram(first: Section, second: Section, count: int, width: int) -> Counts: ...
def add_counters(target: Section, source: Section, count: int, width: int) -> None: ...
