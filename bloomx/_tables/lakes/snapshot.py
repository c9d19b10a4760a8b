"""What Delta and Iceberg have in common."""

import contextlib
import errno
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from bloomx._errors import FormatError
from bloomx._files.local import LocalPath
from bloomx._files.place import Entry, Place
from bloomx._files.remote import is_url
from bloomx._files.transfers import Download, naming, public_url, without_secrets
from bloomx._types import Rows

_BACKTRACE = re.compile(r"\n +0: ")  # Rust's
_FILE_URL = re.compile(r"file:(//)?(?=/)")


class Snapshot:
    """A table at one moment. A file's name is its path from the table's folder, if it is there."""

    deletions: str  # what the format calls its record of deleted rows
    identity: str  # which tells this table from an earlier one in its place
    fields: Any  # an Arrow schema, whose metadata says how the files store each field
    sizes: dict[str, int]  # of its files, the oldest first

    def place(self, name: str) -> Place:
        raise NotImplementedError

    def field_identity(self, field: Any) -> str:
        """It survives a rename, and no later field gets it."""
        raise NotImplementedError

    def position(self, field: Any, stored: Sequence[Any]) -> int | None:
        """Where among a file's fields this one is, if at all."""
        raise NotImplementedError

    def constants(self, name: str) -> dict[tuple[str, ...], Any]:
        """By their paths of names, the values of fields that a file does not store."""
        raise NotImplementedError

    def has_deleted_rows(self, name: str) -> bool:
        raise NotImplementedError

    def deleted_rows(self, name: str) -> Rows:
        raise NotImplementedError

    @cached_property
    def schema(self) -> Any:
        from bloomx._tables.lakes.schemas import plain_schema  # which needs the extra

        return plain_schema(self.fields)


class Log:
    """Threads may share it."""

    format: str
    place: Place  # the folder or the metadata file that leads to the latest snapshot
    is_borrowed = False  # from a library's object, whose store only that may be able to reach

    def current(self) -> Snapshot:
        with self.noticing_absence():
            return self._read()

    def _read(self) -> Snapshot:
        raise NotImplementedError

    @contextlib.contextmanager
    def noticing_absence(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError):
            if self.is_borrowed or self.place.find():
                raise
            advice = "The table is gone; if it has moved, give its new place"
            raise FileNotFoundError(errno.ENOENT, advice, str(self.place)) from None

    def require_latest(self) -> None:
        """Fail if the table may have changed in a way that :meth:`current` cannot see."""

    def vouch(self) -> None:
        """The user says that it leads to the snapshot that is wanted."""

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        """The libraries raise errors of many classes, and few of those name the table."""
        try:
            yield
        except Exception as error:
            if isinstance(error, ImportError | MemoryError) or getattr(error, "filename", None):
                raise
            kind = OSError if isinstance(error, OSError) else FormatError
            words = _BACKTRACE.split(str(error))[0].split()
            cause = without_secrets(" ".join(words) or type(error).__name__)
            is_public = str(self.place) == self.place.address
            message = f"the {self.format} table {self.place} cannot be read: {cause}"
            raise kind(message) from (error if is_public else None)


def local_path(address: str) -> LocalPath | None:
    """If an address in a log is on this machine. That takes no fsspec."""
    path = address[found.end() :] if (found := _FILE_URL.match(address)) else address
    return None if is_url(path) else LocalPath(path)


class LibraryFile(Place):
    """A file that a table's library opens, with credentials that only it may have."""

    path = None

    def __init__(self, url: str, size: int, opener: Callable[[], Any]) -> None:
        self._url, self._size, self._opener = url, size, opener

    def __repr__(self) -> str:
        return public_url(self._url)

    @property
    def address(self) -> str:
        return self._url

    def entry(self) -> Entry:
        return Entry(is_file=True, size=self._size)

    def open(self, seekable: bool = False) -> io.BufferedIOBase:
        with naming(self._url):
            return io.BufferedReader(Download(None, self._opener(), self._url))

    def read_range(self, start: int, size: int) -> bytes:
        with naming(self._url), contextlib.closing(self._opener()) as file:
            file.seek(start)
            return bytes(file.read(size))


def stored_id(field: Any) -> bytes | None:
    found: bytes | None = (field.metadata or {}).get(b"PARQUET:field_id")
    return found
