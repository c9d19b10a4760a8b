from collections.abc import Sequence
from typing import final

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._filters.ribbon.levels import Level
from bloomx._types import Counts, Mask, Section

MAX_LEVELS: int
MOST_BLOCKS: int
SPARE_WORDS: int

@final
class RibbonKernel(Kernel):
    def __init__(
        self, probes: Probes, levels: Sequence[Level], sections: Sequence[Section]
    ) -> None: ...
    def solve(self, entries: Counts, /) -> Counts: ...
    def passes(self, names: Counts, /) -> Mask: ...

@final
class NameKernel(Kernel): ...

@final
class SecondHashKernel(Kernel): ...

def stage_names(rows: Counts, stage: int) -> Counts: ...
def bumped_starts(codes: Section, blocks: int, first: int, end: int) -> int: ...
