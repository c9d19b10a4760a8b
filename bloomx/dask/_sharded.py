"""A filter that is too large for one worker, split into shards by key hash."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from dask.task_spec import TaskRef

import bloomx
from bloomx._arguments import check_capacity, check_error_rate, check_int, check_one_hash_rate
from bloomx._engine.evaluator import hasher
from bloomx._errors import FormatError
from bloomx._files.format import Scheme
from bloomx._files.place import Place
from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.plan import Plan, plan_for
from bloomx._keys.key_type import KeyType, completed, is_recorded
from bloomx._keys.spelled import spelled
from bloomx._memory import check_size
from bloomx._types import FilePath, StorageOptions
from bloomx.dask import _folder
from bloomx.dask._folder import ShardFile, find_folder, shard_path
from bloomx.dask._graphs import (
    Collection,
    Graph,
    check_partitions_per_task,
    form_of,
    groups_of,
    partitions_of,
)
from bloomx.dask._manifest import MAX_SHARDS, Manifest
from bloomx.dask._routing import Routing, ask_shards
from bloomx.dask._saving import saving
from bloomx.dask._spools import build_shard, gather_spools, write_spool
from bloomx.dask._warnings import warn_if_overfull, warn_of_other_types


class ShardedFilter:
    """A filter that lives in a folder of shards, of which a process holds one for each thread.

    Get one from :meth:`build` or :meth:`load`. It never changes. This process and all workers
    must see the folder at the same path or URL.

    >>> import dask.array as da, bloomx.dask
    >>> keys = da.arange(1000, chunks=250)
    >>> f = bloomx.dask.ShardedFilter.build(keys, "seen", capacity=1000, num_shards=4)
    >>> 17 in f, int(f.contains_many(keys).sum().compute())
    (True, 1000)
    """

    _plan: Plan[SupportsMerge]
    _manifest: Manifest
    _shards: Sequence[ShardFile]

    def __init__(self) -> None:
        raise TypeError("use ShardedFilter.build or ShardedFilter.load")

    @classmethod
    def build(
        cls,
        keys: Collection,
        path: FilePath,
        capacity: int,
        error_rate: float = 0.01,
        *,
        num_shards: int,
        kind: type[SupportsMerge] = bloomx.BloomFilter,
        seed: int = 0,
        partitions_per_task: int = 4,
        storage_options: StorageOptions = None,
        **options: Any,
    ) -> Self:
        """Build a filter of these keys now, into a folder. A crash leaves any old filter there.

        ``capacity`` and ``error_rate`` are those of the whole. ``kind`` is the class of the
        shards, which is any filter that merges, and options go to it. While it runs, the build
        takes 8 bytes in the folder for each key. ``storage_options`` are for a ``path`` that is a
        URL, and go to the workers with it.

        >>> import dask.array as da, bloomx.dask
        >>> bloomx.dask.ShardedFilter.build(
        ...     da.arange(1000), "seen", 1000, num_shards=8, kind=bloomx.BlockedBloomFilter
        ... ).num_shards
        8
        """
        folder, generation = find_folder(path, storage_options), _folder.new_generation()
        capacity, error_rate = check_capacity(capacity), check_error_rate(error_rate)
        num_shards = check_int("num_shards", num_shards, 1, MAX_SHARDS)
        plan = _plan_shard(kind, capacity, error_rate, num_shards, seed=seed, **options)
        graph, routing = Graph(), Routing(plan.spec.seed, num_shards, plan.spec.spelling)
        groups = groups_of(partitions_of(keys), check_partitions_per_task(partitions_per_task))
        spools = [
            graph.add("spool", write_spool, routing, folder, generation, *group) for group in groups
        ]
        spooled = graph.add("gather", gather_spools, *spools)
        writes = [
            graph.add("shard", build_shard, plan, n, spooled, shard_path(folder, generation, n))
            for n in range(num_shards)
        ]
        with saving(folder, generation) as commit:
            gathered, *checksums = graph.compute([spooled, *writes])
            key_type = completed(gathered.key_type, 0, routing.spelling)
            manifest = Manifest(generation, capacity, error_rate, key_type, tuple(checksums))
            commit(manifest)
            built = cls._from_manifest(folder, manifest)
        with built._shards[0].open() as shard:  # they fill evenly, so one speaks for all
            warn_if_overfull(shard, f"shard of a {cls.__name__}")
        return built

    @classmethod
    def load(
        cls, path: FilePath, *, verify: bool = True, storage_options: StorageOptions = None
    ) -> Self:
        """Open a folder that :meth:`build` or :meth:`save` wrote.

        Lookups map or download the shards as they need them. ``verify`` has the workers check every
        byte now; without it only the manifest and the headers are checked.

        >>> import dask.array as da, bloomx.dask
        >>> f = bloomx.dask.ShardedFilter.build(da.arange(1000), "seen", 1000, num_shards=4)
        >>> 17 in bloomx.dask.ShardedFilter.load("seen")
        True
        """
        folder = find_folder(path, storage_options)
        loaded = cls._from_manifest(folder, _folder.read_manifest(folder))
        if verify:
            graph = Graph()
            graph.compute([graph.add("verify", ShardFile.verify, file) for file in loaded._shards])
        return loaded

    @classmethod
    def _from_manifest(cls, folder: Place, manifest: Manifest) -> Self:
        files = _folder.shard_files(folder, manifest)
        spec, *other_specs = {file.spec() for file in files}
        if other_specs or spec.scheme != Scheme.murmur2_64a or not _can_be_shard(spec.kind.cls):
            raise FormatError(f"the files in {folder} cannot be the shards of one filter")
        made = cls.__new__(cls)
        made._plan, made._manifest, made._shards = Plan(spec.kind.cls, spec), manifest, files
        return made

    def save(self, path: FilePath, *, storage_options: StorageOptions = None) -> None:
        """Have the workers copy it to a folder. A crash leaves the old filter there or the new.

        >>> import dask.array as da, bloomx.dask
        >>> f = bloomx.dask.ShardedFilter.build(da.arange(1000), "seen", 1000, num_shards=4)
        >>> f.save("backup")
        >>> 17 in bloomx.dask.ShardedFilter.load("backup")
        True
        """
        folder, generation, graph = (
            find_folder(path, storage_options),
            _folder.new_generation(),
            Graph(),
        )
        if str(folder) == str(self._shards[0].path.parent) and _is_there(folder, self._manifest):
            return  # new names for the same shards would pull the files from under this object
        copies = [
            graph.add("copy", ShardFile.copy_to, shard, shard_path(folder, generation, number))
            for number, shard in enumerate(self._shards)
        ]
        with saving(folder, generation) as commit:
            checksums = tuple(graph.compute(copies))
            commit(self._manifest._replace(generation=generation, checksums=checksums))

    @property
    def capacity(self) -> int:
        """The number of keys that all shards together were sized for."""
        return self._manifest.capacity

    @property
    def error_rate(self) -> float:
        """The ceiling on the false-positive rate at capacity."""
        return self._manifest.error_rate

    @property
    def seed(self) -> int:
        """The seed of the hashes, from 0 to 2**64 - 1."""
        return self._plan.spec.seed

    @property
    def recorded_key_type(self) -> KeyType | None:
        """The types of its keys and the spelling of their text; None if they are not recorded."""
        return self._manifest.key_type if is_recorded(self._manifest.key_type) else None

    @property
    def num_shards(self) -> int:
        """The number of shards, which are all of one size."""
        return len(self._shards)

    @property
    def nbytes(self) -> int:
        """The bytes that all shards together take."""
        return self.num_shards * self._plan.nbytes

    @property
    def _routing(self) -> Routing:
        return Routing(self.seed, self.num_shards, self._plan.spec.spelling, self._manifest.version)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}, {self.nbytes:,} bytes in {self.num_shards:,} shards of "
            f"{self._plan.cls.__name__}, capacity {self.capacity:,}>"
        )

    def __contains__(self, key: object) -> bool:
        hashing = hasher(self.seed)
        hashes = hashing.values(spelled([key], self._routing.spelling))
        warn_of_other_types(self._manifest.key_type, hashing.key_type)
        with self._shards[self._routing.shards_of(hashes)[0]].open() as shard:
            return int(hashes[0]) in shard

    def contains_many(self, keys: Collection, *, partitions_per_task: int = 4) -> Collection:
        """Whether each key may be present, lazily and in order.

        An array gives an array of its shape, a bag a bag, and a series or dataframe a 1-d array.
        To pick rows of a dataframe, use :meth:`select`.

        >>> import dask.array as da, bloomx.dask
        >>> f = bloomx.dask.ShardedFilter.build(da.arange(2), "seen", 1000, num_shards=4)
        >>> f.contains_many(da.arange(3)).compute().tolist()
        [True, True, False]
        """
        graph = Graph()
        answers = self._ask(graph, "contains_many", partitions_of(keys), partitions_per_task)
        return graph.to_answers(answers, keys, np.bool_)

    def count_many(self, keys: Collection, *, partitions_per_task: int = 4) -> Collection:
        """Each key's count, if the shards count. Otherwise like :meth:`contains_many`.

        >>> import dask.array as da, bloomx.dask
        >>> f = bloomx.dask.ShardedFilter.build(
        ...     da.arange(4) // 2, "seen", 1000, num_shards=4, kind=bloomx.CountingBloomFilter
        ... )
        >>> f.count_many(da.arange(3)).compute().tolist()
        [2, 2, 0]
        """
        if not hasattr(self._plan.cls, "count_many"):
            raise TypeError(f"shards of {self._plan.cls.__name__} do not count")
        graph = Graph()
        answers = self._ask(graph, "count_many", partitions_of(keys), partitions_per_task)
        return graph.to_answers(answers, keys, np.uint64)

    def select(
        self,
        frame: Collection,
        on: Any = None,
        *,
        present: bool = True,
        partitions_per_task: int = 4,
    ) -> Collection:
        """The rows of a Dask series or dataframe whose key may be present, lazily.

        ``on`` is the column or list of columns that make the key; by default all do.
        ``present=False`` gives the other rows, whose keys are certainly absent.

        >>> import dask.array as da, dask.dataframe as dd, bloomx.dask
        >>> f = bloomx.dask.ShardedFilter.build(da.arange(2), "seen", 1000, num_shards=4)
        >>> frame = dd.from_dict({"id": [1, 5], "name": ["a", "b"]}, npartitions=2)
        >>> f.select(frame, on="id", present=False).compute()["name"].tolist()
        ['b']
        """
        # Of the things in dask.dataframe, only an index has no index.
        if form_of(frame) != "dataframe" or not hasattr(frame._meta, "index"):
            raise TypeError(f"select takes a Dask series or dataframe, not {type(frame).__name__}")
        if on is not None:
            if frame.ndim == 1:
                raise TypeError("a series has no columns for on= to name")
            frame[on]  # an unknown column fails now, and not in a task
        import dask.dataframe

        # Dask would align a separate mask by index, which mixes up rows whose labels repeat.
        graph, frame = Graph(), frame.optimize()
        partitions = frame.to_delayed(optimize_graph=False)
        keys = [graph.add("keys", _key_columns, part, on) for part in partitions]
        answers = self._ask(graph, "contains_many", keys, partitions_per_task)
        rows = [
            graph.add("select", _rows, part, answer, bool(present))
            for part, answer in zip(partitions, answers, strict=True)
        ]
        with dask.config.set({"dataframe.convert-string": False}):  # or objects become text
            return dask.dataframe.from_delayed(
                graph.to_delayed(rows), frame._meta, frame.divisions, verify_meta=False
            )

    def _ask(
        self, graph: Graph, method: str, partitions: Sequence[Any], partitions_per_task: int
    ) -> list[TaskRef]:
        group_size = check_partitions_per_task(partitions_per_task)
        shards, key_type = self._shards, self._manifest.key_type
        return ask_shards(graph, self._routing, shards, key_type, method, partitions, group_size)


def _is_there(folder: Place, manifest: Manifest) -> bool:
    """Under other options, the same URL may be in another store."""
    try:
        return _folder.read_manifest(folder) == manifest
    except (FileNotFoundError, FormatError):
        return False


def _can_be_shard(kind: object) -> bool:
    return (
        isinstance(kind, type)
        and issubclass(kind, SupportsMerge)
        and not issubclass(kind, bloomx.CountMinSketch | bloomx.ExactSet)
    )


def _plan_shard(
    kind: Any, capacity: int, error_rate: float, num_shards: int, **options: Any
) -> Plan[SupportsMerge]:
    if kind is bloomx.ExactSet:
        raise TypeError("shards get only hashes, so they cannot be exact: use bloomx.dask.build")
    if not _can_be_shard(kind):
        raise TypeError(
            "kind must be a class of filter that merges and takes a capacity, such as "
            f"bloomx.BloomFilter, not {kind!r}"
        )
    check_one_hash_rate("ShardedFilter", capacity, error_rate)
    # A shard's share of the keys is binomial. The constant covers the long tail of tiny shares.
    share = capacity / num_shards
    most = min(math.ceil(share + 4 * math.sqrt(share)) + 16, capacity)
    # An absent key is also reported present if its hash is that of some member.
    plan = plan_for(kind, most, error_rate - capacity / 2**64, **options)
    check_size(plan.nbytes)
    if plan.spec.scheme != Scheme.murmur2_64a:
        raise ValueError("shards take only the default scheme: no other program reads them")
    return plan


def _key_columns(partition: Any, on: Any) -> Any:
    return partition if on is None else partition[on]


def _rows(partition: Any, answers: Any, present: bool) -> Any:
    return partition[answers == present]
