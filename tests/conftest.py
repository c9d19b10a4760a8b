import functools
import gc
import inspect
import os
import re
import sys

import pytest
from hypothesis import HealthCheck, settings

import bloomx
from bloomx._engine import cpu
from bloomx._threads import thread_count

# For the many children: idle BLAS threads spin for longer than Python takes to start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Each of these starts a server or a compiler once, so one worker takes the whole folder.
WHOLE_FOLDERS = ("tests/spark/", "tests/storage/", "tests/native/")
SLOW_FOLDERS = (*WHOLE_FOLDERS, "tests/stress/", "tests/sharing/", "tests/dask_cluster/")
# In the source of a test, or in the name of its module.
CONCURRENCY = re.compile(r"(?i)thread|fork|signal|switching|sharing|test_(lock|leaks|interrupts)")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Folders run on all cores, and files in this process, unless -n or --pdb says otherwise."""
    if not config.pluginmanager.hasplugin("xdist") or hasattr(config, "workerinput"):
        return
    option, cores = config.option, min(thread_count(None), 8)
    has_folder = any(map(os.path.isdir, config.args))
    is_watched = option.usepdb or option.trace or option.capture == "no"
    if option.numprocesses is None and has_folder and cores > 1 and not is_watched:
        option.numprocesses = cores
    option.loadscopereorder = False


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class ByFileOrFolder(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return next(filter(nodeid.startswith, WHOLE_FOLDERS), nodeid.partition("::")[0])

    return ByFileOrFolder(config, log) if config.option.dist == "load" else None


@functools.cache
def _is_concurrent(test):
    return bool(CONCURRENCY.search(f"{test.__module__} {inspect.getsource(test)}"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if "concurrent" in config.option.markexpr + config.option.keyword:  # reading them takes time
        for item in items:
            if _is_concurrent(item.function):
                item.add_marker("concurrent")
    # The slow ones go first, so that the workers end together.
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FOLDERS))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the libraries and tests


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
