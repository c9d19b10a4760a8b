"""Writes Parquet rows as Parquet, with the codecs, row groups and Bloom filters that they had."""

import collections
import io
import itertools
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import list_columns
from bloomx._cli.inputs.parquet import ParquetBlock, chosen_rows, naming_errors
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.messages import CommandError, warn
from bloomx._cli.outputs.parquet_schemas import CommonSchema, conformed
from bloomx._cli.outputs.row_writer import RowWriter
from bloomx._types import Mask
from bloomx.interop._parquet_batches import ParquetFile, pa, pq
from bloomx.interop._parquet_file import read_storage

_IS_RECENT = int(pa.__version__.partition(".")[0]) >= 24
_MOST_WAITING_BYTES = 64 << 20
# By Parquet's numbers. pyarrow cannot read the one that is left out.
_CODECS = {0: "none", 1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4", 6: "zstd", 7: "lz4"}
# pyarrow sizes a filter by keys and a rate, and rounds up to a power of two.
_FILTER_RATE, _KEYS_PER_BYTE = 0.01, 0.8
_FILTER_HEADER_BYTES = 20
_ANNOTATED = re.compile(r"field_id=-?\d+ (.*?) \((?!(?:Int|List|Map|Null)\b)(\w+)")


class ParquetWriter(RowWriter):
    def __init__(self, file: BinaryIO, name: str, inputs: Inputs) -> None:
        super().__init__(file, name)
        self._inputs, inputs.with_pandas_index = inputs, True
        self._writer: Any = None
        self._source: ParquetFile | None = None
        self._waiting: list[Any] = []
        self._waiting_bytes = self._rows_passed = 0

    def write(self, block: Block, mask: Mask) -> None:
        if not isinstance(block, ParquetBlock):
            raise CommandError(f"{block.source} is text, so its rows cannot be written as Parquet")
        if block.file is not self._source:
            self._flush()
            self._begin(block.file)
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

    def write_lines(self, lines: Iterable[str], end: str = "\n") -> None:
        raise CommandError("only rows of Parquet input can be written as Parquet")

    def finish(self, complete: bool) -> None:
        if complete and self._writer is None:
            raise CommandError("the input is empty, so there are no columns to write as Parquet")
        try:
            if complete:
                self._flush()
        finally:
            if self._writer is not None:
                self._writer.close()

    def _begin(self, source: ParquetFile) -> None:
        if self._writer is None:
            self._survey(source)
        elif not self._inputs.is_reading_file:  # a pipe, which the survey left out
            self._common.include(source, lambda name: False)
        self._source = source
        _warn_of_lost_types(source, self._written)

    def _survey(self, first: ParquetFile) -> None:
        """Open the writer, after a look at the footers of all inputs."""
        self._common, self._group_rows = CommonSchema(first), 1
        filters: dict[int, int] = {}
        with naming_errors(first.name):
            codecs = [column.codec for column in read_storage(first.file)]

        for number, source in enumerate(
            itertools.chain([first], self._inputs.later_parquet_files())
        ):

            def were_all_null(name: str, count: int = number) -> bool:
                earlier = itertools.chain([first], self._inputs.later_parquet_files())
                return all(file.is_all_null(name) for file in itertools.islice(earlier, count))

            with naming_errors(source.name):
                if number:
                    self._common.include(source, were_all_null)
                storage = read_storage(source.file)
            self._group_rows = max(self._group_rows, *source.group_rows, 1)
            codecs = codecs or [column.codec for column in storage]
            for leaf, column in enumerate(storage):
                if column.filter_bytes is not None:
                    size = max(column.filter_bytes - _FILTER_HEADER_BYTES, 32)
                    keys = int(_KEYS_PER_BYTE * size) if column.filter_bytes else self._group_rows
                    filters[leaf] = max(filters.get(leaf, 0), keys)

        self._written = _as_written(self._common.schema)
        paths = [leaf.path for leaf in self._written]
        codecs += codecs[-1:] * len(paths) or [1] * len(paths)  # for columns from folders' names
        compression = {p: _CODECS.get(c, "snappy") for p, c in zip(paths, codecs, strict=False)}
        options = _filter_options({p: filters[at] for at, p in enumerate(paths) if at in filters})
        if "Time(isAdjustedToUTC=true" in str(first.metadata.schema) and _IS_RECENT:
            options["write_time_adjusted_to_utc"] = True
        self._writer = pq.ParquetWriter(
            self._file, self._common.schema, compression=compression, **options
        )

    def _flush(self) -> None:
        batches, self._waiting = self._waiting, []
        self._waiting_bytes = self._rows_passed = 0
        if batches:
            self._writer.write_table(pa.Table.from_batches(batches), self._group_rows)


def _filter_options(keys_by_path: dict[str, int]) -> dict[str, Any]:
    filters = {path: {"ndv": keys, "fpp": _FILTER_RATE} for path, keys in keys_by_path.items()}
    if filters and not _IS_RECENT:
        warn(f"it takes pyarrow 24 to keep the Bloom filters of {list_columns([*filters])}")
        return {}
    return {"bloom_filter_options": filters} if filters else {}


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
