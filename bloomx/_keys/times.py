"""A column's ticks as the times that its library would give.

What Python's types cannot hold is given as NumPy's, and failing that as an int of nanoseconds.
"""

import functools
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from importlib import import_module
from typing import Any

import numpy as np

TICK_NS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = datetime(1970, 1, 1)
_OUT_OF_RANGE = (OverflowError, ValueError, NotImplementedError)


def duration(unit: str, as_pandas: bool, ticks: int) -> Any:
    microseconds, rest = divmod(ticks * TICK_NS[unit], 1000)
    with suppress(*_OUT_OF_RANGE):
        if as_pandas and _pandas() and _is_numpy_time(ticks):
            return _pandas().Timedelta(_as_numpy("m8", unit, ticks))
        if not rest:
            return timedelta(microseconds=microseconds)
    return _as_numpy("m8", unit, ticks)


def moment(unit: str, zone: str | tzinfo | None, as_pandas: bool, ticks: int) -> Any:
    microseconds, rest = divmod(ticks * TICK_NS[unit], 1000)
    with suppress(*_OUT_OF_RANGE):
        if as_pandas and _pandas() and _is_numpy_time(ticks):
            return _pandas().Timestamp(ticks, unit=unit, tz=_zone(zone))
        if not rest:
            naive = _EPOCH + timedelta(microseconds=microseconds)
            shown_in = UTC if unit == "ns" else _zone(zone)
            return naive.replace(tzinfo=UTC).astimezone(shown_in) if zone else naive
    return _as_numpy("M8", unit, ticks)


def day(unit: str, ticks: int) -> Any:
    found = moment(unit, None, False, ticks)
    is_midnight = type(found) is datetime and ticks * TICK_NS[unit] % TICK_NS["D"] == 0
    return found.date() if is_midnight else found


def _is_numpy_time(ticks: int) -> bool:
    return abs(ticks) < 2**63  # the lowest is NaT


def _as_numpy(kind: str, unit: str, ticks: int) -> Any:
    fits = _is_numpy_time(ticks)
    return np.array(ticks, f"{kind}[{unit}]")[()] if fits else ticks * TICK_NS[unit]


@functools.cache
def _pandas() -> Any:
    with suppress(ImportError):
        return import_module("pandas")


def _zone(name: str | tzinfo | None) -> Any:
    """Arrow gives a name or an offset. An unknown name changes only how the time is shown."""
    if not isinstance(name, str):
        return name
    with suppress(KeyError, ValueError, OSError):
        is_offset = name[0] in "+-"
        zones = import_module("zoneinfo")
        return datetime.strptime(name, "%z").tzinfo if is_offset else zones.ZoneInfo(name)
    return UTC
