"""The rarer kinds of key, each reduced to the int, bytes, float, tuple or None that it equals."""

import datetime
import sys
from typing import Any

import numpy as np

from bloomx._keys.arrays import array_column
from bloomx._keys.libraries import is_from, is_missing_marker
from bloomx._keys.scalars import held_by, is_zero_dimensional
from bloomx._keys.times import TICK_NS

# The tags of _engine/src/keys.h that a reduced form does not imply.
_UUID, _TIME, _DURATION = 4, 64, 96

_REFUSED = "_refused_key"
_TIMES = (datetime.date, datetime.timedelta)
_NUMPY_NUMBERS: tuple[type[np.generic], ...] = (np.bool_, np.float16, np.float32)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
# Turning a longer Decimal into an int takes quadratic time.
_MAX_DECIMAL_DIGITS = 10_000


def reduce_key(key: Any) -> tuple[object, int | None]:
    """The reduced form of ``key``, and the tag that it keeps, if any."""
    if isinstance(key, np.generic):
        return _numpy_scalar(key)
    if isinstance(key, _TIMES):
        return _time(key)
    if is_from("uuid", key, "UUID"):
        return key.bytes, _UUID
    if is_from("decimal", key, "Decimal"):
        return _decimal(key), None
    if is_from("pyarrow", key, "Scalar"):
        return _arrow_scalar(key)
    if is_missing_marker(key):
        return None, None
    if is_zero_dimensional(key):
        return held_by(key), None
    raise _no_key(key)


def _no_key(key: object) -> TypeError:
    advice = "convert it to str, bytes, int, float or a tuple of those"
    if isinstance(key, list | np.ndarray):
        # It may have been given as a single key, or be an item of a batch.
        advice = "convert it to a tuple if it is one key, or give its items as one flat batch"
    error = TypeError(f"{type(key).__name__} is no key type: {advice}")
    vars(error)[_REFUSED] = True
    return error


def is_refused_key(error: BaseException) -> bool:
    """Whether the error is about a key's type, rather than one that the user's iterator raised."""
    return _REFUSED in vars(error)


def _numpy_scalar(key: np.generic) -> tuple[object, int | None]:
    if isinstance(key, np.void):
        return key.tobytes() if key.dtype.names is None else held_by(key), None
    if isinstance(key, _NUMPY_NUMBERS):
        return key.item(), None
    if isinstance(key, np.datetime64 | np.timedelta64):
        return array_column(np.asarray(key)).encoded()[0]
    raise _no_key(key)


def _time(key: Any) -> tuple[object, int | None]:
    if hasattr(key, "asm8"):  # pandas' forms, which can hold nanoseconds
        return _numpy_scalar(key.asm8)
    if isinstance(key, datetime.datetime):
        offset = key.utcoffset() or datetime.timedelta()
        span = datetime.datetime.combine(key.date(), key.time()) - _EPOCH - offset
    elif isinstance(key, datetime.date):
        span = datetime.timedelta(key.toordinal() - _EPOCH.toordinal())
    else:
        span = key
    return span // _MICROSECOND * 1000, _DURATION if span is key else _TIME


def _decimal(key: Any) -> int | float | None:
    if not key.is_finite():
        return None if key.is_nan() else float(key)
    if key and key.adjusted() >= _MAX_DECIMAL_DIGITS:
        raise ValueError(f"a Decimal key has at most {_MAX_DECIMAL_DIGITS:,} digits")
    whole = key.to_integral_value()
    if whole != key:
        raise TypeError(
            f"the fraction {key!r} is no key: convert it to str or float, or scale it to an int"
        )
    return int(whole)


def _arrow_scalar(key: Any) -> tuple[object, int | None]:
    pyarrow = sys.modules["pyarrow"]
    if not key.is_valid:
        return None, None
    # Python's own time types would lose nanoseconds and far years.
    if isinstance(key, pyarrow.TimestampScalar):
        return key.value * TICK_NS[key.type.unit], _TIME
    if isinstance(key, pyarrow.DurationScalar):
        return key.value * TICK_NS[key.type.unit], _DURATION
    if isinstance(key, pyarrow.Date32Scalar):
        return key.value * TICK_NS["D"], _TIME
    if isinstance(key, pyarrow.Date64Scalar):
        return key.value * TICK_NS["ms"], _TIME
    if isinstance(key, pyarrow.StructScalar):
        return tuple(key[index] for index in range(len(key))), None
    if isinstance(key, pyarrow.DictionaryScalar | pyarrow.RunEndEncodedScalar):
        return key.value, None
    if isinstance(key, pyarrow.MonthDayNanoIntervalScalar):
        months, days, nanoseconds = key.value
        if months:
            raise ValueError("a duration in months has no fixed length: use days")
        return days * TICK_NS["D"] + nanoseconds, _DURATION
    return key.as_py(), None
