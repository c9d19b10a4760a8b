"""Turns a source into UTF-8, whatever its compression and encoding."""

import codecs
import importlib
import itertools
import os
import re
from collections.abc import Iterator

from bloomx._cli.messages import CommandError, warn
from bloomx._cli.sources import BLOCK_BYTES, Source
from bloomx._files.format import MAGIC

MAGIC_BYTES = 10

_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\0": "lzma"}
COMPRESSED_NAMES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_NOT_TEXT = {
    MAGIC: "a bloomx filter: check the order of the arguments",
    b"PAR1\x15": "a Parquet file: give it uncompressed, to a command that takes --column",
    b"PK\x03\x04": "a ZIP archive or a spreadsheet: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document: save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard: pipe it through zstdcat",
    b"\x04\x22\x4d\x18": "compressed with LZ4: pipe it through lz4cat",
    b"\x1f\x8b": "compressed twice: pipe it through zcat",
    b"ARROW1\0\0": "an Arrow file: save it as Parquet",
}
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SAMPLE_BYTES = 4096


def read_utf8(source: Source, encoding: str | None = None) -> Iterator[bytes]:
    """The text in pieces of any size, without a byte-order mark, which overrules ``encoding``."""
    pieces = _decompressed(source)
    start = b""
    for piece in pieces:
        start += piece
        if len(start) >= MAGIC_BYTES or b"\n" in start:
            break
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise CommandError(f"{source.name} is {what}")
    for mark, marked in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            start, encoding = start[len(mark) :], marked
            break
    pieces = itertools.chain([start], pieces)
    if encoding is None:
        _refuse_wide_text(source.name, start[:_SAMPLE_BYTES])
        return _watched(source.name, pieces)
    if codecs.lookup(encoding).name == "utf-8":
        return pieces
    return _transcoded(source.name, pieces, encoding)


def format_suffix(name: str) -> str:
    """The suffix before that of a compression, in lower case: ".csv" for "a.CSV.gz"."""
    stem, suffix = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED_NAMES else suffix


def _decompressed(source: Source) -> Iterator[bytes]:
    start = source.peek(MAGIC_BYTES)
    module = next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None)
    if module is None:
        yield from iter(source.read, b"")
        return
    with importlib.import_module(module).open(source) as file:
        try:
            while piece := file.read(BLOCK_BYTES):
                yield piece
        except Exception as error:  # each module has several exception classes of its own
            raise CommandError(f"{source.name} is damaged or cut short: {error}") from error


def _refuse_wide_text(name: str, sample: bytes) -> None:
    """In UTF-16 and UTF-32 every line end has a NUL byte beside it."""
    if b"\0" in sample and not re.search(rb"(?<!\0)\n[^\0]|^[^\n]*[^\0]\n\Z", sample):
        order = "be" if sample[::2].count(0) > sample[1::2].count(0) else "le"
        raise CommandError(
            f"{name} has NUL bytes, like UTF-16 without a byte-order mark: pass --encoding "
            f"utf-16-{order}, or --encoding utf-8 to take the bytes as they are"
        )


def _watched(name: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The same pieces, with a warning if they are not UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for piece in pieces:
        try:
            if not piece.isascii() or decoder.getstate()[0]:
                decoder.decode(piece)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 12, 0) : error.end + 12]
            warn(
                f"{name} is not UTF-8 (near {repr(near)[1:]}), so its keys may not match the same "
                "text from elsewhere: pass its --encoding, such as cp1252, or --encoding utf-8 to "
                "take the bytes as they are"
            )
            yield piece
            yield from pieces
            return
        yield piece


def _transcoded(name: str, pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for piece in pieces:
            yield decoder.decode(piece).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise CommandError(f"{name} is not valid {encoding}: {reason}") from error
