"""Files behind URLs, through fsspec. A store has no locks or renames, only whole uploads."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple, cast
from weakref import WeakKeyDictionary

from bloomx._extras import require
from bloomx._memory import round_up

# A protocol, after any that wrap it; the path; and what that lies in, as in zip://a::s3://b/c.zip.
_URL = re.compile(
    r"((?:[a-z][\w+.-]*::)*[a-z][\w+.-]+://)(.*?)(::[a-z][\w+.-]+://.*)?", re.S | re.I
)
_REQUEST_BYTES = 16 << 20
_MOST_PARTS = 5000  # half of what S3 allows in one upload
_ERROR_NUMBERS: dict[type, int] = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}
# What stores call something that changes when a file does. Checksums come first.
_VERSION_NAMES = ("ETag", "md5Hash", "crc32c", "CRC", "etag", "mtime", "last_modified")
# Connecting takes longer than a small upload.
_IDLE_WRITERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def is_url(path: object) -> bool:
    return isinstance(path, str) and _URL.fullmatch(path) is not None


class Entry(NamedTuple):
    is_folder: bool
    size: int | None  # a web server need not tell
    version: str | None = None  # it changes with the contents


class Remote:
    """A URL with its options. It travels to other processes, and shows only the URL."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url, self._options = url, dict(options)

    def __repr__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Remote":
        return self._with_path(f"{self._path.rstrip('/')}/{name}" if self._path else name)

    @property
    def parent(self) -> "Remote":
        return self._with_path(self._path.rstrip("/").rpartition("/")[0])

    def split(self) -> tuple["Remote", str]:
        """The top of its store, and the path from there."""
        return self._with_path(""), self._path

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    @property
    def identity(self) -> tuple[object, ...]:
        """The same for any spelling of one place."""
        store, path = self._connect()
        return type(store), repr(store.storage_options), path.rstrip("/")

    @property
    def local_path(self) -> str | None:
        """What a file:// URL stands for."""
        if self._is_chained:
            return None
        store, path = self._connect()
        return path if store.protocol == ("file", "local") else None

    def require_direct(self) -> None:
        """A cache would go on giving the old file after a change, and an archive cannot change."""
        if self._is_chained:
            raise ValueError(f"{self.url} leads through a cache or an archive: give the plain URL")

    def entry(self) -> Entry:
        store, path = self._afresh()
        with _naming(self.url):
            details = store.info(path)
        return _entry(store, details)

    def files(self, depth: int | None = None) -> dict[str, Entry]:
        """The files under this folder, in order, by their paths from it."""
        store, path = self._afresh()
        with _naming(self.url):
            found = _entries(store, store.find(path, maxdepth=depth, detail=True), path)
        return {name: entry for name, entry in found.items() if not entry.is_folder}

    def glob(self, pattern: str) -> dict[str, Entry]:
        """The files and folders in this folder that match, in order, by their paths from it."""
        store, path = self._afresh()
        with _naming(self.url):
            found = store.glob(f"{path.rstrip('/')}/{pattern}" if path else pattern, detail=True)
        return _entries(store, found, path)

    def matches(self) -> list["Remote"]:
        """What a URL with * in it stands for, in order."""
        folder = self._path.partition("*")[0].rpartition("/")[0]
        base, pattern = self._with_path(folder), self._path[len(folder) :].lstrip("/")
        wants_hidden = "/." in f"/{pattern}"
        return [
            base / name
            for name, entry in base.glob(pattern).items()
            if (wants_hidden or "/." not in f"/{name}")
            # Under ** a folder's files match too, and would be read twice.
            and not (entry.is_folder and "**" in pattern)
        ]

    def read_range(self, start: int, size: int) -> bytes:
        store, path = self._connect()
        with _naming(self.url):
            return bytes(store.cat_file(path, start=start, end=start + size)) if size else b""

    def open(self, seekable: bool = False) -> io.BufferedIOBase:
        """For reading from start to end in large requests, or else just what is asked for."""
        store, path = self._afresh()
        # Both turn off fsspec's own reading ahead. The second suits web servers without ranges.
        settings = {"cache_type": "none"} if seekable else {"block_size": 0}
        with _naming(self.url):
            file = store.open(path, "rb", **settings)
        if getattr(file, "size", None) == 0 and self.entry().is_folder:  # S3 opens a prefix
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.url)
        if isinstance(file, io.BytesIO):  # memory:// gives all readers one position
            return io.BytesIO(file.getvalue())
        raw = _Download(store, file, self.url)
        return io.BufferedReader(raw) if seekable else _ReadAhead(raw, _REQUEST_BYTES)

    @contextlib.contextmanager
    def replacing(self, size: int | None = None) -> Iterator[BinaryIO]:
        """A file of about ``size`` bytes, which is published if the block ends without an error."""
        self.require_direct()
        if not self.name:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.url)
        # A transaction takes in all that an instance writes, so it needs one of its own.
        usual, path = self._connect()
        store = _IDLE_WRITERS.pop(usual, None) or self._connect(skip_instance_cache=True)[0]
        part = size and round_up(size // _MOST_PARTS + 1, _REQUEST_BYTES)
        with _naming(self.url):
            store.start_transaction()
            file = store.open(path, "wb", block_size=part)
        try:
            yield cast(BinaryIO, _Upload(file, self.url))
            with _naming(self.url):
                file.close()
                if hasattr(file, "commit"):  # HDFS writes in place
                    store.end_transaction()
        except BaseException:
            with contextlib.suppress(AttributeError):
                file.closed = True  # or it would upload its buffer when it is collected
            with contextlib.suppress(Exception):
                file.discard()
            raise
        usual.invalidate_cache()
        _IDLE_WRITERS[usual] = store

    def unlink(self) -> None:
        store, path = self._connect()
        with _naming(self.url):
            store.rm_file(path)

    @property
    def _parts(self) -> tuple[str, ...]:
        return cast(re.Match[str], _URL.fullmatch(self.url)).groups("")

    @property
    def _is_chained(self) -> bool:
        return "::" in self._parts[0] or bool(self._parts[2])

    @property
    def _path(self) -> str:
        return self._parts[1]

    def _with_path(self, path: str) -> "Remote":
        protocol, _, container = self._parts
        return Remote(protocol + path + container, self._options)

    def _connect(self, **settings: Any) -> tuple[Any, str]:
        fsspec = require("fsspec", "fsspec")
        with _naming(self.url, ValueError, TypeError):  # an unknown protocol or option
            return cast(tuple[Any, str], fsspec.url_to_fs(self.url, **self._options | settings))

    def _afresh(self) -> tuple[Any, str]:
        """fsspec remembers listings for good, and other machines write to the store too."""
        store, path = self._connect()
        store.invalidate_cache()
        return store, path


def _entries(store: Any, found: Mapping[str, Any], folder: str) -> dict[str, Entry]:
    return {
        path.removeprefix(folder).lstrip("/"): _entry(store, details)
        for path, details in sorted(found.items())
        if not path.endswith("/")
    }


def _entry(store: Any, details: Mapping[str, Any]) -> Entry:
    names = ("created",) if store.protocol == "memory" else _VERSION_NAMES
    size, marks = details.get("size"), [details[name] for name in names if details.get(name)]
    return Entry(details["type"] == "directory", size, f"{size} {marks[0]}" if marks else None)


@contextlib.contextmanager
def _naming(url: str, *unchanged: type[Exception]) -> Iterator[None]:
    """Each store has errors of its own, and few say which file they are about."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (ImportError, MemoryError, *unchanged)):
            raise
        cause = error.__cause__
        if isinstance(error, FileNotFoundError) and isinstance(cause, OSError):
            error = cause  # fsspec takes a web server that is down for one that lacks the file
        number = _ERROR_NUMBERS.get(type(error), errno.EIO)
        words = getattr(error, "strerror", None) or str(error) or type(error).__name__
        is_only_path = number == errno.ENOENT and words.strip("/") in url
        raise OSError(number, os.strerror(number) if is_only_path else words, url) from error


class _Upload(io.RawIOBase):
    """Unlike fsspec's own file, it publishes nothing when a writer closes it."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self.name = file, name

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with _naming(self.name):
            self._file.write(data)
        return memoryview(data).nbytes


class _Download(io.RawIOBase):
    def __init__(self, store: Any, file: Any, name: str) -> None:
        self._store = store  # an archive closes when its last reference goes
        self._file, self.name = file, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _naming(self.name):
            data = self._file.read(min(len(buffer), _REQUEST_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _naming(self.name):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def close(self) -> None:
        self._file.close()
        super().close()


class _ReadAhead(io.BufferedReader):
    """Fills its buffer also where a plain reader would make a small request."""

    def read1(self, size: int = -1, /) -> bytes:
        return self.read(size)
