"""Filling filters inside tasks. A task may run twice and share its inputs, so it changes none."""

from typing import Generic, NamedTuple, TypeVar

from bloomx._files.format import Spec
from bloomx._filters.base import Merging
from bloomx._types import Keys

F = TypeVar("F", bound=Merging)


class Blank(NamedTuple, Generic[F]):
    """An empty filter that travels as a few numbers."""

    kind: type[F]
    spec: Spec

    @classmethod
    def like(cls, template: F) -> "Blank[F]":
        return cls(type(template), template._spec)


def fill(blank: Blank[F], *batches: Keys) -> F:
    filled = blank.kind._from_spec(blank.spec)
    filled._mute_fill_check()  # only the final result warns, once
    for batch in batches:
        # Dask already runs a task on each core.
        filled.update(batch, threads=1)
    return filled


def merge(first: F, *others: F) -> F:
    merged = first.copy()
    merged._mute_fill_check()
    merged.merge(*others)
    return merged
