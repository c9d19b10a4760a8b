"""Shared and expiring filters: against a real Redis, and against private and counting ones."""

import collections
import functools
import itertools
import uuid

import numpy as np
import pytest
from scale import SCALE

import bloomx

DAY = 86400
CAPACITY = max(int(10_000_000 * SCALE), 100_000)
TEMPLATES = {
    "BloomFilter": bloomx.BloomFilter,
    "BlockedBloomFilter": bloomx.BlockedBloomFilter,
    "PartitionedBloomFilter": bloomx.PartitionedBloomFilter,
    "CountingBloomFilter": bloomx.CountingBloomFilter,
    "ExpiringBloomFilter": functools.partial(bloomx.ExpiringBloomFilter, ttl=DAY),
}


def ids(count):
    return [str(uuid.uuid4()) for _ in range(count)]


def each(call, count):
    keys = ids(count)
    return lambda: collections.deque(map(call, keys), 0)


def test_single_keys_against_redis(race, server, tmp_path):
    template, calls = TEMPLATES["ExpiringBloomFilter"](CAPACITY, 1e-6), CAPACITY // 500
    empty = server.info("memory")["used_memory"]
    for _ in range(100):
        with server.pipeline(transaction=False) as pipeline:
            for key in ids(CAPACITY // 100):
                pipeline.set(key, 1, nx=True, ex=DAY)
            pipeline.execute()
    theirs = (server.info("memory")["used_memory"] - empty) / server.dbsize()
    ours = template.nbytes / CAPACITY
    with bloomx.open_shared(tmp_path / "f", template) as shared:
        earlier = np.arange(CAPACITY // 2).astype(str)
        for f in (shared, template):
            f.update(earlier)
        shared.flush()

        def on_dirty_pages(call):
            shared.update(earlier[: CAPACITY // 100])
            return each(call, calls)

        def after_a_flush():
            shared.flush()
            return each(shared.add, calls)

        entrants = {
            "shared add, after a flush": after_a_flush,
            "shared add": lambda: on_dirty_pages(shared.add),
            "shared in": lambda: each(shared.__contains__, calls),
            "private add": lambda: each(template.add, calls),
            "Redis": lambda: each(functools.partial(server.set, value=1, nx=True, ex=DAY), calls),
        }
        share = f"{ours / theirs:.3f} of Redis's; target 0.2"
        notes = {"shared add": f"{ours:.1f} bytes a key, {share}", "Redis": f"{theirs:.1f} bytes"}
        targets = [("shared add", "Redis", 20)]
        race("Ids of a day", entrants, items=calls, rounds=9, targets=targets, notes=notes)


def queries_for(keys):
    return np.where(np.random.default_rng(1).random(len(keys)) < 0.5, keys[::-1], -1 - keys)


def race_batches(race, title, filters, count, refresh, speed=0.5):
    """The first filter must have `speed` times the second's. `refresh` precedes each insert."""
    keys, (ours, rival) = np.random.default_rng(0).integers(0, 2**62, count), filters
    queries, entrants, targets = queries_for(keys), {}, []

    def prepare(f, method, threads):
        if method != "contains_many":
            refresh(f, keys)
        batch = queries if method == "contains_many" else keys
        return functools.partial(getattr(f, method), batch, threads=threads)

    for method, threads in itertools.product(("update", "add_many", "contains_many"), (1, 2)):
        for name, f in filters.items():
            entrants[f"{name}: {method}, {threads}"] = functools.partial(
                prepare, f, method, threads
            )
        targets.append((f"{ours}: {method}, {threads}", f"{rival}: {method}, {threads}", speed))
    race(title, entrants, items=count, rounds=5, targets=targets)


@pytest.mark.parametrize("name", TEMPLATES)
def test_shared_batches(race, name, tmp_path):
    private = TEMPLATES[name](CAPACITY)
    with bloomx.open_shared(tmp_path / "f", private) as shared:
        filters = {"shared": shared, "private": private}
        race_batches(race, f"Shared {name}", filters, CAPACITY, lambda f, keys: f.clear())


@pytest.mark.parametrize("count", [CAPACITY // 100, CAPACITY // 10, CAPACITY])
def test_expiring_batches(race, count):
    """Each insert comes in a new tick, so that it has to age every line."""
    now = [0.0]

    def refresh(f, keys):
        f.clear()
        f.update(keys[: count // 2])
        now[0] += DAY / 4

    filters = {
        "expiring": bloomx.ExpiringBloomFilter(count, ttl=DAY, clock=lambda: now[0]),
        "counting": bloomx.CountingBloomFilter(count),
    }
    race_batches(race, f"Expiring against counting, {count:,} keys", filters, count, refresh)


@pytest.mark.parametrize("count", [CAPACITY // 100, CAPACITY // 10])
def test_expiring_set_batches(race, count):
    """At dedup's rate. Each insert finds the set small and half expired, so it has to rebuild."""
    now = [0.0]

    def refresh(f, keys):
        f.clear()
        for part in np.array_split(keys[: count // 2], 2):
            f.update(part)
            now[0] += 0.6 * DAY

    options = {"error_rate": 1e-9, "ttl": DAY, "clock": lambda: now[0]}
    filters = {
        "set": bloomx.ExpiringHashSetFilter(1000, **options),
        "Bloom": bloomx.ExpiringBloomFilter(count, **options),
    }
    race_batches(race, f"Expiring set against Bloom, {count:,} keys", filters, count, refresh, 2)
