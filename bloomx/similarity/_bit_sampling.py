"""Bit sampling: signatures for Hamming distance."""

import dataclasses
from typing import Any, Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bloomx._threads import map_blocks
from bloomx.similarity._hash_family import HashFamily, Signatures
from bloomx.similarity._signers import random_words
from bloomx.similarity._vectors import VectorBlock, check_dimensions, vector_blocks


@final
@dataclasses.dataclass(frozen=True, init=False)
class BitSampling(HashFamily):
    """Signatures of vectors of ``dimensions`` bits, which agree as often as the vectors do.

    Each bit of a signature copies a bit at a random place, drawn with replacement. Similarity is
    ``1 - hamming / dimensions``, and ``num_hashes`` is a multiple of 64.

    >>> sampling = bloomx.similarity.BitSampling(4096, dimensions=4)
    >>> a, b = sampling.sign_vectors([[0, 1, 1, 0], [0, 1, 1, 1]])
    >>> sampling.estimated_hamming(a, b).round().tolist()
    [1.0]
    """

    _HAS_BLANK = False

    dimensions: int

    def __init__(self, num_hashes: int = 512, *, dimensions: int, seed: int = 0) -> None:
        self._set_size_and_seed(num_hashes, seed)
        self._set(dimensions=check_dimensions(dimensions))

    def _places(self) -> NDArray[np.int64]:
        words = random_words(self.seed, self.num_hashes).tolist()
        return np.array([word * self.dimensions >> 64 for word in words], np.int64)

    def sign_vectors(self, vectors: ArrayLike, *, threads: int | None = None) -> Signatures[Self]:
        """A signature for each row of zeros and ones.

        >>> bloomx.similarity.BitSampling(dimensions=3).sign_vectors(np.eye(3)).matrix.shape
        (3, 64)
        """
        places = self._places()

        def sign(block: VectorBlock) -> NDArray[np.uint8]:
            bits = block.vectors != 0
            problem = "holds more than 0 and 1; sign_packed takes bits that are packed in bytes"
            block.require((bits == block.vectors).all(axis=1), problem)
            return np.packbits(bits.take(places, axis=1), axis=1, bitorder="little")

        blocks = vector_blocks(vectors, self.dimensions, self.num_hashes)
        return self._joined(map_blocks(sign, blocks, threads))

    def sign_packed(self, vectors: ArrayLike, *, threads: int | None = None) -> Signatures[Self]:
        """:meth:`sign_vectors` for packed bits: rows of bytes, or an array of one integer each.

        Bit ``i`` is bit ``i % 8`` of byte ``i // 8``, or bit ``i`` of the integer.

        >>> sampling = bloomx.similarity.BitSampling(dimensions=4)
        >>> sampling.sign_packed(np.array([0b0011])) == sampling.sign_vectors([[1, 1, 0, 0]])
        True
        """
        places, width = self._places(), -(-self.dimensions // 8)
        bytes_read, masks = places // 8, (1 << places % 8).astype(np.uint8)
        if np.ndim(vectors) == 1 and np.size(vectors):
            vectors = _integer_bytes(vectors, self.dimensions)[:, :width]

        def sign(block: VectorBlock) -> NDArray[np.uint8]:
            packed = block.vectors.astype(np.uint8, copy=False)
            block.require((packed == block.vectors).all(axis=1), "holds more than bytes")
            block.require(
                packed[:, -1] >> (self.dimensions - 8 * (width - 1)) == 0,
                f"has bits beyond its {self.dimensions}: pack with bitorder='little'",
            )
            return np.packbits(packed.take(bytes_read, axis=1) & masks, axis=1, bitorder="little")

        return self._joined(map_blocks(sign, vector_blocks(vectors, width, len(places)), threads))

    def estimated_hamming(
        self, a: "Signatures[BitSampling]", b: "Signatures[BitSampling]", /
    ) -> NDArray[np.float64]:
        """The number of differing bits, row by row or of one signature with many. It is unbiased.

        >>> sampling = bloomx.similarity.BitSampling(dimensions=8)
        >>> signatures = sampling.sign_packed(np.array([0x0F, 0xF0]))
        >>> sampling.estimated_hamming(signatures[0], signatures).tolist()
        [0.0, 8.0]
        """
        return (1 - self._score(self._matches(a, b))) * self.dimensions


def _integer_bytes(integers: Any, dimensions: int) -> NDArray[np.uint8]:
    """Eight bytes for each integer. Negative ones are two's complement, as in a database."""
    if dimensions > 64:
        raise ValueError(f"vectors of {dimensions:,} bits must be packed as rows of bytes")
    if isinstance(integers, list | tuple) and all(type(value) is int for value in integers):
        # NumPy would make floats of a list with values on both sides of 2**63.
        if not -(2**63) <= min(integers) <= max(integers) < 2**64:
            raise ValueError("a packed vector has more than 64 bits")
        integers = np.array([value % 2**64 for value in integers], np.uint64)
    integers = np.asarray(integers)
    if integers.dtype.kind not in "iu":
        raise TypeError(f"packed vectors must be integers or rows of bytes, not {integers.dtype}")
    if 8 * integers.itemsize < dimensions:  # most likely the bytes of one vector
        raise ValueError(
            f"a {integers.dtype} cannot hold {dimensions} bits: use wider integers, or put the "
            "bytes of a single vector in a list"
        )
    words: NDArray[np.uint64] = integers.astype(f"<u{integers.itemsize}").astype("<u8")
    fits = words <= np.uint64(2**dimensions - 1)
    VectorBlock(0, words).require(fits, f"has bits beyond its {dimensions}")
    return words.view(np.uint8).reshape(-1, 8)
