"""Safe ways to change a file: replacing it at one stroke, and writing through a map.

A writer holds an exclusive flock on the file itself, which the system drops if it is killed.
"""

import contextlib
import errno
import fcntl
import io
import mmap
import os
import stat
import time
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from bloomx._errors import FileLockedError
from bloomx._files import format as file_format
from bloomx._files.format import Header
from bloomx._types import FilePath, Section

# A reader's look at the lock, and a save's rename, hold it for an instant.
_PATIENCE_SECONDS = 0.2
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_UNSUPPORTED = (errno.EINVAL, errno.EOPNOTSUPP)  # by this file system
_CLOSED = -1


def has_writer(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    fcntl.flock(file, fcntl.LOCK_UN)
    return False


def _open_locked(path: str, mode: str, operation: int) -> io.FileIO:
    """The file that is at ``path`` once the lock is taken: a save may swap it meanwhile."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with contextlib.ExitStack() as cleanup:
            file = cleanup.enter_context(io.FileIO(path, mode))
            try:
                fcntl.flock(file, operation | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise FileLockedError(
                        f"{path} is open with mmap_mode='r+', here or in another process: "
                        "close that filter first"
                    ) from None
                time.sleep(0.002)
                continue
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                cleanup.pop_all()
                return file


@contextlib.contextmanager
def _keeping_writers_out(path: str) -> Iterator[None]:
    with contextlib.ExitStack() as cleanup:
        try:
            file = cleanup.enter_context(_open_locked(path, "r", fcntl.LOCK_SH))
            cleanup.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child shares the lock
        except OSError as error:
            if error.errno not in (errno.ENOENT, *_NO_LOCKS):
                raise
        yield


@contextlib.contextmanager
def replace_file(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path``, durably, if the block ends without an error."""
    target = os.path.realpath(os.fsdecode(path))  # a link keeps pointing at the new file
    folder, name = os.path.split(target)
    try:
        old_mode = os.stat(target).st_mode
    except FileNotFoundError:
        old_mode = None
    if old_mode is not None and stat.S_ISDIR(old_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fsdecode(path))
    if old_mode is not None and not stat.S_ISREG(old_mode):
        raise OSError(errno.EINVAL, "Not a regular file", os.fsdecode(path))
    with _keeping_writers_out(target):
        pass  # a locked file is refused before the work, as well as after it
    temporary = os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if old_mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(old_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _keeping_writers_out(target):
            os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            error.filename = os.fsdecode(path)
        raise
    sync_folder(folder)


def sync_folder(folder: FilePath) -> None:
    """Make the folder's entries durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


class FileWriter:
    """The one writer of a mapped file. It keeps the header true to the state of the payload."""

    def __init__(self, path: FilePath) -> None:
        self._path = os.fsdecode(path)
        # Not the descriptor that is mapped: a map would keep the lock alive after close. And no
        # file object: the garbage collector might close that before the filter has finished.
        with _open_locked(self._path, "r+", fcntl.LOCK_EX) as file:
            self._descriptor = os.dup(file.fileno())

    def fill_holes(self) -> None:
        """Claim a sparse file's disk space now: through a map, a full disk would be SIGBUS."""
        status = os.fstat(self._descriptor)
        if 512 * status.st_blocks < status.st_size and hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(self._descriptor, 0, status.st_size)
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    error.filename = self._path
                    raise

    def attach(self, header: Header, pages: mmap.mmap) -> None:
        """Take charge of the file's header and of its map."""
        self._header, self._pages = header, pages

    def mark_dirty(self) -> None:
        # Noted first: if the write fails, the flag may be in the file, and close must clear it.
        self._header = self._header._replace(dirty=True)
        self._write_header(self._header)

    def flush(self) -> None:
        self._pages.flush()
        os.fsync(self._descriptor)

    def close(self, sections: Sequence[Section], families: int) -> None:
        try:
            if self._header.dirty and self._descriptor != _CLOSED:
                self.flush()  # the payload is on disk before a header vouches for it
                checksum = file_format.payload_checksum(sections)
                self._write_header(
                    self._header._replace(dirty=False, payload_checksum=checksum, families=families)
                )
        finally:
            self.unlock()

    def unlock(self) -> None:
        if self._descriptor != _CLOSED:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        self.let_go()

    def let_go(self) -> None:
        """Drop this copy of the descriptor. In a forked child, that leaves the parent its lock."""
        descriptor, self._descriptor = self._descriptor, _CLOSED
        if descriptor != _CLOSED:
            os.close(descriptor)

    def _write_header(self, header: Header) -> None:
        # These kinds' headers fit one disk sector, so a crash cannot tear them.
        os.pwrite(self._descriptor, file_format.pack_header(header), 0)
        os.fsync(self._descriptor)
