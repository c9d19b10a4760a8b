"""The compressions: known by their signature when read, and by their suffix when written."""

import contextlib
import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from bloomx._tables.sources import BLOCK_BYTES, MAGIC_BYTES, Source


class _Compression(NamedTuple):
    suffixes: tuple[str, ...]
    signature: bytes
    module: str
    reader: Callable[[Any, Source], Any] = lambda module, source: module.open(source)
    writer: Callable[[Any, BinaryIO], Any] = lambda module, file: module.open(file, "wb")


_COMPRESSIONS = [
    _Compression(
        (".gz",),
        rb"\x1f\x8b",
        "gzip",
        # gzip.open would record the temporary file's name, and work far harder than gzip does.
        writer=lambda gzip, file: gzip.GzipFile("", "wb", 6, file, 0),
    ),
    _Compression((".bz2",), rb"BZh\d(1AY&SY|\x17rE8P)", "bz2"),
    _Compression((".xz",), rb"\xfd7zXZ\0", "lzma"),
    _Compression(
        (".zst", ".zstd"),
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # a frame, or a skippable one
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
        # Large dumps are made with --long=31.
        lambda zstd, source: zstd.open(
            source, options={zstd.DecompressionParameter.window_log_max: 31}
        ),
        lambda zstd, file: zstd.open(
            file, "wb", options={zstd.CompressionParameter.checksum_flag: 1}
        ),
    ),
]
_BY_SUFFIX = {suffix: row for row in _COMPRESSIONS for suffix in row.suffixes}


def is_compressed_name(name: str) -> bool:
    return os.path.splitext(name.lower())[1] in _BY_SUFFIX


@functools.lru_cache(16)  # each input is asked about several times
def format_suffix(name: str) -> str:
    """The suffix before that of a compression, in lower case: ".csv" for "a.CSV.gz"."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in _BY_SUFFIX else suffix


def decompressed(source: Source, line_end: bytes) -> Iterator[bytes]:
    start = source.peek(MAGIC_BYTES, line_end)
    found = next((row for row in _COMPRESSIONS if re.match(row.signature, start)), None)
    if found is None:
        yield from iter(source.read, b"")
        return
    with found.reader(importlib.import_module(found.module), source) as file:
        try:
            while piece := file.read(BLOCK_BYTES):
                yield piece
        except (MemoryError, BrokenPipeError):  # the second is the output's, from on_idle
            raise
        except Exception as error:  # each module has several exception classes of its own
            raise ValueError(f"{source.name} is damaged or cut short: {error}") from error


@contextlib.contextmanager
def compressing(file: Any, name: str) -> Iterator[Any]:
    found = _BY_SUFFIX.get(os.path.splitext(name.lower())[1])
    if found is None:
        yield file
        return
    with found.writer(importlib.import_module(found.module), file) as packed:
        packed.write(b"")  # or Zstandard would leave a file without a frame
        yield packed
