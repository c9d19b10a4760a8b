"""A kind's geometry: the numbers that follow from the fields of its spec."""

import functools
from collections.abc import Callable
from operator import itemgetter
from typing import Any, Generic, Never, TypeVar, cast

from bloomx._files.format import Spec

_Number = TypeVar("_Number", int, float)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def remembered(function: _Function) -> _Function:
    """Keeps recent results, as working out a geometry takes longer than making a tiny filter."""
    return cast(_Function, functools.lru_cache(1024, typed=True)(function))


class Figure(Generic[_Number]):
    """A read-only attribute that gives one of those numbers."""

    def __init__(self, read: Callable[[tuple[int, ...]], _Number], doc: str, rank: int = 99):
        self.read: Callable[[tuple[int, ...]], _Number] = read
        self.__doc__, self.rank = doc, rank

    def __get__(self, stored: Any, owner: object = None) -> _Number:
        return self if stored is None else self.read(stored._spec.fields)  # type: ignore[return-value]

    def __set__(self, stored: Any, value: Never) -> None:
        raise AttributeError(f"the geometry of a {type(stored).__name__} cannot be changed")


def field(index: int, doc: str) -> Figure[int]:
    """A figure that is one of the fields as it stands."""
    return Figure(itemgetter(index), doc, index)


def geometry_of(kind: type, spec: Spec) -> dict[str, float]:
    """Every figure by name, in the order of the fields."""
    return {name: figure.read(spec.fields) for name, figure in _figures(kind)}


@functools.lru_cache(maxsize=64)
def _figures(kind: type) -> list[tuple[str, Figure[Any]]]:
    members = ((name, getattr(kind, name, None)) for name in dir(kind))
    found = [(name, member) for name, member in members if isinstance(member, Figure)]
    return sorted(found, key=lambda item: item[1].rank)
