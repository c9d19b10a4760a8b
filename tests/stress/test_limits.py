"""The stated limits, and files beyond 4 GiB."""

import numpy as np
import pytest

import bloomx

from support.children import run_python
from support.effort import EFFORT

pytestmark = pytest.mark.unsanitized


def test_past_a_limit_comes_a_quick_refusal_under_a_cap_on_memory_and_time():
    code = """
        import mmap, resource
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        f = bloomx.BloomFilter(10)
        long_key = memoryview(mmap.mmap(-1, 2**31))  # shared and untouched, so it costs nothing
        for attempt in (
            lambda: bloomx.BloomFilter(10**12),
            lambda: bloomx.BloomFilter.from_size(64, 1025),
            lambda: bloomx.BloomFilter(10, 1e-320),
            lambda: f.add(long_key),
            lambda: f.add((0,) * 4097),
            lambda: bloomx.BloomFilter(10**10),
            lambda: f.contains_many(np.broadcast_to(0, 2**45)),
        ):
            try:
                attempt()
            except (ValueError, MemoryError) as error:
                print(error)
    """
    causes = ["1 TiB", "1,024", "1024 hashes", "2 GiB", "4096 parts", "allocate", "allocate"]
    printed = run_python(code, OPENBLAS_NUM_THREADS="1").splitlines()
    assert [cause in line for cause, line in zip(causes, printed, strict=True)] == [True] * 7


def test_at_the_limits_everything_works():
    f, keys = bloomx.BloomFilter.from_size(2**20, 1024), [(0,) * 4096, b"x" * 100_000, *range(300)]
    f.update(keys)
    assert f.contains_many(keys).all()
    assert not f.contains_many(range(300, 600)).any()


@pytest.mark.skipif(EFFORT == 1, reason="takes 4.4 GB of disk and memory; set BLOOMX_EFFORT")
def test_a_file_beyond_4_gib(tmp_path):
    keys, path = np.arange(100_000), tmp_path / "f"
    try:
        with bloomx.BloomFilter.from_size(35_000_000_000, 3) as f:
            f.update(keys[::2])
            f.save(path)
        with bloomx.load(path, "r+") as f:
            f.update(keys[1::2][:1000])
        for mode in (None, "r"):
            with bloomx.load(path, mode) as f:
                assert f.bits[2**32 :].any()
                assert f.contains_many(keys).sum() == 51_000
    finally:
        path.unlink(missing_ok=True)


SKEWED = {
    "a quotient filter of one key in ten": """
        keys = np.random.default_rng(0).random(3_000_000)
        keys[::10] = np.nan
        f = bloomx.QuotientFilter.from_keys(keys.tolist())
        f.double()
        print(f.contains_many(keys).all() and f.remove_many(keys).all())
    """,
    "marks out of order": """
        word = "a" + "\\u0316\\u0301" * 500_000
        print(bloomx.apps.SpellChecker(["a"]).check(word) == [(0, word)])
    """,
}


@pytest.mark.parametrize("name", SKEWED)
def test_skewed_work_is_not_quadratic(name):
    """Each takes a second or two, and would take minutes if it were."""
    cap = "\n        import resource; resource.setrlimit(resource.RLIMIT_CPU, (60, 60))"
    assert run_python(cap + SKEWED[name]) == "True"
