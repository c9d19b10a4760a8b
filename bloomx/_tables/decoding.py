"""Turns a source into UTF-8, whatever its compression and encoding."""

import codecs
import itertools
import re
from collections.abc import Iterator

from bloomx._errors import warn
from bloomx._tables.compression import decompressed
from bloomx._tables.layout import Layout
from bloomx._tables.sources import MAGIC_BYTES, Source

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SAMPLE_BYTES = 4096


def read_utf8(source: Source, layout: Layout) -> Iterator[bytes]:
    """The text in pieces of any size, without a byte-order mark, which overrules the layout."""
    encoding, line_end = layout.encoding, b"\0" if layout.zero_terminated else b"\n"
    pieces = decompressed(source, line_end)
    start = b""
    for piece in pieces:
        start += piece
        if len(start) >= MAGIC_BYTES or line_end in start:
            break
    for mark, marked in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            start, encoding = start[len(mark) :], marked
            break
    pieces = itertools.chain([start], pieces)
    if encoding is None:
        if not layout.zero_terminated and not _is_text(start[:_SAMPLE_BYTES]):
            raise ValueError(
                f"{source.name} is not text, as it has NUL bytes. For UTF-16 or UTF-32 pass its "
                f"{layout.encoding_flag}, for keys that end in NUL pass -z, and to take the bytes "
                f"as they are pass {layout.encoding_flag} utf-8"
            )
        return pieces if layout.must_decode else _watched(source.name, pieces)
    if codecs.lookup(encoding).name == "utf-8":
        return pieces
    return _transcoded(source.name, pieces, encoding)


def _is_text(sample: bytes) -> bool:
    """Whether its NULs, if it has any, are stray ones among lines."""
    if b"\0" not in sample:
        return True
    is_wide = not re.search(rb"(?<!\0)\n[^\0]|^[^\n]*[^\0]\n\Z", sample)
    is_padded = bytes(4) in sample.partition(b"\n")[0]
    ends_keys = len(re.findall(rb"\0[^\0]", sample)) > 16 * sample.count(b"\n") or (
        len(sample) < _SAMPLE_BYTES and re.search(rb"[^\0]\0\Z", sample)
    )
    is_binary = (
        re.search(rb"[\1-\10\16-\32]", sample) and "\ufffd" in sample.decode(errors="replace")[:-1]
    )
    return not (is_wide or is_padded or ends_keys or is_binary)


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
        raise ValueError(f"{name} is not valid {encoding}: {reason}") from error
