"""Reads Parquet in blocks, through pyarrow."""

import io
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bloomx._cli.blocks import Block, Cells, TextCells
from bloomx._cli.layout import INT, TEXT, Layout, find_columns, list_columns, missing_columns
from bloomx._cli.messages import CommandError
from bloomx._extras import require
from bloomx._hashing import hash_keys
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column
from bloomx._types import Mask

pa = require("pyarrow", "arrow")
pq = require("pyarrow.parquet", "arrow")

_BLOCK_ROWS = 1 << 16
_BLOCK_BYTES = 16 << 20


class ArrowCells(Cells):
    """An Arrow array, whose values are the keys that they would be in Python."""

    def __init__(self, array: Any) -> None:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_null(array.type):
            array = array.cast(pa.string())
        storage = getattr(array.type, "storage_type", array.type)
        self._is_string = str(storage) in ("string", "large_string", "string_view")
        is_bytes = "binary" in str(storage)
        self.natural_type = TEXT if self._is_string or is_bytes else INT
        self._array = array

    def keys(self, key_type: str) -> Column:
        if key_type != self.natural_type or not len(self._array):
            return self._as_text.keys(key_type)
        (column,) = open_batch(self._array)
        return column

    def blank_readings(self) -> list[Column]:
        return self._as_text.blank_readings()

    def texts(self) -> list[str]:
        return self._as_text.texts()

    def first_padded(self) -> int | None:
        return self._as_text.first_padded() if self._is_string else None

    def trimmed(self) -> Cells:
        return self._as_text.trimmed() if self._is_string else self

    @cached_property
    def _as_text(self) -> TextCells:
        array = getattr(self._array, "storage", self._array)
        if self.natural_type != TEXT:
            try:
                array = _written_out(array)
            except pa.ArrowException as error:
                raise ValueError(f"values of type {array.type} have no text: {error}") from error
        array = array.cast(pa.binary()).fill_null(b"")
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.uint32, len(array) + 1, 4 * array.offset)
        return TextCells(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:])


def _written_out(array: Any) -> Any:
    """Numbers and times as strings. A whole float is written like the integer that it equals."""
    if not pa.types.is_floating(array.type):
        return array.cast(pa.string())
    compute = require("pyarrow.compute", "arrow")
    array = array.cast(pa.float64())
    whole = compute.and_(
        compute.equal(compute.floor(array), array), compute.less(compute.abs(array), 2.0**63)
    )
    digits = compute.if_else(whole, array, 0.0).cast(pa.int64(), safe=False).cast(pa.string())
    others = compute.if_else(compute.is_nan(array), None, array).cast(pa.string())
    return compute.if_else(whole, digits, others)


def _needs_text(array: Any) -> bool:
    if pa.types.is_time(array.type) or pa.types.is_decimal(array.type):
        try:
            hash_keys(array)
        except TypeError:
            return True
    return False


def _without_views(array: Any) -> Any:
    """pyarrow can neither filter nor print the view types."""
    plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(
        str(array.type)
    )
    return array if plain is None else array.cast(plain)


def _printable(array: Any) -> Any:
    extension = getattr(array.type, "extension_name", None)
    if extension == "arrow.uuid":
        values = array.storage.to_pylist()
        return pa.array([value and str(uuid.UUID(bytes=value)) for value in values], pa.string())
    return _without_views(array.storage if extension == "arrow.json" else array)


class ParquetBlock(Block):
    def __init__(
        self, source: str, batch: Any, names: list[str], layout: Layout, first_row: int
    ) -> None:
        cells = [ArrowCells(batch.column(name)) for name in names]
        super().__init__(source, batch.num_rows, cells, layout)
        self.batch, self._first_row = batch, first_row
        for name, key_type in zip(names, self.types, strict=True):
            if key_type != TEXT and _needs_text(batch.column(name)):
                raise CommandError(
                    f"{source}: column {name!r} has times of day or decimals with a fraction, "
                    "which are keys only as text: pass --type text"
                )

    def place(self, row: int) -> str:
        return f"{self.source}, row {self._first_row + row}"

    def header(self) -> bytes:
        return self._as_csv(self.batch.slice(0, 0), header=True)

    def select(self, mask: Mask) -> bytes:
        return self._as_csv(self.rows(mask), header=False)

    def rows(self, mask: Mask) -> Any:
        """The rows where the mask is true, as a record batch."""
        columns = [_without_views(column).filter(mask) for column in self.batch.columns]
        return pa.RecordBatch.from_arrays(columns, schema=self.batch.schema)

    def _as_csv(self, batch: Any, header: bool) -> bytes:
        csv = require("pyarrow.csv", "arrow")
        text = io.BytesIO()
        try:
            printable = pa.record_batch(list(map(_printable, batch.columns)), batch.schema.names)
            csv.write_csv(printable, text, csv.WriteOptions(include_header=header))
        except pa.ArrowException as error:
            raise CommandError(
                f"the rows of {self.source} cannot be printed as CSV ({error}): "
                "pass --output with a name that ends in .parquet"
            ) from error
        return text.getvalue()


def read_parquet(
    source: str, file: io.BufferedIOBase, layout: Layout, whole_rows: bool
) -> Iterator[tuple[ParquetBlock, float]]:
    """Each block, with the share of the file that is done after it."""
    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema, metadata = parquet.schema_arrow, parquet.metadata
        names = _key_columns(source, schema, layout)
        if metadata.num_rows == 0:
            yield ParquetBlock(source, pa.RecordBatch.from_pylist([], schema), names, layout, 1), 1
            return
        size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        rows = min(max(_BLOCK_BYTES * metadata.num_rows // max(size, 1), 1), _BLOCK_ROWS)
        columns = None if whole_rows else list(dict.fromkeys(names))
        done = 0
        for batch in parquet.iter_batches(rows, columns=columns, use_threads=False):
            block = ParquetBlock(source, batch, names, layout, done + 1)
            done += len(block)
            yield block, done / metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise CommandError(f"{source} cannot be read as Parquet: {error}") from error


def _key_columns(source: str, schema: Any, layout: Layout) -> list[str]:
    if not layout.columns:
        raise CommandError(
            f"{source} is a Parquet file: choose a --column from {list_columns(schema.names)}"
        )
    places = find_columns(layout.columns, schema.names, source)
    if places is None:
        raise CommandError(missing_columns(layout.columns, schema.names, source))
    fields = [schema.field(place) for place in places]
    for field in fields:
        if pa.types.is_nested(field.type):
            raise CommandError(f"{source}: column {field.name!r} is a {field.type}, not a key")
    return [field.name for field in fields]
