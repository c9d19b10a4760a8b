"""Rewrites the values that Parquet columns hold but that are not bloomx keys.

Decimals become their text, which the kernel parses, and times of day become durations.
"""

import datetime
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from bloomx._extras import require
from bloomx._keys.frames import open_frame
from bloomx._keys.libraries import has_arrow_interface, is_from, library_of
from bloomx._keys.native import mapped
from bloomx._keys.scalars import held_by


def with_parquet_values(keys: Any) -> Any:
    """The same batch, in a form that the key readers accept."""
    return mapped(keys, _with_values)


def _with_values(keys: Any) -> Any:
    if isinstance(keys, np.ndarray):
        if keys.dtype != object:
            return keys
        return np.fromiter(map(_rewrite, keys.flat), object, keys.size).reshape(keys.shape)
    if is_from("pandas", keys, "DataFrame") and keys.shape[1] == 1:
        keys = keys.iloc[:, 0]
    if library_of(keys) == "pandas" and hasattr(keys, "ndim"):
        has_objects = keys.ndim == 1 and keys.dtype.kind == "O"  # or categories, decimals, times
        return map(_rewrite, keys) if has_objects else keys
    if isinstance(keys, str | bytes | bytearray | memoryview):
        return keys  # for the driver to refuse
    if has_arrow_interface(keys):
        return _rewrite_arrow(keys) if _may_need_rewriting(keys) else keys
    return open_frame(keys) or map(_rewrite, keys)


def _rewrite(key: Any) -> object:
    if type(key) is np.ndarray and not key.ndim:
        key = held_by(key)
    if isinstance(key, tuple) and len(key) == 1:  # a row from a database cursor
        key = key[0]
    if type(key).__module__ == "pyarrow.lib" and hasattr(key, "as_py"):
        return _rewrite_arrow(sys.modules["pyarrow"].repeat(key, 1))[0]
    if isinstance(key, Decimal):
        return Decimal.__str__(key) if key.is_finite() else None
    if isinstance(key, datetime.time):
        if key.tzinfo:  # writers differ on what becomes of the zone, so the answer is "maybe"
            return None
        return datetime.datetime.combine(datetime.date.min, key) - datetime.datetime.min
    return key


def _may_need_rewriting(keys: Any) -> bool:
    """Polars and DuckDB declare their types, and have some that a trip through pyarrow spoils."""
    declared = str(getattr(keys, "dtypes", getattr(keys, "dtype", ""))).lower()
    return not declared or "decimal" in declared or "time" in declared


def _rewrite_arrow(keys: Any) -> Any:
    arrow = require("pyarrow", "arrow")
    if hasattr(keys, "__arrow_c_stream__"):
        column = arrow.chunked_array(keys)
    else:
        column = arrow.chunked_array([arrow.array(keys)])
    if arrow.types.is_struct(column.type) and column.type.num_fields == 1:
        (column,) = column.flatten()
    if arrow.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if arrow.types.is_decimal(column.type):
        return column.cast(arrow.large_string())
    if arrow.types.is_time(column.type):
        return column.cast(arrow.time64("ns")).cast(arrow.int64()).cast(arrow.duration("ns"))
    return column
