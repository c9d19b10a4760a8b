"""Reads Parquet in blocks, through pyarrow."""

import contextlib
import copy
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bloomx._cli.inputs.blocks import Block, Printed, join_lines
from bloomx._cli.inputs.cells import Cells, TextCells
from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.layout import (
    JSON_SUFFIXES,
    Layout,
    find_columns,
    list_columns,
    missing_columns,
)
from bloomx._cli.messages import CommandError
from bloomx._engine.evaluator import hash_keys
from bloomx._errors import FormatError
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
from bloomx._types import Mask
from bloomx.interop._parquet_batches import ParquetFile

pa = require("pyarrow", "arrow")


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
            array = _uuid_texts(array)
        elif self._type not in (TEXT, BYTES):
            try:
                array = _written_out(array)
            except pa.ArrowException as error:
                raise ValueError(f"values of type {array.type} have no text: {error}") from error
        if self._is_far:  # with nine places, as the same time is in a file without far years
            array = require("pyarrow.compute", "arrow").binary_join_element_wise(array, "000", "")
        present = np.asarray(array.is_valid())
        array = array.cast(pa.binary()).fill_null(b"")
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.uint32, len(array) + 1, 4 * array.offset)
        return TextCells(np.frombuffer(data or b"", np.uint8), bounds[:-1], bounds[1:], present)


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


def _uuid_texts(storage: Any) -> Any:
    start = 16 * storage.offset
    data = memoryview(storage.buffers()[1] or b"")[start : start + 16 * len(storage)]
    digits = np.frombuffer(data.hex().encode(), np.uint8).reshape(-1, 32)
    texts = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).view("S36").ravel()
    return pa.array(texts, pa.binary(), mask=np.asarray(storage.is_null())).cast(pa.string())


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


def chosen_rows(batch: Any, mask: Mask) -> Any:
    columns = [_filtered(column, mask) for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _filtered(array: Any, mask: Mask) -> Any:
    try:
        return _without_views(array).filter(mask)
    except pa.ArrowNotImplementedError:  # views within lists or structs
        runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        return pa.concat_arrays([array[:0], *(array[start:end] for start, end in runs.tolist())])


def _printable(array: Any) -> Any:
    extension = getattr(array.type, "extension_name", None)
    if extension == "arrow.uuid":
        return _uuid_texts(array.storage)
    return _without_views(array.storage if extension == "arrow.json" else array)


class ParquetBlock(Block):
    def __init__(
        self, file: ParquetFile, batch: Any, names: list[str], layout: Layout, first_row: int
    ) -> None:
        source = file.name
        self._cells = [ArrowCells(batch.column(name), name in file.far_columns) for name in names]
        super().__init__(source, batch.num_rows, [cells.own_type for cells in self._cells], layout)
        self.file, self.batch, self._first_row, self._names = file, batch, first_row, names
        for name, own, types in zip(names, self._own_types, self.types, strict=True):
            if types == own and _needs_text(batch.column(name)):
                raise CommandError(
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
        if self.layout.part_types[part] == "auto" and (
            (own == INTEGER and held & times and not held & (INTEGER | FLOATS))
            or (own & times and held & INTEGER and not held & times)
        ):
            raise CommandError(
                f"{self._describe(part)}, but the keys are {type_name(held, plural=True)}: pass "
                "--type int if the integers count nanoseconds"
            )

    def _describe(self, part: int) -> str:
        name = self._names[part]
        return f"{self.source}: column {name!r} is of type {self.batch[name].type}"

    def _spells_uuids(self, part: int) -> bool:
        spans = self.cells[part].as_text().spans
        return self.types[part] == UUID and spans.nbytes > 16 * int(
            np.count_nonzero(~self.cells[part].blanks())
        )

    def _require_one_text(self, part: int) -> None:
        """Only a UUID has one usual text. Even 7 may have been written 007."""
        column, types = self._describe(part), self.types[part]
        if not types & (TEXT | BYTES):
            raise CommandError(f"{column}, which never matches {type_name(types)}")
        if self.layout.part_types[part] != "text" and self._own_types[part] != UUID:
            texts = self.cells[part].as_text().spans.texts()
            raise CommandError(
                f"{column}, but the keys are text, which can spell its values in several ways: "
                f"pass --type text if they are written like {max(texts, key=len)!r}"
            )

    def place(self, row: int) -> str:
        return f"{self.source}, row {self._first_row + row}"

    def _read_cells(self) -> list[ArrowCells]:
        return self._cells

    def keeping_lines(self, lines: Mapping[int, Sequence[bool]]) -> "ParquetBlock":
        values, stored = self._cells[0].as_text().spans.values(), self.batch[self._names[0]]
        for row, keep in lines.items():
            values[row] = join_lines(values[row].split(b"\n"), keep, b"\r", b"\n")
        is_null = np.asarray(stored.is_null())
        texts = pa.array(values, pa.large_binary(), mask=is_null)
        if self._cells[0].strings():
            texts = texts.view(pa.large_string())
        if pa.types.is_dictionary(stored.type):
            texts = texts.cast(stored.type.value_type).dictionary_encode()
        block, columns = copy.copy(self), self.batch.columns
        columns[self.batch.schema.get_field_index(self._names[0])] = texts.cast(stored.type)
        block.batch = pa.RecordBatch.from_arrays(columns, schema=self.batch.schema)
        return block

    def printed(self, mask: Mask, output: str, with_notes: bool) -> Printed:
        if format_suffix(output) in JSON_SUFFIXES:
            raise CommandError(f"{self.source} is Parquet, so its rows cannot be written as JSON")
        delimiter = "\t" if format_suffix(output) in (".tsv", ".tab") else ","
        header = self._as_csv(self.batch.slice(0, 0), delimiter, header=True)
        return Printed(
            b"", header, self._as_csv(chosen_rows(self.batch, mask), delimiter, header=False)
        )

    def _as_csv(self, batch: Any, delimiter: str, header: bool) -> bytes:
        csv = require("pyarrow.csv", "arrow")
        text = io.BytesIO()
        try:
            printable = pa.record_batch(list(map(_printable, batch.columns)), batch.schema.names)
            csv.write_csv(
                printable, text, csv.WriteOptions(include_header=header, delimiter=delimiter)
            )
        except pa.ArrowException as error:
            raise CommandError(
                f"the rows of {self.source} cannot be printed as CSV ({error}): "
                "pass --output with a name that ends in .parquet"
            ) from error
        return text.getvalue()


@contextlib.contextmanager
def naming_errors(source: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, FormatError) as error:
        raise CommandError(f"{source} cannot be read as Parquet: {error}") from error


def open_parquet(
    source: str, file: io.BufferedIOBase, partition: Mapping[str, str | None], with_index: bool
) -> ParquetFile:
    with naming_errors(source):
        return ParquetFile(source, file, partition, with_index)


def read_parquet(
    file: ParquetFile, layout: Layout, whole_rows: bool
) -> Iterator[tuple[ParquetBlock, float]]:
    """Each block, with the share of the file that is done after it."""
    names, done = _key_columns(file, layout), 0
    with naming_errors(file.name):
        for batch in file.batches(None if whole_rows else list(dict.fromkeys(names))):
            for field in map(batch.schema.field, names):
                if pa.types.is_nested(field.type):
                    raise CommandError(
                        f"{file.name}: column {field.name!r} is a {field.type}, not a key"
                    )
            block = ParquetBlock(file, batch, names, layout, done + 1)
            done += len(block)
            yield block, done / max(sum(file.group_rows), done) if done else 1


def _key_columns(file: ParquetFile, layout: Layout) -> list[str]:
    # A corpus has its text under the same name in either format.
    wanted = layout.columns or (layout.fields or ("text",) if layout.is_prose else ())
    places = find_columns(wanted, file.names, file.name)
    if (not places and not layout.part_names) or not wanted:
        raise CommandError(
            f"{file.name} is a Parquet file: choose a --column from {list_columns(file.names)}"
        )
    if places is None:
        raise CommandError(missing_columns(wanted, file.names, file.name))
    return [file.names[place] for place in places]
