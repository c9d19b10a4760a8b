"""Does a split-block filter keep its rate when it is large and its keys are regular?

    python bench/hash_floor.py [KEYS [RATE...]]

Its two 32-bit hashes are not independent, which would show as a rate above the formula's. A billion
keys take about ten minutes, and up to 5 GB.
"""

import sys

import numpy as np

import bloomx
from bloomx import sizing

BATCH = 1 << 16
WANTED_HITS, MOST_QUERIES = 100_000, 2 * 10**9  # so that each pattern has distinct keys to ask for


def scrambled(i):
    i = i * 0x9E3779B97F4A7C15
    return (i ^ i >> 32) * 0xD6E8FEB86659FD93


PATTERNS = {
    "random": scrambled,
    "i": lambda i: i,
    "i << 32": lambda i: i << 32,
    "i << 32 | i": lambda i: i << 32 | i,
    "a grid of pairs": lambda i: i >> 15 << 32 | i & 0x7FFF,
    "seconds, in ns": lambda i: i * 10**9,
}


def batches(pattern, start, count):
    for first in range(start, start + count, BATCH):
        yield pattern(np.arange(first, min(first + BATCH, start + count), dtype=np.uint64))


def main(count=10**9, *rates):
    count = int(count)
    for rate in rates or (1e-2, 1e-4, 1.2e-5):
        queries = min(int(WANTED_HITS / rate), MOST_QUERIES)
        f = bloomx.SplitBlockBloomFilter(count, rate)
        expected = queries * sizing.split_block_error_rate(f.num_bits, 8, count)
        print(f"{count:,} keys at {rate}: times the formula's rate, ± {expected**-0.5:.3f}")
        for name, pattern in PATTERNS.items():
            f.clear()
            f.update(batches(pattern, 0, count))
            hits = sum(f.contains_many(keys).sum() for keys in batches(pattern, count, queries))
            print(f"  {name:16} {hits / expected:.3f}", flush=True)
        f.close()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
