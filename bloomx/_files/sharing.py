"""A mapped file that any number of processes write to. docs/formats/ has the protocol.

The header in the file is the only state that they share. It changes under the writers' lock.
"""

import contextlib
import errno
import fcntl
import mmap
import os
import sys
from collections.abc import Callable, Sequence
from typing import BinaryIO, cast

from bloomx._engine.locking import UNUSED_BYTE, FileLock, Hold, byte_is_locked
from bloomx._errors import FilterAccessError, FormatError
from bloomx._files.format import CHECKSUMS_AT, FLAGS_AT, Spec
from bloomx._files.locks import has_sharers, is_at, open_locked, require_in_place
from bloomx._files.mapped import MappedFile, fill_holes
from bloomx._files.reading import check_layout, map_behind, read_file, read_header, warn_unclosed
from bloomx._files.structure import Structure
from bloomx._files.writing import sync, sync_folder
from bloomx._types import Section


def require_linux() -> None:
    if not sys.platform.startswith("linux"):
        raise OSError(errno.ENOTSUP, "open_shared needs the file locks of Linux")


def create_once(path: str, write: Callable[[BinaryIO], object], timeout: float) -> None:
    """Make the file if there is none. Of many who try at once, one writes it and the rest wait."""
    folder, name = os.path.split(path)
    # All meet at one draft, which also puts to use what a killed process has left.
    draft = os.path.join(folder, f".{name[:60]}.new")
    try:
        while not os.path.exists(path):
            with open(draft, "ab", opener=_open_unless_link) as file:
                lock = FileLock(file.fileno(), path, timeout)
            with Hold(write=lock), contextlib.closing(lock):
                if is_at(lock.descriptor, draft):
                    _publish(lock.descriptor, draft, path, write)
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            error.filename = path
        raise


def _open_unless_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def _publish(descriptor: int, draft: str, path: str, write: Callable[[BinaryIO], object]) -> None:
    try:
        if not os.path.exists(path):
            with open(descriptor, "wb", closefd=False) as file:
                file.truncate()
                write(file)
            sync(descriptor)
            os.rename(draft, path)
            sync_folder(os.path.dirname(path))
            return
    except BaseException:
        if not os.path.exists(path):
            os.unlink(draft)
        raise
    os.unlink(draft)


def join(path: str, class_for: Callable[[Spec], type[Structure]], timeout: float) -> Structure:
    """A new handle on the file. ``class_for`` may refuse what it holds."""
    stored = None
    while stored is None:
        with open_locked(path, "r+", fcntl.LOCK_SH) as file:
            lock = FileLock(file.fileno(), path, timeout)
            fcntl.flock(file, fcntl.LOCK_UN)  # the map keeps this description, in children too
            if byte_is_locked(file.fileno(), UNUSED_BYTE):
                lock.close()
                reason = "open_shared needs a local file system, and no other lock on the file"
                raise OSError(errno.ENOTSUP, reason, path)
            with Hold(write=lock), contextlib.ExitStack() as on_failure:
                on_failure.callback(lock.close)
                if is_at(lock.descriptor, path):
                    stored, was_abandoned = _attach(cast(BinaryIO, file), lock, class_for)
                    on_failure.pop_all()
    if was_abandoned:
        try:
            warn_unclosed(path, "it gets a new checksum when the last process closes it")
        except BaseException:  # the caller refuses the file, so it must not get a new checksum
            lock.close()
            raise
    return stored


def _attach(
    file: BinaryIO, lock: FileLock, class_for: Callable[[Spec], type[Structure]]
) -> tuple[Structure, bool]:
    if not os.fstat(lock.descriptor).st_size:
        raise FormatError(
            f"{file.name} is empty, or not a regular file: to make a filter, give a new path"
        )
    is_first = not has_sharers(lock.descriptor)
    lock.announce()
    header = read_header(file)
    check_layout(header)
    kind = class_for(header.spec)
    fill_holes(lock.descriptor, file.name)
    contents = read_file(file, lambda _: kind, mmap.ACCESS_WRITE, verify=is_first, warns=False)
    _, spec, sections, _ = contents
    was_abandoned = is_first and header.dirty
    shared, pages = SharedFile(lock), map_behind(sections)
    shared.attach(pages, was_abandoned)
    stored = kind._from_parts(spec, sections, shared.key_type, writable=False)
    lock.guard(stored, memoryview(pages)[: header.size], FLAGS_AT, CHECKSUMS_AT)
    stored._share(shared)
    return stored, was_abandoned


class SharedFile(MappedFile):
    """For ``open_shared``. All but ``key_type`` and ``flush`` need the writers' lock."""

    is_shared = True

    def __init__(self, lock: FileLock) -> None:
        self._lock, self._path = lock, lock.path
        self.way_back = lock.path, os.fstat(lock.descriptor).st_ino, lock.timeout

    @property
    def descriptor(self) -> int:
        if self._lock.descriptor < 0:
            raise FilterAccessError(
                f"this forked process could not open {self._path} again through "
                "/proc/self/fd, so it can only look keys up: call open_shared after the fork"
            )
        return self._lock.descriptor

    def mark_dirty(self) -> None:
        require_in_place(self.descriptor, self._path)
        if not self._header.dirty:
            super().mark_dirty()
        self._lock.trust_path()

    def close(self, sections: Sequence[Section]) -> None:
        with contextlib.closing(self._lock):
            if (descriptor := self._lock.descriptor) >= 0:
                if not has_sharers(descriptor):
                    super().close(sections)
                require_in_place(descriptor, self._path)
