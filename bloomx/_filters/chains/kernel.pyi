from collections.abc import Iterable

from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._types import Section

MAX_LINKS: int

class Chain(Kernel):
    def __init__(self, links: Iterable[BitArray], counter: Section, limit: int) -> None: ...

class GrowingChain(Chain):
    def grown(self, link: BitArray, counter: Section, limit: int) -> GrowingChain: ...

class RotatingChain(Chain):
    def rotate(self) -> None: ...
