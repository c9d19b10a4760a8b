"""open_shared between real processes, which race, fork, stall and are killed."""

import contextlib
import fcntl
import os
import random
import signal
import struct
import subprocess
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bloomx

from support.children import python_command, run_python
from support.effort import EFFORT
from support.kinds import kinds


@contextlib.contextmanager
def children(code, *argument_lists):
    """Processes that have each printed a line, and all go on from `input()` together."""
    with contextlib.ExitStack() as stack:
        started = []
        for arguments in argument_lists:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            child = stack.enter_context(subprocess.Popen(python_command(code, *arguments), **pipes))
            stack.callback(child.kill)
            started.append(child)
        for child in started:
            assert child.stdout.readline()
        for child in started:
            print(file=child.stdin, flush=True)
        yield started


RACING = """
    from concurrent.futures import ThreadPoolExecutor
    path, template, style = sys.argv[1], bloomx.load(sys.argv[2]), int(sys.argv[3])
    keys = np.arange(20_000)
    def hear(size):
        if size == 1:
            return np.array([f.add(key) for key in keys.tolist()])
        return np.concatenate([f.add_many(part) for part in np.split(keys, len(keys) // size)])
    print(flush=True), input()
    with bloomx.open_shared(path, template) as f, ThreadPoolExecutor(2) as pool:
        heard = sum(pool.map(hear, [[1, 1], [1, 4], [2, 2000], [1, 20_000]][style]))
        f.update(-1 - keys[style::4])
    np.save(f"{sys.argv[2]}{style}", heard)
"""


@kinds("shares", "sized")
def test_of_processes_that_start_together_exactly_one_hears_new(kind, path):
    kind.empty(400_000, 1e-4).save(template := path.with_name("template"))
    with children(RACING, *([path, template, style] for style in range(4))) as racers:
        assert [racer.wait(250) for racer in racers] == [0] * 4
    assert (sum(np.load(f"{template}{style}.npy") for style in range(4)) == 1).all()
    assert not path.read_bytes()[14]
    assert not list(path.parent.glob(".*"))
    f = bloomx.load(path)
    assert f.contains_many(np.arange(-20_000, 20_000)).all()
    if kind.has("counts"):
        assert (f.count_many(np.arange(20_000)) >= 8).all()


ADDING = """
    import warnings
    warnings.simplefilter("ignore", bloomx.CapacityWarning)
    f, first, step = bloomx.open_shared(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    safe = np.memmap(f"{sys.argv[1]}{first}", np.int64, "w+", shape=1)
    f.add(first)
    print(flush=True), input()
    while True:
        at = first + int(safe[0])
        f.add(at) if step == 1 else f.update(np.arange(at, at + step))
        safe[0] += step
"""
WRITERS = [(10**12, 1), (2 * 10**12, 50_000)]


def safe_keys(path):
    """The latest of those whose add has returned."""
    ends = {first: np.fromfile(f"{path}{first}", np.int64)[0] for first, _ in WRITERS}
    return np.concatenate([first + np.arange(max(n - 99_999, 0), n) for first, n in ends.items()])


@kinds("shares", "sized")
def test_killed_writers_block_nobody_and_snapshots_beside_them_are_sound(kind, path):
    chance = random.Random(0)
    for _ in range(2 * EFFORT):
        kind.empty(3_000_000).save(path)
        with (
            bloomx.open_shared(path) as f,
            children(ADDING, *([path, *writer] for writer in WRITERS)) as writers,
        ):
            for take in (
                f.copy,
                lambda: bloomx.load(path),
                lambda: bloomx.from_bytes(f.to_bytes()),
            ):
                keys = safe_keys(path)
                assert take().contains_many(keys).all()
            for writer in writers:
                time.sleep(chance.uniform(0, 0.02))
                writer.kill()
                writer.wait()
                with warnings.catch_warnings(action="ignore", category=bloomx.CapacityWarning):
                    f.add(-1)
        assert bloomx.load(path).contains_many([-1, *safe_keys(path)]).all()


@pytest.mark.parametrize("cls", [bloomx.BloomFilter, bloomx.CountingBloomFilter])
def test_when_all_were_killed_the_next_to_open_is_warned_and_cleans_up(cls, path):
    cls(100).save(path)
    run_python("import os; f = bloomx.open_shared(sys.argv[1]); f.add('a'); os._exit(0)", path)
    for _ in range(2):  # warnings are errors here, and a refusal must not vouch for the file
        for opening in (bloomx.load, bloomx.open_shared):
            with pytest.raises(bloomx.UnclosedFileWarning):
                opening(path)
    with pytest.warns(bloomx.UnclosedFileWarning):
        first = bloomx.open_shared(path)
    with first, bloomx.open_shared(path) as second:
        assert "a" in second
    assert "a" in bloomx.load(path)


def test_an_ordinary_exit_closes(path):
    run_python("f = bloomx.open_shared(sys.argv[1], bloomx.BloomFilter(9)); f.add('a')", path)
    assert "a" in bloomx.load(path)


@contextlib.contextmanager
def as_a_stalled_writer(path):
    """Holds the lock as the format page describes it."""
    with path.open("r+b") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 2, 1, 0))
        yield


def has_waiter(path):
    with path.open("rb") as file:
        asked = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 1, 0)
        return (
            struct.unpack_from("h", fcntl.fcntl(file, fcntl.F_OFD_GETLK, asked))[0] != fcntl.F_UNLCK
        )


def test_lookups_wait_neither_for_a_stalled_writer_nor_for_threads_that_do(path):
    with bloomx.open_shared(path, bloomx.BloomFilter(100)) as f, ThreadPoolExecutor(3) as pool:
        f.add("a")
        with as_a_stalled_writer(path):
            waiting = [pool.submit(f.add, "b"), pool.submit(f.update, ["c"])]
            waiting.append(pool.submit(f.merge, bloomx.BloomFilter(100)))
            while not has_waiter(path):
                time.sleep(0.001)
            assert "a" in f
            assert f.copy().contains_many(["a", "b", "c"]).tolist() == [True, False, False]
            assert not any(call.done() for call in waiting)
        assert [call.result() for call in waiting] == [True, None, None]


@pytest.mark.parametrize("call", ["f.add(1)", "f.update(np.arange(5000))", "f.clear()"])
def test_ctrl_c_ends_a_wait_for_the_file(path, call):
    code = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        f = bloomx.open_shared(sys.argv[1], bloomx.BloomFilter(10_000))
        print(flush=True), input(), input()
        try:
            {call}
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        print(1 in f, flush=True)
        f.add(2)
    """
    with children(code, [path]) as (child,):
        with as_a_stalled_writer(path), ThreadPoolExecutor(1) as pool:
            print(file=child.stdin, flush=True)
            while not has_waiter(path):
                time.sleep(0.001)
            answer = pool.submit(child.stdout.readline)
            while not answer.done():  # the first signal may come just before the wait
                child.send_signal(signal.SIGINT)
                with contextlib.suppress(TimeoutError):
                    answer.result(10)
            assert answer.result() == "False\n"
        assert child.wait(250) == 0
    assert bloomx.load(path).contains_many([1, 2]).tolist() == [False, True]


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"], ids=["python", "c"])
def test_forked_children_exclude_each_other(path, fork):
    code = f"""
        import ctypes, mmap, os
        f = bloomx.open_shared(sys.argv[1], bloomx.CountingBloomFilter(10, counter_bits=32))
        heard = np.frombuffer(mmap.mmap(-1, 8 * 3), np.int64)
        for child in range(3):
            if not {fork}():
                heard[child] = sum(f.add("hot") for _ in range(20_000))
                f.update(["hot"] * 200_000)
                f.close()
                os._exit(0)
        f.close()
        print([os.wait()[1] for _ in range(3)], heard.sum())
    """
    assert run_python(code, path, OPENBLAS_NUM_THREADS="1") == "[0, 0, 0] 1"
    f = bloomx.load(path)
    assert not path.read_bytes()[14]
    assert f.count("hot") in range(660_000, 660_000 * f.num_hashes + 1, 660_000)


def test_a_child_does_not_keep_the_lock_of_its_killed_parent(path):
    code = """
        import os
        class Stalling(bloomx.BloomFilter):
            def _merge_sections(self, other):
                print(flush=True), input(), input()
        f = bloomx.open_shared(sys.argv[1], Stalling(100))
        if not os.fork():
            os.read(os.open(sys.argv[2], os.O_RDONLY), 1)
            os._exit(0)
        f.merge(bloomx.BloomFilter(100))
    """
    os.mkfifo(leash := path.with_name("leash"))
    with children(code, [path, leash]) as (parent,), leash.open("wb"):
        parent.kill()
        with bloomx.open_shared(path) as f:
            assert f.add("a")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_works_on_one_file(path, method):
    code = """
        import multiprocessing
        with bloomx.open_shared(sys.argv[1], bloomx.BloomFilter(10_000, 1e-9)) as f:
            with multiprocessing.get_context(sys.argv[2]).Pool(2) as pool:
                heard = pool.map(f.add_many, [np.arange(1000)] * 6, chunksize=1)
            print(np.sum(heard), f.contains_many(np.arange(1000)).all())
    """
    assert run_python(code, path, method) == "1000 True"
    assert not path.read_bytes()[14]
