"""Writing through a map: a file's header says dirty until its last writer renews the checksum."""

import fcntl
import mmap
import os
from collections.abc import Sequence

from bloomx._files import format as file_format
from bloomx._files.format import Header
from bloomx._files.locks import open_locked, require_in_place
from bloomx._files.writing import UNSUPPORTED, sync
from bloomx._keys.key_type import KeyType
from bloomx._types import Section

_CLOSED = -1


def fill_holes(descriptor: int, path: str) -> None:
    """Claim a sparse file's disk space now: through a map, a full disk would be SIGBUS."""
    status = os.fstat(descriptor)
    if 512 * status.st_blocks < status.st_size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(descriptor, 0, status.st_size)
        except OSError as error:
            if error.errno not in UNSUPPORTED:
                error.filename = path
                raise


class MappedFile:
    """One writer's part in a file, whose header is its only state. A subclass has the lock."""

    is_shared = False
    _path: str
    _pages: mmap.mmap

    @property
    def descriptor(self) -> int:
        raise NotImplementedError

    @property
    def key_type(self) -> KeyType:
        return self._header.key_type

    def attach(self, pages: mmap.mmap, was_abandoned: bool) -> None:
        self._pages = pages
        if was_abandoned:
            self.set_key_type(self._header.known_key_type())

    def set_key_type(self, key_type: KeyType) -> None:
        self._write(self._header._replace(key_type=key_type))

    def mark_dirty(self) -> None:
        self._write(self._header._replace(dirty=True))
        sync(self.descriptor)

    def flush(self) -> None:
        self._sync()
        require_in_place(self.descriptor, self._path)

    def close(self, sections: Sequence[Section]) -> None:
        """Renew the checksum. A subclass calls it for the last writer only."""
        if self._header.dirty:
            self._sync()  # the payload is on disk before a header vouches for it
            checksum = file_format.payload_checksum(sections)
            self._write(self._header._replace(dirty=False, payload_checksum=checksum))
            sync(self.descriptor)
            require_in_place(self.descriptor, self._path)

    @property
    def _header(self) -> Header:
        return file_format.header_in(self._pages)

    def _write(self, header: Header) -> None:
        # The kinds that change in place have headers within one disk sector, which no crash tears.
        if (packed := file_format.pack_header(header)) != self._pages[: len(packed)]:
            os.pwrite(self.descriptor, packed, 0)

    def _sync(self) -> None:
        sync(self.descriptor)  # on Linux this covers what any process wrote through a map


class SoleWriter(MappedFile):
    """For ``mmap_mode="r+"``. It holds an exclusive flock, which any POSIX system has."""

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)
        # Not the descriptor that is mapped: a map would keep the lock alive after close. And no
        # file object: the garbage collector might close that before the filter has finished.
        with open_locked(path, "r+", fcntl.LOCK_EX) as file:
            self._descriptor = os.dup(file.fileno())

    @property
    def descriptor(self) -> int:
        return self._descriptor

    def close(self, sections: Sequence[Section]) -> None:
        try:
            if self._descriptor != _CLOSED:
                super().close(sections)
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

    def _sync(self) -> None:
        self._pages.flush()
        super()._sync()
