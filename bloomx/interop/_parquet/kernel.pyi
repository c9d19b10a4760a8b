from bloomx._engine.kernel import Kernel
from bloomx._types import Counts, Section

BLOCK_BYTES: int
MAX_DECIMAL_BYTES: int
UNRELATED: int

class ValueKernel(Kernel):
    def __init__(self, storage: str, width: int, scale: int, least_sure: int) -> None: ...

def probe(blocks: Section, hashes: Counts, found: Section) -> None: ...
def is_sound(blocks: Section) -> bool: ...
