from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._types import Counts, Mask, Section

def mix_numbers(hashes: Counts, values: NDArray[Any], nulls: Mask | None) -> None: ...
def mix_bytes(
    hashes: Counts, data: Section, offsets: NDArray[np.int64], nulls: Mask | None
) -> None: ...
def mix_wide_decimals(hashes: Counts, data: Section, nulls: Mask | None) -> None: ...
