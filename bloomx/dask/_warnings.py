"""Warnings that reach the user's process, and not only the log of a worker."""

import sys

from bloomx._errors import BloomxWarning, CapacityWarning, KeyTypeWarning, warn
from bloomx._filters.mutable import MutableFilter, check_overfill, schedule_check
from bloomx._keys.key_type import KeyType, mismatch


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


def warn_if_overfull(built: MutableFilter, name: str) -> None:
    schedule_check(built, unmute=True)
    if message := check_overfill(built, name, "use a larger capacity"):
        _announce(message, CapacityWarning)


def warn_of_other_types(known: KeyType, asked: KeyType) -> None:
    if message := mismatch(known, asked):
        _announce(message, KeyTypeWarning)
