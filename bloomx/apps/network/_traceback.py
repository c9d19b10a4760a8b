"""IP traceback from one packet, with the generalized Bloom filter of Laufer and others."""

from collections import deque
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from bloomx._arguments import check_int
from bloomx.apps.network._graphs import Graph, Node, check_node, follow, read_links
from bloomx.apps.network._masks import check_bits, check_mask_size, draw_mask


class TraceRequest(NamedTuple):
    """What travels upstream: the packet's filter, and what later routers did to it on this branch.

    >>> bloomx.apps.network.TraceRequest(0b1011)
    TraceRequest(bits=11, cleared_later=0, set_later=0)
    """

    bits: int
    cleared_later: int = 0
    set_later: int = 0


class TracebackRouter:
    """One router, which clears ``num_cleared`` bits of each packet's filter and sets ``num_set``.

    Because it does both, no initial filter can make every router match. ``address`` is any key
    that is the router's own.

    >>> from bloomx.apps.network import TracebackRouter, TraceRequest
    >>> router, all_ones = TracebackRouter("192.0.2.1"), 2**256 - 1
    >>> router.examine(TraceRequest(all_ones)) is None
    True
    >>> router.examine(TraceRequest(router.mark(all_ones))) is None
    False
    """

    def __init__(
        self,
        address: object,
        *,
        num_bits: int = 256,
        num_cleared: int = 2,
        num_set: int = 2,
        seed: int = 0,
    ) -> None:
        self._num_bits, num_cleared = check_mask_size(num_bits, num_cleared, "num_cleared")
        _, num_set = check_mask_size(num_bits, num_set, "num_set")
        self._clears = draw_mask(address, 0, self._num_bits, num_cleared, seed)
        # Where the masks overlap, clearing wins.
        self._sets = draw_mask(address, 1, self._num_bits, num_set, seed) & ~self._clears

    def mark(self, bits: int) -> int:
        """A packet's filter after it has passed this router.

        >>> bloomx.apps.network.TracebackRouter("192.0.2.1").mark(0).bit_count()
        2
        """
        return (check_bits("bits", bits, self._num_bits) | self._sets) & ~self._clears

    def examine(self, request: TraceRequest) -> TraceRequest | None:
        """The request to pass upstream if this router may have marked the packet, or else None.

        A wrong bit is excused if a later router on this branch overwrote it.

        >>> from bloomx.apps.network import TracebackRouter, TraceRequest
        >>> first, last = TracebackRouter("192.0.2.1"), TracebackRouter("192.0.2.2")
        >>> request = TraceRequest(last.mark(first.mark(0)))
        >>> first.examine(last.examine(request)) is not None
        True
        """
        bits, cleared_later, set_later = request
        check_bits("the request's bits", bits, self._num_bits)
        if self._clears & bits & ~set_later or self._sets & ~bits & ~cleared_later:
            return None
        return TraceRequest(bits, cleared_later | self._clears, set_later | self._sets)


class TracebackNetwork:
    """A :class:`TracebackRouter` at each node. Options go to the routers.

    >>> network = bloomx.apps.network.TracebackNetwork({0: [1], 1: [0, 2, 3], 2: [1], 3: [1]})
    >>> network.trace(0, network.send([3, 1, 0], initial=2**256 - 1))
    [(1, 0), (3, 1, 0)]
    """

    def __init__(self, graph: Graph, **options: Any) -> None:
        self._links = read_links(graph)
        self._routers = {
            node: TracebackRouter(number, **options) for number, node in enumerate(self._links)
        }

    @property
    def nodes(self) -> Mapping[Node, TracebackRouter]:
        """The router at each node."""
        return MappingProxyType(self._routers)

    def send(self, route: Iterable[Node], initial: int = 0) -> int:
        """The filter that reaches the route's last node, after each node before it has marked it.

        The sender chooses ``initial``.

        >>> bloomx.apps.network.TracebackNetwork({0: [1], 1: [0]}).send([1, 0]).bit_count()
        2
        """
        nodes = follow(self._links, route)
        here, bits = next(nodes), initial
        passed = {here}
        for node in nodes:
            if node in passed:
                raise ValueError(f"the route passes {node!r} twice, so it cannot be traced")
            bits = self._routers[here].mark(bits)
            passed.add(here := node)
        return bits

    def trace(self, victim: Node, bits: int, *, max_paths: int = 100_000) -> list[tuple[Node, ...]]:
        """Every path that may have brought this filter to the victim, shortest first.

        The true path is always among them. False ones multiply where the filter is too small for
        the graph, and more than ``max_paths`` is a ValueError.

        >>> network = bloomx.apps.network.TracebackNetwork({0: [1, 2], 1: [0], 2: [0]})
        >>> network.trace(0, network.send([2, 0]))
        [(2, 0)]
        """
        max_paths = check_int("max_paths", max_paths, 1, 2**63)
        found: list[tuple[Node, ...]] = []
        # Each branch keeps its own visited nodes: a false one must not cut off the true one.
        branches: deque[tuple[tuple[Node, ...], TraceRequest]] = deque()
        branches.append(((check_node(self._links, victim),), TraceRequest(bits)))
        while branches:
            path, request = branches.popleft()
            for node in self._links[path[0]]:
                if node not in path and (upstream := self._routers[node].examine(request)):
                    found.append((node, *path))
                    branches.append((found[-1], upstream))
            if len(found) > max_paths:
                raise ValueError(
                    f"more than {max_paths:,} paths match: this graph needs a larger num_bits, "
                    "or more bits cleared and set"
                )
        return found
