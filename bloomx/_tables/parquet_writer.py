"""Writes Parquet rows as Parquet, with the codecs, row groups and Bloom filters that they had."""

import collections
import contextlib
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from bloomx._errors import warn
from bloomx._tables.arrow_text import chosen_rows
from bloomx._tables.columns import list_columns
from bloomx._tables.formats import PARQUET, TITLES
from bloomx._tables.inputs import Inputs
from bloomx._tables.lakes.projection import TableFile
from bloomx._tables.parquet_file import ParquetFile, naming_errors, pa, pq
from bloomx._tables.parquet_footer import read_storage
from bloomx._tables.parquet_schemas import CommonSchema, conformed
from bloomx._types import Mask

_MOST_WAITING_BYTES = 64 << 20
# By Parquet's numbers. pyarrow cannot read the one that is left out.
_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4", 6: "zstd", 7: "lz4"}
# pyarrow sizes a filter by keys and a rate, and rounds up to a power of two.
_FILTER_RATE, _KEYS_PER_BYTE = 0.01, 0.8
_FILTER_HEADER_BYTES = 20
_INNER_STEPS = re.compile(r"\.(list|element|item|array|bag|array_element|key_value|map)\b")
_ANNOTATED = re.compile(r"field_id=-?\d+ (.*?) \((?!(?:Int|List|Map|Null)\b)(\w+)")


class ParquetWriter(contextlib.ExitStack):
    """Without ``inputs`` it gets the rows of one file, whose partition stays in its path."""

    def __init__(self, file: Any, inputs: Inputs | None) -> None:
        super().__init__()
        self._file, self._inputs = file, inputs
        self._writer: Any = None
        self._source: ParquetFile | None = None
        self._waiting: list[Any] = []
        self._waiting_bytes = self._rows_passed = 0

    def write(self, block: Any, mask: Mask) -> None:
        if block.layout.format != PARQUET:
            title = TITLES[block.layout.format]
            raise ValueError(f"{block.source} is {title}, so its rows cannot join those of Parquet")
        if block.file is not self._source:
            self._flush()
            self._begin(block.file, block.added_fields)
        # In this order, as pyarrow 24 aborts when it casts a map that was filtered.
        rows = chosen_rows(conformed(block.batch, self._writer.schema, block.source), mask)
        row_bytes = rows.get_total_buffer_size() // max(len(rows), 1)  # nbytes can crash on views
        start = 0
        while start < len(block):  # a row group ends where one of the input does
            part = mask[start : start + self._group_rows - self._rows_passed]
            if kept := int(part.sum()):
                self._waiting.append(rows[:kept])
                self._waiting_bytes += kept * row_bytes
            rows, start = rows[kept:], start + len(part)
            self._rows_passed += len(part)
            if self._rows_passed == self._group_rows or self._waiting_bytes > _MOST_WAITING_BYTES:
                self._flush()

    def _begin(self, source: ParquetFile, added: Sequence[Any]) -> None:
        if self._writer is None:
            self._survey(source, added)
            self.push(lambda failure, *_: None if failure else self._flush())
        elif self._inputs and not self._inputs.part.is_file:  # a pipe, which the survey left out
            self._common.include(source, lambda name: False)
            if new := [one for one in self._common.schema.names if one not in self._names]:
                raise ValueError(f"{source.name} brings {list_columns(new)}: give it first")
        self._source = source
        if not isinstance(source, TableFile):  # whose table says what its types are
            _warn_of_lost_types(source, self._written)

    def _sources(self, first: ParquetFile) -> Iterator[ParquetFile]:
        yield first
        yield from self._inputs.parquet_files(self._inputs.index + 1) if self._inputs else ()

    def _survey(self, first: ParquetFile, added: Sequence[Any]) -> None:
        """Open the writer, after a look at the footers of all inputs."""
        with naming_errors(first.name):
            schema = first.schema()
        for name in () if self._inputs else first.partition:
            schema = schema.remove(schema.get_field_index(name))
        self._common, self._group_rows = CommonSchema(schema, first.name), 1
        codecs: dict[str, str] = {}
        filters: dict[str, int] = {}
        for number, source in enumerate(self._sources(first)):

            def were_all_null(name: str, count: int = number) -> bool:
                earlier = itertools.islice(self._sources(first), count)
                return all(file.is_all_null(name) for file in earlier)

            with naming_errors(source.name):
                if number:
                    self._common.include(source, were_all_null)
                storage = read_storage(source.file)
            self._group_rows = max(self._group_rows, *source.group_rows, 1)
            for leaf, column in zip(source.metadata.schema, storage, strict=False):
                path = _plain_path(leaf.path)
                codecs.setdefault(path, _CODECS.get(column.codec, "snappy"))
                if column.filter_bytes is not None:
                    size = max(column.filter_bytes - _FILTER_HEADER_BYTES, 32)
                    keys = int(_KEYS_PER_BYTE * size) if column.filter_bytes else self._group_rows
                    filters[path] = max(filters.get(path, 0), keys)

        schema = self._common.schema
        for field in added:
            schema = schema if field.name in schema.names else schema.append(field)
        self._written, self._names = _as_written(schema), set(schema.names)
        paths = {leaf.path: _plain_path(leaf.path) for leaf in self._written}
        usual = next(reversed(codecs.values()), "snappy")  # for columns from folders' names
        self._writer = pq.ParquetWriter(
            self._file,
            schema,
            compression={path: codecs.get(plain, usual) for path, plain in paths.items()},
            bloom_filter_options={
                path: {"ndv": filters[plain], "fpp": _FILTER_RATE}
                for path, plain in paths.items()
                if plain in filters
            },
            write_time_adjusted_to_utc="Time(isAdjustedToUTC=true" in str(first.metadata.schema),
        )
        self.callback(self._writer.close)

    def _flush(self) -> None:
        batches, self._waiting = self._waiting, []
        self._waiting_bytes = self._rows_passed = 0
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches), self._group_rows)


def _plain_path(path: str) -> str:
    """Without the steps into lists and maps, which writers name as they like."""
    return _INNER_STEPS.sub("", path)


def _as_written(schema: Any) -> Any:
    """The Parquet schema that pyarrow makes of an Arrow one."""
    file = io.BytesIO()
    pq.ParquetWriter(file, schema).close()
    return pq.ParquetFile(file).schema


def _warn_of_lost_types(source: ParquetFile, written: Any) -> None:
    had = _ANNOTATED.findall(str(source.metadata.schema))
    lost = collections.Counter(kind for _, kind in had)
    lost -= collections.Counter(kind for _, kind in _ANNOTATED.findall(str(written)))
    for kind in lost:
        names = list_columns([name for name, its_kind in had if its_kind == kind])
        warn(f"pyarrow cannot write the type {kind}, so {names} will keep only the stored values")
