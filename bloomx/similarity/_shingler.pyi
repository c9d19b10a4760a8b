from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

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
        classes: NDArray[np.uint8] | None,
        foldings: tuple[NDArray[np.uint16], NDArray[np.uint32]] | None,
        least_units: int = 0,
    ) -> None: ...
    outcomes: Counts

def windows(
    units: Counts, offsets: NDArray[np.int64], size: int
) -> tuple[Counts, NDArray[np.int64]]: ...
