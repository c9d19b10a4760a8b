"""Checks of the arguments that many classes share, and the limits behind them."""

import math
import numbers
import operator
from datetime import timedelta
from typing import Any

import numpy as np

MAX_CAPACITY = 2**48
_SHORTEST_TTL, _LONGEST_TTL = 0.001, 1e12


def check_int(name: str, value: Any, low: int, high: int) -> int:
    """``value`` as an int from ``low`` to ``high``. Whole floats such as 1e6 are accepted."""
    if type(value) is int and low <= value <= high:
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    if isinstance(value, numbers.Integral):
        number = operator.index(value)
    elif math.isfinite(value) and value == math.floor(value):
        number = int(math.floor(value))  # noqa: RUF046 (NumPy floats floor to floats)
    else:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if not low <= number <= high:
        shown = number if number.bit_length() < 200 else "a number this large"
        raise ValueError(f"{name} must be from {low:,} to {high:,}, not {shown}")
    return number


def check_number(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")


def check_fraction(name: str, value: Any) -> float:
    """``value`` as a float strictly between 0 and 1."""
    if type(value) is float and 0 < value < 1:
        return value
    check_number(name, value)
    if value <= 0 or not value < 1 or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def check_capacity(capacity: Any) -> int:
    return check_int("capacity", capacity, 1, MAX_CAPACITY)


def check_error_rate(error_rate: Any) -> float:
    return check_fraction("error_rate", error_rate)


def check_seed(seed: Any) -> int:
    return check_int("seed", seed, 0, 2**64 - 1)


def check_one_hash_rate(kind: str, capacity: int, error_rate: float, bits: int = 64) -> None:
    """Refuse a rate that collisions of a single hash of so many bits would spoil."""
    floor = 100 * capacity / 2**bits
    if error_rate < floor:
        keys = f"{capacity:,} keys" if capacity > 1 else "any size"
        raise ValueError(
            f"a {kind} of {keys} cannot give an error_rate below {1.05 * floor:.2g}; "  # rounded up
            "BloomFilter can"
        )


def check_ttl(ttl: Any) -> float:
    """``ttl`` in seconds."""
    if isinstance(ttl, timedelta):
        ttl = ttl.total_seconds()
    # NumPy counts its timedelta among the integers, whatever its unit.
    if isinstance(ttl, bool | np.timedelta64) or not isinstance(ttl, numbers.Real):
        raise TypeError(f"ttl must be seconds or a datetime.timedelta, not {type(ttl).__name__}")
    if ttl < _SHORTEST_TTL or not ttl <= _LONGEST_TTL:
        raise ValueError(f"ttl must be from {_SHORTEST_TTL} to {_LONGEST_TTL:g} seconds")
    return float(ttl)
