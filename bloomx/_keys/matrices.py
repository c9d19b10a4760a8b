"""The rows of a matrix as keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.libraries import is_from
from bloomx._keys.native import native
from bloomx._types import ArrayLike


def rows(matrix: ArrayLike) -> NDArray[Any]:
    """A batch with one key for each row of a 2-d array or tensor, rather than for each cell.

    A row of ``uint8`` is the same key as its ``bytes``, and any other row as its tuple. The result
    is a 1-d NumPy array. It is a view if the cells of each row lie side by side and are no objects
    or ``StringDType``, and otherwise a copy.

    >>> f = bloomx.BloomFilter.from_keys(bloomx.rows(np.array([[1, 2], [3, 4]])), 1e-9)
    >>> (3, 4) in f, (4, 3) in f
    (True, False)
    >>> b"ab" in bloomx.BloomFilter.from_keys(bloomx.rows(np.array([[97, 98]], np.uint8)))
    True
    """
    cells = _as_matrix(matrix)
    plain, is_bytes = np.asarray(cells), cells.dtype == np.uint8
    keys = _joined(plain, np.dtype(f"V{cells.shape[1]}")) if is_bytes else _as_records(plain)
    if not (is_from("numpy.ma", cells, "MaskedArray") and np.ma.is_masked(cells)):
        return keys
    mask = np.asarray(np.ma.getmaskarray(cells))
    if not is_bytes:
        return np.ma.masked_array(keys, _as_records(mask))
    if (mask != mask[:, :1]).any():
        raise ValueError("a row of uint8 is one key of bytes, so mask all of it or none")
    return np.ma.masked_array(keys, mask[:, 0])


def _as_matrix(matrix: Any) -> NDArray[Any]:
    cells = native(matrix) if hasattr(matrix, "__array__") else None
    if not isinstance(cells, np.ndarray):
        raise TypeError(
            f"rows takes a 2-d array or tensor, not a {type(matrix).__name__}: the rows of a table "
            "are keys as they are, and those of a list become keys by map(tuple, ...)"
        )
    if cells.ndim != 2 or not cells.shape[1]:
        raise ValueError(f"rows takes a 2-d array with columns, not one of shape {cells.shape}")
    if cells.dtype.names is not None:
        raise TypeError("rows cannot be nested: each cell of a structured array is a row already")
    return cells


def _as_records(cells: NDArray[Any]) -> NDArray[Any]:
    width = cells.shape[1]
    if width == 1:
        return cells[:, 0]
    if not cells.dtype.hasobject:
        return _joined(cells, np.dtype([("", cells.dtype)] * width))
    records = np.empty(len(cells), [("", object)] * width)  # NumPy allows no view of these
    for index in range(width):
        records[f"f{index}"] = cells[:, index]
    return records


def _joined(cells: NDArray[Any], row: np.dtype[Any]) -> NDArray[Any]:
    if cells.shape[1] > 1 and cells.strides[1] != cells.itemsize:
        cells = np.ascontiguousarray(cells)
    return cells.view(row)[:, 0]
