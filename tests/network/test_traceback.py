import math
import random

import networkx as nx
import pytest

from bloomx.apps.network import TracebackNetwork, TracebackRouter, TraceRequest


def matches(router, bits):
    return router.examine(TraceRequest(bits)) is not None


def margin(rate, trials):
    return 4 * math.sqrt(rate * (1 - rate) / trials)


@pytest.mark.parametrize("start", ["zeros", "ones", "random"])
@pytest.mark.parametrize("num_bits", [64, 256])
def test_the_true_path_is_a_candidate_whatever_the_sender_starts_with(start, num_bits):
    graph, rng = nx.random_internet_as_graph(150, seed=2), random.Random(3)
    network = TracebackNetwork(graph, num_bits=num_bits, num_cleared=3, num_set=3)
    for _ in range(60):
        path = nx.shortest_path(graph, *rng.sample(list(graph), 2))
        initial = {"zeros": 0, "ones": 2**num_bits - 1, "random": rng.getrandbits(num_bits)}[start]
        assert tuple(path) in network.trace(path[-1], network.send(path, initial))


def test_long_winding_paths_survive_overwriting_and_false_branches():
    grid, rng = nx.grid_2d_graph(8, 8), random.Random(4)
    network = TracebackNetwork(grid, num_bits=128)
    false_paths = 0
    for _ in range(100):
        path = [(4, 4)]
        while len(path) < 15 and (ways := [node for node in grid[path[-1]] if node not in path]):
            path.append(rng.choice(ways))
        candidates = network.trace(path[-1], network.send(path, rng.getrandbits(128)))
        assert {tuple(path[start:]) for start in range(len(path) - 1)} <= set(candidates)
        false_paths += len(candidates) - (len(path) - 1)
    assert false_paths > 100


def test_an_all_ones_start_implicates_hardly_anyone_else():
    graph = nx.random_internet_as_graph(150, seed=2)
    network = TracebackNetwork(graph)
    for sender in range(100, 149):
        path = nx.shortest_path(graph, sender, 149)
        candidates = network.trace(149, network.send(path, 2**256 - 1))
        assert len({candidate[0] for candidate in candidates} - set(path)) <= 2


@pytest.mark.parametrize(("each", "bound"), [(2, 0.0625), (3, 0.015625)])
def test_no_initial_filter_beats_the_bound_on_false_matches(each, bound):
    routers = [
        TracebackRouter(n, num_bits=1024, num_cleared=each, num_set=each) for n in range(4000)
    ]
    rng, rates = random.Random(5), {}
    for num_ones in (0, 256, 512, 768, 1024):
        bits = sum(1 << bit for bit in rng.sample(range(1024), num_ones))
        rates[num_ones] = sum(matches(router, bits) for router in routers) / len(routers)
    assert rates[0] == rates[1024] == 0
    assert max(rates.values()) == rates[512] == pytest.approx(bound, abs=margin(bound, 4000))


@pytest.mark.parametrize(("num_bits", "expected"), [(1280, 0.0543), (256, 0.2368)])
def test_plain_lookups_miss_the_first_of_ten_routers_but_tracing_does_not(num_bits, expected):
    pool = [TracebackRouter(n, num_bits=num_bits) for n in range(2000)]
    rng, trials, misses = random.Random(6), 5000, 0
    for _ in range(trials):
        routers, bits = rng.sample(pool, 10), rng.getrandbits(num_bits)
        for router in routers:
            bits = router.mark(bits)
        assert matches(routers[-1], bits)
        misses += not matches(routers[0], bits)
        request = TraceRequest(bits)
        for router in reversed(routers):
            request = router.examine(request)
        assert request is not None
    assert misses / trials == pytest.approx(expected, abs=margin(expected, trials))


def test_clearing_wins_where_the_masks_overlap():
    router = TracebackRouter("a", num_bits=4, num_cleared=3, num_set=4)
    assert router.mark(0b1111) == router.mark(0)
    assert router.mark(0).bit_count() == 1
    assert matches(router, router.mark(0))


def test_a_filter_too_small_for_the_graph_fails_instead_of_hanging():
    network = TracebackNetwork(nx.complete_graph(40), num_bits=8, num_cleared=1, num_set=1)
    with pytest.raises(ValueError, match="larger num_bits"):
        network.trace(0, network.send([2, 1, 0]), max_paths=5000)


def test_bad_input_is_refused():
    network = TracebackNetwork(nx.cycle_graph(3))
    with pytest.raises(ValueError, match="twice"):
        network.send([0, 1, 2, 0])
    with pytest.raises(ValueError, match=r"2\*\*256"):
        network.send([0, 1], initial=-1)
    with pytest.raises(TypeError, match="must be an int"):
        network.trace(0, b"\xff")
    with pytest.raises(ValueError, match="no node"):
        network.trace(7, 0)
    with pytest.raises(ValueError, match="num_cleared"):
        TracebackRouter("a", num_cleared=0)


def test_the_routers_are_those_that_mark():
    network = TracebackNetwork({"a": ["b"], "b": ["a"]})
    assert list(network.nodes) == ["a", "b"]
    assert network.send("ab") == network.nodes["a"].mark(0)
