"""Streams a billion e-mail addresses into a classic filter, saves it, maps it and checks it.

    python bench/billion.py [FOLDER]

It needs 1 GB of disk in FOLDER (by default a temporary one).
"""

import resource
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from scale import scaled

import bloomx

BATCH = 1_000_000
BATCHES = scaled(1000)
ABSENT_BATCHES = 10
BITS_PER_KEY, HASHES = 8, 6


def address_batches(first, count):
    """Batches of distinct 20-byte addresses such as b"0042123456@mail.test", in one buffer."""
    addresses = np.char.add(np.char.zfill(np.arange(BATCH).astype("S6"), 10), b"@mail.test")
    prefixes = addresses.view(np.uint8).reshape(BATCH, 20)[:, :4].view("S4")
    for number in range(first, first + count):
        prefixes[:] = b"%04d" % number
        yield addresses


def run(folder):
    """Does the whole job, and returns its figures."""
    seconds, path = Counter(), Path(folder) / "billion.bloomx"

    @contextmanager
    def timed(step):
        start = time.perf_counter()
        yield
        seconds[step] += time.perf_counter() - start

    with bloomx.BloomFilter.from_size(BITS_PER_KEY * BATCH * BATCHES, HASHES) as f:
        for batch in address_batches(0, BATCHES):
            with timed("insert"):
                f.update(batch)
        with timed("save"):
            f.save(path)
    with timed("map and verify"):
        f = bloomx.load(path, mmap_mode="r")
    found = Counter()
    for group, first, count in (("present", 0, BATCHES), ("absent", BATCHES, ABSENT_BATCHES)):
        for batch in address_batches(first, count):
            with timed("check"):
                answers = f.contains_many(batch)
            found[group] += int(np.count_nonzero(answers))
    path.unlink()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "keys": f"{BATCH * BATCHES:,}",
        "false negatives": str(BATCH * BATCHES - found["present"]),
        "measured rate": f"{found['absent'] / BATCH / ABSENT_BATCHES:.3%}",
        "predicted rate": f"{bloomx.sizing.error_rate(f.num_bits, HASHES, BATCH * BATCHES):.3%}",
        "peak memory": f"{peak / 1e9:.2f} GB",
        **{step: f"{spent:.1f} s" for step, spent in seconds.items()},
        "total inside bloomx": f"{seconds.total():.1f} s",
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        for name, figure in run(scratch).items():
            print(f"{name}: {figure}")
