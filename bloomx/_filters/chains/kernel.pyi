from collections.abc import Iterable

from typing_extensions import disjoint_base

from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._types import Section

MAX_STAGES: int

@disjoint_base
class Stages(Kernel):
    def __init__(self, stages: Iterable[BitArray], counter: Section, limit: int) -> None: ...

class GrowingStages(Stages):
    def grown(self, stage: BitArray, counter: Section, limit: int) -> GrowingStages: ...

class RotatingStages(Stages):
    def rotate(self) -> None: ...
