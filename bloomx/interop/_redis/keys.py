"""Keys as redis-py sends them, where bloomx's own readers would lose the difference.

The readers make 17.0, True and Decimal("17.0") into integers, whose digits the kernel writes out.
But redis-py sends the first as "17.0", and refuses the others.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.native import mapped
from bloomx._keys.pieces import PIECE_KEYS, pieces
from bloomx._keys.scalars import held_by, is_zero_dimensional
from bloomx.interop._redis.kernel import are_plain


def as_sent(key: Any) -> Any:
    """A NumPy scalar or a 0-d array counts as the Python value that it holds."""
    if type(key) is int or isinstance(key, str | bytes | bytearray | memoryview):
        return key
    if not isinstance(key, np.generic) and is_zero_dimensional(key):
        key = held_by(key)
    if isinstance(key, np.number | np.void) and not isinstance(key, np.timedelta64):
        key = key.item()
    if isinstance(key, str | bytes):
        return key
    if isinstance(key, int | float) and not isinstance(key, bool):
        return repr(key)
    raise _refusal(type(key))


def batch_as_sent(keys: Any) -> Any:
    return mapped(keys, _one_as_sent)


def _one_as_sent(keys: Any) -> Any:
    is_array = isinstance(keys, np.ndarray)
    if isinstance(keys, range) or (is_array and keys.dtype.kind in "iuSUT"):
        return keys
    if isinstance(keys, Reader | Column):
        reader = open_batch(keys)
        return Reader(_spelled_all(reader), reader.length, reader.shape)
    if is_array:
        return Reader(_columns(keys), keys.size, keys.shape)
    return Reader(_columns(keys), len(keys) if type(keys) in (list, tuple) else -1)


def _columns(keys: Any) -> Iterator[Column]:
    for piece in pieces(keys):
        part = piece.keys
        if isinstance(part, Collection):  # Python objects
            yield from open_batch(part if are_plain(part) else map(as_sent, part))
        else:
            yield from _spelled_all(open_batch(part))


def _spelled_all(reader: Reader) -> Iterator[Column]:
    for column in reader:
        for start in range(0, column.length, PIECE_KEYS):
            yield from _spelled(column.window(start, PIECE_KEYS))


def _spelled(column: Column) -> Reader:
    number_type = column.number_type()
    if number_type is None:
        return open_batch(column)
    if number_type is not float:
        raise _refusal(number_type)
    floats = column.as_array(0, column.length)
    if floats is None or np.isnan(floats).any():
        raise TypeError(
            "redis-py sends 17.0 and 17 as different keys, and no missing values: convert this "
            "column of floats to integers or text, or to plain floats without gaps"
        )
    return open_batch(list(map(repr, floats.tolist())))


def _refusal(kind: type) -> TypeError:
    return TypeError(
        f"redis-py could not send a {kind.__name__}: convert it to str, bytes, int or float"
    )
