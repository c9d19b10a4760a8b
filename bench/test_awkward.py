"""Skewed keys against even ones, and single calls from many threads before and after a batch."""

import contextlib
import threading

import numpy as np
import pytest
from scale import SCALE

import bloomx

KEYS = int(1_000_000 * SCALE)
CALLS = int(6_400_000 * SCALE)


@pytest.mark.parametrize("count", [KEYS, 10 * KEYS])
def test_quotient_filter(race, count):
    even = np.random.default_rng(0).random(count)
    skewed = np.where(np.arange(count) % 10, even, np.nan)

    def fill():
        with contextlib.suppress(bloomx.FilterFullError):
            bloomx.QuotientFilter.from_size(count, 7).update(even, threads=1)

    race(
        f"QuotientFilter: insert {count:,} floats",
        {
            "distinct": lambda: lambda: bloomx.QuotientFilter.from_keys(even, threads=1),
            "one in ten NaN": lambda: lambda: bloomx.QuotientFilter.from_keys(skewed, threads=1),
            "distinct, until the table is full": lambda: fill,
        },
        items=count,
        rounds=3,
    )


@pytest.mark.parametrize("threads", [16, 64])
def test_single_calls_after_a_batch(race, threads):
    def prepare(batch):
        f, timing = bloomx.BloomFilter(1_000_000), threading.Event()

        def ask():
            while not timing.is_set():
                _ = 5 in f
            for _ in range(CALLS // threads):
                _ = 5 in f

        askers = [threading.Thread(target=ask) for _ in range(threads)]
        for asker in askers:
            asker.start()
        f.update(np.arange(batch))
        return lambda: (timing.set(), [asker.join() for asker in askers])

    race(
        f"`5 in f` from {threads} threads",
        {"with no batch before": lambda: prepare(0), "after a batch": lambda: prepare(100_000)},
        items=CALLS,
        unit="call",
        rounds=3,
    )
