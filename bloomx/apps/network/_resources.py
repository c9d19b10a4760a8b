"""Resource routing with the attenuated Bloom filters of Rhea and Kubiatowicz."""

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import bloomx
from bloomx._arguments import check_int
from bloomx.apps.network._graphs import Graph, Node, Trip, check_node, read_links

_MAX_DEPTH = 255


class _Link(NamedTuple):
    latency: float
    levels: tuple[bloomx.BloomFilter, ...]  # levels[i] holds what lies i + 1 hops away


class ResourceRouter:
    """One node, with its own resources and ``depth`` filters for each link.

    A link's first filter holds the neighbour's resources, and each further one those that are one
    hop farther. ``capacity`` is the most resources that lie within ``depth`` hops through one
    link. All routers of a network need the same arguments.

    >>> a, b = bloomx.apps.network.ResourceRouter(100), bloomx.apps.network.ResourceRouter(100)
    >>> b.add("report.pdf")
    True
    >>> a.receive("b", b.advertise("a"))
    >>> a.next_hop("report.pdf"), a.next_hop("other.pdf")
    ('b', None)
    """

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, depth: int = 3, seed: int = 0
    ) -> None:
        self._depth = check_int("depth", depth, 1, _MAX_DEPTH)
        self._empty = bloomx.BloomFilter(capacity, error_rate, seed=seed)
        self._local = self._empty.copy()
        self._resources: set[Hashable] = set()
        self._has_removed = False
        self._links: dict[Node, _Link] = {}

    @property
    def depth(self) -> int:
        """How many hops the filters see, and a query may take."""
        return self._depth

    def __contains__(self, resource: Hashable) -> bool:
        return resource in self._resources

    def add(self, resource: Hashable, /) -> bool:
        """Hold a resource, named by any key, and return whether it is new here.

        Others learn of it from the next advertisements.

        >>> router = bloomx.apps.network.ResourceRouter(100)
        >>> router.add("report.pdf"), router.add("report.pdf"), "report.pdf" in router
        (True, False, True)
        """
        hash(resource)  # before either container changes
        is_new = resource not in self._resources
        self._local.add(resource)
        self._resources.add(resource)
        return is_new

    def remove(self, resource: Hashable, /) -> bool:
        """Stop holding a resource, and return whether it was held.

        >>> bloomx.apps.network.ResourceRouter(100).remove("report.pdf")
        False
        """
        if resource not in self._resources:
            return False
        self._resources.remove(resource)
        self._has_removed = True
        return True

    def advertise(self, neighbour: Node, /) -> tuple[bytes, ...]:
        """The message for a neighbour: a filter for each level, without what came from there.

        >>> len(bloomx.apps.network.ResourceRouter(100, depth=4).advertise("b"))
        4
        """
        if self._has_removed:
            self._local.clear()
            self._local.update(self._resources)
            self._has_removed = False
        others = [link for node, link in self._links.items() if node != neighbour]
        levels = [self._local.to_bytes()]
        for nearer in range(self._depth - 1):
            level = self._empty.copy()
            level.merge(*(link.levels[nearer] for link in others))
            levels.append(level.to_bytes())
        return tuple(levels)

    def receive(self, neighbour: Node, /, message: Sequence[bytes], *, latency: float = 1) -> None:
        """Take a neighbour's advertisement in place of its last one.

        >>> from bloomx.apps.network import ResourceRouter
        >>> ResourceRouter(100).receive("b", ResourceRouter(100).advertise("a"), latency=20)
        """
        if not latency >= 0:
            raise ValueError(f"latency must be zero or more, not {latency!r}")
        if len(message) != self._depth:
            raise bloomx.IncompatibleFiltersError(
                f"the routers differ in depth: {self._depth} and {len(message)}"
            )
        # The union checks that kind, seed and geometry agree with this router's.
        received: list[Any] = [bloomx.from_bytes(data) for data in message]
        self._links[neighbour] = _Link(latency, tuple(self._empty | level for level in received))

    def forget(self, neighbour: Node, /) -> None:
        """Drop the filters of a link that has gone down.

        >>> bloomx.apps.network.ResourceRouter(100).forget("b")
        """
        self._links.pop(neighbour, None)

    def next_hop(self, resource: Hashable, visited: Sequence[Node] = ()) -> Node | None:
        """Where to send a query that came through ``visited``, or None to give up.

        Of the unvisited neighbours that match at the nearest level, it is the one of lowest
        latency; among equals, the first that was heard from.

        >>> a, b = bloomx.apps.network.ResourceRouter(100), bloomx.apps.network.ResourceRouter(100)
        >>> b.add("report.pdf")
        True
        >>> a.receive("b", b.advertise("a"))
        >>> a.next_hop("report.pdf", visited=["b"]) is None
        True
        """
        for level in range(self._depth - len(visited)):
            matches = [
                node
                for node, link in self._links.items()
                if node not in visited and resource in link.levels[level]
            ]
            if matches:
                return min(matches, key=lambda node: self._links[node].latency)
        return None


class ResourceNetwork:
    """A :class:`ResourceRouter` at each node. Edges may have a ``latency``; the default is 1.

    >>> network = bloomx.apps.network.ResourceNetwork({0: [1], 1: [0, 2], 2: [1]}, capacity=100)
    >>> network.nodes[2].add("report.pdf")
    True
    >>> network.exchange()
    >>> network.find(0, "report.pdf")
    Trip(path=(0, 1, 2), arrived=True)
    """

    def __init__(
        self, graph: Graph, capacity: int, error_rate: float = 0.01, **options: Any
    ) -> None:
        self._links = read_links(graph)
        self._routers = {
            node: ResourceRouter(capacity, error_rate, **options) for node in self._links
        }

    @property
    def nodes(self) -> Mapping[Node, ResourceRouter]:
        """The router at each node."""
        return MappingProxyType(self._routers)

    def exchange(self) -> None:
        """Pass advertisements over every link ``depth`` times, which brings all filters up to date.

        >>> network = bloomx.apps.network.ResourceNetwork({0: [1], 1: [0]}, capacity=100)
        >>> network.nodes[1].add("report.pdf")
        True
        >>> network.exchange()
        >>> network.nodes[0].next_hop("report.pdf")
        1
        """
        for _ in range(max((router.depth for router in self._routers.values()), default=0)):
            for node, router in self._routers.items():
                for neighbour, latency in self._links[node].items():
                    message = self._routers[neighbour].advertise(node)
                    router.receive(neighbour, message, latency=latency)

    def find(self, start: Node, resource: Hashable) -> Trip:
        """Route a query from node to node, without backtracking. If it arrives, it is at a holder.

        >>> from bloomx.apps.network import ResourceNetwork
        >>> ResourceNetwork({0: [1], 1: [0]}, capacity=100).find(0, "report.pdf")
        Trip(path=(0,), arrived=False)
        """
        path = [check_node(self._links, start)]
        while resource not in (router := self._routers[path[-1]]):
            hop = router.next_hop(resource, visited=path[:-1])
            if hop is None:
                return Trip(tuple(path), arrived=False)
            path.append(hop)
        return Trip(tuple(path), arrived=True)
