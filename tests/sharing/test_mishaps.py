"""A shared file that is deleted or replaced, and a writer that is stopped."""

import contextlib
import fcntl
import os
import pickle
import struct
import time

import pytest

import bloomx

WRITER_BYTE, TURNSTILE_BYTE = 2, 0


def replace(path):
    bloomx.BloomFilter(100).save(path.with_name("other"))
    os.replace(path.with_name("other"), path)


@pytest.mark.parametrize("lose", [os.unlink, replace, lambda path: path.rename(f"{path}.old")])
def test_a_file_that_is_gone_is_noticed(path, lose):
    f = bloomx.open_shared(path, bloomx.BloomFilter(100))
    f.add("a")
    lose(path)
    with pytest.raises(FileNotFoundError, match="deleted or replaced"):
        f.flush()
    with pytest.raises(FileNotFoundError, match="deleted or replaced"):
        for _ in range(6000):
            f.add("a")
            time.sleep(0.01)
    with pytest.raises(FileNotFoundError, match="deleted or replaced"):
        f.update(["b"])
    assert "a" in f.copy()
    with pytest.raises(FileNotFoundError, match="deleted or replaced"):
        f.close()
    f.close()


def test_a_lone_writer_notices_too(path):
    bloomx.BloomFilter(100).save(path)
    f = bloomx.load(path, "r+")
    f.add("a")
    path.unlink()
    for call in f.flush, f.close:
        with pytest.raises(FileNotFoundError, match="deleted or replaced"):
            call()


@contextlib.contextmanager
def stopped_at(path, byte):
    """Holds a lock of the documented protocol, as a process does that is stopped in an add."""
    with open(path, "r+b") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, byte, 1, 0))
        yield


def test_a_stopped_writer_holds_nobody_up_for_ever(path):
    template = bloomx.BloomFilter(10_000)
    f = bloomx.open_shared(path, template, timeout=0)
    sent, closed = pickle.loads(pickle.dumps(f)), bloomx.open_shared(path, timeout=0)
    f.add(-1)
    with stopped_at(path, WRITER_BYTE):
        calls = [lambda: bloomx.open_shared(path, template, timeout=0.01), f.clear]
        for call in *calls, lambda: sent.add(-2), lambda: f.update(range(5000)):
            with pytest.raises(bloomx.FileLockedError, match="another writer has kept"):
                call()
        assert -1 in f
        closed.close()
    with stopped_at(path, TURNSTILE_BYTE), bloomx.open_shared(path) as patient:
        patient.update(range(5000))
    assert sent.add(-2) and f.contains_many(range(-2, 5000)).all()


def test_the_timeout_is_finite_and_checked(path):
    assert 0 < bloomx.open_shared.__kwdefaults__["timeout"] <= 60
    for timeout in -1, float("nan"), "1":
        with pytest.raises((TypeError, ValueError), match="timeout"):
            bloomx.open_shared(path, bloomx.BloomFilter(10), timeout=timeout)
    bloomx.open_shared(path, bloomx.BloomFilter(10), timeout=None).close()
