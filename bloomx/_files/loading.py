"""From a file or bytes to an object of the kind that they hold."""

import functools
import mmap
import os
from typing import Any, Literal, TypeAlias

from bloomx._errors import FormatError
from bloomx._files.format import MAGIC
from bloomx._files.local import OpenFile
from bloomx._files.locate import locate
from bloomx._files.mapped import SoleWriter, fill_holes
from bloomx._files.reading import (
    ClassFinder,
    map_behind,
    read_bytes,
    read_file,
    read_header,
    read_stream,
)
from bloomx._kinds import Kind
from bloomx._types import FilePath, Readable, StorageOptions

MmapMode: TypeAlias = Literal["r", "r+"] | None


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The filter or index that ``to_bytes`` wrote. Any damage is a :class:`FormatError`.

    >>> "a" in bloomx.from_bytes(bloomx.BloomFilter.from_keys(["a"]).to_bytes())
    True
    """
    kind, spec, sections, key_type = read_bytes(data, _own_class)
    return kind._from_parts(spec, sections, key_type)


def load(
    path: FilePath | Readable,
    mmap_mode: MmapMode = None,
    verify: bool = True,
    *,
    storage_options: StorageOptions = None,
) -> Any:
    """The filter or index that ``save`` wrote. Any damage is a :class:`FormatError`.

    Parameters
    ----------
    path : str, path or binary file
        A regular file, or a URL such as ``"s3://bucket/name"``, which needs the ``fsspec`` extra.
        An open file is read from its position to the end of one filter, and is left open.
    mmap_mode : {None, "r", "r+"}
        None reads it into memory. ``"r"`` maps it read-only, so that processes share one copy.
        ``"r+"`` writes through to it until ``close``; that is for classic, blocked, split-block and
        partitioned filters, and for one writer at a time; :func:`open_shared` is for several.
    verify : bool
        False skips the checks that read the whole payload.
    storage_options : dict, optional
        For the fsspec file system of a URL, such as its credentials.

    Examples
    --------
    >>> bloomx.BloomFilter.from_keys(["a"]).save("seen.bloomx")
    >>> "a" in bloomx.load("seen.bloomx", mmap_mode="r")
    True
    """
    return load_as(object, path, mmap_mode, verify, storage_options)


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
    kind, spec, sections, key_type = read_bytes(data, functools.partial(_class_of, wanted))
    return kind._from_parts(spec, sections, key_type)


def load_as(
    wanted: type,
    path: Any,
    mmap_mode: MmapMode,
    verify: bool,
    storage_options: StorageOptions = None,
) -> Any:
    find_class = functools.partial(_class_of, wanted)
    if isinstance(path, bytes | bytearray | memoryview) and path[: len(MAGIC)] == MAGIC:
        raise TypeError("load takes a path: for what to_bytes gave, call bloomx.from_bytes")
    if mmap_mode not in (None, "r", "r+"):
        raise ValueError(f"mmap_mode must be None, 'r' or 'r+', not {mmap_mode!r}")
    place = locate(path, storage_options, "read")
    if place.path is not None:
        return _load_path(place.path, find_class, mmap_mode, verify)
    if mmap_mode:
        raise ValueError("only a path on this machine can be mapped: leave out mmap_mode")
    with place.open() as file:
        kind, spec, sections, key_type = read_stream(file, str(place), find_class, verify)
        if not isinstance(place, OpenFile) and file.read(1):
            raise FormatError("the data goes on after the end that its header gives")
    return kind._from_parts(spec, sections, key_type)


def _load_path(path: str, find_class: ClassFinder, mmap_mode: MmapMode, verify: bool) -> Any:
    if mmap_mode == "r+":
        return _load_for_writing(path, find_class, verify)
    # Without blocking, so that a named pipe is refused instead of waited for.
    with open(path, "rb", opener=lambda at, how: os.open(at, how | os.O_NONBLOCK)) as file:
        access = mmap.ACCESS_READ if mmap_mode else None
        kind, spec, sections, key_type = read_file(file, find_class, access, verify)
    stored = kind._from_parts(spec, sections, key_type, writable=mmap_mode is None)
    if mmap_mode and stored._IS_SHAREABLE:
        stored._map(map_behind(sections))
    return stored


def _load_for_writing(path: str, find_class: ClassFinder, verify: bool) -> Any:
    writer = SoleWriter(path)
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
                    f"mmap_mode='r+' is for classic, blocked, split-block and partitioned "
                    f"filters: {reason}"
                )
            fill_holes(writer.descriptor, path)
            _, spec, sections, key_type = read_file(file, find_class, mmap.ACCESS_WRITE, verify)
        stored = kind._from_parts(spec, sections, key_type, writable=False)
        stored._map(pages := map_behind(sections))
        writer.attach(pages, was_abandoned=header.dirty)
        stored._write_through(writer)
    except BaseException:
        writer.unlock()
        raise
    return stored
