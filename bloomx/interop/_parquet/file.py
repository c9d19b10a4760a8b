"""Reads and checks the Bloom filters of one column of a Parquet file."""

import contextlib
import io
from collections.abc import Iterator

from bloomx._errors import FormatError
from bloomx._extras import require
from bloomx._memory import allocate
from bloomx._tables.parquet_footer import MAGIC, read_into, read_tail
from bloomx._types import Section
from bloomx.interop._parquet.columns import ColumnForm, column_form, find_column
from bloomx.interop._parquet.kernel import BLOCK_BYTES, is_sound
from bloomx.interop._parquet.structs import (
    MAX_HEADER_BYTES,
    FilterSpan,
    find_spans,
    parse_header,
)

_SAMPLE_BYTES = 1024


def read_filters(file: io.BufferedIOBase, column: str) -> tuple[ColumnForm, list[Section | None]]:
    """The column's form, and for each row group the blocks of its filter if it has one."""
    tail, data_end = read_tail(file)
    form, spans = _parse_footer(tail, column)
    extents = []
    for group, span in enumerate(spans):
        if span is not None:
            with _naming(group, column):
                start, size = _read_header(file, span, data_end)
            # parquet-java can write part of a block, which readers do not agree on how to probe.
            if size % BLOCK_BYTES == 0:
                extents.append((group, span, start, size))
    total = sum(size for *_, size in extents)
    if total > data_end:
        raise FormatError(f"the Bloom filters of column {column!r} overlap")
    memory = allocate(total)
    filters: list[Section | None] = [None] * len(spans)
    for group, span, start, size in extents:
        blocks, memory = memory[:size], memory[size:]
        with _naming(group, column):
            read_into(blocks, file, start)
            _check_blocks(blocks, span)
        filters[group] = blocks
    return form, filters


def _parse_footer(tail: bytes, column: str) -> tuple[ColumnForm, list[FilterSpan | None]]:
    arrow, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")
    limit = min(len(tail), 2**31 - 1)  # no honest count in the footer is larger
    with _footer_errors(arrow.ArrowException):
        parsed = parquet.ParquetFile(
            arrow.BufferReader(MAGIC + tail),
            thrift_string_size_limit=limit,
            thrift_container_size_limit=limit,
        )
        paths = [leaf.path for leaf in parsed.schema]
    index = find_column(paths, column)
    with _footer_errors(arrow.ArrowException):
        spans = find_spans(tail, index)
        if len(spans) != parsed.num_row_groups:
            raise FormatError("its list of row groups is malformed")
        return column_form(parsed, index), spans


def _read_header(file: io.BufferedIOBase, span: FilterSpan, data_end: int) -> tuple[int, int]:
    """Where a filter's blocks start, and their size."""
    if not len(MAGIC) <= span.offset < data_end:
        raise FormatError(f"its offset, {span.offset:,}, is outside the file's data")
    file.seek(span.offset)
    header_size, size = parse_header(file.read(min(MAX_HEADER_BYTES, data_end - span.offset)))
    length = header_size + size
    if span.length not in (None, length):
        raise FormatError(f"it has {length:,} bytes, but the footer says {span.length:,}")
    if span.offset + length > data_end:
        raise FormatError("it runs past the end of the file's data")
    return span.offset + header_size, size


def _check_blocks(blocks: Section, span: FilterSpan) -> None:
    """Parquet keeps no checksum of a filter, but stretches of zeros can often be told."""
    if not is_sound(blocks):
        raise FormatError("it has a block that no inserts could have made")
    if span.surely_has_values and not blocks[:_SAMPLE_BYTES].any() and not blocks.any():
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
