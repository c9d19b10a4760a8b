import bisect
import copy
import os
import pickle
import random
import struct
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bloomx
from bloomx._engine.probes import splitmix64
from bloomx.ring import HashRing

from support.libraries import pl

NAMES = [f"cache-{i}" for i in range(10)]
KEYS = np.arange(50_000)
MASK = 0x4861736852696E67


def documented_hash(data, seed):
    zeros = -len(data) % 8
    return bloomx.murmur2_64a(data + bytes(zeros), splitmix64(seed ^ MASK, 0) ^ zeros)


def documented_replicas(weights, virtual_nodes, seed, keys, count):
    """The rule of docs/ring.md, in plain Python."""
    points = sorted(
        (documented_hash(struct.pack(f"<I{len(n)}sIq", len(n), n.encode(), 8, i), seed), n)
        for n, weight in weights.items()
        for i in range(max(int(weight * virtual_nodes + 0.5), 1))
    )
    for key in keys:
        at = bisect.bisect_left(points, (documented_hash(key.encode(), seed), ""))
        yield list(dict.fromkeys(name for _, name in points[at:] + points[:at]))[:count]


@pytest.mark.parametrize("virtual_nodes", [1, 3, 50])
@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_placement_follows_the_documented_rule(virtual_nodes, seed):
    weights = {"a": 1, "b": 2.5, "c": 0.01, "d": 1}
    ring = HashRing(weights, virtual_nodes=virtual_nodes, seed=seed)
    keys = [f"key-{i}" for i in range(1000)]
    for count in (2, 4, 1, 3):
        expected = list(documented_replicas(weights, virtual_nodes, seed, keys, count))
        assert ring.replicas_many(keys, count).tolist() == expected
        assert [ring.replicas(key, count) for key in keys] == expected
    assert ring.owners(keys).tolist() == [row[0] for row in expected]
    assert [ring.owner(key) for key in keys] == [row[0] for row in expected]


def test_placement_is_pinned():
    assert "".join(HashRing(["a", "b", "c"]).owners(range(24))) == "acbacbbbacccabacaaabbcab"


def test_the_mask_as_a_seed_gives_the_placement_of_version_1():
    ring = HashRing(["a", "b", "c"], seed=MASK)
    assert "".join(ring.owners(range(24))) == "aabcccbbaaccabbababacabb"


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_a_stored_ring_keeps_its_placement(release):
    path = Path(__file__).parents[1] / "release" / release / "pickles" / "HashRing.pickle"
    ring = pickle.loads(path.read_bytes())
    assert ring.seed == 3 ^ MASK
    for same in ring, pickle.loads(pickle.dumps(ring)):
        assert "".join(map(str, same.owners(range(32)))) == "b7b7b77bbbbbb7aa7abababbabbbb7b7"


def test_a_key_on_a_point_belongs_to_that_node():
    ring = HashRing(NAMES, virtual_nodes=20)
    points = [(name, i) for name in NAMES for i in range(20)]
    assert ring.owners(points).tolist() == [name for name, _ in points]


def test_history_does_not_matter():
    rng = random.Random(1)
    ring = HashRing(["gone", *rng.sample(NAMES, 4)])
    for name in rng.sample(NAMES, len(NAMES)):
        ring.add(name, 3)
        ring.owner("forces a layout")
        ring.add(name)
    ring.remove("gone")
    assert ring == HashRing(NAMES)
    assert np.array_equal(ring.replicas_many(KEYS, 3), HashRing(NAMES).replicas_many(KEYS, 3))


def test_tied_points_do_not_depend_on_order():
    twins = [-1, 2**64 - 1]  # one key, so all their points coincide
    assert set(HashRing(twins).owners(KEYS)) == set(HashRing(twins[::-1]).owners(KEYS)) == {-1}


def test_another_process_agrees():
    code = f"from bloomx.ring import HashRing; print(*HashRing(set({NAMES})).owners(range(50)))"
    env = {**os.environ, "PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.split() == HashRing(NAMES).owners(range(50)).tolist()


def test_only_the_keys_of_the_changed_node_move():
    ring = HashRing(NAMES)
    first = ring.owners(KEYS)
    ring.add("new")
    second = ring.owners(KEYS)
    assert set(second[first != second]) == {"new"}
    assert np.mean(first != second) == pytest.approx(1 / 11, rel=0.25)
    ring.add("new", weight=2)
    third = ring.replicas_many(KEYS, 2)
    assert set(third[second != third[:, 0], 0]) == {"new"}
    ring.remove(NAMES[3])
    heirs = np.where(third[:, 0] == NAMES[3], third[:, 1], third[:, 0])
    assert np.array_equal(ring.owners(KEYS), heirs)


def test_shares_follow_weights():
    weights = {"a": 1, "b": 2, "c": 0.5, "d": 4.5}
    shares = Counter(HashRing(weights, virtual_nodes=2000).owners(KEYS))
    for name, weight in weights.items():
        assert shares[name] / len(KEYS) == pytest.approx(weight / 8, rel=0.1)


@pytest.mark.parametrize(
    ("virtual_nodes", "low", "high"), [(1, 6, 9), (10, 2.1, 2.8), (100, 1.3, 1.5)]
)
def test_virtual_nodes_even_out_the_largest_share(virtual_nodes, low, high):
    keys = np.arange(500_000)
    rings = (HashRing(range(1000), virtual_nodes=virtual_nodes, seed=seed) for seed in range(3))
    largest = [np.bincount(ring.owners(keys).astype(int)).max() / 500 for ring in rings]
    assert low < np.mean(largest) < high


@pytest.mark.parametrize("form", [iter, np.array, pa.array, pl.Series, pd.Series])
@pytest.mark.parametrize("keys", [list(range(3000)), [f"é{i}" for i in range(3000)]])
def test_every_input_form_agrees(form, keys):
    ring = HashRing(NAMES)
    assert ring.owners(form(keys)).tolist() == [ring.owner(key) for key in keys]


def test_shapes_and_threads():
    ring = HashRing(NAMES)
    grid = np.arange(600_000).reshape(3, -1)
    assert np.array_equal(ring.owners(grid, threads=3), ring.owners(grid, threads=1))
    assert ring.owners(grid).shape == grid.shape
    assert ring.replicas_many(grid[:, :4], 2).shape == (3, 4, 2)
    assert ring.owners([]).shape == (0,)
    assert ring.replicas_many([], 2).shape == (0, 2)


def test_lookups_during_changes_see_a_whole_ring():
    ring = HashRing(NAMES)
    keys = KEYS[:2000]
    allowed = [ring.owners(keys).tolist(), HashRing([*NAMES, "x"]).owners(keys).tolist()]
    with ThreadPoolExecutor(2) as pool:
        answers = []
        for _ in range(50):
            ring.add("x")
            answers.append(pool.submit(ring.owners, keys))
            ring.owner(0)
            ring.remove("x")
    assert all(answer.result().tolist() in allowed for answer in answers)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))]
)
def test_copies_are_equal_and_independent(clone):
    ring = HashRing({"a": 2, 7: 1}, virtual_nodes=9, seed=5)
    owners = ring.owners(KEYS)
    other = clone(ring)
    assert other == ring
    assert np.array_equal(other.owners(KEYS), owners)
    other.remove("a")
    assert (list(ring), list(other), "a" in ring, len(other)) == (["a", 7], [7], True, 1)
    assert repr(ring) == "<HashRing, 2 nodes, 27 points>"


def test_numpy_names_become_plain():
    assert type(HashRing(np.array(["a"])).owner(1)) is str
    assert type(HashRing(np.arange(3)).owner(1)) is int


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: HashRing("node"), TypeError, "collection"),
        (lambda: HashRing([None]), TypeError, "name"),
        (lambda: HashRing({"a": "2"}), TypeError, "weight"),
        (lambda: HashRing({"a": 0}), ValueError, "weight"),
        (lambda: HashRing({"a": float("nan")}), ValueError, "weight"),
        (lambda: HashRing({"a": 2**34}), ValueError, "weight"),
        (lambda: HashRing(["a"], virtual_nodes=0), ValueError, "virtual_nodes"),
        (lambda: HashRing(["a"], seed=-1), ValueError, "seed"),
        (lambda: HashRing().owner(1), LookupError, "no nodes"),
        (lambda: HashRing(["a"]).remove("b"), KeyError, "b"),
        (lambda: HashRing(["a"]).replicas(1, 2), ValueError, "number of nodes"),
        (lambda: HashRing(["a"]).replicas_many([1], 0), ValueError, "count"),
        (lambda: HashRing(["a"]).owners("one key"), TypeError, "str"),
        (lambda: HashRing(["a"]).owner(object()), TypeError, "object"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_table_is_not_taken_for_the_names_of_its_columns():
    with pytest.raises(TypeError, match="not a table"):
        HashRing(pytest.importorskip("pandas").DataFrame({"host": ["a", "b"]}))
