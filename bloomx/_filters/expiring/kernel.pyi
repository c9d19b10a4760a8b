from typing import final

from bloomx._engine.probes import Probes
from bloomx._filters.expiring.timed import TimedKernel
from bloomx._types import Section

GRAIN: int
LINE_CELLS: int

@final
class StampArray(TimedKernel):
    def __init__(
        self, probes: Probes, lines: Section, times: Section, line_count: int, ttl: float
    ) -> None: ...
    def share_live(self, tick: int, most_lines: int, /) -> float: ...
