"""A full disk is an OSError, and leaves the old file whole."""

import errno
import os

import pytest

import bloomx

OLD = bloomx.BloomFilter.from_keys(["old"])


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture
def path(tmp_path):
    OLD.save(tmp_path / "f")
    return tmp_path / "f"


@pytest.fixture
def sparse_path(tmp_path):
    """An empty filter as ``cp --sparse`` or ``rsync -S`` leaves it: a header and a hole."""
    data, path = bloomx.BloomFilter(5_000_000).to_bytes(), tmp_path / "f"
    path.write_bytes(data[:128])
    os.truncate(path, len(data))
    if not hasattr(os, "posix_fallocate") or 512 * path.stat().st_blocks >= len(data):
        pytest.skip("this system cannot leave or fill holes in files")
    return path


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_save_that_fails_late_leaves_the_old_file(call, path, monkeypatch):
    new = bloomx.BloomFilter.from_keys(["new"])
    monkeypatch.setattr(os, call, no_space)
    with pytest.raises(OSError, match="No space") as caught:
        new.save(path)
    assert caught.value.filename == str(path)
    assert bloomx.load(path) == OLD
    assert os.listdir(path.parent) == ["f"]
    new.clear()  # no lock was left behind


def test_no_key_is_written_before_the_dirty_flag_is_synced(path, monkeypatch):
    with bloomx.load(path, "r+") as f, monkeypatch.context() as full_disk:
        full_disk.setattr(os, "fsync", no_space)
        for _ in range(2):
            with pytest.raises(OSError, match="No space"):
                f.add("new")
    assert bloomx.load(path) == OLD


def test_a_close_that_fails_frees_the_file_and_does_not_vouch_for_it(path, monkeypatch):
    f = bloomx.load(path, "r+")
    f.add(b"old")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "fsync", no_space)
        with pytest.raises(OSError, match="No space"):
            f.close()
    with pytest.warns(bloomx.UnclosedFileWarning), bloomx.load(path, "r+") as again:
        assert "old" in again


def test_holes_get_their_space_before_a_map_can_write_to_them(sparse_path):
    """Otherwise a full disk would end the process with SIGBUS."""
    with bloomx.load(sparse_path, "r+"):
        assert 512 * sparse_path.stat().st_blocks >= sparse_path.stat().st_size


def test_holes_that_cannot_be_filled_are_refused(sparse_path, monkeypatch):
    monkeypatch.setattr(os, "posix_fallocate", no_space)
    with pytest.raises(OSError, match="No space") as caught:
        bloomx.load(sparse_path, "r+")
    assert caught.value.filename == str(sparse_path)
    OLD.save(sparse_path)  # it is not locked
