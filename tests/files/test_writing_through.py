"""mmap_mode="r+"."""

import gc
import signal
import subprocess
import threading

import numpy as np
import pytest

import bloomx

from support.children import python_command, run_python


@pytest.fixture
def path(tmp_path):
    bloomx.BloomFilter(100_000).save(tmp_path / "f")
    return tmp_path / "f"


def is_dirty(path):
    return bool(path.read_bytes()[14])


def test_the_file_is_dirty_from_the_first_write_until_close(path):
    with bloomx.load(path, "r+") as f:
        assert "a" not in f
        assert not is_dirty(path)
        f.add("a")
        f.flush()
        assert is_dirty(path)
        bits = f.bits
    assert not is_dirty(path)
    assert bits.any()  # a view outlives the filter


def test_one_writer_at_a_time_and_save_respects_it(path):
    with bloomx.load(path, "r+") as f:
        f.add("a")
        for intrude in (lambda: bloomx.load(path, "r+"), lambda: f.save(path)):
            with pytest.raises(bloomx.FileLockedError, match="close that filter"):
                intrude()
        f.save(path.with_name("snapshot"))
    assert path.read_bytes() == path.with_name("snapshot").read_bytes()
    bloomx.load(path, "r+").close()


def test_readers_open_meanwhile_and_a_map_sees_later_keys(path):
    with bloomx.load(path, "r+") as f:
        f.add("early")
        copied, mapped = bloomx.load(path), bloomx.load(path, "r")
        f.add("late")
    assert ["early" in copied, "late" in copied, "late" in mapped] == [True, False, True]


def test_readers_never_see_damage_while_writers_come_and_go(path):
    def write():
        for key in range(40):
            with bloomx.load(path, "r+") as f:
                f.add(key)

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        assert bloomx.load(path).capacity == 100_000
    assert bloomx.load(path).contains_many(range(40)).all()


def test_a_forgotten_filter_closes_its_file(path):
    bloomx.load(path, "r+").add("a")
    run_python("f = bloomx.load(sys.argv[1], 'r+'); f.add('b')", path)
    assert bloomx.load(path).contains_many(["a", "b"]).all()


def test_after_a_kill_the_file_warns_and_holds_the_flushed_keys(path):
    code = """
        import os, signal
        f = bloomx.load(sys.argv[1], "r+")
        f.update(np.arange(5000))
        f.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    """
    assert subprocess.run(python_command(code, path), check=False).returncode == -signal.SIGKILL
    for mode in (None, "r", "r+"):
        with pytest.warns(bloomx.UnclosedFileWarning):
            f = bloomx.load(path, mode)
        with f:
            assert f.contains_many(np.arange(5000)).all()
    assert bloomx.load(path).contains_many(np.arange(5000)).all()


def test_a_forked_child_reads_but_leaves_the_writing_to_its_parent(path):
    code = """
        import os
        f = bloomx.load(sys.argv[1], "r+")
        f.add("a")
        if os.fork() == 0:
            try:
                f.add("b")
            except bloomx.FilterAccessError:
                print("a" in f)
            sys.exit()
        os.wait()
        try:
            bloomx.load(sys.argv[1], "r+")
        except bloomx.FileLockedError:
            print(open(sys.argv[1], "rb").read()[14])
    """
    assert run_python(code, path).split() == ["True", "1"]


def test_a_forgotten_filter_in_a_reference_cycle_closes_its_file(path):
    cycle = [bloomx.load(path, "r+")]
    cycle.append(cycle)
    cycle[0].add("a")
    del cycle
    gc.collect()
    assert not is_dirty(path)


def test_a_map_does_not_warn_of_families_that_a_writer_has_added_since(path):
    bloomx.BloomFilter.from_keys(range(100)).save(path)
    mapped, merged = bloomx.load(path, "r"), bloomx.load(path)
    with bloomx.load(path, "r+") as f:
        f.update(["a"])
        assert mapped.contains_many(["a"]).all()
    merged.merge(mapped)
    for reader in (mapped, merged, mapped.copy(), bloomx.from_bytes(mapped.to_bytes())):
        assert reader.contains_many(["a"]).all()
        with pytest.warns(bloomx.KeyTypeWarning):
            reader.contains_many([(1, 2)])
