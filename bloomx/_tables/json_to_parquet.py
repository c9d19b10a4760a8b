"""Writes JSON Lines as Parquet. Any row may bring a field, so all wait in a temporary file."""

import contextlib
import io
import json
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from bloomx._extras import require
from bloomx._tables.formats import JSON_LINES, TITLES
from bloomx._tables.parquet_file import pa, pq
from bloomx._types import Mask

MAX_FIELDS = 2000
_ROWS_AT_ONCE = 1024  # every field takes room in every row, and each row may have its own
_GROUP_BYTES = 32 << 20
_LAST_EXACT_FLOAT = 2**53


class JsonToParquet(contextlib.ExitStack):
    def __init__(self, file: Any) -> None:
        super().__init__()
        self._file, self._schema = file, pa.schema([])
        self._waiting = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._groups, self._sample = [0], b""
        self.push(lambda failure, *_: None if failure else self._convert())

    def write(self, block: Any, mask: Mask) -> None:
        if block.layout.format != JSON_LINES:
            title = TITLES[block.layout.format]
            raise ValueError(f"{block.source} is {title}, and cannot join JSON Lines in Parquet")
        rows = np.flatnonzero(mask)
        if not self._sample:  # it gives the columns, if no row is kept
            good = np.setdiff1d(np.arange(len(block)), list(block.bad_rows()))
            self._sample = block.rows(good[:1])
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            try:
                self._learn(data := block.rows(some))
            except ValueError:
                for at, row in enumerate(some.tolist()):  # to find the one at fault
                    with _explaining(f"{block.where(row)} cannot be written as Parquet"):
                        self._learn(data := block.rows(some[at : at + 1]))
                data = block.rows(some)
            if self._groups[-1] >= _GROUP_BYTES:
                self._groups.append(0)
            self._groups[-1] += self._waiting.write(data)

    def _learn(self, data: bytes) -> None:
        found = pa.schema(map(_without_guesses, _parsed(data, None).schema))
        try:
            schema = pa.unify_schemas([self._schema, found], promote_options="permissive")
        except pa.ArrowTypeError as error:
            raise ValueError(error) from None
        if sum(_leaves(field.type) for field in schema) > MAX_FIELDS:
            raise ValueError(f"the rows have more than the limit of {MAX_FIELDS:,} fields")
        self._schema = schema

    def _convert(self) -> None:
        with _explaining("the rows cannot be written as Parquet"):
            if not self._groups[0] and self._sample:
                self._learn(self._sample)
            if not self._schema:
                raise ValueError("they have no fields")
            self._waiting.seek(0)
            with pq.ParquetWriter(self._file, self._schema) as writer:
                for data in map(self._waiting.read, filter(None, self._groups)):
                    table = _parsed(data, self._schema)
                    _require_exact(table, data)
                    writer.write_table(table)


def _parsed(data: bytes, schema: Any) -> Any:
    arrow_json = require("pyarrow.json", "arrow")
    reading = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = arrow_json.ParseOptions(explicit_schema=schema)
    table = arrow_json.read_json(pa.BufferReader(data), reading, parsing)
    if len(table) > data.count(b"\n"):
        raise ValueError("it has more than one object")
    table.validate(full=True)  # or bytes that are not UTF-8 would pass for text
    return table


def _without_guesses(field: Any) -> Any:
    """pyarrow takes text that looks like a date for one."""
    if pa.types.is_struct(kind := field.type):
        return field.with_type(pa.struct(map(_without_guesses, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_without_guesses(kind.value_field)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(kind) else field


def _leaves(kind: Any) -> int:
    return sum(_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _require_exact(table: Any, data: bytes) -> None:
    """pyarrow's parser rounds an integer beyond int64, or among floats. Its arrays do not."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if any(map(_has_large_floats, column.chunks)):
            try:
                pa.array([json.loads(line).get(name) for line in io.BytesIO(data)], column.type)
            except (OverflowError, pa.ArrowInvalid):
                raise ValueError(
                    f"{name!r} has an integer that is beyond 64 bits with a sign, or lies among "
                    "floats that would round it"
                ) from None


def _has_large_floats(array: Any) -> bool:
    if pa.types.is_struct(array.type):
        return any(map(_has_large_floats, array.flatten()))
    if pa.types.is_list(array.type):
        return _has_large_floats(array.flatten())
    is_float = pa.types.is_floating(array.type)
    return is_float and bool((np.abs(np.asarray(array.fill_null(0))) >= _LAST_EXACT_FLOAT).any())


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"{what}: {str(error).removesuffix(' in row 0')}") from error
