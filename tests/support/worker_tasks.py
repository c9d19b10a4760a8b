"""Functions that run in Dask workers, which can import this module but not a test's own."""

import os
import weakref

import distributed

import bloomx
from bloomx._files.stored import Stored

TIMEOUT = 120


def count_arrivals():
    """From now on, count each BloomFilter that this process unpickles."""

    def counted(self, state):
        bloomx.BloomFilter.arrivals += 1
        Stored.__setstate__(self, state)

    bloomx.BloomFilter.arrivals, bloomx.BloomFilter.__setstate__ = 0, counted


def watch_filters():
    """From now on, record the most bytes that this process's open filters take together."""
    kind, opened = bloomx.CountingBloomFilter, []

    def watched(self, *args):
        Stored._set_contents(self, *args)
        opened.append(weakref.ref(self))
        alive = [f for reference in opened if (f := reference()) is not None and f._is_open]
        kind.peak = max(kind.peak, sum(f.nbytes for f in alive))

    kind.peak, kind._set_contents = 0, watched


def stop_watching():
    kind = bloomx.CountingBloomFilter
    peak = kind.peak
    del kind._set_contents, kind.peak
    return peak


def read_block(numbers, log, block_id=None):
    """Logs each read. A worker that has done its share offers itself to be killed."""
    with open(log, "a") as file:
        file.write(f"{os.getpid()} {block_id[0]}\n")
    with open(log) as file:
        is_late = sum(line.startswith(f"{os.getpid()} ") for line in file) >= 7
    if is_late and not distributed.Event(log).is_set():
        distributed.Queue(log).put(os.getpid())
        distributed.Event(log).wait(TIMEOUT)
    return numbers
