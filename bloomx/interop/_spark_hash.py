"""Spark SQL's ``xxhash64``, whose values depend on the type of a column.

The readers of ``_keys`` are no use here, as they give equal values the same bytes in every type.
"""

import contextlib
import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._extras import require
from bloomx._keys.arrays import refuse_binary
from bloomx._keys.libraries import has_arrow_interface, is_from, library_of
from bloomx._keys.native import each_batch, native
from bloomx._types import Counts, Keys, Mask
from bloomx.interop._spark_hash_kernel import mix_bytes, mix_numbers, mix_wide_decimals

_SEED = 42
_LONG_DIGITS, _MOST_DIGITS = 18, 38  # of a decimal that Spark holds in a long, and of any
_HASHED_AS = {"b1": "i4", "i1": "i4", "i2": "i4", "i4": "i4", "i8": "i8", "f4": "f4", "f8": "f8"}
_PLAIN_TYPES = (
    bool, int, float, str, bytes, datetime.date, datetime.datetime, datetime.timedelta
)  # fmt: skip


def spark_xxhash64(keys: Keys) -> NDArray[np.int64]:
    """The value of Spark SQL's ``xxhash64`` for each key, as Spark's runtime filters hold it.

    The batch must have the type of Spark's column: an ``int32`` 17 and an ``int64`` 17 hash
    differently. Python's ints count as longs, and its floats as doubles. The columns of a table,
    or the parts of a tuple, are the arguments of one call. NumPy's numbers and times need nothing
    else; other batches need pyarrow.

    >>> bloomx.interop.spark_xxhash64(np.array([1], np.int64)).tolist()
    [-7001672635703045582]
    >>> bloomx.interop.spark_xxhash64(np.array([1], np.int32)).tolist()
    [-6698625589789238999]
    """
    if isinstance(keys, str | bytes | bytearray | memoryview):
        raise TypeError(f"a bare {type(keys).__name__} is one key, not a batch: put it in a list")
    keys = native(keys)
    if isinstance(keys, np.ndarray):
        return _hashes(keys).reshape(keys.shape)
    parts = [_hashes(batch) for batch in each_batch(keys)]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.int64), *parts])


def _hashes(keys: Any) -> NDArray[np.int64]:
    """Of one batch, flat. Each ``mix`` takes a column into each row's hash, or several in turn."""
    mix: Callable[[Counts, Any], None]
    column: Any
    if isinstance(keys, np.ndarray):
        mix, column = _mix_numpy, keys.reshape(-1)
    elif library_of(keys) == "pandas":
        mix, column = _mix_pandas, keys
    elif not has_arrow_interface(keys):
        mix, column = _mix_objects, list(keys)
    elif hasattr(keys, "__arrow_c_stream__"):
        mix, column = _mix_arrow, require("pyarrow", "arrow").chunked_array(keys)
    else:
        mix, column = _mix_arrow, require("pyarrow", "arrow").array(keys)
    hashes = np.full(len(column), _SEED, np.uint64)
    mix(hashes, column)
    return hashes.view(np.int64)


def _no_spark_type(name: object) -> TypeError:
    return TypeError(
        f"spark_xxhash64 cannot hash values of {name}: cast them to the type of Spark's column, "
        "such as int32, int64, float64, a decimal, a date, a timestamp, text or binary"
    )


def _mix_numpy(hashes: Counts, column: NDArray[Any], nulls: Mask | None = None) -> None:
    if column.ndim != 1:
        raise _no_spark_type("arrays")
    if column.dtype.names:
        for name in column.dtype.names:
            _mix_numpy(hashes, column[name])
        return
    if column.dtype.kind in "OSUTV":
        refuse_binary(column)
        _mix_objects(hashes, column.tolist())
        return
    if isinstance(column, np.ma.MaskedArray):
        column, nulls = column.data, np.ascontiguousarray(np.ma.getmaskarray(column))
    if column.dtype.kind in "mM":
        nulls = np.isnat(column) if nulls is None else np.isnat(column) | nulls
        column = _ticks(column, nulls)
    if (dtype := _HASHED_AS.get(column.dtype.str[1:])) is None:
        raise _no_spark_type(column.dtype)
    mix_numbers(hashes, np.require(column, dtype, ["C", "A"]), nulls)


def _ticks(times: NDArray[Any], nulls: Mask) -> NDArray[Any]:
    """Dates as 32-bit days, and other times and durations as 64-bit microseconds."""
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "generic"):
        raise _no_spark_type(times.dtype)
    is_date = times.dtype.str[1:] == "M8[D]"
    unit = "M8[D]" if is_date else f"{times.dtype.kind}8[us]"
    with contextlib.suppress(OverflowError):  # older NumPy wraps round instead
        ticks = times.astype(unit).astype(np.int32 if is_date else np.int64)
        if ((ticks.astype(unit).astype(times.dtype) == times) | nulls).all():
            return ticks
    raise ValueError("Spark has no such time: it is finer than a microsecond, or out of range")


def _mix_objects(hashes: Counts, values: list[Any]) -> None:
    types = set(map(type, values)) - {type(None)}
    if types and all(issubclass(each, tuple) for each in types):
        if len(sizes := {len(row) for row in values if row is not None}) > 1:
            raise TypeError("the tuples differ in length, so they are not the rows of one table")
        for index in range(sizes.pop()):
            _mix_objects(hashes, [None if row is None else row[index] for row in values])
    elif Decimal in types:
        raise TypeError(
            "Spark hashes a decimal by its column's precision and scale: pass an Arrow array of "
            "that type, such as pyarrow.array(keys, pyarrow.decimal128(10, 2))"
        )
    elif len(types) > 1 or not types.issubset(_PLAIN_TYPES):
        names = " and ".join(sorted(each.__name__ for each in types))
        raise TypeError(
            f"objects of type {names} do not tell the type of Spark's column: pass a NumPy or "
            "Arrow array of that type"
        )
    else:
        try:
            column = require("pyarrow", "arrow").array(values)
        except OverflowError:
            raise ValueError("a key does not fit in the 64 bits of a Spark long") from None
        _mix_arrow(hashes, column)


def _mix_pandas(hashes: Counts, data: Any) -> None:
    if is_from("pandas", data, "MultiIndex"):
        data = data.to_frame(allow_duplicates=True)
    if is_from("pandas", data, "DataFrame"):
        for _, column in data.items():
            _mix_pandas(hashes, column)
    elif isinstance(data.dtype, np.dtype) and data.dtype.kind == "S":
        _mix_numpy(hashes, np.asarray(data))
    elif data.dtype == object:
        _mix_objects(hashes, data.tolist())
    elif data.dtype == "category" and data.dtype.categories.dtype == object:  # pyarrow would guess
        entries = [*data.dtype.categories, None]
        _mix_objects(hashes, [entries[code] for code in getattr(data, "array", data).codes])
    elif isinstance(data.dtype, np.dtype) and data.dtype.kind == "f" and data.isna().any():
        raise ValueError(
            "pandas has NaN both for Spark's null and for its NaN, and turns integers with nulls "
            "into floats: use a nullable dtype, or pass Arrow data"
        )
    else:
        _mix_arrow(hashes, require("pyarrow", "arrow").array(data))


def _mix_arrow(hashes: Counts, column: Any) -> None:
    pa = require("pyarrow", "arrow")
    types, kind = pa.types, column.type
    if isinstance(column, pa.ChunkedArray):
        for chunk in column.chunks:
            _mix_arrow(hashes[: len(chunk)], chunk)
            hashes = hashes[len(chunk) :]
    elif types.is_struct(kind):
        for field in column.flatten():  # which is null wherever the struct is
            _mix_arrow(hashes, field)
    elif types.is_dictionary(kind):
        entries = column.dictionary  # pyarrow cannot pick from views, which Polars exports
        entries = entries.cast(pa.large_binary()) if _is_bytes(pa, entries.type) else entries
        _mix_arrow(hashes, entries.take(column.indices))
    elif not types.is_null(kind):
        _mix_arrow_values(pa, hashes, column)


def _mix_arrow_values(pa: Any, hashes: Counts, column: Any) -> None:
    types, kind = pa.types, column.type
    nulls = column.is_null().to_numpy(zero_copy_only=False) if column.null_count else None
    if _is_bytes(pa, kind):
        column = column.cast(pa.large_binary())
        data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
        mix_bytes(hashes, data, _slots(column, "i8", extra=1), nulls)
    elif types.is_decimal(kind) and kind.precision <= _MOST_DIGITS:
        words = _slots(column.cast(pa.decimal128(kind.precision, kind.scale)), "2i8")
        if kind.precision <= _LONG_DIGITS:
            _mix_numpy(hashes, words[:, 0], nulls)
        else:
            mix_wide_decimals(hashes, words.reshape(-1).view(np.uint8), nulls)
    elif types.is_boolean(kind) or types.is_date(kind):
        column = column.cast(pa.date32() if types.is_date(kind) else pa.int32())
        _mix_numpy(hashes, _slots(column, "i4"), nulls)
    elif types.is_timestamp(kind) or types.is_duration(kind):
        micros = pa.timestamp("us", kind.tz) if types.is_timestamp(kind) else pa.duration("us")
        _mix_numpy(hashes, _slots(column.cast(micros), "i8"), nulls)  # the cast refuses to round
    elif types.is_signed_integer(kind) or types.is_floating(kind):
        letter = "f" if types.is_floating(kind) else "i"
        _mix_numpy(hashes, _slots(column, f"{letter}{kind.byte_width}"), nulls)
    else:
        raise _no_spark_type(kind)


def _is_bytes(pa: Any, kind: Any) -> bool:
    text = (pa.string(), pa.large_string(), pa.string_view())
    return kind in (*text, pa.binary(), pa.large_binary(), pa.binary_view())


def _slots(column: Any, dtype: str, extra: int = 0) -> NDArray[Any]:
    """A view of the values or offsets. ``to_numpy`` would turn integers with nulls into floats."""
    if not len(column):  # its buffer may be missing
        return np.zeros(extra, dtype)
    start = column.offset * np.dtype(dtype).itemsize
    return np.frombuffer(column.buffers()[1], dtype, len(column) + extra, start)
