"""Reads a batch of dense vectors in blocks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_int
from bloomx._errors import at_index
from bloomx.similarity._blocks import slices

MAX_DIMENSIONS = 2**32
_BLOCK_ENTRIES = 1 << 16
_FEWEST_ROWS = 16


class VectorBlock(NamedTuple):
    first: int
    vectors: NDArray[Any]

    def require(self, is_valid: NDArray[np.bool_], problem: str) -> None:
        """Refuse the first vector that is not valid."""
        if not is_valid.all():
            row = self.first + int(is_valid.argmin())
            raise at_index(ValueError(f"vector {row:,} {problem}"), row)


def check_dimensions(dimensions: Any) -> int:
    return check_int("dimensions", dimensions, 1, MAX_DIMENSIONS)


def vector_blocks(vectors: Any, width: int, num_hashes: int) -> Iterator[VectorBlock]:
    """Numeric matrices of ``width`` columns, from a matrix, or a list or column of vectors."""
    if np.ma.is_masked(vectors):
        raise ValueError("the vectors have masked entries: fill them first")
    if isinstance(vectors, Iterator):
        vectors = list(vectors)
    elif not isinstance(vectors, list | tuple):
        given, vectors = vectors, np.asarray(vectors)
        if vectors.ndim == 0:
            raise TypeError(f"expected a dense matrix of vectors, not {type(given).__name__}")
    for rows in slices(len(vectors), max(_BLOCK_ENTRIES // max(width, num_hashes), _FEWEST_ROWS)):
        yield VectorBlock(rows.start, _matrix(vectors[rows], rows.start, width))


def _matrix(rows: Any, first: int, width: int) -> NDArray[Any]:
    if not isinstance(rows, np.ndarray) or rows.dtype == object:
        for row, vector in enumerate(rows, first):
            if np.shape(vector) != (width,):
                raise _wrong_shape(row, np.shape(vector), width)
        rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    matrix = np.asarray(rows)
    if matrix.shape[1:] != (width,):
        raise _wrong_shape(first, matrix.shape[1:], width)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"vectors must hold real numbers, not {matrix.dtype}")
    return matrix


def _wrong_shape(row: int, shape: tuple[int, ...], width: int) -> ValueError:
    hint = "" if shape else "; put a single vector in a list"
    return at_index(ValueError(f"vector {row:,} has the shape {shape}, not ({width},){hint}"), row)
