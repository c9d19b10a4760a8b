"""Each kind against the memory limit: a bare C loop that touches one random cache line a key."""

import ctypes
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scale import scaled

import bloomx
from bloomx._memory import allocate

COUNT = scaled(1_000_000)
SIZES = {"128 KB": 128_000, "12 MB": 12_000_000, "1.2 GB": scaled(1_200_000_000)}
PREFETCHING = {"no prefetch": ("plain", 0)} | {
    f"{ahead} ahead to {cache}": (f"to_{cache.lower()}", ahead)
    for cache in ("L1", "L2")
    for ahead in (32, 96)
}

# The lines that the lookup of a present key must touch, where that is not num_hashes.
LINES = {"CuckooFilter": 2, "QuotientFilter": 1, "BinaryFuseFilter": 3}
LINES |= {"BlockedBloomFilter": 1, "SplitBlockBloomFilter": 1}
KINDS = [
    "BlockedBloomFilter", "BloomFilter", "SplitBlockBloomFilter", "CountingBloomFilter",
    "PartitionedBloomFilter", "ScalableBloomFilter", "VariableIncrementBloomFilter",
    "DeletableBloomFilter", "FloomFilter", "RotatingBloomFilter", "CuckooFilter", "QuotientFilter",
    "BinaryFuseFilter", "CountMinSketch",
]  # fmt: skip
# The others would fill up or grow, as they get many more keys than they hold.
ENDLESS = [kind for kind in KINDS if not kind.startswith(("Scalable", "Cuckoo", "Quot", "Binary"))]


def heats(kinds):
    """The large filters race two at a time, as all together would take 16 GB."""
    large = [kind for kind in kinds if kind != "BinaryFuseFilter"]  # building it takes over 25 GB
    pairs = [("1.2 GB", large[start : start + 2]) for start in range(0, len(large), 2)]
    return [("128 KB", kinds), ("12 MB", kinds), *pairs]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    library = tmp_path_factory.mktemp("limit") / "limit.so"
    source = Path(__file__).with_name("limit.c")
    subprocess.run(["cc", "-O3", "-shared", "-fPIC", source, "-o", library], check=True)
    return ctypes.CDLL(str(library))


@pytest.fixture(scope="module")
def keys():
    return np.random.default_rng(0).integers(-(2**63), 2**63, COUNT)


def warmed(call):
    """An entrant that starts with as much of its memory in the cache as fits."""

    def prepare():
        call()
        return call

    return prepare


def limit_entrants(loops, action, size, keys):
    memory = allocate(size)
    memory.fill(1)

    def touch(how, ahead):
        arguments = [memory.ctypes.data, size // 64, keys.ctypes.data, len(keys), ahead]
        getattr(loops, f"{action}_{how}")(*map(ctypes.c_uint64, arguments))

    return {f"limit, {name}": warmed(partial(touch, *way)) for name, way in PREFETCHING.items()}


def of_size(name, size, keys):
    """A filter of about this size with all its pages in memory, and COUNT keys that it holds."""
    kind = getattr(bloomx, name)
    if name == "BinaryFuseFilter":
        capacity = int(size / 1.13)
        return kind.from_keys(np.arange(capacity)), keys % capacity
    make = (lambda n: kind(1 / n, 0.01)) if name == "CountMinSketch" else kind
    capacity = int(size / make(10**6).nbytes * 10**6)
    f, held = make(capacity), keys[:capacity]
    f.clear()
    f.update(held)
    return f, np.resize(held, len(keys))


def lines_of(name, f):
    if name == "ScalableBloomFilter":
        return 10  # its first stage has a tenth of the rate
    return LINES.get(name) or (f.depth if name == "CountMinSketch" else f.num_hashes)


def add_ratios(notes, best, limits, lines):
    limit = min(best[name] for name in limits)
    for name, count in lines.items():
        notes[name] = f"lines: {count}; {best[name] / count / limit:.2f}× the limit for each"


@pytest.mark.parametrize(("size", "kinds"), heats(KINDS))
def test_lookup_of_present_keys(race, loops, keys, size, kinds):
    limits = limit_entrants(loops, "read", SIZES[size], keys)
    entrants, lines, notes = dict(limits), {}, {}
    for name in kinds:
        f, present = of_size(name, SIZES[size], keys)
        entrants[name] = warmed(partial(f.contains_many, present, threads=1))
        lines[name] = lines_of(name, f)
    targets = [(name, tuple(limits), 1 / 1.25 / lines[name]) for name in kinds]
    best = race(
        f"Memory limit, {size}: lookup", entrants, items=COUNT, notes=notes, rounds=11,
        targets=targets if kinds == KINDS[:2] else (),
    )  # fmt: skip
    add_ratios(notes, best, limits, lines)


@pytest.mark.filterwarnings("ignore::bloomx.CapacityWarning")
@pytest.mark.parametrize(("size", "kinds"), heats(ENDLESS))
def test_insert(race, loops, keys, size, kinds):
    limits = limit_entrants(loops, "write", SIZES[size], keys)
    entrants, lines, notes = dict(limits), {}, {}
    for name in kinds:
        f, _ = of_size(name, SIZES[size], keys)
        entrants[name] = warmed(partial(f.update, keys, threads=1))
        lines[name] = lines_of(name, f)
    targets = [(name, tuple(limits), 1 / 1.25 / lines[name]) for name in kinds]
    best = race(
        f"Memory limit, {size}: insert", entrants, items=COUNT, notes=notes, rounds=11,
        targets=targets if kinds == KINDS[:2] else (),
    )  # fmt: skip
    add_ratios(notes, best, limits, lines)
