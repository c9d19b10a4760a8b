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
_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_OUT_OF_RANGE = (OverflowError, ValueError, NotImplementedError)
_NOT_A_TIME = -(2**63)  # for NumPy and pandas, but not for Arrow


def duration(unit: str, as_pandas: bool, ticks: int) -> Any:
    microseconds, rest = divmod(ticks * TICK_NS[unit], 1000)
    try:
        if as_pandas and _pandas() and ticks != _NOT_A_TIME:
            return _pandas().Timedelta(_as_numpy("m8", unit, ticks))
        return _as_numpy("m8", unit, ticks) if rest else timedelta(0, 0, microseconds)
    except _OUT_OF_RANGE:
        return _as_numpy("m8", unit, ticks)


def moment(unit: str, zone: str | tzinfo | None, as_pandas: bool, ticks: int) -> Any:
    microseconds, rest = divmod(ticks * TICK_NS[unit], 1000)
    zone = _zone_named(zone) if isinstance(zone, str) else zone
    try:
        if as_pandas and _pandas() and ticks != _NOT_A_TIME:
            return _pandas().Timestamp(ticks, unit=unit, tz=zone)
        if rest:
            return _as_numpy("M8", unit, ticks)
        found = (_EPOCH_IN_UTC if zone else _EPOCH) + timedelta(0, 0, microseconds)
        return found.astimezone(zone) if zone and unit != "ns" else found
    except _OUT_OF_RANGE:
        return _as_numpy("M8", unit, ticks)


def day(unit: str, ticks: int) -> Any:
    found = moment(unit, None, False, ticks)
    is_midnight = type(found) is datetime and ticks * TICK_NS[unit] % TICK_NS["D"] == 0
    return found.date() if is_midnight else found


def _as_numpy(kind: str, unit: str, ticks: int) -> Any:
    return np.array(ticks, f"{kind}[{unit}]")[()] if abs(ticks) < 2**63 else ticks * TICK_NS[unit]


@functools.cache
def _pandas() -> Any:
    with suppress(ImportError):
        return import_module("pandas")


@functools.lru_cache(maxsize=64)
def _zone_named(name: str) -> tzinfo | None:
    """Arrow gives a name or an offset. An unknown name changes only how the time is shown."""
    with suppress(KeyError, ValueError, OSError):
        from zoneinfo import ZoneInfo

        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    return UTC
