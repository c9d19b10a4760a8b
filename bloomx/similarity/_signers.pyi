import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

MAX_HASHES: int
NUM_QUANTILES: int

def random_words(seed: int, count: int) -> NDArray[np.uint64]: ...

@disjoint_base
class Signer:
    @property
    def num_rows(self) -> int: ...
    def sign_sets(
        self, first: int, hashes: NDArray[np.uint64], offsets: NDArray[np.int64]
    ) -> None: ...

@disjoint_base
class MinHashing(Signer): ...

@disjoint_base
class MinHashSigner(MinHashing):
    def __init__(self, seed: int, out: NDArray[np.uint32]) -> None: ...

@disjoint_base
class DigestSigner(MinHashing):
    def __init__(
        self, seed: int, num_rows: int, num_hashes: int, num_bands: int, band_size: int
    ) -> None: ...
    @property
    def digests(self) -> NDArray[np.uint8]: ...
    @property
    def sizes(self) -> NDArray[np.int64]: ...

@disjoint_base
class SetKeeper(Signer):
    def __init__(self, sizes: NDArray[np.int64]) -> None: ...
    @property
    def hashes(self) -> NDArray[np.uint64]: ...
    @property
    def offsets(self) -> NDArray[np.int64]: ...

@disjoint_base
class PlaneSigner(Signer):
    def __init__(self, quantiles: NDArray[np.int32], out: NDArray[np.uint8]) -> None: ...

@disjoint_base
class Planes:
    def __init__(
        self, quantiles: NDArray[np.int32], hashes: NDArray[np.uint64], num_hashes: int
    ) -> None: ...
    def project(self, vectors: NDArray[np.float32], /) -> NDArray[np.uint8]: ...
