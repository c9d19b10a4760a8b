"""ExpiringBloomFilter, on clocks that the tests move."""

import copy
import math
import pickle
import random
import time
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import bloomx
from bloomx import ExpiringBloomFilter

from support.clock import Clock
from support.reference import binomial_ceiling, key_hash

TTL = 100.0
HEADER = 128


def made(capacity=1000, error_rate=1e-9, start=1.7e9, ttl=TTL):
    clock = Clock(start)
    return ExpiringBloomFilter(capacity, error_rate, ttl=ttl, clock=clock), clock


def reloaded(f):
    again = bloomx.from_bytes(f.to_bytes())
    again.clock = f.clock
    return again


def lines_of(f):
    return np.frombuffer(f.to_bytes()[HEADER:-64], "<u8").reshape(-1, 8)


class Model:
    """The format page, in plain Python."""

    def __init__(self, f):
        self.f, self.latest = f, 0
        self.lines = [{"tick": 0, "cells": [0] * 140} for _ in range(f.num_cells // 140)]

    def cells_of(self, key):
        for probe in range(self.f.num_hashes):
            line, fraction = divmod(key_hash(key, self.f.seed, probe) * len(self.lines), 2**64)
            yield self.lines[line], (fraction >> 32) * 140 >> 32

    def now(self):
        return max(2**45 + math.floor(self.f.clock() / self.f.ttl * 5.98), self.latest)

    def __contains__(self, key):
        return all(
            line["cells"][at] and line["tick"] + line["cells"][at] > self.now()
            for line, at in self.cells_of(key)
        )

    def add(self, key):
        is_new, self.latest = key not in self, self.now()
        for line, at in self.cells_of(key):
            line["cells"] = [max(left - (self.latest - line["tick"]), 0) for left in line["cells"]]
            line["tick"], line["cells"][at] = self.latest, 7
        return is_new

    def payload(self):
        words = []
        for line in self.lines:
            for first in range(0, 140, 20):
                cells = enumerate(line["cells"][first : first + 20])
                words.append(line["tick"] % 16 + sum(left << 4 + 3 * i for i, left in cells))
            words.append(line["tick"])
        return np.array([*words, self.latest], "<u8").tobytes() + bytes(56)


def test_answers_and_bytes_are_those_of_the_format_page(tier):
    (f, clock), chance = made(400, 0.2), random.Random(0)
    model, asked = Model(f), list(range(300))
    for step in range(60):
        clock.now += TTL * chance.choice([0, 0.05, 0.2, 0.4, 0.9, 1.1, 16 / 5.98])
        keys = [chance.randrange(300) for _ in range(chance.choice([1, 3, 120]))]
        expected = [model.add(key) for key in keys]
        if step % 3:
            heard = f.add_many(keys).tolist() if step % 3 == 1 else [f.add(key) for key in keys]
            assert heard == expected
        else:
            f.update(keys)
        assert f.to_bytes()[HEADER:] == model.payload()
        clock.now += TTL * chance.choice([0, 0.3, 1.05])
        assert f.contains_many(asked).tolist() == [key in model for key in asked]


KEYS = st.integers(0, 40)


@settings(max_examples=60, stateful_step_count=40)
class AgainstDeadlines(RuleBasedStateMachine):
    """Time is the clock's, but never before that of the last add."""

    def __init__(self):
        super().__init__()
        self.f, self.clock = made(50, start=-3 * TTL)
        self.added = {}

    @property
    def now(self):
        return max([self.clock.now, *self.added.values()])

    @rule(ttls=st.floats(0, 0.3) | st.sampled_from([1, 1.2, 16 / 5.98, 2**16 / 5.98, 2**32 / 5.98]))
    def wait(self, ttls):
        self.clock.now += ttls * TTL

    @rule(ttls=st.floats(0, 3))
    def step_back(self, ttls):
        self.clock.now -= ttls * TTL

    @rule(key=KEYS)
    def add(self, key):
        assert (key not in self.f) == self.f.add(key)
        self.added[key] = self.now

    @rule(keys=st.lists(KEYS))
    def update(self, keys):
        self.f.update(keys)
        self.added.update(dict.fromkeys(keys, self.now))

    @rule(route=st.sampled_from([reloaded, copy.copy]))
    def store(self, route):
        self.f = route(self.f)

    @invariant()
    def keys_live_as_long_as_promised(self):
        for key, found in enumerate(self.f.contains_many(range(41))):
            age = self.now - self.added.get(key, -math.inf)
            assert found or age > TTL
            assert not found or age < 1.2 * TTL


TestAgainstDeadlines = AgainstDeadlines.TestCase


@pytest.mark.parametrize("ttl", [0.001, 0.3, 59, 86400, 1e12])
def test_the_bounds_hold_at_every_phase(ttl):
    for phase in range(120):
        f, clock = made(1, start=1.7e9 + phase * ttl / 590, ttl=ttl)
        start = clock.now
        f.add("a")
        clock.now = start + ttl
        assert "a" in f
        clock.now = start + 1.2 * ttl
        assert "a" not in f
        assert not f


@pytest.mark.parametrize(
    ("hourly", "capacity"),
    [
        ([8000] * 24, 192_000),
        ([2000] * 12 + [14_000] * 12, 210_000),  # a little more than a day's keys
        ([192_000] + [0] * 29, 192_000),
    ],
    ids=["steady", "day and night", "bursts"],
)
def test_any_traffic_within_the_capacity_keeps_its_keys_and_the_rate(hourly, capacity):
    f, clock = made(capacity, 0.01, ttl=timedelta(hours=24))
    absent, counts = -1 - np.arange(50_000), [0]
    for count in hourly * 3:
        f.update(np.arange(counts[-1], counts[-1] + count))
        counts.append(counts[-1] + count)
        assert f.contains_many(absent).sum() <= binomial_ceiling(len(absent), 0.01)
        clock.now += 3600
        assert f.contains_many(np.arange(counts[max(len(counts) - 25, 0)], counts[-1])).all()
    clock.now += 1.2 * 86400
    assert f.estimated_count() == 0


def test_beyond_the_capacity_nothing_expires_early():
    f, clock = made(1000, 0.01)
    with pytest.warns(bloomx.CapacityWarning, match="shorter ttl"):
        f.update(np.arange(50_000))
    clock.now += TTL
    assert f.contains_many(np.arange(50_000)).all()
    clock.now += 0.2 * TTL
    assert not f.contains_many(np.arange(50_000)).any()


def test_it_warns_again_a_ttl_later():
    f, clock = made(1000, 0.01)
    for start in (0, 5000):
        with pytest.warns(bloomx.CapacityWarning):
            f.update(np.arange(start, start + 3000))
        clock.now += TTL / 2
        f.update(np.arange(100))
        clock.now += 5 * TTL


@pytest.mark.parametrize("capacity", [1000, 10**4, 10**7])
def test_it_takes_at_most_45_bits_a_key(capacity):
    assert 8 * made(capacity, 0.01)[0].nbytes <= 45 * capacity


@pytest.mark.parametrize("ttls", [0.2, 1.2, 50, 10**9])
def test_no_call_sweeps_the_filter(ttls):
    f, clock = made(20_000, 0.01)
    f.update(np.arange(20_000))
    before = lines_of(f)
    clock.now += ttls * TTL
    assert f.contains_many(np.arange(20_000)).any() == (ttls < 1)
    assert np.array_equal(lines_of(f), before)
    f.add(-1)
    assert 0 < (lines_of(f) != before).any(axis=1).sum() <= f.num_hashes


def test_any_mix_of_older_and_newer_words_keeps_the_live_keys():
    """That is what a lookup, a copy, a kill or a power cut can meet while others write."""
    (f, clock), chance = made(5000, 0.01), np.random.default_rng(0)
    f.update(np.arange(1000))
    start, versions = clock.now, []
    for step in range(1, 6):
        versions.append(np.frombuffer(f.to_bytes(), "<u8"))
        clock.now = start + step * TTL / 5
        f.update(np.arange(1000 * step, 1000 * step + 500))
    versions.append(np.frombuffer(f.to_bytes(), "<u8"))
    mixed = np.choose(chance.integers(0, len(versions), len(versions[0])), versions)
    mixed[: HEADER // 8] = versions[0][: HEADER // 8]
    torn = ExpiringBloomFilter.from_bytes(versions[0].tobytes())
    torn._sections[0][:] = mixed.view(np.uint8)[HEADER:-64]
    torn.clock = clock
    assert torn.contains_many(np.arange(1000)).all()
    torn.update(np.arange(-2000, 0))
    assert torn.contains_many(np.arange(-2000, 1000)).all()
    clock.now += 4 * TTL
    assert not torn


def test_time_passes_in_files_maps_and_pickles(tmp_path):
    f, clock = made()
    f.add("a")
    f.save(tmp_path / "f")
    pickled, stored = pickle.loads(pickle.dumps(f)), bloomx.load(tmp_path / "f")
    mapped = bloomx.load(tmp_path / "f", "r")
    assert (stored.clock, stored.ttl, pickled.clock.now) == (time.time, TTL, clock.now)
    repr(stored)  # on the system's clock, which a new one must not be held to
    stored.clock = mapped.clock = pickled.clock = clock
    clock.now += TTL
    assert ["a" in one for one in (stored, mapped, pickled)] == [True] * 3
    clock.now += TTL
    assert ["a" in one for one in (stored, mapped, pickled)] == [False] * 3


def test_a_key_added_while_the_clock_was_behind_outlives_its_return():
    f, clock = made()
    f.add("before")
    clock.now -= 10 * TTL
    f = reloaded(f)
    f.add("meanwhile")
    clock.now += 11 * TTL
    assert f.contains_many(["before", "meanwhile"]).all()


def test_clear_recovers_from_a_clock_that_ran_ahead():
    f, clock = made()
    clock.now += 10**9
    f.add("a")
    clock.now -= 10**9
    f.clear()
    f.add("b")
    clock.now += 1.2 * TTL
    assert "b" not in f


def test_a_slow_batch_stamps_each_key_no_earlier_than_it_came():
    f, clock = made(5000)

    def keys():
        for key in range(3500):
            clock.now += TTL / 1000
            yield key

    f.update(keys())
    assert f.contains_many(range(2500, 3500)).all()
    assert not f.contains_many(range(1000)).any()


def test_bad_ttls_and_clocks_are_refused():
    for ttl in (0, -1, 1e-4, math.nan, math.inf, 10**400, timedelta(0), timedelta.max):
        with pytest.raises(ValueError, match="ttl"):
            ExpiringBloomFilter(10, ttl=ttl)
    for ttl in ("24h", None, True, np.timedelta64(1, "h")):
        with pytest.raises(TypeError, match="ttl"):
            ExpiringBloomFilter(10, ttl=ttl)
    with pytest.raises(TypeError, match="clock"):
        ExpiringBloomFilter(10, ttl=1, clock=5.0)
    f, clock = made()
    f.add("a")
    start, before = clock.now, f.to_bytes()
    for clock.now in (math.nan, math.inf, -1e300, 1.7e18, "noon", None):
        for call in (lambda: f.add("b"), lambda: f.update(["b"]), lambda: "a" in f):
            with pytest.raises((TypeError, ValueError), match="clock"):
                call()
    clock.now = start
    assert "a" in f
    assert f.to_bytes() == before
