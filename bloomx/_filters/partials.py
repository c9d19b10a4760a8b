"""Building a filter from parts, in the tasks of a cluster.

A task may run twice and share its inputs, so nothing here changes what it is given.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from bloomx._files.structure import key_type_of
from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.mutable import mute_overfill
from bloomx._filters.plan import Plan, plan_of
from bloomx._keys.key_type import has_keys, is_recorded
from bloomx._types import Keys

F = TypeVar("F", bound=SupportsMerge)


def check_template(template: object) -> None:
    if not isinstance(template, SupportsMerge):
        given = "a class" if isinstance(template, type) else type(template).__name__
        raise TypeError(
            f"template must be a filter that merges, such as BloomFilter(capacity), not {given}"
        )
    if getattr(template, "conservative", False):
        raise ValueError(
            "conservative updates depend on the order of all keys, so merged parts would differ "
            "from a local build: use conservative=False"
        )


def has_contents(template: SupportsMerge) -> bool:
    """Whether it must be merged in, as one more part, so that counting kinds count it once."""
    key_type = key_type_of(template)
    return has_keys(key_type) or not is_recorded(key_type) or bool(template)


def fill(blank: Callable[[], F], *batches: Keys) -> F:
    filled = blank()
    mute_overfill(filled)  # only the final result warns, once
    for batch in batches:
        filled.update(batch, threads=1)  # the cluster already runs a task on each core
    return filled


def blanks_like(template: F) -> Callable[[], F]:
    """Makes empty parts of the template's class, with the attributes that a subclass may need."""
    return partial(_blank, plan_of(template), template._extra_attributes())


def _blank(plan: Plan[F], attributes: dict[str, Any]) -> F:
    blank = fill(plan.build)
    vars(blank).update(attributes)
    return blank


def merge(first: F, *others: F) -> F:
    merged = first.copy()
    mute_overfill(merged)
    merged.merge(*others)
    return merged
