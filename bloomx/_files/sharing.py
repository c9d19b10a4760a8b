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
from typing import TYPE_CHECKING, BinaryIO, cast

from bloomx._engine.locking import UNUSED_BYTE, FileLock, Hold, byte_is_locked
from bloomx._errors import FilterAccessError, FormatError
from bloomx._files import format as file_format
from bloomx._files.format import CHECKSUMS_AT, FLAGS_AT, Header, Spec
from bloomx._files.locks import has_sharers, is_at, open_locked, require_in_place
from bloomx._files.reading import check_layout, map_behind, read_file, read_header, warn_unclosed
from bloomx._files.writing import fill_holes, sync, sync_folder, write_header
from bloomx._keys.key_type import KeyType
from bloomx._types import Section

if TYPE_CHECKING:
    from bloomx._files.stored import Stored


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


def join(path: str, class_for: "Callable[[Spec], type[Stored]]", timeout: float) -> "Stored":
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
    file: BinaryIO, lock: FileLock, class_for: "Callable[[Spec], type[Stored]]"
) -> "tuple[Stored, bool]":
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
    if was_abandoned:
        header = header._replace(key_type=header.known_key_type())
        write_header(lock.descriptor, header)
    stored = kind._from_parts(spec, sections, header.key_type, writable=False)
    pages = map_behind(sections)
    lock.guard(stored, memoryview(pages)[: header.size], FLAGS_AT, CHECKSUMS_AT)
    stored._share(SharedFile(lock, pages))
    return stored, was_abandoned


class SharedFile:
    """One handle's part in the file. All but ``key_type`` and ``flush`` need the writers' lock."""

    def __init__(self, lock: FileLock, pages: mmap.mmap) -> None:
        self._lock, self._pages = lock, pages
        self.place = lock.path, os.fstat(lock.descriptor).st_ino, lock.timeout

    @property
    def key_type(self) -> KeyType:
        return self._header.key_type

    def set_key_type(self, key_type: KeyType) -> None:
        header = self._header
        changed = header._replace(key_type=key_type)
        if file_format.pack_header(changed) != self._pages[: header.size]:
            write_header(self._descriptor, changed)

    def mark_dirty(self) -> None:
        descriptor, header = self._descriptor, self._header
        require_in_place(descriptor, self._lock.path)
        if not header.dirty:
            write_header(descriptor, header._replace(dirty=True))
            sync(descriptor)
        self._lock.trust_path()

    def flush(self) -> None:
        sync(self._descriptor)  # on Linux this covers what any process wrote through a map
        require_in_place(self._descriptor, self._lock.path)

    def close(self, sections: Sequence[Section]) -> None:
        with contextlib.closing(self._lock):
            descriptor = self._lock.descriptor
            if descriptor >= 0 and self._header.dirty and not has_sharers(descriptor):
                sync(descriptor)  # the payload is on disk before a header vouches for it
                checksum = file_format.payload_checksum(sections)
                clean = self._header._replace(dirty=False, payload_checksum=checksum)
                write_header(descriptor, clean)
                sync(descriptor)
            if descriptor >= 0:
                require_in_place(descriptor, self._lock.path)

    @property
    def _header(self) -> Header:
        return file_format.header_in(self._pages)

    @property
    def _descriptor(self) -> int:
        if self._lock.descriptor < 0:
            raise FilterAccessError(
                f"this forked process could not open {self._lock.path} again through "
                "/proc/self/fd, so it can only look keys up: call open_shared after the fork"
            )
        return self._lock.descriptor
