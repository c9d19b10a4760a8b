"""Random hyperplanes (SimHash): signatures for angle and cosine."""

import dataclasses
import functools
import math
from statistics import NormalDist
from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bloomx._engine.evaluator import hash_keys
from bloomx._threads import map_blocks
from bloomx.similarity._hash_family import SetHashFamily, Signatures
from bloomx.similarity._shingling import Shingle, Words
from bloomx.similarity._signers import NUM_QUANTILES, Planes, PlaneSigner, Signer
from bloomx.similarity._vectors import VectorBlock, check_dimensions, vector_blocks


@functools.cache
def gaussian_quantiles() -> NDArray[np.int32]:
    """The normal distribution as equally likely whole numbers, whose sums are exact in any order.

    None is near a rounding boundary, so the last digits of a machine's ``log`` do not matter.
    """
    inverse = NormalDist(sigma=65536).inv_cdf
    levels = [round(inverse((i + 0.5) / NUM_QUANTILES)) for i in range(NUM_QUANTILES)]
    return np.array(levels, np.int32)


@final
@dataclasses.dataclass(frozen=True, init=False)
class Hyperplanes(SetHashFamily):
    """Signatures of vectors, sets and texts, whose bits differ as often as the angle over pi.

    Each bit tells on which side of a random hyperplane the input lies. A set is the vector with a
    1 for each member. ``dimensions`` is needed only for :meth:`sign_vectors`, and ``num_hashes``
    is a multiple of 64. The other settings are as for :class:`MinHash`.

    >>> planes = bloomx.similarity.Hyperplanes(4096, dimensions=2)
    >>> a, b = planes.sign_vectors([[1, 0], [3, 4]])
    >>> planes.estimated_cosine(a, b).round(1).tolist()
    [0.6]
    """

    _LOWEST_SCORE = -1

    dimensions: int | None

    def __init__(
        self,
        num_hashes: int = 512,
        *,
        dimensions: int | None = None,
        seed: int = 0,
        shingle: Shingle = ("word", 5),
        lowercase: bool = False,
        words: Words = "unicode",
    ) -> None:
        self._set_size_and_seed(num_hashes, seed)
        self._set_shingling(shingle, lowercase, words)
        self._set(dimensions=None if dimensions is None else check_dimensions(dimensions))

    def _agreement(self, score: float) -> float:
        return 1 - math.acos(score) / math.pi

    def _angle(self, matches: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.where(matches < 0, np.nan, np.pi * (1 - matches / self.num_hashes))

    def _score(self, matches: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.cos(self._angle(matches))

    def _signer(self, out: NDArray[Any]) -> Signer:
        return PlaneSigner(gaussian_quantiles(), out)

    def sign_vectors(self, vectors: ArrayLike, *, threads: int | None = None) -> Signatures[Self]:
        """A signature for each row of a matrix, or each vector in a list or column.

        >>> bloomx.similarity.Hyperplanes(dimensions=3).sign_vectors(np.eye(3)).matrix.shape
        (3, 64)
        """
        if self.dimensions is None:
            raise ValueError("to sign vectors, give their length: Hyperplanes(dimensions=...)")

        def sign(block: VectorBlock) -> NDArray[np.uint8]:
            exact = block.vectors.astype(np.float64, order="C")
            peaks = np.maximum(exact.max(axis=1), -exact.min(axis=1))
            block.require(np.isfinite(peaks), "holds NaN or an infinity")
            # Only direction counts. Scaled to at most 1, any vector fits single precision.
            exact /= np.where(peaks > 0, peaks, 1)[:, None]
            planes = _planes(self.seed, self.num_hashes, exact.shape[1])
            return planes.project(exact.astype(np.float32))

        blocks = vector_blocks(vectors, self.dimensions, self.num_hashes)
        return self._joined(map_blocks(sign, blocks, threads))

    def estimated_angle(
        self, a: "Signatures[Hyperplanes]", b: "Signatures[Hyperplanes]", /
    ) -> NDArray[np.float64]:
        """The angle in radians, row by row or of one signature with many. It is unbiased.

        The zero vector and the empty set have no angle, and give NaN.

        >>> planes = bloomx.similarity.Hyperplanes(dimensions=2)
        >>> signatures = planes.sign_vectors([[1, 2], [-1, -2], [0, 0]])
        >>> np.degrees(planes.estimated_angle(signatures[0], signatures)).tolist()
        [0.0, 180.0, nan]
        """
        return self._angle(self._matches(a, b))

    def estimated_cosine(
        self, a: "Signatures[Hyperplanes]", b: "Signatures[Hyperplanes]", /
    ) -> NDArray[np.float64]:
        """The cosine of :meth:`estimated_angle`: for sets, ``len(A & B) / sqrt(len(A) * len(B))``.

        >>> planes = bloomx.similarity.Hyperplanes(4096)
        >>> a, b = planes.sign_sets([["x", "y"], ["y", "z"]])
        >>> planes.estimated_cosine(a, b).round(1).tolist()
        [0.5]
        """
        return self._score(self._matches(a, b))


@functools.lru_cache(maxsize=2)  # or signing one query would cost as much as making every plane
def _planes(seed: int, num_hashes: int, dimensions: int) -> Planes:
    hashes = hash_keys(np.arange(dimensions), seed, threads=1)
    return Planes(gaussian_quantiles(), hashes, num_hashes)
