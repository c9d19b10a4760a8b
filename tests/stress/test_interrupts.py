"""Ctrl-C at every point where Python can hear it: as a function starts, or a compiled one ends."""

import gc
import itertools
import sys

import numpy as np
import pytest

import bloomx
from bloomx._engine.locking import Hold

from support.clock import Clock
from support.kinds import kinds

OLD, LATER = np.arange(20), np.arange(100, 110)


def was_interrupted(change, f, point):
    points = itertools.count()

    def interrupt(frame, event, argument):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    before = sys.getprofile()
    gc.disable()  # or a finalizer of another test's garbage could swallow the interrupt
    try:
        sys.setprofile(interrupt)
        change(f)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(before)
        gc.enable()
    return False


def after_each_interrupt(make, change):
    """A fresh filter for each point at which the change can be cut short."""
    for point in itertools.count():
        f = make()
        if not was_interrupted(change, f, point):
            assert point > 1
            return
        yield f


def assert_sound(f, kept):
    f.update(LATER)
    assert bloomx.from_bytes(f.to_bytes()).contains_many([*kept, *LATER]).all()


@kinds("adds")
def test_clear_empties_all_or_nothing(kind):
    full, empty = kind.holding(OLD, 100), kind.empty(100)
    for f in after_each_interrupt(full.copy, lambda f: f.clear()):
        assert f in (full, empty)
        assert_sound(f, [])


@kinds("merges")
def test_a_merge_loses_nothing(kind):
    ours, theirs = kind.holding(OLD, 100), kind.holding(range(50, 70), 100)
    for f in after_each_interrupt(ours.copy, lambda f: f.merge(theirs)):
        assert_sound(f, OLD)


@pytest.mark.parametrize("kind", [bloomx.ScalableBloomFilter, bloomx.HashSetFilter])
def test_growth_loses_nothing(kind):
    full = kind.from_keys(OLD, 1e-4)
    for f in after_each_interrupt(full.copy, lambda f: f.update(range(50, 58))):
        assert_sound(f, OLD)


@pytest.mark.parametrize("wait", [0, 50, -1000], ids=["grows", "shrinks", "steps back"])
def test_rebuilding_an_expiring_set_loses_nothing(wait):
    start = bloomx.ExpiringHashSetFilter(200, ttl=60, clock=(clock := Clock()))
    start.update(range(1000, 1200 - len(OLD)))
    clock.now += 30
    start.update(OLD)
    clock.now += wait
    for f in after_each_interrupt(start.copy, lambda f: f.update(range(50, 58))):
        f = bloomx.from_bytes(f.to_bytes())
        f.clock = clock
        assert f.add(-1) and f.contains_many(OLD).all()


@pytest.mark.parametrize("count", [3, 31])
def test_an_index_gains_or_loses_a_whole_set(count):
    start = bloomx.FilterIndex(1e-9)
    for n in range(count):
        start.add(str(n), [n])
    for change in lambda f: f.add("new", [-1]), lambda f: f.remove("0"):
        for f in after_each_interrupt(start.copy, change):
            f.add("later", [-2])
            f = bloomx.from_bytes(f.to_bytes())
            assert f.candidates(range(-2, count)) == list(f.names)
            assert set(f.names) >= {*start.names[1:], "later"}


def test_doubling_loses_nothing():
    start = bloomx.QuotientFilter.from_keys(OLD)
    for f in after_each_interrupt(start.copy, lambda f: f.double()):
        assert_sound(f, OLD)


@pytest.mark.filterwarnings("ignore::bloomx.UnclosedFileWarning")
def test_closing_again_frees_the_file(tmp_path):
    def opened():
        f = bloomx.load(tmp_path / "f", "r+")
        f.update(OLD)
        return f

    bloomx.BloomFilter(100).save(tmp_path / "f")
    for f in after_each_interrupt(opened, lambda f: f.close()):
        f.close()
        with bloomx.load(tmp_path / "f", "r+") as again:
            assert again.contains_many(OLD).all()


def test_a_first_write_leaves_no_file_dirty(tmp_path):
    path = tmp_path / "f"
    bloomx.BloomFilter(100).save(path)
    for f in after_each_interrupt(lambda: bloomx.load(path, "r+"), lambda f: f.add(1)):
        f.close()
        bloomx.load(path)  # warnings are errors here


def test_a_hold_that_is_dropped_before_its_block_frees_the_filter():
    """Python 3.14 does this when Ctrl-C comes just as a ``with`` statement begins."""
    f = bloomx.BloomFilter.from_keys(OLD, 1e-4)
    hold = Hold(read=[f])
    hold.__enter__()
    with pytest.raises(RuntimeError, match="its own thread"):
        f.update(LATER)
    del hold
    f.clear()
    assert_sound(f, [])
