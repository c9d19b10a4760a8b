from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._types import Counts

class SetHasher:
    def __init__(self, seed: int, block_size: int) -> None: ...
    def add(self, tokens: list[Any], /) -> bool: ...
    def take(self) -> tuple[Counts, NDArray[np.int64]]: ...
