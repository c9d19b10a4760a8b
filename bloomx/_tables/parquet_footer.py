"""A Parquet footer, read without pyarrow, which aborts the process on some damaged ones."""

import io
import os
from typing import Any, NamedTuple

import numpy as np

from bloomx._errors import FormatError
from bloomx._tables.thrift import read_struct
from bloomx._types import Section

MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # the footer's length, and the magic
_READ_BYTES = 1 << 18

# Field ids, by struct.
ROW_GROUPS = 4  # FileMetaData
COLUMNS = 1  # RowGroup
META_DATA = 3  # ColumnChunk
_CODEC, FILTER_OFFSET, FILTER_LENGTH = 4, 14, 15  # ColumnMetaData


class Storage(NamedTuple):
    """How a column is stored."""

    codec: int
    filter_bytes: int | None  # of its largest filter; 0 if the footer does not say


def read_storage(file: Any) -> list[Storage]:
    """For each leaf column, unless there are no row groups."""
    wanted = {META_DATA: {_CODEC: "i32", FILTER_OFFSET: "i64", FILTER_LENGTH: "i32"}}
    shape = {ROW_GROUPS: (None, {COLUMNS: (None, wanted)})}
    groups = read_struct(read_tail(file)[0], shape)[0].get(ROW_GROUPS) or []
    found = []
    for chunks in zip(*((group or {}).get(COLUMNS) or [] for group in groups), strict=False):
        metas = [(chunk or {}).get(META_DATA) or {} for chunk in chunks]
        sizes = [meta.get(FILTER_LENGTH) or 0 for meta in metas if meta.get(FILTER_OFFSET)]
        found.append(Storage(metas[0].get(_CODEC) or 0, max(0, *sizes) if sizes else None))
    return found


def read_tail(file: io.BufferedIOBase) -> tuple[bytes, int]:
    """The footer with the trailer after it, and where it starts."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(max(file_size - _TRAILER_BYTES, 0))
    trailer = file.read(_TRAILER_BYTES)
    start = file_size - _TRAILER_BYTES - int.from_bytes(trailer[:4], "little")
    if trailer[4:] != MAGIC or start < len(MAGIC):
        raise FormatError("not a Parquet file, or one that is cut short or has an encrypted footer")
    tail = np.empty(file_size - start, np.uint8)
    read_into(tail, file, start)
    return tail.tobytes(), start


def read_into(memory: Section, file: io.BufferedIOBase, start: int) -> None:
    file.seek(start)
    filled = 0
    while filled < len(memory):
        piece = file.read(min(len(memory) - filled, _READ_BYTES))
        if not piece:
            raise FormatError("the file was cut short while it was read")
        memory[filled : filled + len(piece)] = np.frombuffer(piece, np.uint8)
        filled += len(piece)
