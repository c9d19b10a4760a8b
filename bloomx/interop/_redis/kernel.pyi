from collections.abc import Iterable
from typing import final

from bloomx._engine.kernel import Kernel
from bloomx._types import Section

MAX_STAGES: int

def are_plain(keys: Iterable[object]) -> bool: ...

@final
class StagesKernel(Kernel):
    def __init__(
        self, stages: list[tuple[Section, int, int]], tally: Section, limit: int
    ) -> None: ...
