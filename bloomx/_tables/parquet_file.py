"""A Parquet file as record batches that hold its true values."""

import contextlib
import copy
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from bloomx._errors import FormatError
from bloomx._extras import require
from bloomx._tables.columns import find_column, missing_columns

pa = require("pyarrow", "arrow")
pq = require("pyarrow.parquet", "arrow")

_BLOCK_ROWS = 1 << 16
_BLOCK_BYTES = 16 << 20

_Found = TypeVar("_Found")


class ParquetFile:
    """``partition`` has the columns that are in its path instead of in the file.

    pandas keeps an evenly spaced index only as a note, which holds for no subset of the rows.
    ``with_index`` makes a column of it, if it has a name.

    An INT96 time has nanoseconds and any year, but Arrow's times have one or the other, and
    pyarrow wraps a far year around silently. So each such column is first read through, and then
    taken in nanoseconds if they reach, or else in microseconds.
    """

    _FINE_UNIT = "ns"
    uses_threads = False  # pyarrow's, one for each column

    def __init__(
        self,
        name: str,
        file: Any,
        partition: Mapping[str, str | None],
        with_index: bool,
    ) -> None:
        self.name, self.file = name, file
        with naming_errors(name):
            self._read_footer(partition, with_index)

    def _read_footer(self, partition: Mapping[str, str | None], with_index: bool) -> None:
        self.metadata: Any = None
        self.group_rows: list[int] = []
        self._fine = self._coarse = self._open(self._FINE_UNIT)
        self.metadata = self._fine.metadata
        self._int96 = {leaf.path for leaf in self._fine.schema if leaf.physical_type == "INT96"}
        if self._int96:
            self._coarse = self._open("us")
        self._stored = self._fine.schema_arrow
        self.partition = {k: v for k, v in partition.items() if k not in self._stored.names}
        self.names: list[str] = [*self._stored.names, *self.partition]
        self.far_columns: set[str] = set()
        groups = [self.metadata.row_group(i) for i in range(self.metadata.num_row_groups)]
        self.group_rows = [group.num_rows for group in groups]
        self._groups = range(len(groups))
        # Some writers leave the footer's total at 0, so only the row groups' own are relied on.
        self._lost_rows = max(self.metadata.num_rows - sum(self.group_rows), 0)
        self._index = _named_range(self._stored, sum(self.group_rows)) if with_index else None
        size = max(sum(group.total_byte_size for group in groups), 1)
        self._block_rows = min(max(_BLOCK_BYTES * sum(self.group_rows) // size, 1), _BLOCK_ROWS)

    def of_groups(self, groups: range, file: Any) -> Self:
        """Only these row groups, for another thread, which reads them from ``file``."""
        part = copy.copy(self)
        part.file, part._groups, part.far_columns = file, groups, set()
        part.group_rows = self.group_rows[groups.start : groups.stop]
        part._fine = part._open(self._FINE_UNIT)
        part._coarse = part._open("us") if self._int96 else part._fine
        return part

    @property
    def notes(self) -> dict[bytes, bytes]:
        """Such as pandas keeps in a schema."""
        return dict(self._stored.metadata or {})

    def stored_type(self, name: str) -> Any:
        """Unlike :meth:`schema`, it reads nothing, so the unit of a time may be another."""
        return self._stored.field(name).type

    def is_zoned(self, name: str) -> bool:
        """Whether a column of times has instants, and not what some clock showed."""
        return name in self._int96 or bool(getattr(self.stored_type(name), "tz", None))

    def find(self, wanted: str) -> str | None:
        """What this file calls a column, if it has it."""
        at = find_column(wanted, self.names, self.name)
        return None if at is None else self.names[at]

    def key_batches(self, names: Sequence[str | None]) -> Iterator[tuple[Any, list[Any]]]:
        """Each batch with these columns of it. None stands for one of missing values."""
        present = list(dict.fromkeys(name for name in names if name is not None))
        for batch in self.batches(present):
            for field in map(batch.schema.field, present):
                if pa.types.is_nested(field.type):
                    raise TypeError(f"{self.name}: {field.name!r} is a {field.type}, not a key")
            yield batch, [pa.nulls(len(batch)) if one is None else batch[one] for one in names]

    def schema(self, names: list[str] | None = None) -> Any:
        """The types of these columns, or of all."""
        schema = self._stored
        pairs = zip(schema, self._coarse.schema_arrow, strict=True) if self._int96 else ()
        for place, (fine, coarse) in enumerate(pairs):
            is_wanted = names is None or fine.name in names
            if is_wanted and fine.type != coarse.type and self._has_far_years(fine.name):
                self.far_columns.add(fine.name)
                schema = schema.set(place, coarse)
        for name in self.partition:
            schema = schema.append(pa.field(name, pa.string()))
        if self._index:
            schema = _with_index_column(schema, self._index["name"])
        return schema if names is None else pa.schema(map(schema.field, names))

    def batches(self, names: list[str] | None = None, most_rows: int = 0) -> Iterator[Any]:
        """At least one batch, of these columns or of all. ``most_rows`` makes them smaller."""
        schema, rows = self.schema(names), 0
        stored = names and [name for name in names if name not in self.partition]
        far = [name for name in schema.names if name in self.far_columns]
        coarse = self._read(self._coarse, far, most_rows)
        for batch in self._read(self._fine, stored, most_rows):
            columns = dict(zip(far, next(coarse).columns, strict=True)) if far else {}
            for name, value in self.partition.items():
                columns[name] = _repeated(value, len(batch))
            if (index := self._index) and names is None:
                numbers = np.arange(rows, rows + len(batch))
                columns[schema.names[-1]] = pa.array(index["start"] + index["step"] * numbers)
            if columns:
                columns = dict(zip(batch.schema.names, batch.columns, strict=True)) | columns
                batch = pa.record_batch([columns[name] for name in schema.names], schema=schema)
            rows += len(batch)
            yield batch
        self._require_rows(rows)
        if not rows:
            yield no_rows(schema)

    def is_all_null(self, name: str) -> bool:
        batches = () if (own := self.find(name)) is None else self.batches([own])
        return all(batch[0].null_count == len(batch) for batch in batches)

    def _open(self, unit: str) -> Any:
        # Where each read is a request, pyarrow fetches a row group's adjacent columns in one.
        is_ranged = isinstance(self.file, io.RawIOBase) and len(self.group_rows) == 1
        return pq.ParquetFile(
            self.file,
            metadata=self.metadata,
            buffer_size=1 << 20,
            pre_buffer=is_ranged,
            coerce_int96_timestamp_unit=unit,
        )

    def _read(self, parquet: Any, names: list[str] | None, most_rows: int = 0) -> Iterator[Any]:
        if sum(self.group_rows):
            size = min(most_rows or self._block_rows, self._block_rows)
            # pyarrow 24 fails on a batch that has several row groups' nested dictionaries.
            nested = (str(kind) for kind in self._stored.types if kind.num_fields)
            is_apart = any("dictionary<" in kind for kind in nested)
            for groups in [[one] for one in self._groups] if is_apart else [self._groups]:
                yield from parquet.iter_batches(size, groups, names, self.uses_threads)

    def _require_rows(self, rows: int) -> None:
        if rows < (stated := sum(self.group_rows) + self._lost_rows):
            raise FormatError(f"it is damaged: it has {rows:,} of its {stated:,} rows")

    def _has_far_years(self, name: str) -> bool:
        has_far = has_nanoseconds = False
        both = zip(self._read(self._fine, [name]), self._read(self._coarse, [name]), strict=True)
        for fine, coarse in both:
            for nanos, micros in zip(_ticks(fine[0]), _ticks(coarse[0]), strict=True):
                if not np.array_equal(nanos, micros):  # else it is no INT96, and has one unit
                    has_far |= bool((nanos // 1000 != micros).any())
                    has_nanoseconds |= bool((nanos != micros * 1000).any())  # both wrap alike
        if has_far and has_nanoseconds:
            raise ValueError(
                f"{self.name}: column {name!r} has INT96 times with nanoseconds and others outside "
                "the years 1677 to 2262, which no one type holds: write it in microseconds"
            )
        return has_far


def no_rows(schema: Any) -> Any:
    """A batch. Like ``_repeated`` it converts no Python value, for which pyarrow imports pandas."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _repeated(text: str | None, count: int) -> Any:
    if text is None:
        return pa.nulls(count, pa.string())
    buffers = np.array([0, len(data := text.encode())], np.int32), data
    return pa.repeat(
        pa.Array.from_buffers(pa.string(), 1, [None, *map(pa.py_buffer, buffers)])[0], count
    )


def spelled_names(wanted: Sequence[str], files: Iterable[ParquetFile]) -> tuple[str, ...]:
    """Each column's name in the first file that has it. One that no file has is an error."""
    return tuple(first_found(wanted, files, ParquetFile.find, ""))


def first_found(
    wanted: Sequence[str],
    files: Iterable[ParquetFile],
    find: Callable[[ParquetFile, str], _Found | None],
    advice: str,
) -> list[_Found]:
    found: dict[str, _Found] = {}
    first, others = None, set()
    for file in files:
        for one in wanted:
            if one not in found and (own := find(file, one)) is not None:
                found[one] = own
        if found.keys() >= set(wanted):
            return [found[one] for one in wanted]
        first = first or file
        others.add(file.name)
    assert first is not None
    absent = [one for one in dict.fromkeys(wanted) if one not in found]
    rest = ". No other file has it either" if len(others) > 1 else ""
    raise ValueError(missing_columns(absent, first.names, first.name) + rest + advice)


@contextlib.contextmanager
def naming_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, TypeError, ValueError) as error:
        has_name = str(error).startswith(source) or getattr(error, "filename", None)
        if has_name or isinstance(error, MemoryError):
            raise
        if type(error) in (TypeError, ValueError):
            raise type(error)(f"{source}: {error}") from error
        raise FormatError(f"{source} cannot be read as Parquet: {error}") from error


def _named_range(schema: Any, rows: int) -> dict[str, Any] | None:
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        is_named = isinstance(index, dict) and index["name"] is not None
        if is_named and len(range(index["start"], index["stop"], index["step"])) == rows:
            return dict(index)
    return None


def _with_index_column(schema: Any, name: object) -> Any:
    """As pandas would have stored any other index."""
    field = "__index_level_0__" if str(name) in schema.names else str(name)
    notes = schema.pandas_metadata | {"index_columns": [field]}
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    notes["columns"].append({"name": name, "field_name": field, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(notes)}
    return schema.append(pa.field(field, pa.int64())).with_metadata(metadata)


def _ticks(array: Any) -> Iterator[Any]:
    """The values of each time within a column."""
    if pa.types.is_timestamp(array.type):
        yield array.drop_null().cast(pa.int64()).to_numpy()
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _ticks(child)
    elif pa.types.is_nested(array.type):
        yield from _ticks(array.values)
