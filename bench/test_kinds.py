"""Every kind against the others, and three of them against their Python peers."""

import functools

import fastbloom_rs
import numpy as np
import probables
import pybloom_live
import pytest
from scale import SCALE

import bloomx
from bloomx._kinds import Kind

COUNT = max(int(1_000_000 * SCALE), 1000)  # against peers, some of which are very slow
LARGE = 10 * COUNT  # against each other
RATE = 0.01
STAGES = 4  # of the scalable filters, which start with a tenth of the keys and double
BLOCKED, FUSE, RIBBON = "BlockedBloomFilter", "BinaryFuseFilter", "RibbonFilter"
KINDS = [kind.name for kind in Kind if kind.module.startswith("bloomx._filters")]
KINDS.remove("FilterIndex")  # which holds many sets, and has test_index.py


def keys_and_queries(count):
    """Half of the queries are members, in an order that no branch predictor can learn."""
    keys = np.random.default_rng(0).integers(0, 2**62, count)
    return keys, np.where(np.random.default_rng(1).random(count) < 0.5, keys[::-1], -1 - keys)


@pytest.fixture(scope="module")
def keys():
    return keys_and_queries(COUNT)[0]


@pytest.fixture(scope="module")
def queries():
    return keys_and_queries(COUNT)[1]


def inserting(name, keys):
    """The untimed set-up of an insert. The timed call returns the filter."""
    if name in (FUSE, RIBBON):
        return lambda: getattr(bloomx, name).from_keys(keys, RATE, threads=1)
    size = {"ScalableBloomFilter": len(keys) // 10, "CountMinSketch": 1e-4}.get(name, len(keys))
    options = {"ttl": 86400} if name.startswith("Expiring") else {}
    made = getattr(bloomx, name)(size, RATE, **options)
    return lambda: made.update(keys, threads=1) or made


def looking_up(structure, queries):
    ask = structure.contains_many
    if isinstance(structure, bloomx.CountMinSketch):
        ask = structure.count_many

    def prepare():
        ask(queries[:COUNT], threads=1)  # brings as much of it into the cache as fits
        return functools.partial(ask, queries, threads=1)

    return prepare


def test_insert(race):
    keys, _ = keys_and_queries(LARGE)
    entrants = {name: functools.partial(inserting, name, keys) for name in KINDS}
    targets = [("CuckooFilter", BLOCKED, 1 / 8), (RIBBON, FUSE, 1)]
    race("Every kind: insert", entrants, items=LARGE, rounds=9, targets=targets)


def test_ribbon_on_two_threads(race):
    keys, _ = keys_and_queries(LARGE)
    build = functools.partial(functools.partial, bloomx.RibbonFilter.from_keys, keys)
    entrants = {f"threads={count}": functools.partial(build, threads=count) for count in (1, 2)}
    targets = [("threads=2", "threads=1", 1.7)]
    race("Ribbon: one and two threads", entrants, items=LARGE, rounds=15, targets=targets)


def test_lookup(race):
    keys, queries = keys_and_queries(LARGE)
    filled, notes = {name: inserting(name, keys)() for name in KINDS}, {}
    for name, made in filled.items():
        assert made.contains_many(keys).all()
        rate = made.contains_many(-1 - keys).mean()
        notes[name] = f"{8 * made.nbytes / LARGE:.1f} bits a key, rate {rate:.2%}"
    assert filled["ScalableBloomFilter"].num_stages == STAGES
    wanted = dict.fromkeys(filled, 0.5)
    wanted.update(CuckooFilter=1, BinaryFuseFilter=1, ScalableBloomFilter=0.5 / STAGES)
    wanted[RIBBON] = 1 / 1.5
    del wanted["BloomFilter"], wanted["ExpiringBloomFilter"], wanted["HashSetFilter"]
    del wanted["ExpiringHashSetFilter"], wanted["ExactSet"]
    most = {"CuckooFilter": 3, "QuotientFilter": 6, "BinaryFuseFilter": 3.5, "HashSetFilter": 4}
    race(
        "Every kind: lookup",
        {name: looking_up(made, queries) for name, made in filled.items()},
        items=LARGE,
        rounds=15,
        targets=[(name, "BloomFilter", ratio) for name, ratio in wanted.items()]
        + [(name, BLOCKED, 1 / ratio) for name, ratio in most.items()],
        notes=notes,
    )


def test_loading(race):
    """A quotient filter's check of its table, against a file of the same size that needs none."""
    quotient = inserting("QuotientFilter", keys_and_queries(LARGE)[0])()
    classic = bloomx.BloomFilter.from_size(8 * quotient.nbytes, 7)
    files = {type(made).__name__: made.to_bytes() for made in (classic, quotient)}
    load = functools.partial(functools.partial, bloomx.from_bytes)
    entrants = {name: functools.partial(load, data) for name, data in files.items()}
    targets = [("QuotientFilter", "BloomFilter", 1.5 / 4.5)]  # in GB/s
    race("Loading", entrants, items=quotient.nbytes, unit="byte", rounds=15, targets=targets)


def one_by_one(method, keys):
    return [*map(method, keys)]


# For each kind: the peer's name, how to make it, insert and look up, the form of its keys, and how
# many times as fast bloomx should be. Keys are converted before the clock starts.
PEERS = {
    "CountingBloomFilter": (
        "fastbloom-rs",
        lambda: fastbloom_rs.CountingBloomFilter(COUNT, RATE),
        lambda peer, keys: peer.add_int_batch(keys),
        lambda peer, keys: peer.contains_int_batch(keys, check_type=False),
        np.ndarray.tolist,
        3,
    ),
    "CuckooFilter": (
        "pyprobables",
        lambda: probables.CuckooFilter.init_error_rate(RATE, capacity=int(COUNT / 3.76)),
        lambda peer, keys: one_by_one(peer.add, keys),
        lambda peer, keys: one_by_one(peer.check, keys),
        lambda keys: keys.view("V8").tolist(),  # it takes no integers
        50,
    ),
    "ScalableBloomFilter": (
        "pybloom-live",
        lambda: pybloom_live.ScalableBloomFilter(
            COUNT // 10, RATE, pybloom_live.ScalableBloomFilter.SMALL_SET_GROWTH
        ),
        lambda peer, keys: one_by_one(peer.add, keys),
        lambda peer, keys: one_by_one(peer.__contains__, keys),
        np.ndarray.tolist,
        50,
    ),
}


@pytest.fixture(scope="module")
def filled_peers():
    """What the insert races leave behind, as the slow peers take many seconds to fill."""
    return {}


def race_peer(race, name, operation, ours, theirs):
    rival, *_, ratio = PEERS[name]
    race(
        f"{name} against {rival}: {operation}",
        {name: ours, rival: theirs},
        items=COUNT,
        targets=[(name, rival, ratio)],
        once=[rival] if ratio > 10 else [],
    )


@pytest.mark.parametrize("name", PEERS)
def test_insert_against_a_peer(race, name, keys, filled_peers):
    _, make, insert, _, convert, _ = PEERS[name]
    their_keys = convert(keys)

    def theirs():
        filled_peers[name] = make()
        return lambda: insert(filled_peers[name], their_keys)

    race_peer(race, name, "insert", lambda: inserting(name, keys), theirs)


@pytest.mark.parametrize("name", PEERS)
def test_lookup_against_a_peer(race, name, keys, queries, filled_peers):
    _, make, insert, look_up, convert, _ = PEERS[name]
    peer, their_queries = filled_peers.pop(name, None), convert(queries)
    if peer is None:
        insert(peer := make(), convert(keys))
    assert all(look_up(peer, convert(keys[:1000])))
    theirs = functools.partial(look_up, peer, their_queries)
    race_peer(race, name, "lookup", looking_up(inserting(name, keys)(), queries), lambda: theirs)
