"""Reads a batch of token sets in blocks of hashes."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.evaluator import hash_keys
from bloomx._errors import at_index, reindexing
from bloomx._keys.columns import Column
from bloomx._keys.frames import open_lists
from bloomx._keys.native import native
from bloomx._types import Counts
from bloomx.similarity._blocks import refuse_mapping, slices
from bloomx.similarity._set_hasher import SetHasher

_BLOCK_TOKENS = 12_000
_AT_SET = "This happened at set {}."
_ONE_TOKEN = (str, bytes, bytearray, memoryview)


class SetBlock(NamedTuple):
    """Set i of the block is ``hashes[offsets[i] : offsets[i + 1]]``."""

    hashes: Counts
    offsets: NDArray[np.int64]


def set_blocks(sets: Any, seed: int) -> Iterator[SetBlock]:
    refuse_mapping(sets, "pass its .values()")
    sets = native(sets, arrays_are_items=True)
    if isinstance(sets, np.ndarray) and sets.ndim == 2:
        return _hashed(_matrix_blocks(sets), seed)
    if (chunks := open_lists(sets)) is not None:
        return _hashed(_list_blocks(chunks), seed)
    if hasattr(sets, "columns"):  # iterating over a table gives its columns, or their names
        raise TypeError("expected one column of token lists, not a table")
    return _object_blocks(sets, seed)


def offset_slices(offsets: NDArray[np.int64]) -> Iterator[slice]:
    """Runs of sets that make a block each."""
    work = offsets + np.arange(len(offsets))  # an empty set is some work too
    start = 0
    while start < len(offsets) - 1:
        stop = min(int(np.searchsorted(work, work[start] + _BLOCK_TOKENS)), len(offsets) - 1)
        yield slice(start, stop)
        start = stop


def _matrix_blocks(matrix: NDArray[Any]) -> Iterator[tuple[Any, NDArray[np.int64]]]:
    count, width = matrix.shape
    for rows in slices(count, _BLOCK_TOKENS // (width + 1) + 1):
        yield matrix[rows], np.arange(rows.stop - rows.start + 1, dtype=np.int64) * width


def _list_blocks(
    chunks: Iterable[tuple[NDArray[np.int64], Column]],
) -> Iterator[tuple[Any, NDArray[np.int64]]]:
    for offsets, column in chunks:
        for rows in offset_slices(offsets):
            part = offsets[rows.start : rows.stop + 1]
            yield column.window(part[0], part[-1] - part[0]), part - part[0]


def _hashed(blocks: Iterable[tuple[Any, NDArray[np.int64]]], seed: int) -> Iterator[SetBlock]:
    first = 0
    for tokens, offsets in blocks:
        with reindexing(partial(_set_of_token, first, offsets), _AT_SET):
            hashes = hash_keys(tokens, seed, threads=1)
        yield SetBlock(hashes.reshape(-1), offsets)
        first += len(offsets) - 1


def _set_of_token(first: int, offsets: NDArray[np.int64], token: int) -> int:
    return first + int(np.searchsorted(offsets, token, "right")) - 1


def _object_blocks(sets: Iterable[Any], seed: int) -> Iterator[SetBlock]:
    hasher = SetHasher(seed, _BLOCK_TOKENS)
    for row, members in enumerate(sets):
        if type(members) is not list:
            members = _members(members, row)
        try:
            is_full = hasher.add(members)
        except (TypeError, ValueError) as error:
            at_index(error, row, _AT_SET)
            raise
        if is_full:
            yield SetBlock(*hasher.take())
    yield SetBlock(*hasher.take())


def _members(members: Any, row: int) -> list[Any]:
    if isinstance(members, np.ndarray) and members.ndim == 1 and members.dtype.kind in "biufSUT":
        return list(members.tolist())  # plain objects are read much faster than NumPy's scalars
    if isinstance(members, _ONE_TOKEN):
        problem = "is a single text: split it into tokens, or use sign_texts"
    elif isinstance(members, Iterable):
        return list(members)
    elif _is_missing(members):
        return []
    else:
        problem = f"must be a collection of tokens, not {type(members).__name__}"
    raise at_index(TypeError(f"set {row:,} {problem}"), row)


def _is_missing(value: object) -> bool:
    try:
        given, missing = hash_keys([value, None])
    except (TypeError, ValueError):
        return False
    return bool(given == missing)
