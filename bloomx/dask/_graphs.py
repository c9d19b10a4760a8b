"""Dask's side: the partitions of a collection, and task graphs over them."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import dask
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from bloomx._arguments import check_int
from bloomx._keys.libraries import is_from

Collection: TypeAlias = Any  # a Dask array, series, index, dataframe or bag
Form: TypeAlias = Literal["array", "bag", "dataframe"]
_T = TypeVar("_T")

_CLASSES: dict[Form, tuple[str, ...]] = {
    "array": ("Array",),
    "bag": ("Bag",),
    "dataframe": ("Series", "DataFrame"),
}


def form_of(keys: Collection) -> Form:
    """The Dask package that ``keys`` come from. None is imported just to find out."""
    for form, names in _CLASSES.items():
        if is_from(f"dask.{form}", keys, *names):
            return form
    raise TypeError(
        f"keys must be a Dask array, series, dataframe or bag, not {type(keys).__name__}"
    )


def partitions_of(keys: Collection) -> list[Delayed]:
    """Each partition; an array's blocks come in C order."""
    form = form_of(keys)
    if form == "bag":  # a partition may be an iterator, which the first task to read would use up
        keys = keys.map_partitions(list)
    partitions = keys.to_delayed()
    return list(partitions.flat if form == "array" else partitions)


def check_partitions_per_task(partitions_per_task: object) -> int:
    return check_int("partitions_per_task", partitions_per_task, 1, 2**31)


def groups_of(items: Sequence[_T], size: int) -> Iterator[Sequence[_T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Graph:
    """Tasks in one layer. Nesting ``dask.delayed`` calls would take time quadratic in them."""

    def __init__(self) -> None:
        # Filters are mutable and large, so names are random instead of hashes of the contents.
        self._token = uuid.uuid4().hex
        self._tasks: dict[object, Task] = {}
        self._inputs: dict[object, Delayed] = {}
        self._counts: Counter[str] = Counter()

    def _name(self, step: str) -> str:
        return f"bloomx-{step}-{self._token}"

    def add(
        self, step: str, function: Callable[..., Any], *args: Any, at: tuple[int, ...] | None = None
    ) -> TaskRef:
        """A call whose Delayed and TaskRef arguments stand for their results."""
        key = (self._name(step), *((self._counts[step],) if at is None else at))
        self._counts[step] += 1
        self._tasks[key] = Task(key, function, *map(self._argument, args))
        return TaskRef(key)

    def _argument(self, argument: Any) -> Any:
        if not isinstance(argument, Delayed):
            return argument
        self._inputs[argument.key] = argument
        return TaskRef(argument.key)

    def _finish(self, step: str) -> HighLevelGraph:
        inputs = list(self._inputs.values())
        return HighLevelGraph.from_collections(self._name(step), self._tasks, dependencies=inputs)

    def to_delayed(self, results: Sequence[TaskRef]) -> list[Delayed]:
        graph = self._finish("layer")
        return [Delayed(result.key, graph, layer=self._name("layer")) for result in results]

    def compute(self, results: Sequence[TaskRef]) -> tuple[Any, ...]:
        return tuple(dask.compute(*self.to_delayed(results)))

    def to_answers(self, answers: Sequence[TaskRef], keys: Collection, dtype: type) -> Collection:
        """A bag for a bag and otherwise an array, from an array for each partition of ``keys``."""
        form = form_of(keys)
        if form == "bag":
            for answer in answers:
                self.add("answers", np.ndarray.tolist, answer)
            return type(keys)(self._finish("answers"), self._name("answers"), len(answers))

        from dask.array import Array

        chunks = keys.chunks if form == "array" else ((np.nan,) * len(answers),)
        for block, answer in zip(np.ndindex(*map(len, chunks)), answers, strict=True):
            self.add("answers", np.asarray, answer, at=block)
        return Array(self._finish("answers"), self._name("answers"), chunks, dtype)
