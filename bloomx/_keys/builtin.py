"""Keys as the built-in values that a store, a model or a report is handed.

Each such value is hashable, and is the same key as the one that it stands for.
"""

from datetime import date, datetime, timedelta
from importlib import import_module
from typing import Any

import numpy as np

from bloomx._keys.libraries import is_from, is_missing_marker
from bloomx._keys.scalars import held_by, is_zero_dimensional

_BUILTIN_TYPES = frozenset({str, bytes, int, bool, type(None), date, datetime, timedelta})


def builtin(key: Any) -> Any:
    """None if the key is missing, an int if it is whole, and a tuple if it is a row."""
    if type(key) in _BUILTIN_TYPES:
        return key
    if isinstance(key, datetime | timedelta):  # pandas' own, or its NaT
        return key if key == key else None
    if isinstance(key, tuple):
        return builtin(key[0]) if len(key) == 1 else tuple(map(builtin, key))
    if isinstance(key, bytes | bytearray | memoryview):
        return bytes(memoryview(key))
    if isinstance(key, np.str_):  # item() would drop trailing NULs
        return str.__str__(key)
    if isinstance(key, float | np.floating):
        if key != key:
            return None
        return int(key) if key.is_integer() and abs(float(key)) < 2**63 else float(key)
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _numpy_time(key)
    if isinstance(key, np.generic) and not key.dtype.names:
        return key.item()
    if is_zero_dimensional(key) and not is_missing_marker(key):
        return builtin(held_by(key))
    if is_from("pyarrow", key, "Scalar"):
        from bloomx._keys.batches import open_batch  # whose columns need this module

        return next(open_batch(import_module("pyarrow").repeat(key, 1))).pick(np.arange(1))[0]
    is_nan = is_from("decimal", key, "Decimal") and key.is_nan()
    return None if is_nan or is_missing_marker(key) else key


def all_builtin(keys: list[Any]) -> list[Any]:
    return keys if _BUILTIN_TYPES.issuperset(map(type, keys)) else list(map(builtin, keys))


def _numpy_time(time: Any) -> Any:
    """NumPy's ``item`` gives bare ticks, or wraps round, for what ``datetime`` cannot hold."""
    for item in (time.item(), time.astype(f"{time.dtype.kind}8[us]").item()):
        if item is None or (not isinstance(item, int) and np.array(item, time.dtype) == time):
            return item
    return time
