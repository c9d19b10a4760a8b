"""Threads that share a filter."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx

from support.kinds import kinds

pytestmark = pytest.mark.usefixtures("eager_switching")


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result(timeout=120) for future in [pool.submit(job) for job in jobs]]


@kinds("adds")
def test_only_one_thread_hears_new(kind):
    f, keys = kind.empty(400_000, 1e-4), np.arange(10_000)
    heard = together(
        lambda: f.add_many(keys),
        lambda: f.add_many(keys.tolist()),
        lambda: np.concatenate([f.add_many(part) for part in np.split(keys, 5)]),
        lambda: np.array([f.add(key) for key in keys.tolist()]),
    )
    times_new = np.sum(heard, axis=0)
    assert times_new.max() == 1
    assert times_new.sum() > 9990


@kinds("adds")
def test_readers_never_miss_a_key_while_writers_fill_the_filter(kind):
    """A scalable filter grows, and a cuckoo filter moves entries, under the readers' eyes."""
    keys = np.arange(60_000)
    f = kind.holding(keys[:2000], 2000 if kind.name == "ScalableBloomFilter" else len(keys))

    def write(share):
        for part in np.array_split(share, 16):
            f.update(part[20:])
            for key in part[:20].tolist():
                f.add(key)

    def read():
        return all(f.contains_many(keys[:2000]).all() and 7 in f for _ in range(40))

    def snapshot():
        return all(
            bloomx.from_bytes(f.to_bytes()).contains_many(keys[:2000]).all() for _ in range(8)
        )

    *_, was_read, was_saved = together(
        lambda: write(keys[2000::2]), lambda: write(keys[2001::2]), read, snapshot
    )
    assert was_read
    assert was_saved
    assert f.contains_many(keys).all()


@kinds("merges")
def test_merging_in_both_directions_at_once(kind):
    a, b = kind.holding([1], 200_000), kind.holding([2], 200_000)
    together(*(lambda x=x, y=y: [x.merge(y) for _ in range(5)] for x, y in ((a, b), (b, a))))
    assert a.contains_many([1, 2]).all()
    assert b.contains_many([1, 2]).all()


@kinds("adds")
def test_an_iterator_may_use_the_filter(kind):
    f = kind.empty(6000)

    def keys():
        for key in range(2500):
            f.add(-key - 1)
            yield key

    f.update(keys())
    assert f.contains_many(np.arange(-2500, 2500)).all()


@kinds()
def test_closing_during_batches_raises_in_them(kind, tmp_path):
    keys = np.arange(50_000)
    kind.holding(keys, len(keys)).save(tmp_path / "f")
    f = bloomx.load(tmp_path / "f", "r")

    def read():
        with pytest.raises(bloomx.FilterAccessError):
            while True:
                assert f.contains_many(keys).all()

    together(read, read, lambda: (f.contains_many(keys), f.close()))
