"""One node of the Chord model (Stoica et al., 2001). It sees its own state and its messages.

Lookups are right because of one invariant: a node's successor list skips no live node. Crashes
cannot break it, and a node that joins tells the predecessors whose lists reach past it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

from bloomx._arguments import check_int, check_seed
from bloomx._engine.evaluator import hash_keys
from bloomx._keys.batches import open_batch
from bloomx.ring import _chord_messages as messages
from bloomx.ring._chord_messages import Directions, Entries, Entry, Neighbours
from bloomx.ring._seeds import hash_seed

MAX_SUCCESSORS = 1024


class Lookup(NamedTuple):
    """The answer to a Chord lookup, and the nodes that it was forwarded to on the way.

    >>> bloomx.ring.Lookup(owner=56, path=(42, 51)).hops
    2
    """

    owner: int
    path: tuple[int, ...]

    @property
    def hops(self) -> int:
        """The steps to the owner's predecessor. The last step, to the owner, is not counted."""
        return len(self.path)


class ChordNode:
    """A model of one Chord node, which owns the ids from its predecessor's (exclusive) to its own.

    ``send(node_id, message)`` returns what that node's :meth:`handle` returns, or raises
    ConnectionError if the node is gone. :class:`ChordNetwork` supplies one. All nodes of a ring
    need the same options: ids have ``id_bits`` bits, each value is kept on ``replicas`` nodes,
    and each node remembers ``num_successors`` successors.

    >>> nodes = {}
    >>> def send(node_id, message):
    ...     return nodes[node_id].handle(message)
    >>> nodes.update({n: bloomx.ring.ChordNode(n, send, id_bits=6) for n in (8, 42)})
    >>> nodes[8].join(); nodes[42].join(8)
    >>> nodes[8].successors
    (42,)
    """

    _is_member: bool
    _predecessor: int
    _successors: tuple[int, ...]
    _fingers: tuple[int, ...]
    _entries: Entries

    def __init__(
        self,
        node_id: int,
        send: Callable[[int, Any], Any],
        *,
        id_bits: int = 64,
        replicas: int = 3,
        num_successors: int = 16,
        seed: int = 0,
    ) -> None:
        self._id_bits = check_int("id_bits", id_bits, 1, 64)
        self._size: int = 1 << self._id_bits
        self._id = check_int("node_id", node_id, 0, self._size - 1)
        self._replicas = check_int("replicas", replicas, 1, MAX_SUCCESSORS)
        self._num_successors = check_int(
            "num_successors (at least replicas)", num_successors, self._replicas, MAX_SUCCESSORS
        )
        self._hash_seed = hash_seed(check_seed(seed))
        self._send = send
        self._forget_ring()

    @property
    def node_id(self) -> int:
        """Its place on the ring, which is also its address."""
        return self._id

    @property
    def predecessor(self) -> int:
        """The node before it, as far as it knows. A lone node is its own."""
        return self._predecessor

    @property
    def successors(self) -> tuple[int, ...]:
        """The other nodes that follow it, nearest first, as far as it knows."""
        return self._successors

    @property
    def fingers(self) -> tuple[int, ...]:
        """Finger i is the owner of ``node_id + 2**i``, as of the last repair."""
        return self._fingers

    @property
    def num_values(self) -> int:
        """How many values it holds, as owner or as replica."""
        return len(self._entries)

    def join(self, member: int | None = None) -> None:
        """Enter the ring of any ``member`` and take over its share of keys, or start a new ring.

        >>> network = bloomx.ring.ChordNetwork([8], id_bits=6)
        >>> network.join(42).predecessor  # the network makes the node and calls this
        8
        """
        if self._is_member:
            raise ValueError(f"node {self._id} is in a ring already")
        if member is None:
            self._is_member = True
            return
        found = self._find(self._id, member)
        self._predecessor = found.path[-1] if found.path else member
        self._follow(found.owner, self._ask(found.owner, messages.AskNeighbours()))
        self._entries = self._ask(found.owner, messages.Fetch(self._predecessor, self._id))
        self._is_member = True
        self._ask(found.owner, messages.Notify(self._id))
        self._tell_predecessors(self._predecessor)
        self._replicate()
        self._refresh_fingers()

    def leave(self) -> None:
        """Hand its keys to its successor, link its neighbours, and stop answering.

        >>> network = bloomx.ring.ChordNetwork([8, 42], id_bits=6, replicas=1)
        >>> network.nodes[8].put("colour", "blue")
        >>> network.leave(8)  # the network calls this and forgets the node
        >>> network.nodes[42].get("colour")
        'blue'
        """
        self._require_member()
        self._stabilize()
        if self._successors:
            predecessor, successor = self._live_predecessor(), self._successors[0]
            self._ask(successor, messages.Store(self._entries_in(predecessor, self._id)))
            self._is_member = False
            self._ask(successor, messages.Notify(predecessor))
            self._tell_predecessors(predecessor)
            self._ask(successor, messages.Replicate())
        self._forget_ring()

    def repair(self) -> None:
        """The periodic work: check the neighbours, refresh the fingers, restore the replicas.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6)
        >>> network.crash(21)
        >>> network.nodes[8].repair()
        >>> network.nodes[8].successors[0]
        42
        """
        self._require_member()
        self._stabilize()
        self._refresh_fingers()
        self._replicate()

    def lookup(self, key: object, /) -> Lookup:
        """Find the live node that owns a key.

        >>> bloomx.ring.ChordNetwork([8], id_bits=6).nodes[8].lookup("colour")
        Lookup(owner=8, path=())
        """
        return self.lookup_id(self._id_of(key))

    def lookup_id(self, target: int, /) -> Lookup:
        """Find the first live node at or after an id.

        >>> network = bloomx.ring.ChordNetwork([1, 8, 14, 21, 32, 38, 42, 48, 51, 56], id_bits=6)
        >>> network.nodes[8].lookup_id(54)
        Lookup(owner=56, path=(42, 51))
        """
        self._require_member()
        return self._find(check_int("an id", target, 0, self._size - 1), self._id)

    def put(self, key: object, value: Any, /) -> None:
        """Store a value on the key's owner and on the ``replicas - 1`` nodes after it.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6, replicas=2)
        >>> network.nodes[8].put("colour", "blue")
        >>> sum(node.num_values for node in network.nodes.values())
        2
        """
        entry = Entry(self._id_of(key), value)
        self._ask(self.lookup_id(entry.key_id).owner, messages.Put(_key_bytes(key), entry))

    def get(self, key: object, /, default: Any = None) -> Any:
        """The value that was last put for a key, or ``default``.

        >>> network = bloomx.ring.ChordNetwork([8, 21, 42], id_bits=6)
        >>> network.nodes[8].put("colour", "blue")
        >>> network.nodes[42].get("colour"), network.nodes[42].get("shape", "unknown")
        ('blue', 'unknown')
        """
        entry = self._ask(self.lookup(key).owner, messages.Get(_key_bytes(key)))
        return default if entry is None else entry.value

    def handle(self, message: object, /) -> Any:
        """The reply to another node's message. Messages and replies are opaque, and they pickle.

        >>> first = bloomx.ring.ChordNode(8, lambda to, message: second.handle(message))
        >>> second = bloomx.ring.ChordNode(42, lambda to, message: first.handle(message))
        >>> first.join(); second.join(8)
        >>> first.predecessor
        42
        """
        self._require_member()
        match message:
            case messages.AskDirections(target):
                return self._directions(target)
            case messages.AskNeighbours():
                return Neighbours(self._predecessor, self._successors)
            case messages.Notify(node):
                is_closer = self._within(node, self._predecessor, self._id)
                if is_closer or self._neighbours_of(self._predecessor) is None:
                    self._predecessor = node
            case messages.Stabilize():
                self._stabilize()
                return self._live_predecessor()
            case messages.Replicate():
                self._replicate()
            case messages.Store(entries):
                self._entries.update(entries)
            case messages.Fetch(start, end):
                return self._entries_in(start, end)
            case messages.Discard(keys):
                for key in keys:
                    self._entries.pop(key, None)
            case messages.Put(key, entry):
                self._entries[key] = entry
                for node in islice(self._live_successors(), self._replicas - 1):
                    self._ask(node, messages.Store({key: entry}))
            case messages.Get(key):
                return self._entries.get(key)
            case _:
                raise TypeError(f"a {type(message).__name__} is not a Chord message")
        return None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id}, {self.num_values:,} values>"

    def _forget_ring(self) -> None:
        self._is_member = False
        self._predecessor = self._id
        self._successors = ()
        self._fingers = (self._id,) * self._id_bits
        self._entries = {}

    def _require_member(self) -> None:
        if not self._is_member:
            raise ConnectionError(f"node {self._id} is not in a ring")

    def _id_of(self, key: object) -> int:
        return int(hash_keys([key], self._hash_seed, threads=1)[0]) >> (64 - self._id_bits)

    def _within(self, point: int, start: int, end: int) -> bool:
        """Whether a point is in (start, end], which is the whole ring if the ends coincide."""
        return (point - start - 1) % self._size <= (end - start - 1) % self._size

    def _ask(self, node: int, message: object) -> Any:
        return self.handle(message) if node == self._id else self._send(node, message)

    def _first_reply(self, nodes: Iterable[int], message: object) -> tuple[int, Any] | None:
        for node in nodes:
            try:
                return node, self._ask(node, message)
            except ConnectionError:
                continue
        return None

    def _neighbours_of(self, node: int) -> Neighbours | None:
        answer = self._first_reply([node], messages.AskNeighbours())
        return answer[1] if answer else None

    def _directions(self, target: int) -> Directions:
        size, start = self._size, self._id + 1
        fingers = set(self._fingers)
        known = sorted(fingers.union(self._successors, (self._predecessor, self._id)))
        turn = bisect_left(known, start)
        clockwise = known[turn:] + known[:turn]
        split = bisect_left(clockwise, (target - start) % size, key=lambda n: (n - start) % size)
        # The farthest finger first. The rest of what it knows stands in for dead fingers.
        before = sorted(clockwise[:split], key=fingers.__contains__)[::-1]
        return Directions(before, clockwise[split:])

    def _find(self, target: int, first: int) -> Lookup:
        question = messages.AskDirections(target)
        directions, path = self._ask(first, question), []
        while answer := self._first_reply(directions.before, question):
            node, directions = answer
            path.append(node)
        return Lookup(self._first_live(target, directions.after)[0], tuple(path))

    def _first_live(self, target: int, candidates: Iterable[int]) -> tuple[int, Neighbours]:
        """The first candidate that answers, or a predecessor of it that is nearer the target."""
        answer = self._first_reply(candidates, messages.AskNeighbours())
        if answer is None:
            raise ConnectionError(f"no node at or after id {target} answers")
        node, neighbours = answer
        while (neighbours.predecessor - target) % self._size < (node - target) % self._size:
            earlier = self._neighbours_of(neighbours.predecessor)
            if earlier is None:
                break
            node, neighbours = neighbours.predecessor, earlier
        return node, neighbours

    def _follow(self, successor: int, neighbours: Neighbours) -> None:
        chain = (successor, *neighbours.successors)[: self._num_successors]
        # In a small ring, the successor's list comes round to this node or past it.
        size, reach = self._size, (self._id - successor) % self._size
        self._successors = tuple(takewhile(lambda node: (node - successor) % size < reach, chain))

    def _stabilize(self) -> None:
        start = (self._id + 1) % self._size
        successor, neighbours = self._first_live(start, self._directions(start).after)
        if successor == self._id:
            self._predecessor, self._successors = self._id, ()
        else:
            self._follow(successor, neighbours)
            self._ask(successor, messages.Notify(self._id))

    def _live_predecessor(self) -> int:
        if self._neighbours_of(self._predecessor) is None:
            path = self._find(self._id, self._id).path
            self._predecessor = path[-1] if path else self._id
        return self._predecessor

    def _live_successors(self) -> Iterator[int]:
        """The other live nodes in ring order, each found in the list of the one before."""
        seen, candidates = {self._id}, self._successors
        while (answer := self._first_reply(candidates, messages.AskNeighbours())) is not None:
            node, neighbours = answer
            if node in seen:
                return
            seen.add(node)
            yield node
            candidates = neighbours.successors

    def _tell_predecessors(self, nearest: int) -> None:
        """After a join or leave, mend the successor lists and replica sets that reach here."""
        told: list[int] = []
        node = nearest
        while len(told) < self._num_successors and node != self._id and node not in told:
            told.append(node)
            node = self._ask(node, messages.Stabilize())
        for node in told[: self._replicas - 1]:
            self._ask(node, messages.Replicate())

    def _refresh_fingers(self) -> None:
        fingers: list[int] = []
        for bit in range(self._id_bits):
            start = (self._id + (1 << bit)) % self._size
            is_same = fingers and self._within(start, self._id, fingers[-1])
            fingers.append(fingers[-1] if is_same else self._find(start, self._id).owner)
        self._fingers = tuple(fingers)

    def _entries_in(self, start: int, end: int) -> Entries:
        entries = self._entries.items()
        return {key: entry for key, entry in entries if self._within(entry.key_id, start, end)}

    def _replicate(self) -> None:
        owned = self._entries_in(self._live_predecessor(), self._id)
        if not owned:
            return
        # The node after the last replica may have been one until a join, and would go stale.
        for rank, node in enumerate(islice(self._live_successors(), self._replicas), 1):
            is_replica = rank < self._replicas
            self._ask(node, messages.Store(owned) if is_replica else messages.Discard(tuple(owned)))


def _key_bytes(key: object) -> bytes:
    """The bytes that stand for a key, which equal keys such as 1 and 1.0 share."""
    return next(open_batch([key])).encoded()[0][0]
