from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bloomx.similarity._signers import SetKeeper

PAIR: np.dtype[Any]

def lone_counts(hashes: NDArray[np.uint64], offsets: NDArray[np.int64]) -> NDArray[np.uint32]: ...

class Buckets:
    def __new__(
        cls,
        bands: list[tuple[NDArray[np.uint32], NDArray[np.uint32]]],
        digests: NDArray[np.uint8],
        sets: SetKeeper,
        lone: NDArray[np.uint32],
        threshold: float,
        min_matches: int,
    ) -> Self: ...
    def pairs(self, first: int, end: int) -> NDArray[Any]: ...
    def leaders(self, by_components: bool, /) -> NDArray[np.int64]: ...
