"""A filter without its memory."""

import bisect
from typing import Any, Generic, NamedTuple, TypeVar

from bloomx._arguments import MAX_CAPACITY
from bloomx._files.format import Spec
from bloomx._files.geometry import geometry_of
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter
from bloomx._filters.mutable import MutableFilter

_S = TypeVar("_S", bound=Stored)
_F = TypeVar("_F", bound=Filter)


class Plan(NamedTuple, Generic[_S]):
    """A class and a spec. It may be of any size, and travels as a few numbers."""

    cls: type[_S]
    spec: Spec

    @property
    def nbytes(self) -> int:
        return sum(self.cls._section_sizes(self.spec))

    @property
    def geometry(self) -> dict[str, float]:
        return dict(sorted(geometry_of(self.cls, self.spec).items()))

    def build(self) -> _S:
        """An empty filter."""
        return self.cls._from_spec(self.spec)


def plan_of(stored: _S) -> Plan[_S]:
    return Plan(type(stored), stored._spec)


def plan_for(kind: type[_F], capacity: int, error_rate: float, **options: Any) -> Plan[_F]:
    """What ``kind(capacity, error_rate, **options)`` would make. For a static kind, nearly."""
    if kind is not kind._KIND.cls:  # a user's own constructor may decide anything
        return plan_of(kind(capacity, error_rate, **options))
    return Plan(kind, kind._sized_spec(capacity, error_rate, **options))


def largest_plan(kind: type[_F], nbytes: int, error_rate: float, **options: Any) -> Plan[_F]:
    """The plan for the most keys that takes no more than so many bytes, or else that for one."""

    def is_too_large(capacity: int) -> bool:
        try:
            return plan_for(kind, capacity, error_rate, **options).nbytes > nbytes
        except ValueError:  # beyond a limit of the kind
            return True

    capacity = bisect.bisect_left(range(1, MAX_CAPACITY + 1), True, key=is_too_large)
    return plan_for(kind, max(capacity, 1), error_rate, **options)


def counts_repeats(kind: type) -> bool:
    """Whether a capacity for this kind must cover every insert, and not just the distinct keys."""
    return issubclass(kind, MutableFilter) and kind._COUNTS_REPEATS
