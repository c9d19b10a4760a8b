"""open_shared within one process: two handles stand for two processes."""

import copy
import fcntl
import gc
import os
import pickle

import numpy as np
import pytest

import bloomx

from support.clock import Clock
from support.kinds import kinds

KEYS = [*range(100), "é", ("a", 1), None]


def is_dirty(path):
    return bool(path.read_bytes()[14])


@kinds("shares")
def test_the_last_to_close_leaves_the_file_that_saving_gives(kind, path):
    first = bloomx.open_shared(path, kind.holding(KEYS[:10]))
    second = bloomx.open_shared(path)
    assert type(first) is type(second) is kind.cls
    assert first.add(KEYS[10])
    second.update(KEYS[11:50])
    assert first.add_many(KEYS[50:]).all()
    assert second.contains_many(KEYS).all()
    assert first == second == kind.holding(KEYS)
    first.close()
    assert is_dirty(path)
    second.close()
    assert path.read_bytes() == kind.holding(KEYS).to_bytes()
    assert os.listdir(path.parent) == [path.name]


@kinds("shares")
def test_every_change_reaches_the_other_handle(kind, path):
    with bloomx.open_shared(path, kind.empty()) as f, bloomx.open_shared(path) as other:
        if kind.has("merges"):
            f.merge(kind.holding(KEYS), other)
            assert other.contains_many(KEYS).all()
        if kind.has("and"):
            f &= kind.holding(KEYS[:5])
            assert other == kind.holding(KEYS[:5])
        f.add("x")
        if kind.has("removes"):
            assert other.remove("x")
            assert "x" not in f
        other.clear()
        assert f.to_bytes() == kind.empty().to_bytes()
        f.add("x")
    assert path.read_bytes() == kind.holding(["x"]).to_bytes()


@kinds("shares")
def test_snapshots_are_independent_and_a_map_is_live(kind, path):
    with bloomx.open_shared(path, kind.empty()) as f:
        live = bloomx.load(path, "r")
        f.update(KEYS)
        f.flush()
        f.save(path.with_name("backup"))
        snapshots = [f.copy(), copy.copy(f), copy.deepcopy(f), bloomx.from_bytes(f.to_bytes())]
        snapshots += [bloomx.load(path), bloomx.load(path.with_name("backup"))]
        f.add("later")
        assert live.contains_many([*KEYS, "later"]).all()
        for snapshot in snapshots:
            assert snapshot == kind.holding(KEYS)
            snapshot.add("mine")
        assert "mine" not in f


@kinds("shares")
def test_a_template_that_disagrees_is_refused(kind, path):
    kind.holding(KEYS).save(path)
    before = path.read_bytes()
    stranger = bloomx.CountingBloomFilter if kind.has("maps") else bloomx.BloomFilter
    for template in (kind.empty(seed=1), kind.empty(5000), stranger(1000)):
        with pytest.raises(bloomx.IncompatibleFiltersError, match=r"seen\.bloomx.*differ in"):
            bloomx.open_shared(path, template)
    with bloomx.open_shared(path, kind.holding(["ignored"])) as f:
        assert "ignored" not in f
    assert path.read_bytes() == before
    kind.empty().save(path)  # no lock is left


@kinds(without=["shares"])
def test_other_kinds_are_refused(kind, path):
    with pytest.raises(ValueError, match="counting and expiring"):
        bloomx.open_shared(path, kind.holding([]))
    assert not path.exists()
    kind.holding([]).save(path)
    with pytest.raises(ValueError, match=kind.name):
        bloomx.open_shared(path)
    with pytest.raises(bloomx.IncompatibleFiltersError, match="kind"):
        bloomx.open_shared(path, bloomx.BloomFilter(10))


def test_bad_paths_files_and_templates(path):
    template = bloomx.BloomFilter(100)
    with pytest.raises(FileNotFoundError):
        bloomx.open_shared(path)
    with pytest.raises(FileNotFoundError, match="missing/f'"):
        bloomx.open_shared(path.parent / "missing/f", template)
    with pytest.raises(IsADirectoryError):
        bloomx.open_shared(path.parent, template)
    for wrong in (bloomx.BloomFilter, 1000, "r+"):
        with pytest.raises(TypeError, match="template"):
            bloomx.open_shared(path, wrong)
    whole = template.to_bytes()
    for damaged in (b"", b"hello", whole[:-1], whole[:-9] + b"\x01" + whole[-8:]):
        path.write_bytes(damaged)
        with pytest.raises(bloomx.FormatError):
            bloomx.open_shared(path, template)
        assert path.read_bytes() == damaged
    path.unlink()
    template.close()
    with pytest.raises(bloomx.FilterAccessError):
        bloomx.open_shared(path, template)
    assert not os.listdir(path.parent)
    os.mkfifo(path)
    with pytest.raises(bloomx.FormatError, match="regular"):
        bloomx.open_shared(path)


def test_a_draft_that_a_killed_creator_left_is_used_up(path):
    path.with_name(f".{path.name}.new").write_bytes(b"half" * 10_000)
    bloomx.open_shared(path, bloomx.BloomFilter(100)).close()
    assert os.listdir(path.parent) == [path.name]
    assert bloomx.load(path) == bloomx.BloomFilter(100)


def test_other_writers_are_kept_out_and_told_where_to_go(path):
    with bloomx.open_shared(path, bloomx.BloomFilter(100)) as f:
        for call in (f.save, bloomx.BloomFilter(5).save, lambda at: bloomx.load(at, "r+")):
            with pytest.raises(bloomx.FileLockedError, match="is open with open_shared"):
                call(path)
    with bloomx.load(path, "r+"):
        for call in (bloomx.open_shared, lambda at: bloomx.load(at, "r+")):
            with pytest.raises(bloomx.FileLockedError, match=r"'r\+'.*bloomx.open_shared"):
                call(path)
    with pytest.raises(bloomx.FilterAccessError, match="open_shared"):
        bloomx.load(path, "r").add(1)
    bloomx.CountingBloomFilter(10).save(path)
    with pytest.raises(ValueError, match="open_shared"):
        bloomx.load(path, "r+")


def test_a_lock_on_the_whole_file_is_refused_and_not_waited_for(path):
    """A network file system turns every flock into one of these."""
    bloomx.BloomFilter(100).save(path)
    with path.open("rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH)
        with pytest.raises(OSError, match="local file system"):
            bloomx.open_shared(path)


def test_a_pickle_opens_the_same_file_with_the_same_clock(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    template = bloomx.ExpiringBloomFilter(100_000, ttl=60, clock=Clock(5.0))
    with bloomx.open_shared(path.name, template) as f:
        monkeypatch.chdir("/")
        pickled = pickle.dumps(f)
        assert len(pickled) < 1000
        with pickle.loads(pickled) as twin:
            assert (twin.add("a"), f.add("a"), twin.clock.now) == (True, False, 5.0)
        template.clock.now += 72
        assert "a" not in f
    with pytest.raises(bloomx.IncompatibleFiltersError, match="ttl"):
        bloomx.open_shared(path, bloomx.ExpiringBloomFilter(100_000, ttl=61))
    template.save(path)
    with pytest.raises(FileNotFoundError, match="not the file"):
        pickle.loads(pickled)


def test_a_clock_that_ran_ahead_leaves_nothing_behind_in_a_handle(path):
    clock = Clock(1000)
    template = bloomx.ExpiringBloomFilter(1000, 1e-9, ttl=60, clock=clock)
    with bloomx.open_shared(path, template) as one, bloomx.open_shared(path, template) as other:
        clock.now = 2000
        assert "a" not in one
        clock.now = 1000
        assert other.add("a") and "a" in one and not one.add("a")
        clock.now = 2000
        one.add("b")
        clock.now = 1000
        other.clear()
        one.add("c")
        clock.now = 1072
        assert "c" not in one and "c" not in other


def test_key_families_are_those_of_all_handles(path):
    with bloomx.open_shared(path, bloomx.BloomFilter(100)) as f, bloomx.open_shared(path) as other:
        f.add(17)
        with pytest.warns(bloomx.KeyTypeWarning):
            other.contains_many(["17"])
        f.update(["a"])
        assert other.contains_many(["a"]).all()


def test_a_handle_warns_of_what_others_have_added(path):
    first = bloomx.open_shared(path, bloomx.BloomFilter(10_000))
    handles = [first, *(bloomx.open_shared(path) for _ in range(7))]
    with pytest.raises(bloomx.CapacityWarning):  # warnings are errors here
        for key in range(13_000):
            handles[key % 8].add(key)


def test_a_handle_may_be_collected_while_another_has_the_file(path):
    class Collecting(bloomx.BloomFilter):
        def _merge_sections(self, other):
            spare.clear()
            gc.collect()
            super()._merge_sections(other)

    with bloomx.open_shared(path, Collecting(100)) as f:
        spare = [bloomx.open_shared(path)]
        f.merge(bloomx.BloomFilter.from_keys(range(100)))
    assert bloomx.load(path).contains_many(np.arange(100)).all()


def test_a_closed_handle_raises_and_leaves_no_descriptor(path):
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    f = bloomx.open_shared(path, bloomx.BloomFilter(100))
    f.add(1)
    f.close()
    f.close()
    for use in (f.flush, f.clear, lambda: f.add(2), lambda: f.update([2]), lambda: 1 in f):
        with pytest.raises(bloomx.FilterAccessError, match="closed"):
            use()
    bloomx.open_shared(path).add(2)  # dropping it closes it
    assert not is_dirty(path)
    assert len(os.listdir("/proc/self/fd")) == before
