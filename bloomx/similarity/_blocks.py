"""Work in blocks: small enough to stay in cache and to answer Ctrl-C."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def join(
    parts: Iterable[NDArray[Any]], dtype: DTypeLike, *row_shape: int, expected_rows: int = 0
) -> NDArray[Any]:
    """``np.concatenate`` that never holds the parts and their copy at once."""
    joined, count = np.empty((expected_rows, *row_shape), dtype), 0
    for part in parts:
        if count + len(part) > len(joined):
            joined.resize((count + max(len(part), count // 4), *row_shape), refcheck=False)
        joined[count : count + len(part)] = part
        count += len(part)
    joined.resize((count, *row_shape), refcheck=False)
    return joined


def refuse_mapping(batch: object, advice: str) -> None:
    """Iterating over it would quietly give its keys, such as the names of documents."""
    if isinstance(batch, Mapping):
        raise TypeError(f"a {type(batch).__name__} is not a batch: {advice}")
