from typing import final

from bloomx._engine.kernel import Kernel
from bloomx._types import Section

MAX_STAGES: int

@final
class StagesKernel(Kernel):
    def __init__(
        self, stages: list[tuple[Section, int, int]], tally: Section, limit: int
    ) -> None: ...
