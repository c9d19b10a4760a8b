"""The Thrift structures that tell where a Parquet Bloom filter lies and how large it is."""

from typing import Any, NamedTuple

from bloomx._errors import FormatError
from bloomx.interop._thrift import read_struct

# Known headers take under 20 bytes. The rest is room for fields that the format may gain.
MAX_HEADER_BYTES = 1024

# Field ids, by struct.
_ROW_GROUPS = 4  # FileMetaData
_COLUMNS = 1  # RowGroup
_FILE_PATH, _META_DATA, _CRYPTO_METADATA = 1, 3, 8  # ColumnChunk
_CODEC, _STATISTICS, _FILTER_OFFSET, _FILTER_LENGTH = 4, 12, 14, 15  # ColumnMetaData
_BOUNDS = {1, 2, 5, 6}  # Statistics: the old and the new maximum and minimum
_NUM_BYTES, _CHOICES = 1, {2: "algorithm", 3: "hash", 4: "compression"}  # BloomFilterHeader

_CHUNK_SHAPE = {
    _FILE_PATH: "binary",
    _META_DATA: {_STATISTICS: {}, _FILTER_OFFSET: "i64", _FILTER_LENGTH: "i32"},
}
# Each choice is a union, of which the format defines only member 1.
_HEADER_SHAPE: dict[int, Any] = {_NUM_BYTES: "i32", **{field: {1: {}} for field in _CHOICES}}


class Place(NamedTuple):
    """What the footer says of one filter."""

    offset: int
    length: int | None
    surely_has_values: bool


def find_places(footer: bytes, column_index: int) -> list[Place | None]:
    """For each row group, the place of a column's filter, if it has one that can be read.

    pyarrow has these numbers too, but ``RowGroupMetaData.column`` aborts the whole process on
    some damaged footers.
    """
    shape = {_ROW_GROUPS: (None, {_COLUMNS: (column_index, _CHUNK_SHAPE)})}
    groups = read_struct(footer, shape)[0].get(_ROW_GROUPS) or []
    return [_place((group or {}).get(_COLUMNS)) for group in groups]


class Storage(NamedTuple):
    """How a column is stored."""

    codec: int
    filter_bytes: int | None  # of its largest filter; 0 if the footer does not say


def find_storage(footer: bytes) -> list[Storage]:
    """For each leaf column, unless there are no row groups."""
    wanted = {_META_DATA: {_CODEC: "i32", _FILTER_OFFSET: "i64", _FILTER_LENGTH: "i32"}}
    shape = {_ROW_GROUPS: (None, {_COLUMNS: (None, wanted)})}
    groups = read_struct(footer, shape)[0].get(_ROW_GROUPS) or []
    found = []
    for chunks in zip(*((group or {}).get(_COLUMNS) or [] for group in groups), strict=False):
        metas = [(chunk or {}).get(_META_DATA) or {} for chunk in chunks]
        sizes = [meta.get(_FILTER_LENGTH) or 0 for meta in metas if meta.get(_FILTER_OFFSET)]
        found.append(Storage(metas[0].get(_CODEC) or 0, max(0, *sizes) if sizes else None))
    return found


def _place(chunk: dict[int, Any] | None) -> Place | None:
    if chunk is None:
        raise FormatError("a row group lacks the column")
    meta = chunk.get(_META_DATA) or {}
    # A summary file's offsets point into the files that it names.
    if meta.get(_FILTER_OFFSET) is None or chunk.get(_FILE_PATH) or _CRYPTO_METADATA in chunk:
        return None
    has_bounds = not _BOUNDS.isdisjoint(meta.get(_STATISTICS) or ())
    return Place(meta[_FILTER_OFFSET], meta.get(_FILTER_LENGTH), has_bounds)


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
