"""Places on this machine: paths, and files that are open already."""

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterator
from typing import Any, BinaryIO, Self

from bloomx._files.locks import keeping_writers_out
from bloomx._files.place import WILDCARD, Entry, Place
from bloomx._files.writing import (
    NO_ROOM,
    check_replaceable,
    descriptor_behind,
    replace_file,
    sync_folder,
)


class LocalPath(Place):
    path: str

    def __init__(self, path: str) -> None:
        self.path = path

    def __repr__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(os.path.join(self.path, name)) if name else self

    @property
    def parent(self) -> Self:
        return type(self)(os.path.dirname(self.path))

    @property
    def resolved(self) -> Self:
        return type(self)(os.path.realpath(self.path))

    @property
    def location(self) -> tuple[object, ...]:
        return tuple(self.resolved.path.rstrip("/").split("/"))

    def entry(self) -> Entry:
        try:
            return _entry(os.stat(self.path))
        except FileNotFoundError:
            if os.path.islink(self.path):
                raise FileNotFoundError(errno.ENOENT, "The link leads nowhere", self.path) from None
            raise

    def open(self, seekable: bool = False) -> io.BufferedIOBase:
        return open(self.path, "rb")

    def replacing(self, size: int | None = None) -> contextlib.AbstractContextManager[BinaryIO]:
        return replace_file(self.path)

    def require_replaceable(self) -> None:
        path, folder = self.path, os.path.dirname(os.path.realpath(self.path))
        if path.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
            super().require_replaceable()
        if not os.path.isdir(folder):
            raise OSError(f"cannot save to {path}: the folder does not exist")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise OSError(f"cannot save to {path}: {os.strerror(errno.EACCES)}")
        check_replaceable(path)
        with keeping_writers_out(path):
            pass

    def open_stream(self) -> contextlib.AbstractContextManager[BinaryIO] | None:
        process, number = descriptor_behind(self.path) or (None, -1)
        if process == os.getpid() and os.path.exists(self.path):
            return self._streaming(number)
        is_device = os.path.exists(self.path) and not os.path.isfile(self.path)
        return self._streaming(None) if process or is_device else None

    @contextlib.contextmanager
    def _streaming(self, own: int | None) -> Iterator[BinaryIO]:
        try:  # opening the path of its own descriptor would not share the position
            with open(self.path, "ab") if own is None else open(os.dup(own), "wb") as file:
                yield file
        except OSError as error:
            if error.errno in (*NO_ROOM, errno.EBADF):
                error.filename = error.filename or self.path
            raise

    def make_folder(self) -> None:
        if not os.path.isdir(path := os.path.abspath(self.path)):
            type(self)(os.path.dirname(path)).make_folder()
            os.makedirs(path, exist_ok=True)
            sync_folder(os.path.dirname(path))

    def unlink(self) -> None:
        os.unlink(self.path)

    def split_glob(self) -> tuple[Self, str]:
        # After a link, ".." leads elsewhere than abspath assumes.
        base = whole = (os.path.realpath if ".." in self.path.split("/") else os.path.abspath)(
            self.path
        )
        while WILDCARD.search(base) and not os.path.lexists(base):
            base = os.path.dirname(base)  # a name that exists means itself, even with brackets
        return type(self)(base), whole[len(base) :].lstrip("/")

    def children(self) -> list[tuple[str, Entry]]:
        found = []
        with os.scandir(self.path) as children:
            for child in children:
                try:
                    found.append((child.name, _entry(child.stat(), child.is_symlink())))
                except OSError as error:
                    if child.is_symlink():
                        found.append((child.name, Entry(is_file=False, is_link=True)))
                    elif error.errno != errno.ENOENT:  # or else it has just been deleted
                        raise
        return sorted(found)


class OpenFile(Place):
    """It is used from its position, and is left open."""

    path = None

    def __init__(self, file: Any, name: str = "this file") -> None:
        self._file, self._name = file, name

    def __repr__(self) -> str:
        return self._name

    def entry(self) -> Entry:
        try:
            return _entry(os.fstat(self._file.fileno()))
        except io.UnsupportedOperation:
            return Entry(is_file=False)

    def open(self, seekable: bool = False) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext(self._file)

    def replacing(self, size: int | None = None) -> contextlib.AbstractContextManager[BinaryIO]:
        return self.open()

    def open_stream(self) -> contextlib.AbstractContextManager[BinaryIO]:
        return self.open()


def _entry(found: os.stat_result, is_link: bool = False) -> Entry:
    inode = found.st_dev, found.st_ino
    if not stat.S_ISREG(found.st_mode):
        return Entry(False, stat.S_ISDIR(found.st_mode), inode=inode, is_link=is_link)
    # No program can set the inode's change time back, but it says nothing after a move.
    version = f"{found.st_size} {found.st_mtime_ns}"
    return Entry(True, False, found.st_size, version, found.st_ctime_ns, inode, is_link)
