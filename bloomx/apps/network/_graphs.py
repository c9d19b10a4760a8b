"""The graphs that the models run on, and the ways that messages take through them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

Node: TypeAlias = Hashable
Links: TypeAlias = dict[Node, dict[Node, float]]  # the latency to each neighbour of each node


class Graph(Protocol):
    """A networkx graph, or a dict that gives each node's neighbours."""

    def __iter__(self) -> Iterator[Any]: ...
    def __getitem__(self, node: Any, /) -> Iterable[Any]: ...


class Trip(NamedTuple):
    """The nodes that a query or packet visited, and whether it arrived at its goal.

    >>> bloomx.apps.network.LoopNetwork({"a": ["b"], "b": ["a"]}).send(["a", "b"])
    Trip(path=('a', 'b'), arrived=True)
    """

    path: tuple[Node, ...]
    arrived: bool


def read_links(graph: Graph) -> Links:
    """A copy of the graph's links, after a check that each goes both ways."""
    if not (isinstance(graph, Mapping) or hasattr(graph, "adj")):
        raise TypeError(
            f"expected a networkx graph or a dict of neighbours, not {type(graph).__name__}"
        )
    links = {node: _latencies(graph[node]) for node in graph}
    for node, neighbours in links.items():
        neighbours.pop(node, None)
        for neighbour in neighbours:
            if node not in links.get(neighbour, ()):
                raise ValueError(
                    f"the graph must be undirected, but {neighbour!r} has no link back to {node!r}"
                )
    return links


def _latencies(neighbours: Iterable[Node]) -> dict[Node, float]:
    if isinstance(neighbours, Mapping):
        if not all(isinstance(edge, Mapping) for edge in neighbours.values()):
            raise TypeError('an edge must be a dict of attributes, such as {"latency": 5}')
        return {node: edge.get("latency", 1) for node, edge in neighbours.items()}
    return dict.fromkeys(neighbours, 1)


def check_node(links: Links, node: Node) -> Node:
    if node not in links:
        raise ValueError(f"the graph has no node {node!r}")
    return node


def follow(links: Links, route: Iterable[Node]) -> Iterator[Node]:
    """The nodes of a route, which may be endless, each checked to be a link from the last."""
    nodes = iter(route)
    try:
        here = check_node(links, next(nodes))
    except StopIteration:
        raise ValueError("a route needs at least one node") from None
    yield here
    for node in nodes:
        if node not in links[here]:
            raise ValueError(f"the graph has no link from {here!r} to {node!r}")
        yield (here := node)
