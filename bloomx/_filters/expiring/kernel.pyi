from typing import final

from bloomx._core import ProbedKernel
from bloomx._engine.probes import Probes
from bloomx._types import Section

LINE_CELLS: int
TICK_LIMIT: int

@final
class StampArray(ProbedKernel):
    def __init__(
        self, probes: Probes, lines: Section, tally: Section, line_count: int, ttl: float
    ) -> None: ...
    def share_live(self, reading: float, most_lines: int, /) -> float: ...
