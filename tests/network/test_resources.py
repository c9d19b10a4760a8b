import networkx as nx
import pytest

import bloomx
from bloomx.apps.network import ResourceNetwork, ResourceRouter

GRAPHS = {
    "tree": nx.balanced_tree(2, 4),
    "grid": nx.grid_2d_graph(5, 5),
    "small world": nx.connected_watts_strogatz_graph(30, 4, 0.2, seed=1),
}


def stocked(graph, capacity, error_rate, each=1, **options):
    network = ResourceNetwork(graph, capacity, error_rate, **options)
    for node in graph:
        for number in range(each):
            network.nodes[node].add(f"{node}/{number}")
    network.exchange()
    return network


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_exactly_what_lies_within_the_depth_is_found_by_a_shortest_path(graph, depth):
    network = stocked(graph, len(graph), 1e-9, depth=depth)
    for start, distances in nx.all_pairs_shortest_path_length(graph):
        for holder, distance in distances.items():
            path, arrived = network.find(start, f"{holder}/0")
            assert arrived == (distance <= depth)
            if arrived:
                assert nx.is_path(graph, path) and (len(path) - 1, path[-1]) == (distance, holder)
            else:
                assert path == (start,)


def test_false_positives_cost_few_queries_and_never_give_a_wrong_holder():
    grid = nx.grid_2d_graph(8, 8)
    network = stocked(grid, 10 * 12, 0.05, each=10)  # 12 nodes lie within 3 hops through a link
    within, detours = [], 0
    for start, distances in nx.all_pairs_shortest_path_length(grid):
        for holder, distance in distances.items():
            path, arrived = network.find(start, f"{holder}/3")
            assert len(set(path)) == len(path) <= 4
            assert arrived == (path[-1] == holder)
            if distance <= 3:
                within.append(arrived)
            detours += len(path) > 1 and not arrived
    assert detours > 0
    assert sum(within) / len(within) > 0.95


def test_the_nearest_level_wins_and_then_the_lowest_latency():
    graph = nx.Graph()
    graph.add_weighted_edges_from(
        [("a", "slow", 30), ("a", "fast", 20), ("a", "via", 1), ("via", "far", 1)], "latency"
    )
    network = ResourceNetwork(graph, 10, 1e-6)
    for holder in ("slow", "fast", "far"):
        network.nodes[holder].add("x")
    for expected in [("a", "fast"), ("a", "slow"), ("a", "via", "far")]:
        network.exchange()
        assert network.find("a", "x") == (expected, True)
        assert network.nodes[expected[-1]].remove("x")


def test_a_removed_resource_fades_even_from_cycles():
    ring = nx.cycle_graph(3)
    network = stocked(ring, 10, 1e-9, depth=6)
    assert network.nodes[0].remove("0/0")
    assert network.nodes[1].next_hop("0/0") == 0 and not network.find(1, "0/0").arrived
    network.exchange()
    assert [router.next_hop("0/0") for router in network.nodes.values()] == [None] * 3
    assert network.find(1, "2/0").arrived


def test_a_router_knows_only_what_it_was_told_and_does_not_tell_it_back():
    a, b = ResourceRouter(10, 1e-6, depth=2), ResourceRouter(10, 1e-6, depth=2)
    b.add("x")
    assert a.next_hop("x") is None
    a.receive("b", b.advertise("a"))
    assert a.next_hop("x") == "b"
    assert ["x" in bloomx.from_bytes(level) for level in a.advertise("c")] == [False, True]
    assert ["x" in bloomx.from_bytes(level) for level in a.advertise("b")] == [False, False]
    a.forget("b")
    assert a.next_hop("x") is None


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (ResourceRouter(10, depth=2).advertise("a"), bloomx.IncompatibleFiltersError),
        (ResourceRouter(10, seed=1).advertise("a"), bloomx.IncompatibleFiltersError),
        (ResourceRouter(999).advertise("a"), bloomx.IncompatibleFiltersError),
        ((b"junk",) * 3, bloomx.FormatError),
    ],
    ids=["depth", "seed", "size", "damaged"],
)
def test_a_bad_advertisement_changes_nothing(message, error):
    a, b = ResourceRouter(10), ResourceRouter(10)
    b.add("x")
    a.receive("b", b.advertise("a"))
    with pytest.raises(error):
        a.receive("b", message)
    assert a.next_hop("x") == "b"


def test_too_small_a_capacity_warns():
    with pytest.warns(bloomx.CapacityWarning):
        stocked(nx.star_graph(20), 20, 0.01, each=10)


def test_add_and_remove_tell_whether_anything_changed():
    router = ResourceRouter(1, 0.5)
    assert [router.add("a"), router.add("a"), router.remove("a")] == [True, False, True]
    assert [router.remove("a"), router.add("a")] == [False, True]
