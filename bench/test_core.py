"""The split-block, blocked and classic filters against the other Python filters."""

from functools import partial

import boost
import numpy as np
import pytest
from peers import PEERS
from scale import scaled

import bloomx

COUNT = scaled(10_000_000)
RATE = 0.01
CLASSIC, BLOCKED = "BloomFilter", "BlockedBloomFilter"
KINDS = {name: getattr(bloomx, name) for name in boost.RIVALS_OF}
LIST_RIVALS = tuple(name for name, peer in PEERS.items() if not peer.reads_arrays)
SLOW = ("pybloomfiltermmap3", "set", "np.isin")


@pytest.fixture(scope="module")
def keys():
    return np.random.default_rng(0).integers(0, 2**63, COUNT)


@pytest.fixture(scope="module")
def absent():
    return np.random.default_rng(1).integers(0, 2**63, COUNT)


@pytest.fixture(scope="module")
def queries(keys, absent):
    return np.where(np.random.default_rng(2).random(COUNT) < 0.5, keys, absent)


def ready(call, *arguments, **options):
    """An entrant that needs no set-up."""
    return lambda: partial(call, *arguments, **options)


def on_empty(make, call, *arguments, **options):
    """An entrant that gets a new filter each round. Touching its pages is part of the time."""
    return lambda: partial(call, make(COUNT, RATE), *arguments, **options)


def filled_peer(peer, keys):
    made = peer.make(len(keys), RATE)
    peer.update(made, keys)
    return made


def compiled_filters():
    """How to make ours, and Boost's of the same sizes where there is Boost."""
    makers = {name: partial(kind, COUNT, RATE) for name, kind in KINDS.items()}
    for kind, rivals in boost.RIVALS_OF.items() if boost.is_usable() else ():
        makers |= {name: partial(boost.BoostFilter, name, makers[kind]().nbytes) for name in rivals}
    return makers


def test_update(race, keys):
    """Making the filter counts, as some touch their pages then and others later."""
    entrants = {
        name: ready(lambda make: make().update(keys, threads=1), make)
        for name, make in compiled_filters().items()
    }
    for name, peer in PEERS.items():
        entrants[name] = ready(lambda peer: filled_peer(peer, peer.keys_from(keys)), peer)
    entrants["set"] = ready(lambda: set(keys.tolist()))
    targets = [(BLOCKED, LIST_RIVALS, 30), (CLASSIC, LIST_RIVALS, 6), (CLASSIC, "zpds", 1)]
    race("int64 array: insert", entrants, items=COUNT, targets=targets, rounds=9, once=SLOW)


def test_contains_many(race, keys, queries):
    entrants = {}
    for name, make in compiled_filters().items():
        (f := make()).update(keys)
        entrants[name] = ready(f.contains_many, queries, threads=1)
    for name, peer in PEERS.items():
        made = filled_peer(peer, peer.keys_from(keys))
        entrants[name] = ready(
            lambda f, peer: peer.contains(f, peer.keys_from(queries)), made, peer
        )
    entrants["set"] = lambda: partial(
        lambda exact: PEERS["rbloom"].contains(exact, queries.tolist()), set(keys.tolist())
    )
    entrants["np.isin"] = ready(np.isin, queries, keys)
    targets = [(BLOCKED, LIST_RIVALS, 50), (CLASSIC, LIST_RIVALS, 12), (CLASSIC, "zpds", 1)]
    race("int64 array: lookup", entrants, items=COUNT, targets=targets, rounds=9, once=SLOW)


def test_add_many(race, keys):
    entrants = {
        f"{name}.{call}": on_empty(kind, getattr(kind, call), keys, threads=1)
        for name, kind in KINDS.items()
        for call in ("update", "add_many")
    }
    targets = [(f"{name}.add_many", f"{name}.update", 1 / 1.3) for name in KINDS]
    race("add_many against update", entrants, items=COUNT, targets=targets, rounds=9)


def test_early_exit(race, keys, absent):
    f = bloomx.BloomFilter.from_keys(keys, RATE)
    entrants = {
        "absent keys": ready(f.contains_many, absent, threads=1),
        "present keys": ready(f.contains_many, keys, threads=1),
    }
    targets = [("absent keys", "present keys", 2)]
    race("BloomFilter: early exit", entrants, items=COUNT, targets=targets, rounds=9)


@pytest.mark.parametrize("call", ["insert", "lookup"])
def test_list_of_str(race, call):
    texts = [f"user{number}@example.com" for number in range(COUNT + COUNT // 2)]
    present, asked, abloom = texts[:COUNT], texts[COUNT // 2 :], PEERS["abloom"]
    if call == "insert":
        blocked = bloomx.BlockedBloomFilter
        entrants = {
            BLOCKED: on_empty(blocked, blocked.update, present, threads=1),
            "abloom": on_empty(abloom.make, abloom.update, present),
        }
    else:
        f = bloomx.BlockedBloomFilter.from_keys(present, RATE)
        entrants = {
            BLOCKED: ready(f.contains_many, asked, threads=1),
            "abloom": ready(abloom.contains, filled_peer(abloom, present), asked),
        }
    race(f"List of str: {call}", entrants, items=COUNT, targets=[(BLOCKED, "abloom", 3)], rounds=3)


def single_key_loop(call):
    """A new function for each entrant, so that the interpreter specialises it for one type."""
    statement = "f.add(key)" if call == "add" else "key in f"
    names = {}
    exec(f"def loop(f, keys):\n    for key in keys:\n        {statement}", names)
    return names["loop"]


@pytest.mark.parametrize("call", ["add", "in"])
@pytest.mark.parametrize("key_type", [int, str])
def test_single_keys(race, keys, queries, call, key_type):
    calls = COUNT // 30
    asked = [key_type(key) for key in queries[:calls].tolist()]
    peers = {
        name: PEERS[name] for name in (PEERS if key_type is str else LIST_RIVALS)
    }  # zpds: no int
    makers = {**KINDS, **{name: peer.make for name, peer in peers.items()}}
    if call == "add":
        entrants = {
            name: on_empty(make, single_key_loop(call), asked) for name, make in makers.items()
        }
    else:
        present = [key_type(key) for key in keys.tolist()]
        filled = {name: kind.from_keys(present, RATE) for name, kind in KINDS.items()}
        filled |= {name: filled_peer(peer, present) for name, peer in peers.items()}
        entrants = {name: ready(single_key_loop(call), f, asked) for name, f in filled.items()}
    targets = [(BLOCKED, tuple(peers), 1), (CLASSIC, "rbloom", 1)]
    race(
        f"Single keys: {call}, {key_type.__name__}",
        entrants,
        items=calls,
        targets=targets,
        rounds=7,
    )


@pytest.mark.parametrize("capacity", [10**4, 10**6, COUNT])
def test_single_lookups_by_kind(race, keys, absent, capacity):
    rng, calls = np.random.default_rng(3), COUNT // 30
    asked = np.where(rng.random(calls) < 0.5, rng.choice(keys[:capacity], calls), absent[:calls])
    filters = {
        CLASSIC: bloomx.BloomFilter(capacity),
        "CountingBloomFilter": bloomx.CountingBloomFilter(capacity),
        "ExpiringBloomFilter": bloomx.ExpiringBloomFilter(capacity, ttl=3600),
    }
    for f in filters.values():
        f.update(keys[:capacity])
    race(
        f"Single lookups among {capacity:,} keys",
        {name: ready(single_key_loop("in"), f, asked.tolist()) for name, f in filters.items()},
        items=calls,
        targets=[("CountingBloomFilter", CLASSIC, 1 / 2), ("ExpiringBloomFilter", CLASSIC, 1 / 3)],
        rounds=9,
    )


@pytest.mark.parametrize("name", KINDS)
def test_batches_of_16(race, keys, queries, name):
    f = KINDS[name].from_keys(keys, RATE)
    count = COUNT // 320 * 16
    entrants, targets = {}, []
    for single, batch, source in (("add", f.update, keys), ("in", f.contains_many, queries)):
        rows, loop = source[:count].reshape(-1, 16), single_key_loop(single)
        entrants[single] = ready(loop, f, source[:count].tolist())
        for form, batches in (("array", list(rows)), ("list", rows.tolist())):
            label = f"{batch.__name__}, {form}"
            entrants[label] = ready(
                lambda call, each: [call(b) is None for b in each], batch, batches
            )
            targets.append((label, single, 1))
    race(f"{name}: batches of 16 keys", entrants, items=count, targets=targets, rounds=7)


@pytest.mark.parametrize("name", KINDS)
def test_two_threads(race, keys, queries, name):
    kind = KINDS[name]
    f, entrants = kind.from_keys(keys, RATE), {}
    for threads in (1, 2):
        entrants[f"update, {threads}"] = on_empty(kind, kind.update, keys, threads=threads)
        entrants[f"add_many, {threads}"] = on_empty(kind, kind.add_many, keys, threads=threads)
        entrants[f"contains_many, {threads}"] = ready(f.contains_many, queries, threads=threads)
    gains = {"update": 1.5, "add_many": 0.97, "contains_many": 1.7}
    targets = [(f"{call}, 2", f"{call}, 1", gain) for call, gain in gains.items()]
    race(f"{name}: one and two threads", entrants, items=COUNT, targets=targets, rounds=41)


@pytest.mark.parametrize("name", KINDS)
def test_two_threads_on_small_batches(race, keys, queries, name):
    """The sizes lie on both sides of where a second thread starts. 0.95 allows for noise."""
    f, count = KINDS[name].from_keys(keys, RATE), COUNT // 5
    entrants, targets = {}, []
    for size in (1000, 40_000, 250_000):
        for call, source in ((f.update, keys), (f.add_many, keys), (f.contains_many, queries)):
            batches = np.array_split(source[:count], max(count // size, 1))
            label = f"{call.__name__}, {size:,} keys"
            for threads in (1, 2):
                entrants[f"{label}, {threads}"] = ready(
                    lambda c, each, t: [c(b, threads=t) is None for b in each],
                    call,
                    batches,
                    threads,
                )
            targets.append((f"{label}, 2", f"{label}, 1", 0.95))
    race(f"{name}: two threads on small batches", entrants, items=count, targets=targets, rounds=11)


def test_small_filters(race):
    calls, saved = scaled(5000), bloomx.BloomFilter.from_keys(range(100), RATE).to_bytes()

    def repeat(call, *arguments):
        for _ in range(calls):
            call(*arguments)

    entrants = {name: ready(repeat, kind, 100, RATE) for name, kind in KINDS.items()}
    entrants["from_bytes"] = ready(repeat, bloomx.from_bytes, saved)
    entrants["a new geometry each time"] = ready(
        lambda: [bloomx.BloomFilter(100 + number, RATE) is None for number in range(calls)]
    )
    entrants |= {name: ready(repeat, peer.make, 100, RATE) for name, peer in PEERS.items()}
    targets = [*((name, "rbloom", 1 / 15) for name in KINDS), ("from_bytes", "rbloom", 1 / 30)]
    race(
        "Making a filter for 100 keys",
        entrants,
        items=calls,
        unit="filter",
        targets=targets,
        rounds=25,
        once=SLOW,
    )
