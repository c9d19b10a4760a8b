"""Builds that go through temporary files."""

import errno
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from bloomx import RibbonFilter
from bloomx._filters.spilling import scratch, sorter

from support.children import python_command, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def shrink_buffers(monkeypatch):
    monkeypatch.setattr(sorter, "_BUFFER_HASHES", 9000)
    monkeypatch.setattr(sorter, "_SORTED_AT_ONCE", 4000)
    monkeypatch.setattr(sorter, "_RANGE_HASHES", 20_000)
    monkeypatch.setattr(scratch, "_ROWS_AT_ONCE", 700)


def open_files(folder):
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.startswith(str(folder))]


STREAMS = {
    "distinct": np.arange(400_000),
    "each many times": np.arange(400_000) % 6000,
    "a few, many times": np.arange(400_000) % 30,
    "skewed": np.random.default_rng(0).zipf(1.1, 400_000),
    "one buffer": np.arange(9000),
    "one more": np.arange(9001),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("exclude", [None, np.arange(-200_000, 0)], ids=["plain", "exact"])
@pytest.mark.parametrize("stream", STREAMS)
def test_spilling_does_not_show(stream, exclude, threads, monkeypatch):
    expected = RibbonFilter.from_keys(np.unique(STREAMS[stream]), 0.1, exclude=exclude)
    shrink_buffers(monkeypatch)
    f = RibbonFilter.from_keys(STREAMS[stream], 0.1, exclude=exclude, threads=threads)
    assert f.to_bytes() == expected.to_bytes()
    assert f.capacity == len(set(STREAMS[stream].tolist()))


def test_a_shared_key_is_found_on_disk(monkeypatch):
    shrink_buffers(monkeypatch)
    with pytest.raises(ValueError, match="index 50,000 of exclude"):
        RibbonFilter.from_keys(range(30_000), 0.4, exclude=[*range(-50_000, 0), 123, -(10**6)])


@on_linux
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("reads", [0, 30, 200])
def test_a_failure_frees_every_file_and_thread(error, reads, tmp_path, monkeypatch):
    shrink_buffers(monkeypatch)
    left, pread, threads = iter(range(reads)), os.pread, threading.active_count()

    def failing(*arguments):
        if next(left, None) is None:
            assert open_files(tmp_path) and not os.listdir(tmp_path)
            raise error(errno.EIO, "broken")
        return pread(*arguments)

    monkeypatch.setattr(os, "pread", failing)
    with pytest.raises(error) as caught:  # which keeps the frames alive
        RibbonFilter.from_keys(range(200_000), exclude=[-1], temp_dir=tmp_path, threads=2)
    assert caught.traceback and not open_files(tmp_path) and threading.active_count() <= threads


def test_a_full_disk_is_an_error_that_names_the_folder(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
        try:
            bloomx.RibbonFilter.from_keys(range(10**6), exclude=[-1], temp_dir=sys.argv[1])
        except OSError as error:
            print(error)
    """
    printed = run_python(code, tmp_path)
    assert str(tmp_path) in printed and "temp_dir" in printed and not os.listdir(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_an_endless_build_and_leaves_nothing(number, tmp_path):
    code = """
        import itertools, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def keys():
            yield from range(400_000)
            print("on disk", flush=True)
            yield from itertools.repeat(0)
        bloomx.RibbonFilter.from_keys(keys(), exclude=[], temp_dir=sys.argv[1])
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(python_command(code, tmp_path), **pipes) as child:
        try:
            assert child.stdout.readline()
            child.send_signal(number)
            assert child.wait(60) == -number
        finally:
            child.kill()
    assert not os.listdir(tmp_path)


@on_linux
@pytest.mark.unsanitized
def test_memory_does_not_follow_the_keys(tmp_path):
    code = """
        def peak():
            status = open("/proc/self/status").read()
            return 1024 * int(status.partition("VmHWM:")[2].split()[0])
        before = peak()
        f = bloomx.RibbonFilter.from_keys(range(36_000_000), temp_dir=sys.argv[1], threads=32)
        print(peak() - before - f.nbytes, f.capacity)
        print(f.contains_many(range(0, f.capacity, 7)).all())
    """
    beyond, *rest = run_python(code, tmp_path).split()
    assert int(beyond) < 256e6 and rest == ["36000000", "True"]
