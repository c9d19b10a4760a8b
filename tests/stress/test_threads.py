"""Readers and writers on one filter while it rotates, doubles, warns and is saved."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx

from support.children import run_python
from support.effort import EFFORT

ROUNDS = 30 * EFFORT

pytestmark = pytest.mark.usefixtures("eager_switching")


def watched(writers, readers):
    """Runs each writer once, and each reader over and over until the writers are done."""
    done = threading.Event()

    def repeat(reader):
        reader()
        while not done.is_set():
            reader()

    with ThreadPoolExecutor(len(writers) + len(readers)) as pool:
        reading = [pool.submit(repeat, reader) for reader in readers]
        try:
            for future in [pool.submit(writer) for writer in writers]:
                future.result(timeout=120)
        finally:
            done.set()
        for future in reading:
            future.result(timeout=120)


def finders(f, keys, path):
    """Readers that look for the keys in a batch, one by one, and in a saved file."""

    def in_a_batch():
        assert f.contains_many(keys).all()

    def singly():
        assert all(key in f for key in keys[::40].tolist())

    def in_a_file():
        f.save(path)
        assert bloomx.load(path).contains_many(keys).all()

    return [in_a_batch, singly, in_a_file]


@pytest.mark.parametrize("by_hand", [False, True])
def test_refreshed_keys_are_never_missed_during_rotation(by_hand, tmp_path):
    kept = np.arange(2000)
    f = bloomx.RotatingBloomFilter(20_000, generations=3)
    f.update(kept)

    def write():
        for step in range(1, ROUNDS):
            f.update(kept + 2000 * step)
            if by_hand:
                f.rotate()
            f.add_many(kept)

    watched([write], finders(f, kept, tmp_path / "f"))
    assert f.contains_many(kept + 2000).mean() < 0.05  # so it did rotate


def test_no_insert_is_lost_or_repeated_while_a_quotient_filter_doubles(tmp_path):
    keys = np.arange(20_000)
    f = bloomx.QuotientFilter(len(keys), 1e-9)
    f.update(keys[:2000])

    def in_batches():
        for part in np.split(keys[3000:], 10):
            f.update(part)

    writers = [
        in_batches,
        lambda: [f.add(key) for key in range(2000, 3000)],
        lambda: [f.double() for _ in range(4)],
    ]
    watched(writers, finders(f, keys[:2000], tmp_path / "f"))
    assert f.capacity == 16 * len(keys)
    assert (f.count_many(keys) == 1).all()


def test_an_older_save_never_replaces_a_newer_one(tmp_path, monkeypatch):
    f, path, replace = bloomx.BloomFilter(100), tmp_path / "f", os.replace
    overtaker = threading.Thread(target=lambda: (f.add("new"), f.save(path)))

    def slow_replace(*paths):
        if threading.current_thread() is not overtaker:
            overtaker.start()
            overtaker.join(0.3)
        replace(*paths)

    monkeypatch.setattr(os, "replace", slow_replace)
    f.save(path)
    overtaker.join()
    assert "new" in bloomx.load(path)


def test_two_threads_that_find_a_filter_overfull_warn_once():
    both_looking = threading.Barrier(2, timeout=60)

    class Watched(bloomx.BloomFilter):
        def _estimate(self, quick):
            both_looking.wait()
            return super()._estimate(quick)

    f = Watched(10)
    f._sections[0].fill(255)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        watched([f._check_fill] * 2, [])
    assert len(caught) == 1


def test_a_finalizer_at_exit_does_not_wait_for_a_stopped_daemon_thread():
    code = """
        import threading

        class Store:
            def __del__(self):
                for change in (lambda: self.filter.add(1), self.filter.close):
                    try:
                        change()
                    except RuntimeError as error:
                        print("exiting" in str(error))

        store = Store()
        store.filter = bloomx.BloomFilter(10)
        # The thread ends with the lock held, as one does that Python stops inside a save.
        store.hold = store.filter._reading()
        holder = threading.Thread(target=store.hold.__enter__)
        holder.start()
        holder.join()
    """
    assert run_python(code).split() == ["True", "True"]
