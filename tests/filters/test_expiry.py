"""What both kinds whose keys expire promise, on clocks that the tests move."""

import copy
import itertools
import math
import pickle
import random
import sys
import time
from datetime import timedelta

import numpy as np
import pytest

import bloomx
from bloomx import ExpiringBloomFilter, ExpiringHashSetFilter

from support.clock import Clock

TTL = 100.0
GONE_AFTER = {ExpiringBloomFilter: 1.2, ExpiringHashSetFilter: 1.05}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="open_shared needs Linux")


@pytest.fixture(params=GONE_AFTER)
def kind(request):
    return request.param


def made(kind, capacity=1000, start=1.7e9, ttl=TTL):
    clock = Clock(start)
    return kind(capacity, 1e-9, ttl=ttl, clock=clock), clock


def reloaded(f):
    again = bloomx.from_bytes(f.to_bytes())
    again.clock = f.clock
    return again


@pytest.mark.parametrize("steps_back", [False, True])
def test_keys_live_as_a_dict_of_times_says(kind, steps_back):
    """True time goes on while the clock is set back, or put right again, just after an add."""
    (f, clock), chance = made(kind, 50, start=-3 * TTL), random.Random(0)
    now, added, dated, steps = 0.0, {}, {}, []
    waits = [0.01, 0.1, 0.3, 1, 1.2, 16 / 5.98, 0 if steps_back else 2**32 / 5.98]
    for _ in range(1500):
        wait = TTL * chance.choice(waits) * chance.choice([1, chance.random()])
        now, clock.now = now + wait, clock.now + wait
        keys, refresh = chance.choices(range(41), k=chance.choice([1, 9])), chance.random() < 0.5
        is_new = f.add_many(keys, refresh=refresh)
        for key in keys if refresh else itertools.compress(keys, is_new):
            added[key] = dated[key] = now
        if steps_back and chance.random() < 0.1:
            if steps and (len(steps) == 5 or chance.random() < 0.5):
                step, since = steps.pop()
                clock.now += step
                # The filter knew only the tick in which the step fell.
                dated.update({key: dated[key] - TTL / 5.9 for key in added if added[key] > since})
            else:
                steps.append((TTL * 10 ** chance.uniform(2, 4), now))
                clock.now -= steps[-1][0]
            f.update([-1])
        f = chance.choice([reloaded, copy.copy, lambda f: f])(f)
        for key, found in enumerate(f.contains_many(range(41))):
            assert found or now - dated.get(key, -math.inf) > TTL
            assert not found or now - added[key] < (2 if steps_back else GONE_AFTER[kind]) * TTL


@pytest.mark.parametrize("ttl", [0.001, 0.3, 59, 86400, 1e12])
def test_the_bounds_hold_at_every_phase(kind, ttl):
    for phase in range(120):
        f, clock = made(kind, 1, start=1.7e9 + phase * ttl / 590, ttl=ttl)
        start = clock.now
        f.add("a")
        clock.now = start + ttl
        assert "a" in f
        clock.now = start + GONE_AFTER[kind] * ttl
        assert "a" not in f
        assert not f


@pytest.mark.parametrize("singly", [False, True])
def test_without_refresh_a_steady_repeat_is_new_once_in_each_span(kind, singly):
    (f, clock), heard = made(kind, ttl=1, start=0), []
    for step in range(500):
        clock.now = step / 50
        assert f.add("refreshed") == (step == 0)
        if singly:
            answers = [f.add("disk full", refresh=False) for _ in range(2)]
        else:
            answers = f.add_many(["disk full"] * 2, refresh=False)
        heard += [clock.now] * sum(answers)
    assert len(heard) >= 9
    assert all(1 < gap <= GONE_AFTER[kind] + 0.02 for gap in np.diff(heard))


def test_without_refresh_threads_agree_with_one(kind):
    keys, results = np.random.default_rng(0).integers(0, 100_000, 220_000), []
    for threads in (1, 2):
        clock = Clock()
        f = kind(100_000, 1e-3, ttl=TTL, clock=clock)
        f.update(range(30_000))
        clock.now += TTL / 2
        results.append((f.add_many(keys, refresh=False, threads=threads).tobytes(), f.to_bytes()))
        clock.now += 0.7 * TTL
        assert f.contains_many(range(30_000)).mean() < 0.001
    assert results[0] == results[1]


@pytest.mark.parametrize("ttl", [0.001, TTL, 86400])
@pytest.mark.parametrize("insert", ["add", "add_many", "update"])
def test_after_a_clock_that_was_ahead_keys_live_a_ttl_and_expire(kind, ttl, insert):
    f, clock = made(kind, ttl=ttl)
    for day in range(9):  # more often than there is room to record
        clock.now = 5e9 + 86400 * day
        f.add("ahead")
        clock.now = start = 1.7e9 + 86400 * day
        assert "ahead" in f
        getattr(f, insert)("since" if insert == "add" else ["since"])
        f = reloaded(f)
        clock.now = start + ttl
        assert f.contains_many(["ahead", "since"]).all()
        clock.now = start + GONE_AFTER[kind] * ttl
        assert not f.contains_many(["ahead", "since"]).any()


def test_a_batch_on_threads_notices_the_step(kind):
    clock = Clock(5e9)
    f = kind(300_000, ttl=TTL, clock=clock)
    f.add(-1)
    clock.now = 1.7e9
    f.update(np.arange(300_000), threads=2)
    assert f.contains_many(np.arange(300_000)).all()
    clock.now += 1.2 * TTL
    assert not f


@pytest.mark.parametrize("behind", [0.5, 1.1, 3, 10, 10**6])
@pytest.mark.parametrize("short_by", [0, 0.2])
def test_no_key_is_lost_when_a_clock_that_was_behind_returns(kind, behind, short_by):
    f, clock = made(kind)
    f.add("before")
    clock.now -= behind * TTL
    f.add("meanwhile")
    f = reloaded(f)
    clock.now += (behind * (1 - short_by) + 1) * TTL
    assert f.contains_many(["before", "meanwhile"]).all()
    f.add("after")
    assert f.contains_many(["before", "meanwhile", "after"]).all()


def test_readings_that_are_out_of_order_by_less_than_a_ttl_do_not_add_up(kind):
    (f, clock), chance = made(kind, start=0), random.Random(0)
    f.add("a")
    for _ in range(300):
        clock.now = chance.uniform(0, TTL)
        f.add("b")
    assert "a" in f


def test_an_old_reading_is_not_taken_for_a_step(kind):
    """As when a thread is held up between its look at the clock and its insert."""
    f, clock = made(kind, start=20 * TTL)
    f.add("a")
    for stale in (0, 5 * TTL):
        f.clock = itertools.chain([stale], itertools.repeat(clock.now)).__next__
        f.add("b")
    assert "a" in f


def test_inserts_end_on_a_clock_that_only_falls(kind):
    f = kind(1000, ttl=1, clock=itertools.count(0, -10).__next__)
    assert f.add_many(range(5)).all() and f.add(5) and f.add(6)


@on_linux
def test_a_step_holds_for_every_handle_and_in_any_mix_of_words(tmp_path):
    template, clock = made(ExpiringBloomFilter, start=5e9)
    with (
        bloomx.open_shared(tmp_path / "f", template) as one,
        bloomx.open_shared(tmp_path / "f", template) as other,
    ):
        one.add("a")
        versions = [one._sections[1].view("<u8").copy()]
        for step in (-3.3e9, -50 * TTL, 0.3 * TTL, 50 * TTL, -20 * TTL):
            clock.now += step
            other.add("b")
            versions.append(one._sections[1].view("<u8").copy())
            torn = one.copy()  # as a kill, a copy or a lookup without a lock may find the times
            for picks in itertools.product([-1, -2], repeat=4):
                torn._sections[1].view("<u8")[:4] = [versions[n][i] for i, n in enumerate(picks)]
                assert "a" in torn
        clock.now += 1.2 * TTL
        assert not one and not other


def test_time_passes_in_files_maps_and_pickles(kind, tmp_path):
    f, clock = made(kind)
    f.add("a")
    f.save(tmp_path / "f")
    pickled, stored = pickle.loads(pickle.dumps(f)), bloomx.load(tmp_path / "f")
    mapped = bloomx.load(tmp_path / "f", "r")
    assert (stored.ttl, pickled.clock.now) == (TTL, clock.now)
    stored.clock = mapped.clock = pickled.clock = clock
    clock.now += TTL
    assert ["a" in one for one in (stored, mapped, pickled)] == [True] * 3
    clock.now += TTL
    assert ["a" in one for one in (stored, mapped, pickled)] == [False] * 3


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize("set_later", [False, True])
def test_a_loaded_filter_waits_for_its_own_clock(kind, tmp_path, mmap_mode, set_later):
    clock = Clock(5.0)
    f = kind(100, ttl=TTL) if set_later else kind(100, ttl=TTL, clock=clock)
    f.clock = clock
    f.add("a")
    f.save(tmp_path / "f")
    loaded = bloomx.load(tmp_path / "f", mmap_mode)
    assert round(loaded.estimated_count()) == 1 and kind.__name__ in repr(loaded)
    twin = pickle.loads(pickle.dumps(loaded))
    for call in (lambda: "a" in loaded, lambda: twin.add("b"), lambda: twin.update(["b"])):
        with pytest.raises(bloomx.FilterAccessError, match=r"clock of its own.*\.clock"):
            call()
    with pytest.raises(bloomx.IncompatibleFiltersError, match="all its keys would have expired"):
        loaded.clock = time.time
    loaded.clock = clock
    assert "a" in loaded and loaded == twin == f


def test_the_default_clock_may_take_over_where_keys_survive_that(kind):
    f, _ = made(kind, ttl=1e11)
    f.add("a")
    f.clock = time.time
    loaded = bloomx.from_bytes(f.to_bytes())
    assert loaded.clock is time.time and "a" in loaded


@on_linux
def test_a_shared_file_refuses_another_sort_of_clock(tmp_path):
    own, default = made(ExpiringBloomFilter)[0], ExpiringBloomFilter(1000, 1e-9, ttl=TTL)
    for name, right, wrong in [("own", own, default), ("default", default, own)]:
        with bloomx.open_shared(tmp_path / name, right) as f:
            with pytest.raises(bloomx.IncompatibleFiltersError, match=f"made with .*{name}"):
                bloomx.open_shared(tmp_path / name, wrong)
            with pytest.raises(bloomx.IncompatibleFiltersError, match="clock"):
                f.clock = wrong.clock
            assert f.clock is right.clock
    with pytest.raises(bloomx.IncompatibleFiltersError, match=r"clock of its own.*template"):
        bloomx.open_shared(tmp_path / "own")
    with bloomx.open_shared(tmp_path / "default") as f:
        assert f.clock is time.time


def test_clear_forgets_the_steps_but_not_the_clock(kind):
    f, clock = made(kind, start=5e9)
    for clock.now in (5e9, 1.7e9):
        f.add("a")
    f.clear()
    assert f.to_bytes() == made(kind)[0].to_bytes()


def test_a_slow_batch_stamps_each_key_no_earlier_than_it_came(kind):
    f, clock = made(kind, 5000)

    def keys():
        for key in range(3500):
            clock.now += TTL / 1000
            yield key

    f.update(keys())
    assert f.contains_many(range(2500, 3500)).all()
    assert not f.contains_many(range(1000)).any()


def test_bad_ttls_and_clocks_are_refused(kind):
    for ttl in (0, -1, 1e-4, math.nan, math.inf, 10**400, timedelta(0), timedelta.max):
        with pytest.raises(ValueError, match="ttl"):
            kind(10, ttl=ttl)
    for ttl in ("24h", None, True, np.timedelta64(1, "h")):
        with pytest.raises(TypeError, match="ttl"):
            kind(10, ttl=ttl)
    with pytest.raises(TypeError, match="clock"):
        kind(10, ttl=1, clock=5.0)
    f, clock = made(kind)
    f.add("a")
    start, before = clock.now, f.to_bytes()
    for clock.now in (math.nan, math.inf, -1e300, 1.7e18, "noon", None):
        for call in (lambda: f.add("b"), lambda: f.update(["b"]), lambda: "a" in f):
            with pytest.raises((TypeError, ValueError), match="clock"):
                call()
    clock.now = start
    assert "a" in f
    assert f.to_bytes() == before
