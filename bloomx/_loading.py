"""``load`` and ``from_bytes``: the one place that knows every stored kind."""

import importlib
import mmap
import os
from typing import Any, Literal

from bloomx._files.format import MAGIC, Kind
from bloomx._files.reading import map_behind, read_bytes, read_file, read_header
from bloomx._files.stored import Stored
from bloomx._files.writing import FileWriter
from bloomx._types import FilePath


def _class_of(kind: Kind) -> type[Stored]:
    module = importlib.import_module("bloomx.similarity" if kind == Kind.LSHIndex else "bloomx")
    found: type[Stored] = getattr(module, kind.name)
    return found


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The filter or index that ``to_bytes`` wrote. Any damage is a :class:`FormatError`.

    >>> "a" in bloomx.from_bytes(bloomx.BloomFilter.from_keys(["a"]).to_bytes())
    True
    """
    contents = read_bytes(data, _class_of)
    return _class_of(contents.spec.kind)._from_parts(*contents)


def load(path: FilePath, mmap_mode: Literal["r", "r+"] | None = None, verify: bool = True) -> Any:
    """The filter or index that ``save`` wrote. Any damage is a :class:`FormatError`.

    ``mmap_mode="r"`` maps the file read-only, so that processes share one copy. ``"r+"`` writes
    through to the file until ``close``; it is for classic, blocked and partitioned filters, and
    for one writer at a time. ``verify=False`` skips the checks that read the whole payload.

    >>> bloomx.BloomFilter.from_keys(["a"]).save("seen.bloomx")
    >>> "a" in bloomx.load("seen.bloomx", mmap_mode="r")
    True
    """
    given: object = path
    if isinstance(given, bytes | bytearray | memoryview) and given[: len(MAGIC)] == MAGIC:
        raise TypeError("load takes a path: for what to_bytes gave, call bloomx.from_bytes")
    if mmap_mode not in (None, "r", "r+"):
        raise ValueError(f"mmap_mode must be None, 'r' or 'r+', not {mmap_mode!r}")
    if mmap_mode == "r+":
        return _load_for_writing(path, verify)
    # Without blocking, so that a named pipe is refused instead of waited for.
    with open(
        os.fspath(path), "rb", opener=lambda at, how: os.open(at, how | os.O_NONBLOCK)
    ) as file:
        contents = read_file(file, _class_of, mmap.ACCESS_READ if mmap_mode else None, verify)
    stored = _class_of(contents.spec.kind)._from_parts(*contents, writable=mmap_mode is None)
    if mmap_mode and stored._WRITES_THROUGH:
        stored._pages = map_behind(contents)
    return stored


def _load_for_writing(path: FilePath, verify: bool) -> Stored:
    writer = FileWriter(path)
    try:
        with open(path, "r+b", buffering=0) as file:
            header = read_header(file)
            kind = _class_of(header.spec.kind)
            if not kind._WRITES_THROUGH:
                raise ValueError(
                    f"mmap_mode='r+' is for classic, blocked and partitioned filters: a crash "
                    f"could leave a {kind.__name__} half changed. Load it and save it instead"
                )
            writer.fill_holes()
            contents = read_file(file, _class_of, mmap.ACCESS_WRITE, verify)
        stored = kind._from_parts(*contents, writable=False)
        stored._pages = map_behind(contents)
        writer.attach(header, stored._pages)
        stored._write_through(writer)
    except BaseException:
        writer.unlock()
        raise
    return stored
