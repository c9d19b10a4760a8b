"""Files behind URLs, through fsspec. A store has no locks or renames, only whole uploads."""

import contextlib
import datetime
import errno
import io
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, Self, cast
from urllib.parse import unquote
from weakref import WeakKeyDictionary

from bloomx._extras import require
from bloomx._files import transfers
from bloomx._files.place import FOLDER, Entry, Hides, Place
from bloomx._files.transfers import Download, ReadAhead, Upload, naming, public_url
from bloomx._memory import round_up
from bloomx._threads import map_blocks

# A protocol, after any that wrap it; the path; and what that lies in, as in zip://a::s3://b/c.zip.
_URL = re.compile(
    r"((?:[a-z][\w+.-]*::)*[a-z][\w+.-]+://)(.*?)(::[a-z][\w+.-]+://.*)?", re.S | re.I
)
REQUESTS_AT_ONCE = 16
_MOST_PARTS = 5000  # half of what S3 allows in one upload
# What stores call something that changes when a file does. Checksums come first.
_VERSION_NAMES = ("ETag", "md5Hash", "crc32c", "CRC", "etag", "mtime", "last_modified")
# Their `find` lists a whole prefix at once. That of other stores passes over a folder that fails.
_FLAT_STORES = {"s3", "gs", "abfs"}
_STILL_QUOTED = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})
# Connecting takes longer than a small upload.
_IDLE_WRITERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def is_url(path: str) -> bool:
    return _URL.fullmatch(path) is not None


class Remote(Place):
    """A URL with its options. It travels to other processes."""

    path = None

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.url, self._options = url, dict(options)

    def __repr__(self) -> str:
        return public_url(self.url)

    def __truediv__(self, name: str) -> Self:
        if not name:
            return self
        return self._with_path(f"{self._path.rstrip('/')}/{name}" if self._path else name)

    @property
    def parent(self) -> Self:
        return self._with_path(self._path.rstrip("/").rpartition("/")[0])

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    @property
    def address(self) -> str:
        return self.url

    @property
    def options(self) -> dict[str, Any]:
        return self._options

    @property
    def resolved(self) -> Self:
        return self._with_path(self._path.rstrip("/"))

    @property
    def location(self) -> tuple[object, ...]:
        store, path = self._connect()
        return type(store), repr(store.storage_options), *path.rstrip("/").split("/")

    def identity(self, entry: Entry | None = None) -> object:
        return self.location

    @property
    def local_path(self) -> str | None:
        """What a file:// URL stands for."""
        if self._is_chained:
            return None
        store, path = self._connect()
        return path if store.protocol == ("file", "local") else None

    def store_settings(self) -> tuple[list[str], dict[str, Any]]:
        """The names of its protocol, and its options with those of fsspec's configuration."""
        store = self._connect()[0]
        return _protocols(store), dict(store.storage_options)

    def entry(self) -> Entry:
        store, path = self._afresh()
        with naming(self.url):
            details = store.info(path)
        found = _entry(store, details)
        if self._is_web:  # a folder is a page of links, at an address that ends in a slash
            is_page = details.get("mimetype") == "text/html"
            return FOLDER if is_page and public_url(details["url"]).endswith("/") else found
        if found.size == 0 and _is_flat(store) and self.children():  # it only marks a folder
            return FOLDER
        return found

    def children(self) -> list[tuple[str, Entry]]:
        store, path = self._afresh()
        if self._is_web:
            path = self._with_path(f"{self._path.rstrip('/')}/").url
        with naming(self.url):
            found = _entries(store, store.ls(path, detail=True), path)
        if not self._is_web:
            return found
        links = {
            unquote(name).translate(_STILL_QUOTED): entry
            for name, entry in found
            if not re.search(r"[/?#]", name) and unquote(name).strip(".")
        }
        # A page of links tells nothing of the files.
        entries = map_blocks(
            lambda name: links[name] if links[name].is_folder else (self / name).entry(),
            names := sorted(links),
            REQUESTS_AT_ONCE,
        )
        return list(zip(names, entries, strict=True))

    def _tree(
        self, hides: Hides, prefix: str, above: tuple[object, ...]
    ) -> Iterator[tuple[str, Entry, bool]]:
        store, path = self._afresh()
        if not _is_flat(store):
            yield from super()._tree(hides, prefix, above)
            return
        with naming(self.url):
            found = _entries(store, store.find(path, detail=True).values(), path)
        for name, entry in found:
            *folders, last = name.split("/")
            hidden = [end for end, folder in enumerate(folders, 1) if hides(folder, FOLDER)]
            if hidden:
                yield "/".join(folders[: hidden[0]]), FOLDER, False
            elif entry.is_file:
                yield name, entry, not hides(last, entry)

    def split_glob(self) -> tuple[Self, str]:
        """A pattern starts at its first *, as ? and [ are common in the names of objects."""
        if "*" not in self._path:
            return self._with_path(self._path.rstrip("/")), ""
        folder = self._path.partition("*")[0].rpartition("/")[0]
        return self._with_path(folder), self._path[len(folder) :].lstrip("/")

    def read_range(self, start: int, size: int) -> bytes:
        store, path = self._connect()
        with naming(self.url):
            return bytes(store.cat_file(path, start=start, end=start + size)) if size else b""

    def open(self, seekable: bool = False) -> io.BufferedIOBase:
        store, path = self._afresh()
        # Both turn off fsspec's own reading ahead. The second suits web servers without ranges.
        settings = {"cache_type": "none"} if seekable else {"block_size": 0}
        with naming(self.url):
            file = store.open(path, "rb", **settings)
        if getattr(file, "size", None) == 0 and self.entry().is_folder:  # S3 opens a prefix
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(self))
        if isinstance(file, io.BytesIO):  # memory:// gives all readers one position
            return io.BytesIO(file.getvalue())
        raw = Download(store, file, self.url)
        return io.BufferedReader(raw) if seekable else ReadAhead(raw, transfers.REQUEST_BYTES)

    @contextlib.contextmanager
    def replacing(self, size: int | None = None) -> Iterator[BinaryIO]:
        self.require_direct()
        if not self.name:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(self))
        # A transaction takes in all that an instance writes, so it needs one of its own.
        usual, path = self._connect()
        store = _IDLE_WRITERS.pop(usual, None) or self._connect(skip_instance_cache=True)[0]
        part = size and round_up(size // _MOST_PARTS + 1, transfers.REQUEST_BYTES)
        with naming(self.url):
            store.start_transaction()
            file = store.open(path, "wb", block_size=part)
        try:
            yield cast(BinaryIO, Upload(file, self.url))
            with naming(self.url):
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

    def require_replaceable(self) -> None:
        """Only an upload would show the right to write, but this shows that the store answers."""
        self.require_direct()
        try:
            found = self.find()
        except PermissionError:  # the right to write may be the only one
            if self._is_web:
                raise
            found = None
        if not self.name or (found and found.is_folder):
            super().require_replaceable()
        if self._is_web:
            raise OSError(f"cannot save to {self}: a web server can only be read")

    def unlink(self) -> None:
        store, path = self._connect()
        with naming(self.url):
            store.rm_file(path)

    def require_direct(self) -> None:
        if self._is_chained:
            raise ValueError(f"{self} leads through a cache or an archive: give the plain URL")

    @property
    def _parts(self) -> tuple[str, str, str]:
        """The protocols, the path, and what follows it: a query, or the URL of an archive."""
        protocol, path, rest = cast(re.Match[str], _URL.fullmatch(self.url)).groups("")
        if protocol.lower().endswith(("http://", "https://")):
            path, mark, query = path.partition("?")
            rest = mark + query + rest
        return protocol, path, rest

    @property
    def _is_web(self) -> bool:
        return self._parts[0].lower().endswith(("http://", "https://"))

    @property
    def _is_chained(self) -> bool:
        return "::" in self._parts[0] or self._parts[2].startswith("::")

    @property
    def _path(self) -> str:
        return self._parts[1]

    def _with_path(self, path: str) -> Self:
        protocol, _, rest = self._parts
        return type(self)(protocol + path + rest, self._options)

    def _connect(self, **settings: Any) -> tuple[Any, str]:
        fsspec = require("fsspec", "fsspec")
        with naming(self.url, ValueError, TypeError):  # an unknown protocol or option
            return cast(tuple[Any, str], fsspec.url_to_fs(self.url, **self._options | settings))

    def _afresh(self) -> tuple[Any, str]:
        """fsspec remembers listings for good, and other machines write to the store too."""
        store, path = self._connect()
        store.invalidate_cache()
        return store, path


def _protocols(store: Any) -> list[str]:
    return [store.protocol] if isinstance(store.protocol, str) else list(store.protocol)


def _is_flat(store: Any) -> bool:
    return not _FLAT_STORES.isdisjoint(_protocols(store))


def _entries(store: Any, found: Any, folder: str) -> list[tuple[str, Entry]]:
    """By their paths from the folder, without the empty objects that only mark folders."""
    named = [
        (name, _entry(store, details))
        for details in found
        if (name := details["name"].removeprefix(folder).strip("/"))
        and (details["type"] == "directory" or not details["name"].endswith("/"))
    ]
    folders = {name for name, entry in named if entry.is_folder}
    folders |= {name[: slash.start()] for name, _ in named for slash in re.finditer("/", name)}
    kept = [(name, one) for name, one in named if one.size != 0 or name not in folders]
    return sorted(kept, key=lambda pair: pair[0].split("/"))


def _entry(store: Any, details: Mapping[str, Any]) -> Entry:
    if details["type"] == "directory":
        return FOLDER
    names = ("created",) if store.protocol == "memory" else _VERSION_NAMES
    size, marks = details.get("size"), [details[name] for name in names if details.get(name)]
    modified = details.get("Last-Modified")
    version = f"{size} {marks[0] if marks else modified}" if marks or modified else None
    return Entry(True, False, size, version, _nanoseconds(modified or next(iter(marks), None)))


def _nanoseconds(mark: object) -> int | None:
    """If a version is only a time, and so says less than a checksum."""
    if isinstance(mark, str) and mark.endswith("GMT"):
        from email.utils import mktime_tz, parsedate_tz  # slow to import

        mark = mktime_tz(parsed) if (parsed := parsedate_tz(mark)) else None
    seconds = mark.timestamp() if isinstance(mark, datetime.datetime) else mark
    return round(seconds * 10**6) * 1000 if isinstance(seconds, int | float) else None
