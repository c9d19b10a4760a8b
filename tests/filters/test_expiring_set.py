"""ExpiringHashSetFilter's table. test_expiry.py has its clock."""

import math
import random
import threading
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx import ExpiringBloomFilter, ExpiringHashSetFilter, FilterFullError
from bloomx._filters.expiring_set import growing_from

from support.clock import Clock
from support.mutants import mutated
from support.reference import key_hash

TTL = 100.0
HEADER = 128
GOLDEN = Path(__file__).parents[1] / "data/golden"


def made(capacity=10, error_rate=1e-15, kind=ExpiringHashSetFilter):
    clock = Clock()
    return kind(capacity, error_rate, ttl=TTL, clock=clock), clock


def reloaded(f):
    again = bloomx.from_bytes(f.to_bytes())
    again.clock = f.clock
    return again


class Model:
    """The format page, in plain Python. An entry is [hash, tag, tick]."""

    def __init__(self, f):
        self.clock, self.base, self.now = f.clock, 0, 0
        self.buckets = [[] for _ in range(f.num_buckets)]

    def entries(self):
        return [entry for bucket in self.buckets for entry in bucket]

    def search(self, name):
        at = name[0] * len(self.buckets) >> 64
        while True:
            bucket = self.buckets[at % len(self.buckets)]
            found = [entry for entry in bucket if entry[:2] == name]
            if found or len(bucket) < 5:
                return bucket, found[0] if found else None
            at += 1

    def rebuild(self):
        live = [entry for entry in self.entries() if entry[2] + 25 > self.now]
        self.buckets, self.base = [[] for _ in range(4 * len(live) // 11 + 8)], self.now - 25
        for entry in live:
            self.search(entry[:2])[0].append(entry)

    def add(self, key, refresh):
        self.now = 2**47 + math.floor(self.clock() / TTL * 1530.88) // 64
        held = self.entries()
        live = sum(entry[2] + 25 > self.now for entry in held)
        if not held:
            self.base = self.now - 25
        if self.now - self.base > 63 or len(held) > 2 * live + 32:
            self.rebuild()
        bucket, entry = self.search(name := [key_hash(key, 0, 0), key_hash(key, 0, 1) >> 38])
        if entry is None and len(self.entries()) == 4 * len(self.buckets):
            self.rebuild()
            bucket, entry = self.search(name)
        if entry is None:
            bucket.append(entry := [*name, 0])
        is_new = entry[2] + 25 <= self.now
        if is_new or refresh:
            entry[2] = self.now
        return is_new

    def payload(self):
        table = np.zeros(len(self.buckets), "5<u8, 5<u4, <u4")
        for (hashes, marks, _), bucket in zip(table, self.buckets, strict=True):
            for slot, (value, tag, tick) in enumerate(bucket):
                hashes[slot], marks[slot] = value, 64 * tag + tick - self.base
        table["f2"] = list(map(len, self.buckets))
        stamps = [entry[2] - self.base for entry in self.entries()]
        words = [self.now, *[0] * 7, self.base, len(stamps), *map(stamps.count, range(64))]
        return table.tobytes() + np.array(words, "<u8").tobytes() + bytes(48)


def test_answers_and_bytes_are_those_of_the_format_page():
    (f, clock), chance = made(), random.Random(0)
    model = Model(f)
    for _ in range(80):
        clock.now += TTL * chance.choice([0, 0.05, 0.2, 0.4, 0.9, 1.1])
        keys = [chance.randrange(600) for _ in range(chance.choice([1, 3, 120]))]
        refresh = chance.random() < 0.5
        expected = [model.add(key, refresh) for key in keys]
        assert f.add_many(keys, refresh=refresh).tolist() == expected
        assert f.to_bytes()[HEADER:] == model.payload()
        f = reloaded(f)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_million_keys_at_1e_minus_15_grow_the_table_and_then_leave_it(threads):
    keys = np.random.default_rng(0).integers(0, 2_000_000, 1_500_000)
    (f, clock), seen = made(), np.zeros(2_000_000, bool)
    seen[keys] = True
    assert f.add_many(keys, threads=threads).sum() == seen.sum() == f.estimated_count()
    assert f.estimated_error_rate() < 1e-20
    assert f.nbytes < 24 * seen.sum()
    clock.now += TTL
    f = reloaded(f)
    assert np.array_equal(f.contains_many(np.arange(len(seen))), seen)
    f.update(range(-1000, 0))
    clock.now += 0.05 * TTL
    f.add(-1)
    assert len(f.to_bytes()) < 25_000 and f.contains_many(range(-1000, 0)).all()


def test_steady_traffic_takes_25_bytes_a_key_and_few_rebuilds():
    (f, clock), kernels = made(), []
    for step in range(500):
        clock.now += TTL / 100
        f.update(np.arange(300 * step, 300 * (step + 1)))
        if step > 100:
            assert f.nbytes <= 25 * 30_000
            kernels.append(f._kernel)
    assert len(set(kernels)) <= 3 * 4


def test_it_shrinks_without_an_add_when_asked_to():
    f, clock = made()
    f.update(range(10_000))
    before = f.to_bytes()
    f._resize()
    assert f.to_bytes() == before
    clock.now += 1.05 * TTL
    f._resize()
    assert len(f.to_bytes()) < 2000


def test_keys_with_one_first_hash_differ_by_their_second():
    f, _ = made(4)
    f.add("a")
    f._sections[0].view("<u4")[10] ^= 1 << 6
    assert "a" not in f
    assert f.add("a") and f.estimated_count() == 2


def test_the_error_rate_is_a_ceiling():
    rate = 100 / 2**90
    with pytest.raises(ValueError, match="cannot give an error_rate below"):
        made(101, rate)
    f, clock = made(5, rate)
    with pytest.raises(FilterFullError, match="would pass its error_rate") as refusal:
        f.update(range(200))
    assert refusal.value.index == 100
    for _ in range(9):  # so that it runs out of stamps while it is full
        clock.now += TTL / 2
        assert not f.add_many(range(100)).any()
    assert f.estimated_error_rate() <= rate
    clock.now += 1.05 * TTL
    assert f.add_many(range(100, 200)).all()


def test_readers_miss_nothing_while_it_grows_and_shrinks(eager_switching):
    (f, clock), done, missed = made(), threading.Event(), []
    f.update(range(5000))

    def read():
        while not done.is_set():
            missed.append(4999 not in f or not f.contains_many(range(5000)).all())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for step in range(16):
            clock.now += 0.6 * TTL
            f.update(range(5000 if step % 4 else 100_000))
    finally:
        done.set()
        reader.join()
    assert not any(missed)


@pytest.mark.parametrize("refresh", [True, False])
def test_it_goes_on_from_a_bloom_filter_and_drops_the_cells_once_they_expire(refresh):
    fixed, clock = made(3000, 1e-9, ExpiringBloomFilter)
    fixed.update(range(3000))
    before, start = fixed.to_bytes(), clock.now
    clock.now += 0.5 * TTL
    f = growing_from(fixed)
    assert (f.ttl, f.error_rate, f.clock) == (TTL, 1e-9, clock)
    assert f.estimated_count() == pytest.approx(3000, rel=0.05)
    is_new = f.add_many(np.arange(2000, 30_000), refresh=refresh, threads=2)
    assert np.array_equal(is_new, np.arange(2000, 30_000) >= 3000)
    clock.now = start + TTL
    f = reloaded(f)
    assert f.add(-1) and 0 in f
    assert np.array_equal(f.contains_many(range(40_000)), np.arange(40_000) < 30_000)
    clock.now = start + 1.2 * TTL
    expected = np.arange(30_000) >= (2000 if refresh else 3000)
    assert np.array_equal(f.contains_many(range(30_000)), expected)
    assert len(f._sections) == 5 and f.add(-2) and len(f._sections) == 3
    assert np.array_equal(reloaded(f).contains_many(range(30_000)), expected)
    assert fixed.to_bytes() == before


@pytest.mark.parametrize("has_noticed", [False, True])
def test_it_goes_on_from_a_bloom_filter_whose_clock_was_ahead(has_noticed):
    fixed, clock = made(100, 1e-9, ExpiringBloomFilter)
    for clock.now in (5e9, 1.7e9)[: 1 + has_noticed]:
        fixed.add("old")
    f, clock.now = growing_from(fixed), 1.7e9
    f.add("new")
    clock.now += TTL
    assert f.contains_many(["old", "new"]).all()
    clock.now += 0.2 * TTL
    assert not f


def carrying():
    f = growing_from(bloomx.load(GOLDEN / "ExpiringBloomFilter-first-layout.bloomx"))
    f.clock = Clock()
    f.update(range(100, 200))
    return f


def test_the_golden_file_with_carried_cells():
    f = bloomx.load(path := GOLDEN / "ExpiringHashSetFilter-carrying.bloomx")
    f.clock = Clock()
    assert f.contains_many([*range(-20, 20), *range(100, 200)]).all()
    assert carrying().to_bytes() == path.read_bytes()


@pytest.mark.filterwarnings("ignore::bloomx.BloomxWarning")
@pytest.mark.parametrize("verify", [True, False])
def test_each_mutant_with_carried_cells_works_as_time_passes_or_is_refused(verify, tmp_path):
    original, chance, loaded = carrying().to_bytes(), random.Random(verify), 0
    for _ in range(300):
        (tmp_path / "f").write_bytes(mutated(original, chance))
        try:
            f = bloomx.load(tmp_path / "f", verify=verify)
        except bloomx.FormatError:
            continue
        loaded += 1
        f.clock = clock = Clock(0)
        for ttls in (0, 0.7, 2, -9):
            clock.now += ttls * f.ttl
            f.update(range(150, 300))
            assert f.contains_many(range(150, 300)).all() or not verify
            assert repr(f)
    assert 0 < loaded < 300
