"""Replaces a file atomically and durably, and keeps its permissions."""

import contextlib
import errno
import fcntl
import os
import re
import stat
from collections.abc import Iterator
from typing import BinaryIO

from bloomx._files.locks import keeping_writers_out
from bloomx._types import FilePath

UNSUPPORTED = (errno.EINVAL, errno.EOPNOTSUPP, errno.ENOTSUP)  # by this file system
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d+)")
_MOST_LINKS = 40
_ACCESS_LIST = "system.posix_acl_access"


def descriptor_behind(path: FilePath) -> tuple[int, int] | None:
    """The process and the number, if the path leads to an open descriptor as /dev/stdout does."""
    at = os.fsdecode(path)
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(at))
        if found := _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(at))):
            return int(found[1] or os.getpid()), int(found[2])
        if not os.path.islink(at):
            break
        at = os.path.join(folder, os.readlink(at))
    return None


def check_replaceable(path: FilePath) -> os.stat_result | None:
    """The status of the file that a save would replace, if any. OSError if it must not."""
    name = os.fsdecode(path)
    try:
        old = os.stat(name.rstrip("/") or name)
    except FileNotFoundError:
        old = None
    if os.path.basename(name) in ("", ".") or (old and stat.S_ISDIR(old.st_mode)):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", name)
    if descriptor_behind(name) and not (old and old.st_nlink and not old.st_size):
        raise OSError(errno.EINVAL, "An open descriptor cannot be replaced", name)
    return old


@contextlib.contextmanager
def replace_file(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path``, durably, if the block ends without an error."""
    old = check_replaceable(path)
    target = os.path.realpath(os.fsdecode(path))  # a link keeps pointing at the new file
    folder, name = os.path.split(target)
    with keeping_writers_out(target):
        pass  # a locked file is refused before the work, as well as after it
    temporary = os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.tmp")
    mode = 0o600 if old else 0o666
    try:
        with open(temporary, "xb", opener=lambda at, how: os.open(at, how, mode)) as file:
            if old:
                copy_access(target, old, file.fileno())
            yield file
            file.flush()
            sync(file.fileno())
        with keeping_writers_out(target):
            os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and (
            error.filename == temporary or (error.filename is None and error.errno in NO_ROOM)
        ):
            error.filename = os.fsdecode(path)
        raise
    sync_folder(folder)


def copy_access(path: FilePath, old: os.stat_result, descriptor: int) -> None:
    """Give an open file the rights of another, as far as the system allows.

    Only root may give a file away, and only its members may choose a group.
    """
    for owner in (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
            break
    mode = stat.S_IMODE(old.st_mode)
    if os.fstat(descriptor).st_gid != old.st_gid:  # another group gains nothing that others lack
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    elif hasattr(os, "setxattr"):
        with contextlib.suppress(OSError):
            os.removexattr(descriptor, _ACCESS_LIST)  # one that the folder has handed down
        with contextlib.suppress(OSError):
            os.setxattr(descriptor, _ACCESS_LIST, os.getxattr(path, _ACCESS_LIST))
    os.fchmod(descriptor, mode)


def sync(descriptor: int) -> None:
    """Make a file durable. On macOS, fsync would leave it in the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with contextlib.suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: FilePath) -> None:
    """Make the folder's entries durable, which takes the right to list them."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:
        return
    try:
        sync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)
