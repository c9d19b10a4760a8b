"""Filling filters inside tasks. A task may run twice and share its inputs, so it changes none."""

from typing import TypeVar

from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.overfill import mute_overfill
from bloomx._filters.plan import Plan
from bloomx._types import Keys

F = TypeVar("F", bound=SupportsMerge)


def fill(plan: Plan[F], *batches: Keys) -> F:
    filled = plan.build()
    mute_overfill(filled)  # only the final result warns, once
    for batch in batches:
        # Dask already runs a task on each core.
        filled.update(batch, threads=1)
    return filled


def merge(first: F, *others: F) -> F:
    merged = first.copy()
    mute_overfill(merged)
    merged.merge(*others)
    return merged
