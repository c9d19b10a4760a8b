"""Reads Parquet in blocks, through pyarrow."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.evaluator import hash_keys
from bloomx._extras import require
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column
from bloomx._keys.part_types import (
    BYTES,
    DURATION,
    FLOATS,
    INTEGER,
    TEXT,
    TIME,
    UUID,
    may_equal,
    type_name,
    type_of_column,
)
from bloomx._lines import join_lines
from bloomx._tables.arrow_paths import Reached, joined_strings, read_path
from bloomx._tables.arrow_text import uuid_texts, written_out
from bloomx._tables.blocks import Block
from bloomx._tables.cells import Cells, TextCells
from bloomx._tables.columns import list_columns
from bloomx._tables.layout import Layout
from bloomx._tables.parquet_file import ParquetFile, naming_errors, pa
from bloomx._tables.parquet_paths import ColumnPath, find_path
from bloomx._types import Mask


class ArrowCells(Cells):
    """An Arrow array, whose values are the keys that they would be in Python.

    A time that ``is_far`` came as INT96 but is held in microseconds.
    """

    def __init__(self, array: Any, is_far: bool) -> None:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if pa.types.is_null(array.type):
            array = array.cast(pa.string())
        self._type = type_of_column(array.type)
        self._is_string = self._type == TEXT
        self.own_type = 0 if array.null_count == len(array) else self._type
        self._array, self._is_far = array, is_far

    def keys(self) -> Column:
        (column,) = open_batch(self._array)
        return column

    def as_text(self) -> TextCells:
        return self._text

    def strings(self) -> TextCells | None:
        return self._text if self._is_string else None

    def blanks(self) -> Mask:
        if self._type in (TEXT, BYTES):
            return self._text.blanks()
        array = getattr(self._array, "storage", self._array)
        return np.asarray(array.is_null(nan_is_null=True))

    def trimmed(self) -> Cells:
        return self._text.without_empty_strings().trimmed() if self._is_string else self

    @cached_property
    def _text(self) -> TextCells:
        array = getattr(self._array, "storage", self._array)
        if self._type == UUID:
            array = uuid_texts(array)
        elif self._type not in (TEXT, BYTES):
            try:
                array = written_out(array)
            except pa.ArrowException as error:
                raise ValueError(f"values of type {array.type} have no text: {error}") from error
        if self._is_far:  # with nine places, as the same time is in a file without far years
            array = require("pyarrow.compute", "arrow").binary_join_element_wise(array, "000", "")
        present = np.asarray(array.is_valid())
        array = array.cast(pa.binary()).fill_null(b"")
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.uint32, len(array) + 1, 4 * array.offset)
        return TextCells(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:], present)


def _needs_text(array: Any) -> bool:
    if pa.types.is_time(array.type) or pa.types.is_decimal(array.type):
        try:
            hash_keys(array)
        except TypeError:
            return True
    return False


def _is_far(file: ParquetFile, path: ColumnPath | None, array: Any) -> bool:
    """Other values may share a struct with such times."""
    if path is None or path.column not in file.far_columns:
        return False
    return bool(pa.types.is_timestamp(array.type) and array.type != path.kind)


class ParquetBlock(Block):
    """It has one of the ``paths`` for each part of the key, or None if the file lacks that."""

    added_fields: Sequence[Any] = ()  # those of the batch that are not the file's

    def __init__(
        self,
        file: ParquetFile,
        batch: Any,
        paths: list[ColumnPath | None],
        layout: Layout,
        first_row: int,
    ) -> None:
        source, keys = file.name, [read_path(batch, path, layout.is_text) for path in paths]
        self._cells = [
            ArrowCells(array, _is_far(file, path, array))
            for path, array in zip(paths, keys, strict=True)
        ]
        super().__init__(source, batch.num_rows, [cells.own_type for cells in self._cells], layout)
        self.file, self.batch, self._first_row, self._paths = file, batch, first_row, paths
        self._names = [path and path.name for path in paths]
        self._kinds = [array.type for array in keys]
        for name, array, own, types in zip(
            self._names, keys, self._own_types, self.types, strict=True
        ):
            if types == own and _needs_text(array):
                raise ValueError(
                    f"{source}: column {name!r} has times of day or decimals with a fraction, "
                    "which are keys only as text: pass --type text"
                )

    def _type_for(self, own: int, wanted: int) -> int:
        """Values that are no text stay as they are, if they can match."""
        if own == UUID and self.layout.is_unrecorded:  # such a file has their bytes, in any case
            return own
        return own if own not in (0, TEXT, BYTES) and may_equal(own, wanted) else wanted or own

    def _forms(self, part: int) -> list[Column]:
        cells, own, types = self.cells[part], self._own_types[part], self.types[part]
        self._require_same_unit(part)
        if 0 < own == types or (
            own == BYTES and may_equal(own, types) and not self._spells_uuids(part)
        ):
            return [cells.keys()]
        if own not in (0, TEXT, BYTES):
            self._require_one_text(part)
        return super()._forms(part)

    def _require_same_unit(self, part: int) -> None:
        """A time is the integer of its nanoseconds, but an integer may count anything."""
        own, held = self._own_types[part], sum(self.layout.recorded_types[part : part + 1])
        times = TIME | DURATION
        if (self.layout.is_exact or self.layout.part_types[part] == "auto") and (
            (own == INTEGER and held & times and not held & (INTEGER | FLOATS))
            or (own & times and held & INTEGER and not held & times)
        ):
            advice = "pass --type int if the integers count nanoseconds"
            raise ValueError(
                f"{self._describe(part)}, but the keys are {type_name(held, plural=True)}: "
                + ("in an exact set, no time equals an integer" if self.layout.is_exact else advice)
            )

    def _describe(self, part: int) -> str:
        return f"{self.source}: column {self._names[part]!r} is of type {self._kinds[part]}"

    def _spells_uuids(self, part: int) -> bool:
        spans = self.cells[part].as_text().spans
        return self.types[part] == UUID and spans.nbytes > 16 * int(
            np.count_nonzero(~self.cells[part].blanks())
        )

    def _require_one_text(self, part: int) -> None:
        """Only a UUID has one usual text. Even 7 may have been written 007."""
        column, types = self._describe(part), self.types[part]
        if not types & (TEXT | BYTES):
            raise ValueError(f"{column}, which never matches {type_name(types)}")
        if self.layout.part_types[part] != "text" and self._own_types[part] != UUID:
            texts = self.cells[part].as_text().spans.texts()
            raise ValueError(
                f"{column}, but the keys are text, which can spell its values in several ways: "
                f"pass --type text if they are written like {max(texts, key=len)!r}"
            )

    def where(self, row: int) -> str:
        return f"{self.source}, row {self._first_row + row}"

    def _read_cells(self) -> list[ArrowCells]:
        return self._cells

    def _read_joined_strings(self) -> list[ArrowCells]:
        return [ArrowCells(joined_strings(self.batch, path), False) for path in self._paths]

    def keeping_lines(self, lines: Mapping[int, Sequence[bool]]) -> "ParquetBlock":
        path = self._paths[0]
        assert path is not None  # or there would be no lines
        reached = Reached(self.batch[path.column], path.steps)
        values = ArrowCells(reached.leaves, False).as_text().spans.values()
        for place, keep in (reached.by_leaf(lines, values) if path.steps else lines).items():
            values[place] = join_lines(values[place].split(b"\n"), keep, b"\r", b"\n")
        block, columns = copy.copy(self), self.batch.columns
        columns[self.batch.schema.get_field_index(path.column)] = reached.replaced(
            _stored_like(reached.leaves, values, bool(self._cells[0].strings()))
        )
        block.batch = pa.RecordBatch.from_arrays(columns, schema=self.batch.schema)
        return block

    def with_columns(self, mask: Mask, columns: Mapping[str, NDArray[Any]]) -> "ParquetBlock":
        block = copy.copy(self)
        batch = self.batch.drop_columns([one for one in columns if one in self.batch.schema.names])
        for name, numbers in columns.items():
            batch = batch.append_column(name, pa.array(numbers, mask=~(numbers >= 0)))
        block.batch, block.added_fields = batch, list(map(batch.schema.field, columns))
        return block


def _stored_like(stored: Any, values: list[bytes], is_string: bool) -> Any:
    """With its type and its nulls."""
    texts = pa.array(values, pa.large_binary(), mask=np.asarray(stored.is_null()))
    if is_string:
        texts = texts.view(pa.large_string())
    if pa.types.is_dictionary(stored.type):
        texts = texts.cast(stored.type.value_type).dictionary_encode()
    return texts.cast(stored.type)


def read_parquet(
    file: ParquetFile, layout: Layout, whole_rows: bool
) -> Iterator[tuple[ParquetBlock, float]]:
    """Each block, with the share of the file that is done after it."""
    if not layout.columns:
        raise ValueError(
            f"{file.name} is a Parquet file: choose a --column from {list_columns(file.names)}"
        )
    paths, done = [find_path(file, field) for field in layout.columns], 0
    columns = list(dict.fromkeys(path.column for path in paths if path))
    with naming_errors(file.name):
        for path in filter(None, paths):
            path.require_readable(layout.is_text)
        for batch in file.batches(None if whole_rows else columns):
            block = ParquetBlock(file, batch, paths, layout, done + 1)
            done += len(block)
            yield block, done / max(sum(file.group_rows), done) if done else 1
