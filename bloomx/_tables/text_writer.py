"""Writes rows as text."""

import functools
import io
import itertools
import select
from collections.abc import Iterable
from typing import Any, BinaryIO

from bloomx._tables.background import WriteBehind
from bloomx._tables.columns import named_like
from bloomx._tables.formats import DELIMITED, JSON_LINES, PARQUET, TITLES, TSV
from bloomx._tables.inputs import Inputs
from bloomx._types import Mask

_TABLE_ROWS = 1 << 16


class WholeWrites(io.RawIOBase):
    """An unbuffered file may take only a part of what it is given."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        while rest:
            if not (written := self._file.write(rest)):
                select.select([], [self._file], [])
            rest = rest[written or 0 :]
        if whole:
            self._file.flush()
        return len(whole)


class TextWriter:
    """Writes text as it came, under one header, and Parquet rows as CSV or JSON Lines.

    ``with_notes`` keeps titles and comments too.
    """

    def __init__(
        self, file: WriteBehind, format: str | None, inputs: Inputs, with_notes: bool
    ) -> None:
        self._file, self._format, self._inputs, self._with_notes = file, format, inputs, with_notes
        self._first: tuple[str, bytes] | None = None
        self._names: list[str] = []  # the columns of all Parquet inputs

    def write(self, block: Any, mask: Mask) -> None:
        own, title = block.layout.format, b""
        if own == PARQUET:
            header, text = self._from_parquet(block, mask)
            rows = functools.partial(bytes, text)
        elif (self._format == JSON_LINES and block.header) or (
            self._format in DELIMITED and own == JSON_LINES
        ):
            raise ValueError(
                f"{block.source} is {TITLES[own]}, so its rows cannot be written as "
                f"{TITLES[self._format]}"
            )
        else:
            header, rows = block.header, functools.partial(block.printed, mask, self._with_notes)
            title = block.title if self._with_notes else b""
        columns = header.rstrip(b"\r\n").replace(b'"', b"")
        if mark := block.layout.comment_bytes:
            columns = columns.partition(mark)[0].rstrip()
        if self._first is None:
            self._first = block.source, columns
            self._file.write(title + header)
        elif self._first[1] != columns:
            raise ValueError(
                f"{block.source} and {self._first[0]} differ in their columns or delimiter, so "
                "their rows cannot share one output: write to a folder, as in -o out/"
            )
        self._file.write_result(rows)

    def write_table(self, table: Any, source: str) -> None:
        from bloomx._tables.parquet_file import no_rows

        self._names = table.schema.names
        for number, batch in enumerate(table.to_batches(_TABLE_ROWS) or [no_rows(table.schema)]):
            header, rows = self._as_text(batch, source)
            self._file.write(rows if number else header + rows)

    def write_lines(self, lines: Iterable[str], end: str) -> None:
        """File names keep their bytes."""
        lines = iter(lines)
        while some := list(itertools.islice(lines, 1000)):
            self._file.write(end.join([*some, ""]).encode(errors="surrogateescape"))

    def _from_parquet(self, block: Any, mask: Mask) -> tuple[bytes, bytes]:
        from bloomx._tables.arrow_text import chosen_rows  # which needs the extra

        rows = chosen_rows(block.batch, mask)
        names = [rows.schema.names] if self._format != JSON_LINES else []
        if names and not self._names:
            names += [file.names for file in self._inputs.parquet_files(self._inputs.index + 1)]
        for theirs in names:  # a pipe that brings more gives another header, which is refused
            known = set(self._names)
            self._names += [one for one in named_like(theirs, self._names) if one not in known]
        return self._as_text(rows, block.source)

    def _as_text(self, rows: Any, source: str) -> tuple[bytes, bytes]:
        from bloomx._tables.arrow_text import as_csv, as_json_lines

        if self._format == JSON_LINES:
            return b"", as_json_lines(rows, source)
        return as_csv(rows, self._names, "\t" if self._format == TSV else ",", source)
