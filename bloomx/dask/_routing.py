"""Taking keys to their shards, and answers back.

Only each key's 64-bit hash travels. The top bits of a multiple of it pick the shard, which holds
the hash as an integer key. So the choice of shard says nothing about a key's probes, there or in
any other filter of the same seed.

A lookup takes partitions in groups, and groups in waves. Each shard has one task for each wave,
which gets about as many keys as one group has. So no task's inputs grow with the number of keys.
"""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from dask.task_spec import TaskRef
from numpy.typing import NDArray

from bloomx._engine.evaluator import hasher
from bloomx._keys.key_type import KeyType
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Spelling
from bloomx._types import Counts, Keys
from bloomx.dask._folder import ShardFile
from bloomx.dask._graphs import Graph, groups_of
from bloomx.dask._warnings import warn_of_other_types

_MIN_GROUPS_IN_WAVE = 4
_MULTIPLIERS = {1: 1, 2: 0xD1342543DE82EF95}  # by the version of the manifest


class Routing(NamedTuple):
    seed: int
    num_shards: int
    spelling: Spelling
    version: int = 2

    def shards_of(self, hashes: Counts) -> NDArray[np.uint16]:
        mixed = hashes * np.uint64(_MULTIPLIERS[self.version])
        return ((mixed >> 32) * self.num_shards >> 32).astype(np.uint16)

    @property
    def groups_in_wave(self) -> int:
        return max(self.num_shards, _MIN_GROUPS_IN_WAVE)


class Split(NamedTuple):
    """A group of partitions, split up. Dask measures a tuple by its items."""

    pieces: list[Counts]  # the hashes for each shard
    shards: list[NDArray[np.uint16]]  # the shard of each key, in the shape of its partition
    key_type: KeyType


def split_keys(routing: Routing, *partitions: Keys) -> Split:
    hashing = hasher(routing.seed)
    hashed = [hashing.values(spelled(part, routing.spelling), threads=1) for part in partitions]
    shards = [routing.shards_of(hashes) for hashes in hashed]
    flat_shards = np.concatenate(shards, axis=None)
    hashes = np.concatenate(hashed, axis=None)
    ends = np.bincount(flat_shards, minlength=routing.num_shards).cumsum()
    order = np.argsort(flat_shards, kind="stable")
    # Each piece owns its memory, so that it is freed as soon as its shard has it.
    pieces = [hashes[members] for members in np.split(order, ends[:-1])]
    return Split(pieces, shards, hashing.key_type)


def _piece(split: Split, shard: int) -> Counts:
    return split.pieces[shard]


def ask_shards(
    graph: Graph,
    routing: Routing,
    shards: Sequence[ShardFile],
    key_type: KeyType,
    method: str,
    partitions: Sequence[Delayed | TaskRef],
    group_size: int,
) -> list[TaskRef]:
    """Add the tasks of a lookup, and return those that give each partition's answers."""
    results = []
    for wave in groups_of(list(groups_of(partitions, group_size)), routing.groups_in_wave):
        splits = [graph.add("split", split_keys, routing, *group) for group in wave]
        replies = []
        for number, shard in enumerate(shards):
            pieces = [graph.add("piece", _piece, split, number) for split in splits]
            replies.append(graph.add("ask", _ask_shard, shard, method, *pieces))
        for place, (group, split) in enumerate(zip(wave, splits, strict=True)):
            parts = [graph.add("reply", operator.getitem, reply, place) for reply in replies]
            way_back = graph.add("way-back", _without_pieces, split)
            joined = graph.add("join", _join, way_back, key_type, *parts)
            results += [graph.add("part", operator.getitem, joined, at) for at in range(len(group))]
    return results


def _without_pieces(split: Split) -> Split:
    return split._replace(pieces=[])


def _ask_shard(shard: ShardFile, method: str, *pieces: Counts) -> list[NDArray[Any]]:
    if not any(map(len, pieces)):  # spares a small lookup most of its downloads
        return [np.zeros(0, np.uint64 if method == "count_many" else np.bool_) for _ in pieces]
    # The file is opened inside the task. As a result of its own, a shard would be copied to any
    # worker that Dask finds idle, until each held them all.
    with shard.open() as opened:
        return [getattr(opened, method)(piece, threads=1) for piece in pieces]


def _join(split: Split, known: KeyType, *parts: NDArray[Any]) -> list[NDArray[Any]]:
    """Undo ``split_keys`` for the answers."""
    warn_of_other_types(known, split.key_type)
    by_shard = np.concatenate(parts)
    answers = np.empty_like(by_shard)
    answers[np.argsort(np.concatenate(split.shards, axis=None), kind="stable")] = by_shard
    ends = np.cumsum([shards.size for shards in split.shards])
    return [
        flat.reshape(shards.shape)
        for flat, shards in zip(np.split(answers, ends[:-1]), split.shards, strict=True)
    ]
