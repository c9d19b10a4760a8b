"""Filters that fit on one worker: built by a tree of merges, and sent once to each for lookups."""

from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from bloomx._arguments import check_int
from bloomx._engine.evaluator import hasher
from bloomx._files.structure import key_type_of
from bloomx._filters.base import Filter
from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.partials import F, blanks_like, check_template, fill, has_contents, merge
from bloomx._keys.key_type import KeyType, excludes, has_keys
from bloomx._keys.libraries import is_from
from bloomx.dask._graphs import (
    Collection,
    Graph,
    check_partitions_per_task,
    form_of,
    groups_of,
    partitions_of,
)
from bloomx.dask._warnings import on_worker, warn_if_overfull, warn_of_other_types

_SAMPLE_KEYS = 16


def build(
    template: SupportsMerge, keys: Collection, *, partitions_per_task: int = 4, split_every: int = 4
) -> Delayed:
    """A Delayed filter that equals ``template`` after ``update(keys)``.

    ``template`` is a filter of any kind that merges, and is not changed. Each task fills a filter
    of its own from ``partitions_per_task`` partitions, and these are merged ``split_every`` at a
    time.

    >>> import dask.array as da, bloomx.dask
    >>> f = bloomx.dask.build(bloomx.BloomFilter(1000), da.arange(1000, chunks=100)).compute()
    >>> f == bloomx.BloomFilter.from_keys(range(1000))
    True
    """
    check_template(template)
    group_size = check_partitions_per_task(partitions_per_task)
    split_every = check_int("split_every", split_every, 2, 2**31)
    graph, blank = Graph(), blanks_like(template)
    level = [
        graph.add("fill", fill, blank, *group)
        for group in groups_of(partitions_of(keys), group_size)
    ]
    if has_contents(template):
        level.append(_as_node(template.copy()))
    while len(level) > split_every:
        level = [
            graph.add("merge", merge, *group) if len(group) > 1 else group[0]
            for group in groups_of(level, split_every)
        ]
    return graph.to_delayed([graph.add("finish", _finish, *level)])[0]


def _finish(*partials: F) -> F:
    built = merge(*partials)
    warn_if_overfull(built, type(built).__name__)
    return built


def contains_many(filter: Any, keys: Collection) -> Collection:
    """Whether each key may be in the filter, lazily. The filter goes to each worker once.

    ``filter`` is a filter, or a Delayed or Future of one. An array gives an array of its shape, a
    series or dataframe a series with its index, and a bag a bag.

    >>> import dask.bag as db, bloomx.dask
    >>> f = bloomx.BloomFilter.from_keys(["a", "b"])
    >>> bloomx.dask.contains_many(f, db.from_sequence(["a", "c"])).compute(scheduler="threads")
    [True, False]
    """
    return _look_up(filter, keys, "contains_many", np.bool_)


def count_many(filter: Any, keys: Collection) -> Collection:
    """Each key's count, for the kinds that count. Otherwise like :func:`contains_many`.

    >>> import dask.array as da, bloomx.dask
    >>> f = bloomx.CountingBloomFilter.from_keys([1, 1, 2])
    >>> bloomx.dask.count_many(f, da.arange(3)).compute().tolist()
    [0, 2, 1]
    """
    return _look_up(filter, keys, "count_many", np.uint64)


def _look_up(filter: Any, keys: Collection, method: str, dtype: type) -> Collection:
    form = form_of(keys)
    if not (isinstance(filter, Delayed) or is_from("distributed", filter, "Future")):
        _check_answers(filter, method)
    node = filter if isinstance(filter, Delayed) else _as_node(filter)
    if form == "dataframe":
        # Unlike a graph of our own, this stays aligned with the frame in `frame[answers]`.
        name = keys.name if keys.ndim == 1 else None
        return keys.map_partitions(_ask_frame, node, method, name, meta=(name, dtype))
    graph = Graph()
    answers = [graph.add("ask", _ask, part, node, method) for part in partitions_of(keys)]
    return graph.to_answers(answers, keys, dtype)


def _as_node(filter: object) -> Delayed:
    """One node of the graph, which a worker fetches once however many of its tasks need it."""
    return dask.delayed(filter, traverse=False, pure=False)


def _check_answers(filter: object, method: str) -> None:
    if not isinstance(filter, Filter) or not hasattr(filter, method):
        raise TypeError(
            f"expected a filter that has {method}, or a Delayed or Future of one, not "
            f"{type(filter).__name__} (a ShardedFilter has methods of its own)"
        )


def _ask(partition: Any, filter: Any, method: str) -> Any:
    _check_answers(filter, method)
    if on_worker():
        _forward_key_type_warning(key_type_of(filter), partition)
    return getattr(filter, method)(partition, threads=1)


def _forward_key_type_warning(known: KeyType, partition: Any) -> None:
    """The filter's own warning stays in the worker's log. A sample spares good batches the cost."""
    if isinstance(partition, np.ndarray):
        sample = partition.flat[:_SAMPLE_KEYS]
    elif isinstance(partition, list) or hasattr(partition, "iloc"):
        sample = getattr(partition, "iloc", partition)[:_SAMPLE_KEYS]
    else:
        return
    asked = _key_type_of(sample)
    if has_keys(known) and (excludes(known, asked) or not has_keys(asked)):
        warn_of_other_types(known, _key_type_of(partition))


def _key_type_of(keys: Any) -> KeyType:
    hashing = hasher()
    hashing.values(keys, threads=1)
    return hashing.key_type


def _ask_frame(partition: Any, filter: Any, method: str, name: object) -> Any:
    import pandas as pd

    index = partition if isinstance(partition, pd.Index) else partition.index
    return pd.Series(_ask(partition, filter, method), index, name=name, copy=False)
