from typing import Any, final

import numpy as np
from msgspec.json import Decoder
from numpy.typing import NDArray

from bloomx._tables.paths import Step
from bloomx._types import Mask

@final
class Picker:
    @property
    def steps_taken(self) -> int: ...
    def __init__(
        self, steps: tuple[Step, ...], whole: str | None, is_text: bool, rows: int, size: int
    ) -> None: ...
    def cells(self) -> tuple[bytes, NDArray[np.uint32], Mask]: ...

def pick(
    decoder: Decoder[Any],
    pickers: list[Picker],
    data: bytes,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
) -> list[int]: ...
