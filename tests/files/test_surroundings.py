"""Saving as other users, into unusual folders, and on file systems that lack a feature."""

import contextlib
import errno
import fcntl
import os
import stat
import struct
import tempfile
from pathlib import Path

import pytest

import bloomx

F = bloomx.BloomFilter.from_keys(["key"])
OWNER, MEMBER, TEAM = 61_001, 61_002, 61_100

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes between users")


@contextlib.contextmanager
def acting_as(user, groups=()):
    before = os.getgroups(), os.getegid()
    os.setgroups(groups)
    os.setegid(user)
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(before[1])
        os.setgroups(before[0])


@pytest.fixture
def folder():
    """Unlike pytest's folders, it can be reached by anyone."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def saved_by(folder, mode, user, groups=()):
    path = folder / "f"
    F.save(path)
    os.chown(path, OWNER, TEAM)
    path.chmod(mode)
    with acting_as(user, groups):
        F.save(path)
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


@as_root
def test_who_may_read_a_file_stays_as_far_as_the_system_allows(folder):
    assert saved_by(folder, 0o600, 0) == (OWNER, TEAM, 0o600)
    assert saved_by(folder, 0o660, MEMBER, [TEAM]) == (MEMBER, TEAM, 0o660)
    assert saved_by(folder, 0o664, OWNER) == (OWNER, OWNER, 0o644)


def test_an_access_list_is_kept(tmp_path):
    path, nobody = tmp_path / "f", 2**32 - 1
    entries = [(1, 6, nobody), (2, 4, MEMBER), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    F.save(path)
    try:
        os.setxattr(path, "system.posix_acl_access", access)
    except (AttributeError, OSError):
        pytest.skip("this file system has no access lists")
    F.save(path)
    assert os.getxattr(path, "system.posix_acl_access") == access
    os.removexattr(path, "system.posix_acl_access")
    os.setxattr(tmp_path, "system.posix_acl_default", access)
    F.save(path)
    assert "system.posix_acl_access" not in os.listxattr(path)


@as_root
def test_a_folder_that_cannot_be_listed(folder):
    folder.chmod(0o733)
    with acting_as(MEMBER):
        F.save(folder / "f")
    assert bloomx.load(folder / "f") == F and os.listdir(folder) == ["f"]


@as_root
@pytest.mark.parametrize("mode", [0o777, 0o733])
def test_a_sharded_filter_under_a_folder_that_cannot_be_listed(folder, mode, tmp_path):
    sharded(tmp_path)  # imports what another user might not reach
    (folder / "shards").mkdir()
    (folder / "shards").chmod(mode)
    folder.chmod(0o711)
    with acting_as(MEMBER):
        sharded(folder / "shards")
        built = sharded(folder / "shards")
    assert len(list(folder.glob("shards/*.bloomx"))) == 2
    assert 5 in type(built).load(folder / "shards")


def test_new_shards_have_the_rights_of_the_old(tmp_path):
    sharded(tmp_path)
    for path in tmp_path.iterdir():
        path.chmod(0o640)
    sharded(tmp_path)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o640}


def sharded(path):
    dask = pytest.importorskip("dask")
    keys = pytest.importorskip("dask.array").arange(10)
    with dask.config.set(scheduler="sync"):
        return bloomx.dask.ShardedFilter.build(keys, path, 10, num_shards=2)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_a_file_system_without_locks(code, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    for _ in range(2):
        F.save(tmp_path / "f")
        assert 5 in sharded(tmp_path / "shards")
    assert bloomx.load(tmp_path / "f") == F


def test_a_full_sync_is_asked_for_where_the_system_has_one(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    F.save(tmp_path / "f")
    assert asked == [51, 51]  # the file and its folder


def test_an_open_descriptor_is_not_replaced(tmp_path):
    with open(tmp_path / "log", "ab", buffering=0) as log:
        log.write(b"kept")
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        for path in (f"/dev/fd/{log.fileno()}", tmp_path / "link"):
            with pytest.raises(OSError, match="open descriptor"):
                F.save(path)
    assert (tmp_path / "log").read_bytes() == b"kept"


def test_a_name_that_can_only_be_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        F.save(f"{tmp_path}/new/")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_contents_in_place_of_a_path(form):
    with pytest.raises(TypeError, match="from_bytes"):
        bloomx.load(form(F.to_bytes()))
