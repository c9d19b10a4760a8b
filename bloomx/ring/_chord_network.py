"""Carries messages between the nodes of the Chord model, and lets them come, go and crash."""

from collections.abc import Iterable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from bloomx.ring._chord_node import ChordNode


class ChordNetwork:
    """A model of a network of :class:`ChordNode`, in one process. The options are the nodes'.

    ``nodes`` are ids, or names that are hashed to ids. They join in turn, and then repair once.
    The network only delivers messages: no node can see its table of nodes.

    >>> network = bloomx.ring.ChordNetwork(f"host-{i}" for i in range(20))
    >>> first, *_, last = network.nodes.values()
    >>> first.put("colour", "blue")
    >>> last.get("colour")
    'blue'
    """

    def __init__(
        self,
        nodes: Iterable[int | str] = (),
        *,
        id_bits: int = 64,
        replicas: int = 3,
        num_successors: int = 16,
        seed: int = 0,
    ) -> None:
        if isinstance(nodes, str | bytes):
            raise TypeError(f"nodes must be a collection: for one node, pass [{nodes!r}]")
        self._nodes: dict[int, ChordNode] = {}
        self._num_messages = 0
        self._new_node = partial(
            ChordNode,
            send=self._deliver,
            id_bits=id_bits,
            replicas=replicas,
            num_successors=num_successors,
            seed=seed,
        )
        # Making a node checks the options, even if none ever joins.
        self._hash_to_id = self._new_node(0)._id_of
        for node in nodes:
            self.join(node)
        self.repair()

    @property
    def nodes(self) -> Mapping[int, ChordNode]:
        """A read-only view of the live nodes by id, in the order of joining."""
        return MappingProxyType(self._nodes)

    @property
    def num_messages(self) -> int:
        """How many requests the nodes have sent, unanswered ones included."""
        return self._num_messages

    def id_of(self, key: object, /) -> int:
        """The id of a key or of a node's name: the top ``id_bits`` of its hash.

        >>> bloomx.ring.ChordNetwork(id_bits=6).id_of("colour") < 64
        True
        """
        return self._hash_to_id(key)

    def join(self, node: int | str, /) -> ChordNode:
        """Start a node, which joins through the oldest one. An id in use is a ValueError.

        >>> bloomx.ring.ChordNetwork([8, 42], id_bits=6).join(21).successors
        (42, 8)
        """
        joiner = self._new_node(self._node_id(node))
        if joiner.node_id in self._nodes:
            raise ValueError(f"node {node!r} cannot join: id {joiner.node_id} is taken")
        member = next(iter(self._nodes), None)
        self._nodes[joiner.node_id] = joiner
        joiner.join(member)
        return joiner

    def leave(self, node: int | str, /) -> None:
        """Let a node leave in good order. An unknown node is a KeyError.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6)
        >>> network.leave(21)
        >>> network.nodes[8].successors
        (42,)
        """
        self._nodes[self._node_id(node)].leave()
        del self._nodes[self._node_id(node)]

    def crash(self, node: int | str, /) -> None:
        """Stop a node without a word to the others. What it held is gone.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6)
        >>> network.crash(21)
        >>> network.nodes[8].lookup_id(20).owner
        42
        """
        self._nodes.pop(self._node_id(node))._forget_ring()

    def repair(self) -> None:
        """One round of :meth:`ChordNode.repair` on every node.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6)
        >>> network.crash(21)
        >>> network.repair()
        >>> network.nodes[42].predecessor
        8
        """
        for node in self._nodes.values():
            node.repair()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, {len(self._nodes):,} nodes>"

    def _node_id(self, node: int | str) -> int:
        return self.id_of(node) if isinstance(node, str) else node

    def _deliver(self, node_id: int, message: object) -> Any:
        self._num_messages += 1
        if node_id not in self._nodes:
            raise ConnectionError(f"node {node_id} does not answer")
        return self._nodes[node_id].handle(message)
