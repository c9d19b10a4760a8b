import numpy as np
from numpy.typing import NDArray

MAX_HASHES: int
NUM_QUANTILES: int

def random_words(seed: int, count: int) -> NDArray[np.uint64]: ...

class Signer:
    num_rows: int
    def sign_sets(
        self, first: int, hashes: NDArray[np.uint64], offsets: NDArray[np.int64]
    ) -> None: ...

class MinHashing(Signer): ...

class MinHashSigner(MinHashing):
    def __init__(self, seed: int, out: NDArray[np.uint32]) -> None: ...

class BandSigner(MinHashing):
    def __init__(self, seed: int, out: NDArray[np.uint64], band_size: int) -> None: ...

class FastMinHashSigner(MinHashSigner): ...

class DigestSigner(MinHashing):
    def __init__(
        self, seed: int, num_rows: int, num_hashes: int, num_bands: int, band_size: int
    ) -> None: ...
    digests: NDArray[np.uint8]
    sizes: NDArray[np.int64]

class SetKeeper(Signer):
    def __init__(self, sizes: NDArray[np.int64]) -> None: ...
    hashes: NDArray[np.uint64]
    offsets: NDArray[np.int64]

class PlaneSigner(Signer):
    def __init__(self, quantiles: NDArray[np.int32], out: NDArray[np.uint8]) -> None: ...

class Planes:
    def __init__(
        self, quantiles: NDArray[np.int32], hashes: NDArray[np.uint64], num_hashes: int
    ) -> None: ...
    def project(self, vectors: NDArray[np.float32], /) -> NDArray[np.uint8]: ...
