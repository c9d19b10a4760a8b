"""The one key that a 0-d array, a 0-d tensor or a NumPy record holds."""

from typing import Any

import numpy as np

from bloomx._keys.libraries import is_from, is_missing_marker


def is_zero_dimensional(key: object) -> bool:
    return getattr(key, "ndim", None) == 0 and hasattr(key, "__array__")


def held_by(key: Any) -> Any:
    """Its item, with a record as a tuple. Neither that nor a part of it holds further keys."""
    if isinstance(key, np.void) or is_from("numpy.ma", key, "mvoid"):
        item, dtype = key, key.dtype
    else:
        key = np.asanyarray(key)
        item, dtype = key[()], key.dtype
    if (names := dtype.names) is not None:
        item = parts = tuple([item[name] for name in names])
    elif isinstance(item, tuple):
        item = parts = tuple(item)
    else:
        parts = (item,)
    if dtype.hasobject and any(map(_holds_keys, parts)):  # which may be itself, without end
        raise TypeError("arrays and records cannot be nested in a key: take the inner one out")
    if np.bytes_ in map(type, parts):
        from bloomx._keys.arrays import refuse_binary  # whose columns need this module

        refuse_binary(np.asanyarray(key))
    return item


def _holds_keys(part: object) -> bool:
    if isinstance(part, np.generic):
        return part.dtype.names is not None
    return is_zero_dimensional(part) and not is_missing_marker(part)
