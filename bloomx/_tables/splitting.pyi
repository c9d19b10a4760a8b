from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bloomx._types import Mask

class RowError(ValueError): ...

def split_lines(
    data: bytes, line_end: int, quotes: bool = False, final: bool = True
) -> tuple[NDArray[np.uint32], int, int]: ...

class RowSplitter:
    def __init__(
        self,
        delimiter: int,
        slots: Sequence[int],
        min_fields: int,
        *,
        quotes: bool,
        trim: bool,
        comment: bytes = b"",
        goes_on: bool = False,
    ) -> None: ...
    swallowing_line: int
    problems: dict[int, str]
    def split(self, data: bytes, final: bool) -> tuple[NDArray[np.uint32], int, int, bytearray]: ...

def select_rows(data: bytes, rows: NDArray[np.uint32], mask: Mask) -> bytes: ...
