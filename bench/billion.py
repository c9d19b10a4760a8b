"""Streams a billion e-mail addresses into a classic and a ribbon filter, and checks them all.

    python bench/billion.py [FOLDER]

It needs Linux, and 9 GB of disk in FOLDER (by default a temporary one).
"""

import contextlib
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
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


def classic(batches, folder):
    f = bloomx.BloomFilter.from_size(BITS_PER_KEY * BATCH * BATCHES, HASHES)
    for batch in batches:
        f.update(batch)
    return f, bloomx.sizing.error_rate(f.num_bits, HASHES, BATCH * BATCHES)


def ribbon(batches, folder):
    f = bloomx.RibbonFilter.from_keys(batches, 0.02, temp_dir=folder)
    return f, f.estimated_error_rate()


@contextlib.contextmanager
def watching_disk(folder, sizes):
    """Notes how much the open files in a folder take. They need not have names."""
    done = threading.Event()

    def watch():
        while not done.wait(0.2):
            with contextlib.suppress(FileNotFoundError):
                files = [one for one in Path("/proc/self/fd").iterdir() if os.path.exists(one)]
                ours = [one for one in files if os.readlink(one).startswith(folder)]
                sizes.append(sum(512 * one.stat().st_blocks for one in ours))

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()


def run(build, folder):
    """Does the whole job, and returns its figures."""
    seconds, found, disk, path = Counter(), Counter(), [0], Path(folder) / "billion.bloomx"

    @contextlib.contextmanager
    def timed(step):
        start = time.perf_counter()
        yield
        seconds[step] += time.perf_counter() - start

    with timed("build"), watching_disk(folder, disk):
        f, predicted = build(address_batches(0, BATCHES), folder)
    with timed("save"), f:
        f.save(path)
    with timed("map and verify"):
        f = bloomx.load(path, mmap_mode="r")
    for group, first, count in (("present", 0, BATCHES), ("absent", BATCHES, ABSENT_BATCHES)):
        for batch in address_batches(first, count):
            with timed("check"):
                answers = f.contains_many(batch)
            found[group] += int(np.count_nonzero(answers))
    path.unlink()
    return type(f).__name__, {
        "keys": f"{BATCH * BATCHES:,}",
        "size": f"{f.nbytes / 1e9:.2f} GB",
        "false negatives": str(BATCH * BATCHES - found["present"]),
        "rate": f"{found['absent'] / BATCH / ABSENT_BATCHES:.3%} ({predicted:.3%})",
        "peak memory": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB",
        "peak disk": f"{max(disk) / 1e9:.1f} GB",
        **{step: f"{spent:.1f} s" for step, spent in seconds.items()},
    }


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch,
        # A process for each, so that each has its own peak.
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        figures = pool.map(run, [classic, ribbon], [os.path.realpath(scratch)] * 2)
        print(json.dumps(dict(figures), indent=2))
