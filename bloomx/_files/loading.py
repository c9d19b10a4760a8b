"""From a file or bytes to an object of the kind that they hold."""

import functools
import mmap
import os
from typing import Any, Literal, TypeAlias

from bloomx._errors import FormatError
from bloomx._files.format import MAGIC
from bloomx._files.reading import ClassFinder, map_behind, read_bytes, read_file, read_header
from bloomx._files.writing import FileWriter
from bloomx._kinds import Kind
from bloomx._types import FilePath

MmapMode: TypeAlias = Literal["r", "r+"] | None


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The filter or index that ``to_bytes`` wrote. Any damage is a :class:`FormatError`.

    >>> "a" in bloomx.from_bytes(bloomx.BloomFilter.from_keys(["a"]).to_bytes())
    True
    """
    kind, spec, sections, families = read_bytes(data, _own_class)
    return kind._from_parts(spec, sections, families)


def load(path: FilePath, mmap_mode: MmapMode = None, verify: bool = True) -> Any:
    """The filter or index that ``save`` wrote. Any damage is a :class:`FormatError`.

    Parameters
    ----------
    path : str or path
        A regular file.
    mmap_mode : {None, "r", "r+"}
        None reads it into memory. ``"r"`` maps it read-only, so that processes share one copy.
        ``"r+"`` writes through to it until ``close``; that is for classic, blocked and
        partitioned filters, and for one writer at a time; :func:`open_shared` is for several.
    verify : bool
        False skips the checks that read the whole payload.

    Examples
    --------
    >>> bloomx.BloomFilter.from_keys(["a"]).save("seen.bloomx")
    >>> "a" in bloomx.load("seen.bloomx", mmap_mode="r")
    True
    """
    return load_as(object, path, mmap_mode, verify)


@functools.lru_cache(64)
def _class_of(wanted: type, kind: Kind) -> Any:
    """The kind's class, or the user's own subclass of it."""
    if issubclass(found := kind.cls, wanted):
        return found
    if issubclass(wanted, found):
        return wanted
    raise FormatError(f"the data is of the kind {kind.name}, not {wanted.__name__}")


_own_class = functools.partial(_class_of, object)


def from_bytes_as(wanted: type, data: bytes | bytearray | memoryview) -> Any:
    kind, spec, sections, families = read_bytes(data, functools.partial(_class_of, wanted))
    return kind._from_parts(spec, sections, families)


def load_as(wanted: type, path: FilePath, mmap_mode: MmapMode, verify: bool) -> Any:
    given: object = path
    find_class = functools.partial(_class_of, wanted)
    if isinstance(given, bytes | bytearray | memoryview) and given[: len(MAGIC)] == MAGIC:
        raise TypeError("load takes a path: for what to_bytes gave, call bloomx.from_bytes")
    if mmap_mode not in (None, "r", "r+"):
        raise ValueError(f"mmap_mode must be None, 'r' or 'r+', not {mmap_mode!r}")
    if mmap_mode == "r+":
        return _load_for_writing(path, find_class, verify)
    # Without blocking, so that a named pipe is refused instead of waited for.
    with open(
        os.fspath(path), "rb", opener=lambda at, how: os.open(at, how | os.O_NONBLOCK)
    ) as file:
        access = mmap.ACCESS_READ if mmap_mode else None
        kind, spec, sections, families = read_file(file, find_class, access, verify)
    stored = kind._from_parts(spec, sections, families, writable=mmap_mode is None)
    if mmap_mode and stored._IS_SHAREABLE:
        stored._pages = map_behind(sections)
    return stored


def _load_for_writing(path: FilePath, find_class: ClassFinder, verify: bool) -> Any:
    writer = FileWriter(path)
    try:
        with open(path, "r+b", buffering=0) as file:
            header = read_header(file)
            kind = find_class(header.spec.kind)
            if not kind._WRITES_THROUGH:
                reason = (
                    f"for {kind.__name__}, use bloomx.open_shared"
                    if kind._IS_SHAREABLE
                    else f"a crash could leave a {kind.__name__} half changed. Load it and save it "
                    "instead"
                )
                raise ValueError(
                    f"mmap_mode='r+' is for classic, blocked and partitioned filters: {reason}"
                )
            writer.fill_holes()
            _, spec, sections, families = read_file(file, find_class, mmap.ACCESS_WRITE, verify)
        stored = kind._from_parts(spec, sections, families, writable=False)
        stored._pages = map_behind(sections)
        writer.attach(header, stored._pages)
        stored._write_through(writer)
    except BaseException:
        writer.unlock()
        raise
    return stored
