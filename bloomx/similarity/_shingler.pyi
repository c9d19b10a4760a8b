from enum import IntEnum

from bloomx._engine.kernel import Kernel
from bloomx._types import Counts
from bloomx.similarity._signers import Signer

class Outcome(IntEnum):
    SIGNED = 0
    NOT_TEXT = 1
    NO_MEMORY = 2

class TextKernel(Kernel):
    def __init__(
        self,
        signer: Signer,
        first: int,
        count: int,
        *,
        seed: int,
        by_word: bool,
        shingle_size: int,
        lowercase: bool,
        least_units: int = 0,
    ) -> None: ...
    outcomes: Counts
