"""A consistent-hashing ring with weights, virtual nodes and replicas."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from bloomx._arguments import check_int, check_number, check_seed
from bloomx._engine.evaluator import Evaluator, hash_keys
from bloomx._engine.locking import Hold, Lockable
from bloomx._engine.probes import Probes
from bloomx._types import Keys
from bloomx.ring._points import PointKernel, distinct_followers
from bloomx.ring._seeds import hash_seed

Node = TypeVar("Node", str, int)

MAX_NODE_POINTS = 1_000_000


class _Placement(Evaluator):
    """The sorted points of one set of nodes. It never changes, so threads may share it."""

    def __init__(self, point_counts: Mapping[Any, int], seed: int) -> None:
        # Sorted names and a stable sort settle even a tie of two points without regard to history.
        names = sorted(point_counts, key=lambda name: (isinstance(name, str), name))
        counts = [point_counts[name] for name in names]
        points = hash_keys(((name, i) for name in names for i in range(point_counts[name])), seed)
        order = np.argsort(points, kind="stable")
        self.names, self.name_list = np.array(names, dtype=object), names
        self.owner_numbers = np.repeat(np.arange(len(names), dtype=np.int32), counts)[order]
        self.owner_names = self.names[self.owner_numbers]
        self._followers = self.owner_numbers[:, None]
        super().__init__(PointKernel(Probes(seed), points[order]))

    def points_of(self, keys: Keys, threads: int | None) -> NDArray[np.int64]:
        return self.values(keys, threads).view(np.int64)

    def followers(self, count: int) -> NDArray[np.int32]:
        """For each point, the numbers of the first ``count`` different nodes from there on."""
        table = self._followers
        if type(count) is int and count == table.shape[1]:
            return table
        count = check_int("count (at most the number of nodes)", count, 1, len(self.names))
        if table.shape[1] < count:
            table = self._followers = distinct_followers(self.owner_numbers, count)
        return table[:, :count]


class HashRing(Generic[Node]):
    """Places keys on nodes, so that only the keys of a node that comes or goes move.

    ``nodes`` are names (text or integers), or a mapping from name to weight. A node gets
    ``virtual_nodes`` points on the ring for each unit of weight, and a key belongs to the node
    with the first point at or after the key's hash. Rings with the same nodes, weights,
    ``virtual_nodes`` and ``seed`` agree in every process, whatever the order of joining.

    >>> ring = bloomx.ring.HashRing({"small": 1, "large": 3})
    >>> round(float(np.mean(ring.owners(range(10_000)) == "large")) * 4)
    3
    """

    def __init__(
        self,
        nodes: Iterable[Node] | Mapping[Node, float] = (),
        *,
        virtual_nodes: int = 160,
        seed: int = 0,
    ) -> None:
        if isinstance(nodes, str | bytes):
            raise TypeError(f"nodes must be a collection of names: for one node, pass [{nodes!r}]")
        if hasattr(nodes, "columns"):
            raise TypeError("nodes must be a collection of names, not a table: pass one column")
        self._virtual_nodes = check_int("virtual_nodes", virtual_nodes, 1, MAX_NODE_POINTS)
        self._seed = check_seed(seed)
        self._lock = Lockable()
        self._weights: dict[Node, float] = {}
        self._placement: _Placement | None = None  # made by the first lookup after a change
        for node in nodes:
            self.add(node, nodes[node] if isinstance(nodes, Mapping) else 1)

    @property
    def nodes(self) -> dict[Node, float]:
        """Each node's weight, as a new dictionary."""
        with Hold(write=self._lock):
            return dict(self._weights)

    @property
    def virtual_nodes(self) -> int:
        """The number of points for each unit of weight."""
        return self._virtual_nodes

    @property
    def seed(self) -> int:
        """The seed of the placement, from 0 to 2**64 - 1. A filter may have the same one."""
        return self._seed

    def add(self, node: Node, /, weight: float = 1) -> None:
        """Add a node, or give a present one this weight. Keys move only to or from that node.

        >>> ring = bloomx.ring.HashRing(["a"])
        >>> ring.add("b", weight=2)
        >>> ring.nodes
        {'a': 1.0, 'b': 2.0}
        """
        name, checked = _check_name(node), self._check_weight(weight)
        with Hold(write=self._lock):
            self._weights[name] = checked
            self._placement = None

    def remove(self, node: Node, /) -> None:
        """Take out a node, or raise KeyError. Only its own keys move.

        >>> ring = bloomx.ring.HashRing(["a", "b"])
        >>> ring.remove("a")
        >>> ring.owner("any key")
        'b'
        """
        with Hold(write=self._lock):
            del self._weights[node]
            self._placement = None

    def owner(self, key: object, /) -> Node:
        """The node that a key belongs to. A ring without nodes raises LookupError.

        >>> bloomx.ring.HashRing(["a", "b"]).owner("user:17") in {"a", "b"}
        True
        """
        placement = self._placed()
        name: Node = placement.owner_names[placement.value(key)]
        return name

    def owners(self, keys: Keys, *, threads: int | None = None) -> NDArray[np.object_]:
        """:meth:`owner` for each key of any batch, as an object array of names.

        >>> ring = bloomx.ring.HashRing(["a", "b"])
        >>> ring.owners(np.arange(3)).tolist() == [ring.owner(key) for key in range(3)]
        True
        """
        placement = self._placed()
        points = placement.points_of(keys, threads)
        return placement.owner_names.take(points.ravel()).reshape(points.shape)

    def replicas(self, key: object, /, count: int) -> list[Node]:
        """The ``count`` different nodes that should hold a key: its owner, then its heirs in turn.

        >>> ring = bloomx.ring.HashRing(["a", "b", "c"])
        >>> owner, heir = ring.replicas("user:17", 2)
        >>> ring.remove(owner)
        >>> ring.owner("user:17") == heir
        True
        """
        placement = self._placed()
        names, table = placement.name_list, placement.followers(count)
        return [names[number] for number in table[placement.value(key)].tolist()]

    def replicas_many(
        self, keys: Keys, count: int, *, threads: int | None = None
    ) -> NDArray[np.object_]:
        """:meth:`replicas` for each key, along a last axis of length ``count``.

        >>> bloomx.ring.HashRing(["a", "b", "c"]).replicas_many(range(100), 2).shape
        (100, 2)
        """
        placement = self._placed()
        followers = placement.followers(count)
        return placement.names.take(followers[placement.points_of(keys, threads)])

    def __len__(self) -> int:
        return len(self._weights)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __contains__(self, node: object) -> bool:
        return node in self._weights

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, HashRing):
            return NotImplemented
        return self.__getstate__() == other.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        # A pickle has the seed of the hash itself, so rings of every release keep their placement.
        seed = hash_seed(self._seed)
        return {"nodes": self.nodes, "virtual_nodes": self._virtual_nodes, "seed": seed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {**state, "seed": hash_seed(state["seed"])}
        HashRing.__init__(self, **state)

    def __repr__(self) -> str:
        points = sum(map(self._point_count, self.nodes.values()))
        return f"<{type(self).__name__}, {len(self):,} nodes, {points:,} points>"

    def _point_count(self, weight: float) -> int:
        return max(math.floor(weight * self._virtual_nodes + 0.5), 1)

    def _check_weight(self, weight: Any) -> float:
        check_number("a weight", weight)
        most = MAX_NODE_POINTS / self._virtual_nodes
        if weight <= 0 or not weight <= most:
            raise ValueError(
                f"a weight must be above 0 and at most {most:g} ({MAX_NODE_POINTS:,} points for "
                f"one node), not {weight!r}"
            )
        return float(weight)

    def _placed(self) -> _Placement:
        if placement := self._placement:
            return placement
        with Hold(write=self._lock):
            if not self._weights:
                raise LookupError("the ring has no nodes: add one first")
            if self._placement is None:
                counts = {name: self._point_count(size) for name, size in self._weights.items()}
                self._placement = _Placement(counts, hash_seed(self._seed))
            return self._placement


def _check_name(node: object) -> Any:
    """The name as a plain str or int, whatever subclass or NumPy scalar it came as."""
    if isinstance(node, str):
        return str.__str__(node)
    if isinstance(node, numbers.Integral) and not isinstance(node, bool):
        return int(node)
    raise TypeError(f"a node's name must be text or an integer, not {type(node).__name__}")
