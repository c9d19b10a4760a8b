from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.columns import Column, HeldColumn
from bloomx._types import Mask

@final
class ConvertedColumn(HeldColumn):
    failed: Mask | None
    floats: NDArray[np.float64] | None
    def __new__(cls, length: int, /) -> Self: ...
    def rounded(
        self, floats: NDArray[np.float64], float_type: int, is_kept: NDArray[np.uint8]
    ) -> ConvertedColumn: ...

def convert(texts: Column, part_type: int, only_digits: bool = False) -> ConvertedColumn: ...
