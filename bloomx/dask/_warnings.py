"""Warnings that reach the user's process, and not only the log of a worker."""

import sys

from bloomx._errors import BloomxWarning, CapacityWarning, KeyTypeWarning, warn
from bloomx._filters.base import MutableFilter, key_type_message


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
    built._inserts_until_check = 0  # it may have been muted
    if message := built._overfill_message(name, "use a larger capacity"):
        _announce(message, CapacityWarning)


def warn_of_strangers(known: int, asked: int) -> None:
    if message := key_type_message(known, asked):
        _announce(message, KeyTypeWarning)
