from typing import final

from bloomx._engine.kernel import Kernel
from bloomx._types import Section

@final
class BlockArray(Kernel):
    def __init__(self, seed: int, block_bytes: int, block_count: int, section: Section) -> None: ...

def block_rate(section: Section, block_bytes: int) -> float: ...
