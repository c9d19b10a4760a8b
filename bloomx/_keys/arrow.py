"""Reads any object that has the Arrow PyCapsule interface."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bloomx._keys.arrow_data import Array, Field, Stream, import_array, import_field
from bloomx._keys.arrow_types import decoder
from bloomx._keys.columns import Column


class Export(NamedTuple):
    """One pass over Arrow data."""

    field: Field
    chunks: Iterable[Array]
    length: int = -1  # while unknown

    def columns(self) -> Iterator[Column]:
        with contextlib.closing(self):
            decode = decoder(self.field)
            yield from (decode(chunk) for chunk in self.chunks if chunk.length)

    def close(self) -> None:
        """Left to a traceback, an open stream would keep a DuckDB connection busy."""
        if isinstance(self.chunks, Stream):
            self.chunks.close()


def export(data: Any) -> Export | None:
    """The type and the chunks of ``data``, or None if it does not have the interface."""
    if hasattr(data, "__arrow_c_array__"):
        field, array = _export_array(data)
        return Export(field, [array], array.length)
    if not hasattr(data, "__arrow_c_stream__"):
        return None
    pyarrow = sys.modules.get("pyarrow.lib")
    if pyarrow and isinstance(data, pyarrow.RecordBatchReader):
        field = import_field(data.schema.__arrow_c_schema__())
        return Export(field, _batches(data, field))
    # Others may have to run a whole query to tell their length.
    is_sized = pyarrow and isinstance(data, pyarrow.ChunkedArray | pyarrow.Table)
    stream = Stream(data.__arrow_c_stream__())
    return Export(stream.field, stream, len(data) if is_sized else -1)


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
