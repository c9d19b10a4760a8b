"""Some lines or delimited rows, as keys and as they are to be printed."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.part_types import TEXT
from bloomx._keys.spans import Spans
from bloomx._lines import join_lines
from bloomx._tables.added_cells import with_cells, with_members
from bloomx._tables.blocks import Block
from bloomx._tables.cells import TextCells
from bloomx._tables.formats import DELIMITED, JSON_LINES
from bloomx._tables.json_paths import MembersMet
from bloomx._tables.layout import Layout
from bloomx._tables.splitting import select_rows
from bloomx._types import Mask, Rows

# The columns of a splitter's table.
START, END, LINE, PARTS = range(4)

Table: TypeAlias = NDArray[np.uint32]


class Reading(Protocol):
    """Where the reader of an input stands."""

    source: str
    layout: Layout
    title: bytes
    header: bytes
    delimiter: bytes
    part_slots: Sequence[int]
    problems: dict[int, str]  # of the latest rows
    next_line: int
    met: MembersMet


class TextBlock(Block):
    """Its rows, and what lies between them, are the first ``used`` bytes of ``data``."""

    def __init__(
        self, reader: Reading, data: bytes, used: int, table: Table, cell_data: bytes | bytearray
    ) -> None:
        super().__init__(
            reader.source, len(table), [TEXT] * len(reader.layout.part_types), reader.layout
        )
        self._data, self._used, self._table, self._cell_data = data, used, table, cell_data
        self._part_slots, self._first_line = reader.part_slots, reader.next_line
        self.title, self.header, self._met = reader.title, reader.header, reader.met
        self._delimiter = reader.delimiter
        self._added_types: Mapping[str, np.dtype[Any]] = {}
        for row, problem in reader.problems.items():
            self.refuse(row, problem)

    def _read_cells(self) -> list[TextCells]:
        starts, ends = self._table[:, PARTS::2], self._table[:, PARTS + 1 :: 2]
        if not self.layout.fields:
            return [TextCells(self._cell_data, starts[:, i], ends[:, i]) for i in self._part_slots]
        from bloomx._tables.json_lines import read_fields

        return read_fields(
            self._data, starts[:, 0], ends[:, 0], self.layout, self.refuse, self._met
        )

    def _read_joined_strings(self) -> list[TextCells]:
        from bloomx._tables.json_lines import joined_strings

        good = np.delete(self._table, list(self.bad_rows()), axis=0)
        lines = Spans(self._cell_data, good[:, PARTS], good[:, PARTS + 1]).values()
        return [joined_strings(lines, field) for field in self.layout.fields]

    def line_numbers(self) -> NDArray[np.int64]:
        """The line on which each row starts, from 1. Empty lines count, though they are no rows."""
        return self._table[:, LINE].astype(np.int64) + self._first_line

    def where(self, row: int) -> str:
        return f"{self.source}, line {self.line_numbers()[row]}"

    def keeping_lines(self, lines: Mapping[int, Sequence[bool]]) -> "TextBlock":
        from bloomx._tables.json_lines import keep_lines_of_field

        rewritten = {}
        for row, keep in lines.items():
            start, end, _, first, last = self._table[row].tolist()
            if self.layout.fields:
                text = keep_lines_of_field(self._data[first:last], self.layout.fields[0], keep)
            else:
                text = join_lines(self._data[first:last].split(b"\n"), keep, b"\r", b"\n")
            rewritten[row] = self._data[start:first] + text + self._data[last:end]
        return self._with_rows(list(rewritten), list(rewritten.values()))

    def with_columns(self, mask: Mask, columns: Mapping[str, NDArray[Any]]) -> "TextBlock":
        rows = np.flatnonzero(mask if columns else [])
        chosen = {name: some[rows] for name, some in columns.items()}
        if self.layout.format == JSON_LINES:
            block = self._with_rows(rows, with_members(self.lines(rows), chosen))
            block._added_types = {name: some.dtype for name, some in columns.items()}
        else:
            block = self._with_cells(rows, chosen)
        block.layout = dataclasses.replace(self.layout, keeps_empty_lines=False)
        return block

    def sample_records(self) -> list[bytes]:
        """At most one line of JSON, which shows the members that a printed row would have."""
        first = np.setdiff1d(np.arange(len(self)), list(self.bad_rows()))[:1]
        added = {name: np.zeros(len(first), dtype) for name, dtype in self._added_types.items()}
        return with_members(self.lines(first), added)

    def _with_cells(self, rows: Rows, columns: Mapping[str, NDArray[Any]]) -> "TextBlock":
        names = b"".join(name.encode() + self._delimiter for name in columns)
        lines = self.lines(rows)
        if self.header.startswith(names):  # from an earlier run
            lines = [line.split(self._delimiter, len(columns))[-1] for line in lines]
        block = self._with_rows(rows, with_cells(lines, columns, self._delimiter))
        if self.layout.columns:
            block.header = self.header and names + self.header.removeprefix(names)
        elif self.layout.format in DELIMITED and self._first_line == 1 and len(self):
            first = np.zeros(1, np.intp)  # the header, which is read as any other line
            block = block._with_rows(first, [names + line for line in self.lines(first)])
        return block

    def _with_rows(self, rows: Any, lines: list[bytes]) -> "TextBlock":
        block, bounds = copy.copy(self), np.cumsum([len(self._data), *map(len, lines)])
        block._data, block._table = b"".join([self._data, *lines]), self._table.copy()
        block._table[rows, START], block._table[rows, END] = bounds[:-1], bounds[1:]
        return block

    def select(self, mask: Mask) -> bytes:
        """The rows where the mask is true, byte for byte."""
        return select_rows(self._data, self._table, mask)

    def lines(self, rows: Rows) -> list[bytes]:
        return Spans(self._data, self._table[rows, START], self._table[rows, END]).values()

    def printed(self, mask: Mask, with_comments: bool) -> bytes:
        """Those rows, and what lies between the rows if that is to stay."""
        if not ((with_comments and self.layout.comment) or self.layout.keeps_empty_lines):
            return self.select(mask)
        dropped = self._table[~mask]
        rest = np.zeros((len(dropped) + 1, PARTS), np.uint32)
        rest[1:, START], rest[:, END] = dropped[:, END], [*dropped[:, START], self._used]
        return select_rows(self._data, rest, np.ones(len(rest), bool))
