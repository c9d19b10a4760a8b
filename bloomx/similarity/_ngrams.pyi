from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.kernel import Kernel
from bloomx._keys.columns import Column, Reader
from bloomx._types import Counts, Mask
from bloomx.similarity._signers import Signer

@final
class SizeKernel(Kernel): ...

@final
class Collector(Signer):
    def __init__(self, num_rows: int, room: int, least: int = 0) -> None: ...
    @property
    def offsets(self) -> NDArray[np.int64]: ...
    @property
    def is_whole(self) -> Mask: ...
    @property
    def hashes(self) -> Counts: ...

@final
class NgramColumn(Column):
    def __new__(cls, hashes: Counts, shingling: int, is_spelled: bool) -> Self: ...

def as_keys(hashes: Counts, /) -> Reader: ...
def sift_paragraphs(
    hashes: Counts,
    offsets: NDArray[np.int64],
    held: NDArray[np.uint8],
    judged: NDArray[np.int64],
    enough: NDArray[np.int64],
) -> tuple[Mask, Counts]: ...
