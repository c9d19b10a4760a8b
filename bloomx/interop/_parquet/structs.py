"""The Thrift structures that tell where a Parquet Bloom filter lies and how large it is."""

from typing import Any, NamedTuple

from bloomx._errors import FormatError
from bloomx._tables.parquet_footer import (
    COLUMNS,
    FILTER_LENGTH,
    FILTER_OFFSET,
    META_DATA,
    ROW_GROUPS,
)
from bloomx._tables.thrift import read_struct

# Known headers take under 20 bytes. The rest is room for fields that the format may gain.
MAX_HEADER_BYTES = 1024

# Field ids, by struct.
_FILE_PATH, _CRYPTO_METADATA = 1, 8  # ColumnChunk
_STATISTICS = 12  # ColumnMetaData
_BOUNDS = {1, 2, 5, 6}  # Statistics: the old and the new maximum and minimum
_NUM_BYTES, _CHOICES = 1, {2: "algorithm", 3: "hash", 4: "compression"}  # BloomFilterHeader

_CHUNK_SHAPE = {
    _FILE_PATH: "binary",
    META_DATA: {_STATISTICS: {}, FILTER_OFFSET: "i64", FILTER_LENGTH: "i32"},
}
# Each choice is a union, of which the format defines only member 1.
_HEADER_SHAPE: dict[int, Any] = {_NUM_BYTES: "i32", **{field: {1: {}} for field in _CHOICES}}


class FilterSpan(NamedTuple):
    """What the footer says of one filter."""

    offset: int
    length: int | None
    surely_has_values: bool


def find_spans(footer: bytes, column_index: int) -> list[FilterSpan | None]:
    """For each row group, the span of a column's filter, if it has one that can be read.

    pyarrow has these numbers too, but ``RowGroupMetaData.column`` aborts the whole process on
    some damaged footers.
    """
    shape = {ROW_GROUPS: (None, {COLUMNS: (column_index, _CHUNK_SHAPE)})}
    groups = read_struct(footer, shape)[0].get(ROW_GROUPS) or []
    return [_span((group or {}).get(COLUMNS)) for group in groups]


def _span(chunk: dict[int, Any] | None) -> FilterSpan | None:
    if chunk is None:
        raise FormatError("a row group lacks the column")
    meta = chunk.get(META_DATA) or {}
    # A summary file's offsets point into the files that it names.
    if meta.get(FILTER_OFFSET) is None or chunk.get(_FILE_PATH) or _CRYPTO_METADATA in chunk:
        return None
    has_bounds = not _BOUNDS.isdisjoint(meta.get(_STATISTICS) or ())
    return FilterSpan(meta[FILTER_OFFSET], meta.get(FILTER_LENGTH), has_bounds)


def parse_header(data: bytes) -> tuple[int, int]:
    """The bytes in the filter header that starts ``data``, and in the blocks that follow it."""
    fields, header_size = read_struct(data, _HEADER_SHAPE)
    for field, name in _CHOICES.items():
        union = fields.get(field) or {}
        if len(union) != 1 or union.get(1) is None:
            raise FormatError(f"its {name} is missing or unknown")
    size = fields.get(_NUM_BYTES) or 0
    if not 0 < size < 2**31:
        raise FormatError(f"its size, {size:,} bytes, is impossible")
    return header_size, size
