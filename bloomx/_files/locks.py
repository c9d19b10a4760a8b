"""Who is writing to a file. The system drops all these locks when their holder is killed.

The one writer of ``mmap_mode="r+"`` holds an exclusive flock on the file. Each handle from
``open_shared`` holds a shared flock, and the locks on single bytes in _engine/src/file_lock.h.
"""

import contextlib
import errno
import fcntl
import io
import os
import time
from collections.abc import Iterator
from typing import BinaryIO

from bloomx._engine.locking import (
    PRESENCE_BYTE,
    UNUSED_BYTE,
    WRITER_BYTE,
    byte_is_locked,
    share_byte,
)
from bloomx._errors import FileLockedError

# A reader's look at the lock, and a save's rename, hold it for an instant.
_PATIENCE_SECONDS = 0.2
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP)


def has_sharers(descriptor: int) -> bool:
    # A lock that covers the unused byte too is on the whole file, and so another program's.
    return byte_is_locked(descriptor, PRESENCE_BYTE) and not byte_is_locked(descriptor, UNUSED_BYTE)


def has_writer(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in NO_LOCKS
    fcntl.flock(file, fcntl.LOCK_UN)
    return has_sharers(file.fileno())


def is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False


def require_in_place(descriptor: int, path: str) -> None:
    """A writer whose file has lost its name writes to nobody."""
    try:
        is_there = is_at(descriptor, path)
    except OSError:  # such as after the process has given up its rights
        is_there = os.fstat(descriptor).st_nlink > 0
    if not is_there:
        raise FileNotFoundError(
            f"{path} was deleted or replaced while it was open, so no other process will see this "
            "filter's keys: open it again, or keep them with save() before closing"
        )


def _in_use(path: str, is_shared: bool) -> FileLockedError:
    if is_shared:
        return FileLockedError(
            f"{path} is open with open_shared, here or in another process: write to it with "
            "open_shared too, where flush() takes the place of save, or close those filters first"
        )
    return FileLockedError(
        f"{path} is open with mmap_mode='r+', here or in another process: close that filter "
        "first. For several writers, open it with bloomx.open_shared in each"
    )


def open_locked(path: str, mode: str, operation: int) -> io.FileIO:
    """The file that is at ``path`` once the flock is taken: a save may swap it meanwhile."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with contextlib.ExitStack() as cleanup:
            file = cleanup.enter_context(io.FileIO(path, mode))
            try:
                fcntl.flock(file, operation | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise _in_use(path, has_sharers(file.fileno())) from None
                time.sleep(0.002)
                continue
            if is_at(file.fileno(), path):
                cleanup.pop_all()
                return file


@contextlib.contextmanager
def keeping_writers_out(path: str) -> Iterator[None]:
    # Each lock is dropped by name, as a child that is forked meanwhile shares it.
    with contextlib.ExitStack() as cleanup:
        try:
            file = cleanup.enter_context(open_locked(path, "r", fcntl.LOCK_SH))
            cleanup.callback(fcntl.flock, file, fcntl.LOCK_UN)
            if not byte_is_locked(file.fileno(), UNUSED_BYTE):
                share_byte(file.fileno(), WRITER_BYTE, True)  # which a new sharer needs
                cleanup.callback(share_byte, file.fileno(), WRITER_BYTE, False)
            if has_sharers(file.fileno()):
                raise _in_use(path, is_shared=True)
        except BlockingIOError:
            raise _in_use(path, is_shared=True) from None
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EINVAL, *NO_LOCKS):
                raise
        yield
