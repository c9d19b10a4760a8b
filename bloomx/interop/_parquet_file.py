"""Reads and checks the Bloom filters of one column of a Parquet file."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from bloomx._errors import FormatError
from bloomx._extras import require
from bloomx._memory import allocate
from bloomx._types import Section
from bloomx.interop._parquet_columns import ColumnForm, column_form, find_column
from bloomx.interop._parquet_kernel import BLOCK_BYTES, is_sound
from bloomx.interop._parquet_structs import (
    MAX_HEADER_BYTES,
    Place,
    Storage,
    find_places,
    find_storage,
    parse_header,
)

_MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # the footer's length, and the magic
_READ_BYTES = 1 << 18
_SAMPLE_BYTES = 1024


def read_filters(file: BinaryIO, column: str) -> tuple[ColumnForm, list[Section | None]]:
    """The column's form, and for each row group the blocks of its filter if it has one."""
    tail, data_end = _read_tail(file)
    form, places = _parse_footer(tail, column)
    extents = []
    for group, place in enumerate(places):
        if place is not None:
            with _naming(group, column):
                start, size = _read_header(file, place, data_end)
            # parquet-java can write part of a block, which readers do not agree on how to probe.
            if size % BLOCK_BYTES == 0:
                extents.append((group, place, start, size))
    total = sum(size for *_, size in extents)
    if total > data_end:
        raise FormatError(f"the Bloom filters of column {column!r} overlap")
    memory = allocate(total)
    filters: list[Section | None] = [None] * len(places)
    for group, place, start, size in extents:
        blocks, memory = memory[:size], memory[size:]
        with _naming(group, column):
            _read_into(blocks, file, start)
            _check_blocks(blocks, place)
        filters[group] = blocks
    return form, filters


def read_storage(file: Any) -> list[Storage]:
    return find_storage(_read_tail(file)[0])


def _read_tail(file: BinaryIO) -> tuple[bytes, int]:
    """The footer with the trailer after it, and where it starts."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(max(file_size - _TRAILER_BYTES, 0))
    trailer = file.read(_TRAILER_BYTES)
    start = file_size - _TRAILER_BYTES - int.from_bytes(trailer[:4], "little")
    if trailer[4:] != _MAGIC or start < len(_MAGIC):
        raise FormatError("not a Parquet file, or one that is cut short or has an encrypted footer")
    tail = np.empty(file_size - start, np.uint8)
    _read_into(tail, file, start)
    return tail.tobytes(), start


def _parse_footer(tail: bytes, column: str) -> tuple[ColumnForm, list[Place | None]]:
    arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
    limit = min(len(tail), 2**31 - 1)  # no honest count in the footer is larger
    with _footer_errors(arrow.ArrowException):
        parsed = parquet.ParquetFile(
            arrow.BufferReader(_MAGIC + tail),
            thrift_string_size_limit=limit,
            thrift_container_size_limit=limit,
        )
        paths = [leaf.path for leaf in parsed.schema]
    index = find_column(paths, column)
    with _footer_errors(arrow.ArrowException):
        places = find_places(tail, index)
        if len(places) != parsed.num_row_groups:
            raise FormatError("its list of row groups is malformed")
        return column_form(parsed, index), places


def _read_header(file: BinaryIO, place: Place, data_end: int) -> tuple[int, int]:
    """Where a filter's blocks start, and their size."""
    if not len(_MAGIC) <= place.offset < data_end:
        raise FormatError(f"its offset, {place.offset:,}, is outside the file's data")
    file.seek(place.offset)
    header_size, size = parse_header(file.read(min(MAX_HEADER_BYTES, data_end - place.offset)))
    length = header_size + size
    if place.length not in (None, length):
        raise FormatError(f"it has {length:,} bytes, but the footer says {place.length:,}")
    if place.offset + length > data_end:
        raise FormatError("it runs past the end of the file's data")
    return place.offset + header_size, size


def _read_into(memory: Section, file: BinaryIO, start: int) -> None:
    file.seek(start)
    filled = 0
    while filled < len(memory):
        piece = file.read(min(len(memory) - filled, _READ_BYTES))
        if not piece:
            raise FormatError("the file was cut short while it was read")
        memory[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
        filled += len(piece)


def _check_blocks(blocks: Section, place: Place) -> None:
    """Parquet keeps no checksum of a filter, but stretches of zeros can often be told."""
    if not is_sound(blocks):
        raise FormatError("it has a block that no inserts could have made")
    if place.surely_has_values and not blocks[:_SAMPLE_BYTES].any() and not blocks.any():
        raise FormatError("it is empty, though its row group has values")


@contextlib.contextmanager
def _naming(group: int, column: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(
            f"the Bloom filter of column {column!r} in row group {group} is damaged, or of a "
            f"newer kind: {error}"
        ) from None


@contextlib.contextmanager
def _footer_errors(arrow_error: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (arrow_error, OSError, ValueError) as error:  # pyarrow reports bad Thrift as OSError
        raise FormatError(f"the Parquet footer is damaged: {error}") from error
