"""Three kinds against Boost.Bloom's bulk calls at equal sizes, and against a bare loop."""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from boost import RIVALS_OF, BoostFilter, compiled, is_usable
from scale import scaled

import bloomx
from bloomx._engine.cpu import limit_tier
from bloomx._memory import allocate

pytestmark = pytest.mark.skipif(
    not is_usable(),
    reason="needs a C++ compiler and the headers of Boost 1.90 or later, in $BOOST_ROOT/include",
)

SPLIT = "SplitBlockBloomFilter"
CAPACITIES = {"130 kB": 10**5, "1.3 MB": 10**6, "13 MB": scaled(10**7), "130 MB": scaled(10**8)}
LEAST_KEYS, MOST_KEYS = scaled(10**6), scaled(10**7)  # a small filter gets several batches
SPLIT_TARGETS = {
    "avx512": {"insert": (1.9, 1.5, 1.35, 1.3), "lookup": (2.5, 2.2, 1.7, 1.4)},
    "avx2": {"insert": (1.4, 1.3, 1.2, 1.1), "lookup": (1.75, 1.55, 1.2, 1.1)},
}


@pytest.fixture(params=["best", "avx2"])
def tier(request):
    best = bloomx.simd_level()
    if request.param == "avx2" and best != "avx512":
        pytest.skip("AVX2 is measured apart only beside AVX-512")
    limit_tier(best if request.param == "best" else request.param)
    yield bloomx.simd_level()
    limit_tier(best)


def floors(call, nbytes, avx512):
    """The loop of floor.c, at five distances of prefetching."""
    package = Path(__file__).parents[1] / "bloomx"
    loop, memory = (
        getattr(compiled("cc", "floor.c", avx512, f"-I{package}"), call),
        allocate(nbytes),
    )
    memory.fill(1)

    def touch(ahead, keys, threads):
        found = np.empty(len(keys) * (call == "lookup"), bool)
        arguments = memory.ctypes.data, nbytes // 32, keys.ctypes.data, len(keys), found.ctypes.data
        loop(*map(ctypes.c_uint64, (*arguments, ahead)))

    return {f"floor, {ahead} ahead": partial(touch, ahead) for ahead in (16, 32, 64, 96, 160)}


@pytest.mark.parametrize("call", ["insert", "lookup"])
@pytest.mark.parametrize("size", CAPACITIES)
@pytest.mark.parametrize("kind", RIVALS_OF)
def test_against_boost(race, tier, kind, size, call):
    """The filters are full throughout, which is when bloomx looks for overfilling most often."""
    capacity, rng = CAPACITIES[size], np.random.default_rng(0)
    held = rng.integers(0, 2**63, capacity)
    filters = {kind: getattr(bloomx, kind)(capacity)}
    for name in RIVALS_OF[kind]:
        filters[name] = BoostFilter(name, filters[kind].nbytes, avx512=tier != "avx2")
    some, calls, notes = held[:MOST_KEYS], max(LEAST_KEYS // capacity, 1), {}
    for name, f in filters.items():
        f.update(held)
        assert f.contains_many(some).all()
        notes[name] = f"rate {f.contains_many(~some).mean():.2%}"
    batch = some if call == "insert" else np.where(rng.random(len(some)) < 0.5, some, ~some)
    methods = {
        name: f.update if call == "insert" else f.contains_many for name, f in filters.items()
    }
    target = 1
    if kind == SPLIT:
        methods |= floors(call, filters[kind].nbytes, tier != "avx2")
        target = SPLIT_TARGETS.get(tier, SPLIT_TARGETS["avx2"])[call][list(CAPACITIES).index(size)]

    def prepare(method):
        def run():
            for _ in range(calls):
                method(batch, threads=1)

        run()
        return run

    race(
        f"{kind}, {size}, {tier}: {call}",
        {name: partial(prepare, method) for name, method in methods.items()},
        items=calls * len(batch),
        rounds=61 if len(batch) < MOST_KEYS else 15 if kind != "BloomFilter" else 5,
        notes=notes,
        targets=[(kind, RIVALS_OF[kind], target)],
    )
