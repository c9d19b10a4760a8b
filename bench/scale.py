"""BLOOMX_BENCH_SCALE shrinks the benchmarks for a quick trial."""

import os

SCALE = float(os.environ.get("BLOOMX_BENCH_SCALE", "1"))


def scaled(count):
    return max(int(count * SCALE), 1)
