"""When a filter counts as overfull, and when to look again.

A look takes a sample of the cells, so the driver counts down to the first insert that could have
overfilled the filter. Once found overfull, or muted, a filter is not looked at again.
"""

import math
from typing import TYPE_CHECKING

from bloomx._files.stored import is_shared

if TYPE_CHECKING:
    from bloomx._filters.base import MutableFilter

_NEVER = 2**62


def can_overfill(filter: "MutableFilter") -> bool:
    """Not if it grows or rotates instead."""
    return filter._CAN_OVERFILL


def mute_overfill(filter: "MutableFilter") -> None:
    filter._inserts_until_check = _NEVER


def schedule_check(filter: "MutableFilter", *, unmute: bool = False) -> None:
    """Make the next check a real look, as keys have come without being counted."""
    if unmute or filter._inserts_until_check < _NEVER // 2:
        filter._inserts_until_check = 0


def plan_next_check(filter: "MutableFilter", room: float = 0) -> bool:
    """After ``room`` inserts, but not too soon. False if another thread has just planned it."""
    return filter._wind_up(int(max(room, (filter.capacity or 0) / 128, 1)))


def check_overfill(
    filter: "MutableFilter", name: str, advice: str, planned: int | None = None
) -> str | None:
    """What to warn of, the first time that it is found overfull. Plans the next check.

    ``planned`` is the number of keys that it has room for, if that is not its capacity.
    """
    capacity, ceiling = planned or filter.capacity, filter.error_rate
    if capacity is None or ceiling is None or not can_overfill(filter):
        mute_overfill(filter)
        return None
    with filter._reading():
        count, rate = filter._estimate(quick=True)
        # The margin keeps a small filter's luck from counting as overfilling.
        most = capacity + 1.5 * math.sqrt(capacity)
        overfull = count > most and rate >= 2 * ceiling
        # Other processes add to a shared filter too, which no count here shows.
        room = 0 if is_shared(filter) else most - count
        if not plan_next_check(filter, _NEVER if overfull else room):
            return None
    return f"this {name} {filter._describe_overfill(rate, advice)}" if overfull else None
