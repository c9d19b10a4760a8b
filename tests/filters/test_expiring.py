"""ExpiringBloomFilter, on clocks that the tests move."""

import math
import random
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx import ExpiringBloomFilter

from support.clock import Clock
from support.reference import binomial_ceiling, key_hash

TTL = 100.0
HEADER = 128
GOLDEN = Path(__file__).parents[1] / "data/golden"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="open_shared needs Linux")


def made(capacity=1000, error_rate=1e-9, start=1.7e9, ttl=TTL):
    clock = Clock(start)
    return ExpiringBloomFilter(capacity, error_rate, ttl=ttl, clock=clock), clock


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

    def add(self, key, refresh):
        is_new, self.latest = key not in self, self.now()
        for line, at in self.cells_of(key) if is_new or refresh else ():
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
    (f, clock), chance = made(250, 0.2), random.Random(0)
    model, asked = Model(f), list(range(300))
    for step in range(60):
        clock.now += TTL * chance.choice([0, 0.05, 0.2, 0.4, 0.9, 1.1, 16 / 5.98])
        keys = [chance.randrange(300) for _ in range(chance.choice([1, 3, 120]))]
        refresh = step % 6 < 4
        expected = [model.add(key, refresh) for key in keys]
        if step % 3 == 1:
            assert f.add_many(keys, refresh=refresh).tolist() == expected
        elif step % 3 == 2:
            assert [f.add(key, refresh=refresh) for key in keys] == expected
        else:
            f.update(keys)
        assert f.to_bytes()[HEADER:] == model.payload()
        clock.now += TTL * chance.choice([0, 0.3, 1.05])
        assert f.contains_many(asked).tolist() == [key in model for key in asked]


@pytest.mark.parametrize(
    ("hourly", "capacity"),
    [
        ([8000] * 24, 192_000),
        ([2000] * 12 + [14_000] * 12, 192_000),
        ([192_000] + [0] * 24, 192_000),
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


@pytest.mark.parametrize(("error_rate", "asked"), [(0.01, 100_000), (1e-6, 2_000_000)])
def test_two_full_bursts_just_over_a_ttl_apart_keep_the_rate(error_rate, asked):
    f, clock = made(100_000, error_rate, start=0)
    f.update(np.arange(100_000))
    clock.now += 1.01 * TTL
    f.update(np.arange(100_000, 200_000))
    assert f.contains_many(np.arange(200_000)).all()  # the worst case: the first still linger
    assert f.contains_many(-1 - np.arange(asked)).sum() <= binomial_ceiling(asked, error_rate)
    with pytest.warns(bloomx.CapacityWarning, match="capacity of 100,000"):
        f.update(np.arange(200_000, 240_000))


@pytest.mark.parametrize("capacity", [1, 7, 50, 300])
def test_full_bursts_never_warn_in_a_small_filter(capacity):
    f, clock = made(capacity, 1e-6, start=0)
    for burst in range(200):  # warnings are errors here
        f.update(range(burst * capacity, (burst + 1) * capacity))
        clock.now += 1.01 * TTL
    assert f.contains_many(range(199 * capacity, 200 * capacity)).all()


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
            f.update(np.arange(start, start + 4000))
        clock.now += TTL / 2
        f.update(np.arange(100))
        clock.now += 5 * TTL


@pytest.mark.parametrize("capacity", [1000, 10**4, 10**7])
def test_it_takes_at_most_72_bits_a_key(capacity):
    assert 8 * made(capacity, 0.01)[0].nbytes <= 72 * capacity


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


def first_layout(clock, capacity=1000):
    """As bloomx 1.1.0 made it: with fewer cells, and no record of the clock or of its steps."""
    cells, num_hashes, ttl, _ = made(capacity * 5 // 8)[0]._spec.fields
    spec = made(capacity)[0]._spec._replace(fields=(cells, num_hashes, ttl))
    f = ExpiringBloomFilter._from_spec(spec)
    f.clock = clock
    return f


@on_linux
def test_a_released_file_is_shared_by_the_arguments_that_made_it(tmp_path):
    path = shutil.copy(GOLDEN / "ExpiringBloomFilter-first-layout.bloomx", tmp_path)
    template = ExpiringBloomFilter(50, 0.02, ttl=1e11, seed=42, clock=Clock())
    cells = bloomx.load(path).num_cells
    with bloomx.open_shared(path, template) as f, bloomx.open_shared(path) as other:
        assert f.num_cells == cells < template.num_cells
        assert f.contains_many(range(-20, 20)).all() and f.add("new")
        assert other == f
    assert len(bloomx.load(path)._spec.fields) == 3
    for capacity, ttl in (500, 1e11), (50, 1e10):
        with pytest.raises(bloomx.IncompatibleFiltersError, match=r"num_cells|ttl"):
            bloomx.open_shared(path, ExpiringBloomFilter(capacity, 0.02, ttl=ttl, seed=42))


def test_the_first_layout_warns_by_its_own_size():
    f = first_layout(Clock())
    f.update(range(1250))
    with pytest.warns(bloomx.CapacityWarning):
        f.update(range(1500))


@on_linux
def test_the_first_layout_recovers_from_a_clock_that_was_ahead(tmp_path):
    f = first_layout(clock := Clock(5e9))
    f.add("ahead")
    clock.now = 1.7e9
    f.add("since")
    f.save(tmp_path / "f")
    with bloomx.open_shared(tmp_path / "f", made()[0]) as shared:
        shared.clock = clock
        clock.now += TTL
        assert shared.contains_many(["ahead", "since"]).all()
        clock.now += 0.2 * TTL
        assert not shared


@on_linux
def test_a_shared_first_layout_recovers_without_cutting_short_the_keys_of_a_released_writer(
    tmp_path,
):
    """That writer stamps keys with the latest tick, as does one whose clock is still ahead."""
    clock, chance, added = Clock(), random.Random(0), {}
    with (
        bloomx.open_shared(tmp_path / "f", first_layout(Clock(5e9))) as released,
        bloomx.open_shared(tmp_path / "f", first_layout(clock)) as f,
    ):
        for key in range(300):
            clock.now += TTL * chance.choice([0.01, 0.05, 0.16, 0.17, 0.9])
            chance.choice([f, released] if key else [released]).add(key)
            added[key] = clock.now
            assert all(key in f for key, at in added.items() if clock.now - at <= TTL)
        for _ in range(140):
            clock.now += TTL / 100
            f.add(-1)
        assert not f.contains_many(range(300)).any()
    assert len(bloomx.load(tmp_path / "f")._spec.fields) == 3
