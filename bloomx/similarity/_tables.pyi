import numpy as np
from numpy.typing import NDArray

class BandTable:
    def __init__(
        self,
        rows: NDArray[np.uint8],
        links: NDArray[np.uint32],
        heads: NDArray[np.uint32],
        *,
        band_bits: int,
        component_bits: int,
        skips_blanks: bool = False,
        seed: int = 0,
    ) -> None: ...
    def link(self, first: int, links: NDArray[np.uint32], heads: NDArray[np.uint32]) -> None: ...
    def query(
        self, queries: NDArray[np.uint8], first: int, min_matches: int
    ) -> NDArray[np.int64]: ...
    def query_earlier(self, rows: NDArray[np.int64], min_matches: int) -> NDArray[np.int64]: ...
