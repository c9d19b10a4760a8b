"""Turns keys of any form into plain Python values: one key, or chosen rows of a column."""

import sys
from datetime import UTC, datetime
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.native import is_from
from bloomx._keys.values import interval_nanoseconds

Rows: TypeAlias = NDArray[np.intp]

_PLAIN_TYPES = frozenset({str, bytes, int, bool, type(None)})


def plain(key: Any) -> Any:
    """The same key as a hashable built-in value: None if missing, an int if whole."""
    if type(key) in _PLAIN_TYPES:
        return key
    if isinstance(key, tuple):
        if type(key) is not tuple and is_from("pyarrow", key, "MonthDayNano"):
            return _plain_interval(*key)
        return plain(key[0]) if len(key) == 1 else tuple(map(plain, key))
    if isinstance(key, bytes | bytearray | memoryview):
        return bytes(memoryview(key))
    if isinstance(key, np.str_):  # an array of it would drop trailing NULs
        return str.__str__(key)
    if isinstance(key, float | np.floating):
        if key != key:
            return None
        return int(key) if key.is_integer() and abs(float(key)) < 2**63 else float(key)
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _plain_time(key)
    if isinstance(key, np.generic):
        return pick_numpy(np.array([key]), np.arange(1))[0]
    if is_from("pyarrow", key, "Scalar"):
        return pick_arrow(sys.modules["pyarrow"].repeat(key, 1), np.arange(1))[0]
    pandas = sys.modules.get("pandas")
    if key is np.ma.masked or (pandas and (key is pandas.NA or key is pandas.NaT)):
        return None
    return key


def _plain_time(time: Any) -> Any:
    """NumPy's ``item`` gives a bare count of ticks for what ``datetime`` cannot hold."""
    for exact in (time, time.astype(f"{time.dtype.kind}8[us]")):
        if not isinstance(exact.item(), int) and (exact is time or exact == time):
            return exact.item()
    return time


def _plain_interval(months: int, days: int, nanoseconds: int) -> Any:
    total = interval_nanoseconds(months, days, nanoseconds)
    return _plain_time(
        np.timedelta64(total, "ns") if total % 1000 else np.timedelta64(total // 1000, "us")
    )


def _all_plain(values: list[Any]) -> list[Any]:
    return values if _PLAIN_TYPES.issuperset(map(type, values)) else list(map(plain, values))


def _zip_parts(columns: list[list[Any]]) -> list[Any]:
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _with_nulls(values: list[Any], is_null: Any) -> list[Any]:
    """A null struct is the missing key, and not a row of missing parts."""
    for at in np.flatnonzero(is_null).tolist():
        values[at] = None
    return values


def pick_list(keys: list[Any], rows: Rows) -> list[Any]:
    every = len(rows) == len(keys)  # rows ascend, without repeats
    return _all_plain(keys if every else list(map(keys.__getitem__, rows.tolist())))


def pick_numpy(keys: Any, rows: Rows) -> list[Any]:
    if keys.dtype.names:
        return _zip_parts([pick_numpy(keys[name], rows) for name in keys.dtype.names])
    values = list(keys[rows]) if keys.dtype.kind in "mM" else keys[rows].tolist()
    return values if keys.dtype.kind in "biuSUV" else _all_plain(values)


def pick_pandas(keys: Any, rows: Rows) -> list[Any]:
    if keys.ndim == 2:
        return _zip_parts([pick_pandas(column, rows) for _, column in keys.items()])
    if is_from("pandas", keys.dtype, "ArrowDtype") and keys.dtype.type is dict:  # a struct
        return pick_arrow(keys.array.__arrow_array__().combine_chunks(), rows)
    return _all_plain(keys.take(rows).tolist())


def pick_polars(keys: Any, rows: Rows) -> list[Any]:
    if is_from("polars", keys, "DataFrame"):
        return _zip_parts([pick_polars(column, rows) for column in keys.get_columns()])
    if is_from("polars", keys.dtype, "Struct"):
        parts = pick_polars(keys.struct.unnest(), rows)
        return _with_nulls(parts, keys.is_null().to_numpy()[rows])
    if getattr(keys.dtype, "time_unit", None) == "ns":  # to_list would drop the nanoseconds
        times = pick_numpy(keys.to_numpy(), rows)
        if not getattr(keys.dtype, "time_zone", None):
            return times
        return [time.replace(tzinfo=UTC) if type(time) is datetime else time for time in times]
    return _all_plain(keys.gather(rows).to_list())


def pick_arrow(keys: Any, rows: Rows) -> list[Any]:
    if is_from("pyarrow", keys, "StructArray"):
        parts = _zip_parts([pick_arrow(column, rows) for column in keys.flatten()])
        return _with_nulls(parts, np.asarray(keys.is_null())[rows])
    try:
        return _all_plain(keys.take(rows).to_pylist())
    except NotImplementedError:  # Arrow cannot take from every layout
        return pick_list(keys.to_pylist(), rows)
    except OverflowError:  # a time that datetime cannot hold
        return pick_numpy(keys.to_numpy(zero_copy_only=False), rows)
