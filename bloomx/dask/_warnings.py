"""Warnings that reach the user's process, and not only the log of a worker."""

import math
import sys
from typing import TypeVar

from bloomx._errors import BloomxWarning, CapacityWarning, KeyTypeWarning, warn
from bloomx._filters.base import _NEVER, MutableFilter, family_names

_F = TypeVar("_F", bound=MutableFilter)


def on_worker() -> bool:
    distributed = sys.modules.get("distributed")
    try:
        return distributed is not None and distributed.get_worker() is not None
    except ValueError:
        return False


def _announce(message: str, category: type[BloomxWarning]) -> None:
    if on_worker():
        sys.modules["distributed"].warn(message, category)
    else:
        warn(message, category)


def mute(partial: _F) -> _F:
    """Keep a partial result from warning that it is overfull: the final one does, once."""
    partial._inserts_until_check = _NEVER
    return partial


def warn_if_overfull(built: MutableFilter, name: str) -> bool:
    capacity, ceiling = built.capacity, built.error_rate
    if capacity is None or ceiling is None or not built._CAN_OVERFILL:
        return False
    rate = built.estimated_error_rate()
    if rate < 2 * ceiling:
        return False
    # A small filter can reach that rate by luck alone.
    if built.estimated_count() <= capacity + 1.5 * math.sqrt(capacity):
        return False
    _announce(
        f"this {name} is filled beyond its capacity: its false-positive rate is about {rate:.2g} "
        f"instead of {ceiling:.2g}. No key is lost; use a larger capacity",
        CapacityWarning,
    )
    return True


def warn_of_strangers(known: int, asked: int) -> None:
    """Warn if a filter's key families and a batch's have none in common."""
    if known and asked and not known & asked:
        _announce(
            f"the keys asked for are {' and '.join(family_names(asked))}, but this filter "
            f"was given only {' and '.join(family_names(known))}; "
            'convert them ("17" and 17 are different keys)',
            KeyTypeWarning,
        )
