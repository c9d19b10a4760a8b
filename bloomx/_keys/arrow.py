"""Reads any object that has the Arrow PyCapsule interface."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bloomx._keys.arrow_data import Array, ChunkReader, Field, Stream, import_array, import_field
from bloomx._keys.arrow_types import decoder
from bloomx._keys.columns import Reader
from bloomx._keys.libraries import is_from

_SHOW_ALL_COLUMNS = ("nanoarrow", "arro3")
_PYARROW_UNITS = "n"  # in which its values have pandas' types


class Export(NamedTuple):
    """One pass over Arrow data."""

    field: Field
    chunks: Iterable[Array]
    length: int = -1  # while unknown

    def columns(self) -> Reader:
        return ChunkReader(decoder, self.field, _PYARROW_UNITS, self.chunks, self.length)

    def close(self) -> None:
        """Left to a traceback, an open stream would keep a DuckDB connection busy."""
        if isinstance(self.chunks, Stream):
            self.chunks.close()


def read_stream(data: Any, length: int, pandas_units: str, name: str = "") -> Reader:
    """For what is known to export a stream. ``name`` is for errors."""
    stream = Stream(data.__arrow_c_stream__())
    field = _named(stream.field, name) if name else stream.field
    return ChunkReader(decoder, field, pandas_units, stream, length)


@functools.lru_cache(maxsize=64)
def _named(field: Field, name: str) -> Field:
    return field._replace(name=name)


def open_array(data: Any) -> Reader:
    """For pyarrow's arrays and record batches."""
    field, array = _export_array(data)
    return ChunkReader(decoder, field, _PYARROW_UNITS, [array], array.length)


def open_chunks(data: Any) -> Reader:
    """For pyarrow's chunked arrays and tables."""
    return read_stream(data, len(data), _PYARROW_UNITS)


def export(data: Any) -> Export | None:
    """The type and the chunks of ``data``, or None if it does not have the interface."""
    # What offers both ways may be in several chunks, and then fails to give one array.
    if not hasattr(data, "__arrow_c_stream__") or is_from("pyarrow", data, "RecordBatch"):
        if not hasattr(data, "__arrow_c_array__"):
            return None
        field, array = _export_array(data)
        return Export(field, [array], array.length)
    if is_from("pyarrow", data, "RecordBatchReader"):
        field = import_field(data.schema.__arrow_c_schema__())
        return Export(field, _batches(data, field))
    stream = Stream(data.__arrow_c_stream__())
    if is_from("pyarrow", data, "ChunkedArray", "Table"):
        return Export(stream.field, stream, len(data))
    _refuse_hidden_index(data, stream.field, stream.metadata)
    return Export(stream.field, stream)  # it may have to run a whole query to tell its length


def _refuse_hidden_index(data: object, field: Field, metadata: dict[str, str]) -> None:
    """A wrapper that exports a pandas frame adds its index, which the caller does not see."""
    if "pandas" not in metadata or str(type(data).__module__).startswith(_SHOW_ALL_COLUMNS):
        return
    import json

    for index in json.loads(metadata["pandas"]).get("index_columns", ()):
        if any(child.name == index for child in field.children):
            raise TypeError(
                f"this {type(data).__name__} exports a pandas index as the column {index!r}: "
                "pass the pandas frame itself, or a pyarrow table of just the key's columns"
            )


def _export_array(data: Any) -> tuple[Field, Array]:
    schema, array = data.__arrow_c_array__()
    return import_field(schema), import_array(array)


def _batches(reader: Any, field: Field) -> Iterator[Array]:
    # The C stream would flatten the reader's exceptions, Ctrl-C among them, into a message.
    for batch in reader:
        found, array = _export_array(batch)
        if found != field:
            raise ValueError("a batch of the Arrow stream differs from the stream's schema")
        yield array
