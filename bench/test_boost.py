"""The blocked and the classic filter against Boost.Bloom's bulk calls, at equal sizes."""

from functools import partial

import numpy as np
import pytest
from boost import RIVALS_OF, BoostFilter, is_usable
from scale import scaled

import bloomx
from bloomx._engine.cpu import limit_tier

pytestmark = pytest.mark.skipif(
    not is_usable(),
    reason="needs a C++ compiler and the headers of Boost 1.90 or later, in $BOOST_ROOT/include",
)

CAPACITIES = {"128 kB": 100_000, "12 MB": scaled(10_000_000)}
LEAST_KEYS = scaled(1_000_000)  # a small filter gets several batches
TARGETS = {"avx512": 1, "avx2": 0.85}


@pytest.fixture(params=["best", "avx2"])
def tier(request):
    best = bloomx.simd_level()
    if request.param == "avx2" and best != "avx512":
        pytest.skip("AVX2 is measured apart only beside AVX-512")
    limit_tier(best if request.param == "best" else request.param)
    yield bloomx.simd_level()
    limit_tier(best)


@pytest.mark.parametrize("call", ["insert", "lookup"])
@pytest.mark.parametrize("size", CAPACITIES)
def test_against_boost(race, tier, size, call):
    """The filters are full throughout, which is when bloomx looks for overfilling most often."""
    capacity, rng = CAPACITIES[size], np.random.default_rng(0)
    held = rng.integers(0, 2**63, capacity)
    calls = max(LEAST_KEYS // capacity, 1)
    queries = np.where(rng.random((calls, capacity)) < 0.5, held, rng.integers(0, 2**63, capacity))
    filters, notes = {}, {}
    for kind, rivals in RIVALS_OF.items():
        filters[kind] = getattr(bloomx, kind)(capacity)
        for name in rivals:
            filters[name] = BoostFilter(name, filters[kind].nbytes, avx512=tier != "avx2")
    for name, f in filters.items():
        f.update(held)
        assert f.contains_many(held).all()
        notes[name] = f"rate {f.contains_many(~held).mean():.2%}"

    def prepare(f):
        method, batches = (
            (f.update, [held] * calls) if call == "insert" else (f.contains_many, queries)
        )

        def run():
            for keys in batches:
                method(keys, threads=1)

        run()
        return run

    race(
        f"Boost.Bloom, {size}, {tier}: {call}",
        {name: partial(prepare, f) for name, f in filters.items()},
        items=calls * capacity,
        rounds=61 if calls > 1 else 15,
        notes=notes,
        targets=[(kind, rivals, TARGETS.get(tier, 0.85)) for kind, rivals in RIVALS_OF.items()],
    )
