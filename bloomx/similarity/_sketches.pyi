from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from bloomx._types import Section
from bloomx.similarity._signers import Signer

COMPONENTS: int
LANES: int
NUM_BANDS: int
MOST_IN_BAND: int
MAX_KEPT: int
SKETCH: np.dtype[np.void]

@final
class SketchSigner(Signer):
    def __init__(self, seed: int, num_rows: int, band_size: int) -> None: ...
    @property
    def sketches(self) -> NDArray[Any]: ...

@final
class SketchStore:
    def __init__(self, section: Section, least_matches: int, capacity: int) -> None: ...
    @property
    def section(self) -> Section: ...
    @property
    def index_bytes(self) -> int: ...
    def cut_back(self, count: int, /) -> None: ...
    def sift(
        self, sketches: NDArray[Any], rows: NDArray[np.int64] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.uint16]]: ...
