import bisect
import itertools
import pickle
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from bloomx.ring import ChordNetwork, ChordNode

TEXTBOOK = [1, 8, 14, 21, 32, 38, 42, 48, 51, 56]


def true_successors(ids, target, count=1):
    ids = sorted(ids)
    at = bisect.bisect_left(ids, target)
    return (ids[at:] + ids[:at])[:count]


def assert_values_are_in_place(network, values, replicas):
    holders = Counter(
        node
        for key in values
        for node in true_successors(network.nodes, network.id_of(key), replicas)
    )
    assert Counter({n: node.num_values for n, node in network.nodes.items()}) == holders


def test_the_textbook_ring():
    node = ChordNetwork(TEXTBOOK, id_bits=6).nodes[8]
    assert node.fingers == (14, 14, 14, 21, 32, 42)
    assert node.lookup_id(54) == (56, (42, 51))


@pytest.mark.parametrize("ids", [[5], [0, 63], [63, 0, 1], TEXTBOOK, range(64)])
def test_every_node_finds_every_id(ids):
    for node in ChordNetwork(ids, id_bits=6).nodes.values():
        for target in range(64):
            assert [node.lookup_id(target).owner] == true_successors(ids, target)


@pytest.mark.parametrize(("size", "mean", "most"), [(64, 2.9, 7), (1024, 4.9, 11)])
def test_hops_are_half_the_logarithm(size, mean, most):
    rng = random.Random(size)
    nodes = ChordNetwork(f"host-{i}" for i in range(size)).nodes
    ids, hops = sorted(nodes), []
    for _ in range(3000):
        target = rng.getrandbits(64)
        found = nodes[rng.choice(ids)].lookup_id(target)
        assert found.owner == ids[bisect.bisect_left(ids, target) % size]
        hops.append(found.hops)
    assert np.mean(hops) == pytest.approx(mean, abs=0.2)
    assert max(hops) <= most


def test_a_dead_finger_gives_way_to_the_next_nearer_one():
    network = ChordNetwork(TEXTBOOK, id_bits=6)
    network.crash(42)
    assert network.nodes[8].lookup_id(54) == (56, (32, 48, 51))


@pytest.mark.parametrize("seed", range(12))
def test_lookups_and_values_stay_right_under_churn(seed):
    rng = random.Random(seed)
    replicas, size = 1 + seed % 4, rng.choice([2, 5, 25])
    # Few ids, so that nodes come back, and the shortest successor lists that are allowed.
    network = ChordNetwork(
        rng.sample(range(64), size), id_bits=6, replicas=replicas, num_successors=replicas
    )
    values, crashes = {}, 0
    for step in range(200):
        live = list(network.nodes)
        action = rng.choice(["join", "join", "leave", "crash", "put", "put", "repair one"])
        if action == "join" and len(live) < size + 3:
            network.join(rng.choice(sorted(set(range(64)) - set(live))))
        elif action == "leave" and len(live) > 1:
            network.leave(rng.choice(live))
        elif action == "crash" and len(live) > 1 and replicas > 1:
            if crashes == replicas - 1:
                for _ in range(replicas):
                    network.repair()
                crashes = 0
            network.crash(rng.choice(live))
            crashes += 1
        elif action == "put":
            key = rng.randrange(30)
            values[key] = step
            network.nodes[rng.choice(live)].put(key, step)
        elif action == "repair one":
            network.nodes[rng.choice(live)].repair()
        asker = rng.choice(list(network.nodes.values()))
        for target in rng.sample(range(64), 6):
            assert [asker.lookup_id(target).owner] == true_successors(network.nodes, target)
        for key in rng.sample(range(30), 3):
            assert asker.get(key) == values.get(key)
    network.repair()
    assert_values_are_in_place(network, values, replicas)
    assert {key: asker.get(key) for key in values} == values


@pytest.mark.parametrize("replicas", [1, 3])
def test_join_and_leave_hand_over_exactly_the_right_keys(replicas):
    network = ChordNetwork(["first"], replicas=replicas)
    for key in range(200):
        network.nodes[network.id_of("first")].put(key, -key)
    for name in "abcdefg":
        newest = network.join(name)
        assert_values_are_in_place(network, range(200), replicas)
    for name in ["first", *"abcdef"]:
        network.leave(name)
        assert_values_are_in_place(network, range(200), replicas)
    assert [newest.get(key) for key in range(200)] == [-key for key in range(200)]


def test_no_value_is_lost_whichever_two_of_three_replicas_crash():
    for victims in itertools.combinations(TEXTBOOK[:7], 2):
        network = ChordNetwork(TEXTBOOK[:7], id_bits=6, replicas=3)
        for key in range(40):
            network.nodes[1].put(key, str(key))
        for victim in victims:
            network.crash(victim)
        survivor = next(iter(network.nodes.values()))
        assert [survivor.get(key) for key in range(40)] == [str(key) for key in range(40)]
        network.repair()
        assert_values_are_in_place(network, range(40), 3)


def test_a_value_is_lost_with_all_its_replicas():
    network = ChordNetwork(TEXTBOOK, id_bits=6, replicas=3)
    network.nodes[1].put("key", "value")
    for victim in true_successors(TEXTBOOK, network.id_of("key"), 3):
        network.crash(victim)
    assert next(iter(network.nodes.values())).get("key", default="lost") == "lost"


def test_repair_rebuilds_the_ring_after_half_of_it_crashes():
    rng = random.Random(3)
    network = ChordNetwork(rng.sample(range(2**16), 100), id_bits=16, num_successors=12)
    for victim in rng.sample(sorted(network.nodes), 50):
        network.crash(victim)
    ids = sorted(network.nodes)
    for node in network.nodes.values():
        target = rng.randrange(2**16)
        assert [node.lookup_id(target).owner] == true_successors(ids, target)
    for _ in range(12):
        network.repair()
    for at, node_id in enumerate(ids):
        node = network.nodes[node_id]
        starts = [(node_id + 2**bit) % 2**16 for bit in range(16)]
        assert node.predecessor == ids[at - 1]
        assert list(node.successors) == true_successors(ids, node_id + 1, 12)
        assert list(node.fingers) == [true_successors(ids, start)[0] for start in starts]


def test_nodes_need_nothing_but_copied_messages_over_a_graph():
    graph = nx.relabel_nodes(nx.circular_ladder_graph(8), lambda n: n * 997 % 256)
    nodes = {}

    def sender(source):
        def send(target, message):
            if target not in graph or not nx.has_path(graph, source, target):
                raise ConnectionError
            reply = nodes[target].handle(pickle.loads(pickle.dumps(message)))
            return pickle.loads(pickle.dumps(reply))

        return send

    for parent, child in [(None, 0), *nx.bfs_edges(graph, 0)]:
        nodes[child] = ChordNode(child, sender(child), id_bits=8)
        nodes[child].join(parent)
    for key in range(50):
        nodes[0].put(key, key * key)
    graph.remove_nodes_from(sorted(graph)[3:5])
    for node_id in graph:
        assert [nodes[node_id].get(key) for key in range(50)] == [k * k for k in range(50)]


def test_keys_are_values_and_may_share_an_id():
    node = ChordNetwork([0, 1], id_bits=1).nodes[0]
    for key in ["a", 1, (1, "a"), None, 2.5]:
        node.put(key, repr(key))
    asked = [b"a", 1.0, (True, b"a"), float("nan"), np.float32(2.5), "1"]
    assert [node.get(key) for key in asked] == ["'a'", "1", "(1, 'a')", "None", "2.5", None]


def test_messages_are_counted():
    network = ChordNetwork(TEXTBOOK, id_bits=6)
    before = network.num_messages
    network.nodes[8].lookup_id(54)
    assert network.num_messages - before == 3  # to 42, to 51, and to see that 56 is alive


def test_bad_input():
    network = ChordNetwork([8, 42], id_bits=6)
    node = network.nodes[8]
    for call, error, words in [
        (lambda: network.join(8), ValueError, "taken"),
        (lambda: network.join(64), ValueError, "node_id"),
        (lambda: network.join(1.5), ValueError, "whole"),
        (lambda: network.leave(9), KeyError, "9"),
        (lambda: network.crash(9), KeyError, "9"),
        (lambda: node.join(42), ValueError, "already"),
        (lambda: node.lookup_id(-1), ValueError, "id"),
        (lambda: node.put(object(), 1), TypeError, "object"),
        (lambda: node.handle("hello"), TypeError, "message"),
        (lambda: ChordNetwork("host"), TypeError, "collection"),
        (lambda: ChordNetwork(id_bits=65), ValueError, "id_bits"),
        (lambda: ChordNetwork(replicas=5, num_successors=4), ValueError, "at least replicas"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert list(network.nodes) == [8, 42]
    network.crash(8)
    with pytest.raises(ConnectionError, match="not in a ring"):
        node.get("key")
