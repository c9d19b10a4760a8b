from collections.abc import Iterable

from typing_extensions import disjoint_base

from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._types import Section

MAX_LINKS: int

@disjoint_base
class Chain(Kernel):
    def __init__(self, links: Iterable[BitArray], counter: Section, limit: int) -> None: ...

class GrowingChain(Chain):
    def grown(self, link: BitArray, counter: Section, limit: int) -> GrowingChain: ...

class RotatingChain(Chain):
    def rotate(self) -> None: ...
