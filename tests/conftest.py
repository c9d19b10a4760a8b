import sys

import pytest
from hypothesis import HealthCheck, settings

import bloomx
from bloomx._engine import cpu

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def _runnable_tiers():
    best, found = bloomx.simd_level(), []
    for name in cpu.TIERS[: cpu.TIERS.index(best) + 1]:
        cpu.limit_tier(name)
        found.append(bloomx.simd_level())
    return sorted(set(found), key=cpu.TIERS.index)


@pytest.fixture(params=_runnable_tiers())
def tier(request):
    """Runs a test once on each instruction tier that this processor has."""
    before = bloomx.simd_level()
    cpu.limit_tier(request.param)
    yield request.param
    cpu.limit_tier(before)


@pytest.fixture
def eager_switching():
    """Makes threads take turns often, so that races show."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.fixture
def redis_server():
    from support.redis_server import Server

    with Server() as server:
        yield server
