"""What the GIL would hide: many threads in the short calls that skip the lock when there is one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.children import IS_FREE_THREADED, run_python
from support.effort import EFFORT
from support.kinds import kinds

THREADS = 4

pytestmark = pytest.mark.usefixtures("eager_switching")


@pytest.mark.skipif(not IS_FREE_THREADED, reason="this Python always has a GIL")
def test_no_extension_turns_the_gil_on(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    code = """
        import importlib, pathlib
        root = pathlib.Path(bloomx.__file__).parents[1]
        found = [path.relative_to(root) for path in root.glob("bloomx/**/*.so")]
        for path in found:
            importlib.import_module(str(path).partition(".")[0].replace("/", "."))
        print(len(found) > 30, sys._is_gil_enabled())
    """
    assert run_python(code) == "True False"


def together(*calls):
    start = threading.Barrier(len(calls), timeout=60)
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (start.wait(), call())[1], calls))


@kinds("adds")
def test_single_keys_and_short_batches_from_many_threads(kind):
    count = 4000 * EFFORT
    f = kind.empty(16 * THREADS * count, 1e-4)  # a cuckoo filter needs room for repeats

    def singly():
        return [f.add(key) for key in range(count)]

    def in_short_batches():
        return np.concatenate([f.add_many([key, key + 1]) for key in range(0, count, 2)])

    heard_new = np.sum(together(*[singly, in_short_batches] * (THREADS // 2)), axis=0)
    assert heard_new.max() == 1 and heard_new.mean() > 0.99
    assert f.contains_many(range(count)).all()
    if kind.has("counts"):
        assert f.count_many(range(count)).min() >= THREADS


@kinds("adds")
def test_lookups_while_a_filter_grows_and_closes(kind):
    def ask(f):
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert 7 in f and f.contains_many([7, 8]).all()

    def change(f):
        try:
            for step in range(20):
                f.update(range(100 + 40 * step, 140 + 40 * step))
        finally:
            f.close()

    for _ in range(2 * EFFORT):
        grows = kind.name in ("ScalableBloomFilter", "HashSetFilter", "ExpiringHashSetFilter")
        f = kind.holding([7, 8], 10 if grows else 1000)
        together(lambda f=f: change(f), *[lambda f=f: ask(f)] * (THREADS - 1))
