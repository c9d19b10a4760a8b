"""bloomx within a process: imports, settings, the GIL, signals, forks and memory."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import bloomx
from bloomx import _resources, _threads
from bloomx._extras import require
from bloomx._threads import thread_count

from support.children import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
PEAK = """
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

        def reset_peak():
            open("/proc/self/clear_refs", "w").write("5")
            return peak()
"""


def test_import_loads_only_numpy_and_the_standard_library():
    code = """import sys, numpy
before = set(sys.modules)
import bloomx
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name for name in loaded if "cython" not in name} - {"numpy"} == {"bloomx"}


def test_an_unbuilt_source_folder_explains_itself(tmp_path):
    (tmp_path / "bloomx").mkdir()
    shutil.copy(Path(bloomx.__file__), tmp_path / "bloomx")
    command = [sys.executable, "-S", "-c", "import bloomx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "pip install -e ." in done.stderr


def test_the_environment_limits_the_tier():
    assert run_python("print(bloomx.simd_level())", BLOOMX_SIMD="scalar") == "scalar"
    with pytest.raises(AssertionError, match="BLOOMX_SIMD must be one of"):
        run_python("", BLOOMX_SIMD="fastest")


def test_the_environment_caps_the_threads(monkeypatch):
    monkeypatch.setenv("BLOOMX_NUM_THREADS", "1")
    assert bloomx._threads.thread_count(None) == 1
    monkeypatch.setenv("BLOOMX_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="BLOOMX_NUM_THREADS"):
        bloomx.BloomFilter(5000).update(np.arange(5000))


def test_a_batch_releases_the_gil():
    """Only a thread that runs during the batch can see it half done."""
    f, keys = bloomx.BloomFilter.from_keys([0]), np.broadcast_to(0, 10_000_000)

    def is_seen_half_done():
        out, seen = np.zeros(len(keys), bool), False
        batch = threading.Thread(target=lambda: f.contains_many(keys, out=out, threads=1))
        batch.start()
        while batch.is_alive():
            seen |= bool(out[0] and not out[-1])
        return seen

    # On a busy machine a whole batch may pass while this thread has no core.
    assert any(is_seen_half_done() for _ in range(2000))


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_an_endless_batch_and_leaves_a_prefix(threads):
    code = f"""
        import itertools, os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        long = np.broadcast_to(np.zeros(1, "V40000000"), 10**6)
        endless = np.broadcast_to(7, 2**45)
        for key, keys in ((7, endless), (7, itertools.repeat(7)), (long[0], long)):
            f = bloomx.CountingBloomFilter.from_size(10**6, 3, counter_bits=32)
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                f.update(keys, threads={threads})
            except KeyboardInterrupt as interrupt:
                print(f.count(key) == interrupt.index, keys is not long or interrupt.index < 1000)
    """
    assert run_python(code).split() == ["True"] * 6


def test_a_child_forked_during_batches_has_a_whole_and_usable_filter():
    code = """
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        f = bloomx.CountingBloomFilter.from_size(10**6, 8, counter_bits=32)
        running = True

        def write():
            while running:
                f.update(np.broadcast_to(7, 300_000), threads=2)
                f.to_bytes()

        writer = threading.Thread(target=write)
        writer.start()
        codes = []
        for _ in range(15):
            if (child := os.fork()) == 0:
                counters = np.frombuffer(f.to_bytes()[128:], np.uint32)
                whole = len(set(counters[counters > 0].tolist())) <= 1
                f.update(np.arange(10**6, 10**6 + 100_000), threads=2)
                os._exit(0 if whole and 10**6 in f else 1)
            codes.append(os.waitpid(child, 0)[1])
        running = False
        writer.join()
        print(set(codes), 10**6 in f)
    """
    assert run_python(code) == "{0} False"


def test_changing_a_filter_inside_its_own_read_is_an_error_not_a_deadlock():
    f = bloomx.BloomFilter.from_keys([1])
    with f._reading():  # as a signal handler finds it during save
        assert 1 in f
        for change in (f.clear, lambda: f.add(2), lambda: f.update([2])):
            with pytest.raises(RuntimeError, match="signal handler"):
                change()
    assert f == bloomx.BloomFilter.from_keys([1])


def test_a_warning_handler_may_use_the_filter_from_another_thread(monkeypatch):
    f, added = bloomx.BloomFilter(10), []

    def handler(*_, **__):
        helper = threading.Thread(target=lambda: added.append(f.add(-1)), daemon=True)
        helper.start()
        helper.join(20)

    monkeypatch.setattr("warnings.warn", handler)
    f.update(range(100))
    assert len(added) == 1


@linux_only
@pytest.mark.unsanitized
def test_a_batch_needs_under_16_mb_whatever_its_length():
    code = f"""{PEAK}
        f = bloomx.BloomFilter.from_size(10**6, 3)
        f.update([0, "", (0, 0)])
        for keys in (
            np.broadcast_to(np.int32(1), 20_000_000),
            np.broadcast_to(np.array("é" * 30), 1_100_000),
            np.broadcast_to(np.array((1, "x" * 200), "i4,S200"), 1_100_000),
            ("é" * 20_000 + str(i) for i in range(1500)),
            range(2_100_000),
        ):
            before = reset_peak()
            f.update(keys, threads=32)
            size = f.contains_many(keys, threads=32).nbytes
            print((peak() - before - size) / 1e6)
    """
    assert max(map(float, run_python(code).split())) < 16


@linux_only
@pytest.mark.unsanitized
def test_loading_takes_one_copy_and_mapping_none(tmp_path):
    bloomx.BloomFilter.from_size(8 * 256_000_000, 3).save(tmp_path / "f")
    code = f"""{PEAK}
        for options in ({{"mmap_mode": "r", "verify": False}}, {{}}):
            before = reset_peak()
            f = bloomx.load(sys.argv[1], **options)
            print((peak() - before) / 256e6)
    """
    mapped, copied = map(float, run_python(code, tmp_path / "f").split())
    assert mapped < 0.05
    assert 0.9 < copied < 1.1


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/outside", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 16),
        ("nonsense", {}, 16),
    ],
)
def test_a_quota_caps_the_default_threads(groups, files, expected, tmp_path, monkeypatch):
    for name, text in {**files, "own": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.delenv("BLOOMX_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(_resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(_resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(_threads, "processor_quota", _resources.processor_quota.__wrapped__)
    assert (thread_count(None), thread_count(20)) == (expected, 20)


def test_only_a_library_that_is_absent_is_called_a_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "needy.py").write_text("import absent_helper")
    (tmp_path / "broken.py").write_text("raise ImportError('built for another NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    for module, words in [
        ("absent.part", "'some' extra"),
        ("needy", "^No module named 'absent_helper'"),
        ("broken", "^built for another NumPy"),
    ]:
        with pytest.raises(ImportError, match=words):
            require(module, "some")
