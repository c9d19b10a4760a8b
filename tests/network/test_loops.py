import math
import pickle
from itertools import chain, cycle

import networkx as nx
import pytest

from bloomx.apps.network import LoopGuard, LoopHeader, LoopNetwork, false_drop_rate

NO_ALLOWANCES = {"reprieves": 0, "failures": 0}


@pytest.mark.parametrize(
    ("num_bits", "in_10_hops", "in_25_hops"),
    [(64, 0.08701, 0.98300), (128, 0.00810, 0.41786), (256, 0.00061, 0.05387)],
)
def test_the_formula_gives_the_reference_figures(num_bits, in_10_hops, in_25_hops):
    rates = [false_drop_rate(hops, num_bits=num_bits, **NO_ALLOWANCES) for hops in (10, 25)]
    assert rates == pytest.approx([in_10_hops, in_25_hops], abs=5e-6)


@pytest.mark.parametrize(
    ("hops", "options"),
    [
        (10, NO_ALLOWANCES),
        (25, {"num_bits": 128, **NO_ALLOWANCES}),
        (20, {"reprieves": 2, "failures": 0}),
        (25, {"reprieves": 0, "failures": 1}),
        (22, {"num_bits": 32, "reprieves": 1, "failures": 1}),
    ],
)
def test_false_drops_match_the_formula(hops, options):
    trials = 300
    network = LoopNetwork(nx.path_graph(trials * hops // 2 + 1), **options)
    outward = [range(start, start + hops + 1) for start in range(0, trials * hops // 2, hops)]
    routes = outward + [route[::-1] for route in outward]  # no two share an interface
    measured = sum(not network.send(route).arrived for route in routes) / trials
    expected = false_drop_rate(hops, **options)
    assert 0.05 < expected < 0.95
    assert abs(measured - expected) < 4 * math.sqrt(expected * (1 - expected) / trials)


def test_the_default_allowances_rescue_long_paths():
    assert false_drop_rate(25) < 1e-4 < 0.98 < false_drop_rate(25, **NO_ALLOWANCES)


@pytest.mark.parametrize(("reprieves", "failures"), [(0, 0), (2, 0), (0, 2), (2, 2)])
def test_every_loop_is_caught_within_its_allowances(reprieves, failures):
    graph = nx.connected_watts_strogatz_graph(60, 4, 0.3, seed=1)
    network = LoopNetwork(graph, reprieves=reprieves, failures=failures, redraw_interval=None)
    loops = list(nx.simple_cycles(graph.to_directed(), length_bound=7))
    assert len(loops) > 500
    for loop in loops:
        lead_in = nx.shortest_path(graph, 0, loop[0])[:-1]
        trip = network.send(chain(lead_in, cycle(loop)))
        assert not trip.arrived
        # After one lap, each hop collides until the filter is emptied.
        assert len(trip.path) <= len(lead_in) + (failures + 1) * (len(loop) + reprieves + 1)


def test_collisions_use_reprieves_then_a_failure_then_drop():
    guard = LoopGuard("eth0", reprieves=1, failures=1)
    mask, header, seen = guard.mask, LoopHeader(), []
    while header := guard.forward(header):
        seen.append(header)
    assert seen == [(mask, 0, 0), (mask, 1, 0), (0, 0, 1), (mask, 0, 1), (mask, 1, 1)]


def test_redrawing_mends_an_unlucky_path_that_fixed_masks_never_pass():
    line, options = nx.path_graph(11), NO_ALLOWANCES
    seed = next(s for s in range(99) if not LoopNetwork(line, seed=s, **options).send(line).arrived)
    fixed = LoopNetwork(line, seed=seed, redraw_interval=None, **options)
    redrawing = LoopNetwork(line, seed=seed, redraw_interval=1, **options)
    assert not any(fixed.send(line).arrived for _ in range(10))
    arrivals = [redrawing.send(line).arrived for _ in range(10)]
    assert not arrivals[0] and arrivals[-1]


def test_redraws_are_rate_limited():
    guard, redrawn_at = LoopGuard("eth0", redraw_interval=10, **NO_ALLOWANCES), []
    for packet in range(25):
        before = guard.mask
        assert guard.forward(LoopHeader(2**64 - 1)) is None
        if guard.mask != before:
            redrawn_at.append(packet)
    assert redrawn_at == [0, 10, 20]


def test_masks_have_distinct_bits_and_follow_address_and_seed():
    assert {LoopGuard(n, num_bits=9, num_hashes=8).mask.bit_count() for n in range(50)} == {8}
    masks = [LoopGuard(("host", port), seed=seed).mask for port in (1, 2) for seed in (0, 1)]
    assert len(set(masks)) == 4
    assert LoopGuard(("host", 1)).mask == masks[0]


@pytest.mark.parametrize(
    "options",
    [{"num_hashes": 0}, {"num_bits": 3}, {"num_bits": 2**40}, {"reprieves": -1}, {"failures": 99}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match="must be from"):
        LoopGuard("eth0", **options)
    with pytest.raises(ValueError, match="must be from"):
        false_drop_rate(10, **options)


@pytest.mark.parametrize("header", [LoopHeader(-1), LoopHeader(2**64), LoopHeader(0, -5)])
def test_bad_headers_are_refused(header):
    with pytest.raises(ValueError, match="must be from"):
        LoopGuard("eth0").forward(header)


@pytest.mark.parametrize(
    ("route", "message"), [([], "at least one"), ([9], "no node 9"), ([0, 2], "no link from 0")]
)
def test_bad_routes_are_refused(route, message):
    with pytest.raises(ValueError, match=message):
        LoopNetwork(nx.path_graph(3)).send(route)


def test_bad_graphs_are_refused():
    with pytest.raises(ValueError, match="undirected"):
        LoopNetwork(nx.DiGraph([(0, 1)]))
    with pytest.raises(TypeError, match="networkx graph"):
        LoopNetwork([(0, 1)])
    with pytest.raises(TypeError, match="latency"):
        LoopNetwork({0: {1: 5}, 1: {0: 5}})


def test_a_pickled_header_names_the_public_module():
    assert b"network._" not in pickle.dumps(LoopHeader())
