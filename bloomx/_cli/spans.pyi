from typing import Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, disjoint_base

from bloomx._keys.columns import Column

@disjoint_base
class Spans(Column):
    def __new__(
        cls,
        data: Buffer,
        starts: NDArray[np.uint32],
        ends: NDArray[np.uint32],
        keep_empty: bool = False,
    ) -> Self: ...
    def first_padded(self) -> int | None: ...
    def trimmed_bounds(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...
    def texts(self) -> list[str]: ...

class IntegerSpans(Spans):
    def first_invalid(self) -> int | None: ...
