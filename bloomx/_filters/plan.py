"""A filter without its memory."""

from typing import Any, Generic, NamedTuple, TypeVar

from bloomx._files.format import Spec
from bloomx._files.geometry import geometry_of
from bloomx._files.stored import Stored
from bloomx._filters.base import MutableFilter

_S = TypeVar("_S", bound=Stored)
_M = TypeVar("_M", bound=MutableFilter)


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


def plan_for(kind: type[_M], capacity: int, error_rate: float, **options: Any) -> Plan[_M]:
    """What ``kind(capacity, error_rate, **options)`` would make."""
    if kind is not kind._KIND.cls:  # a user's own constructor may decide anything
        return plan_of(kind(capacity, error_rate, **options))
    return Plan(kind, kind._sized_spec(capacity, error_rate, **options))


def counts_repeats(kind: type) -> bool:
    """Whether a capacity for this kind must cover every insert, and not just the distinct keys."""
    return issubclass(kind, MutableFilter) and kind._COUNTS_REPEATS
