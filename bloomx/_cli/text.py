"""Reads lines and delimited rows in blocks."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bloomx._cli.blocks import Block, TextCells
from bloomx._cli.headers import MAX_LEADING_ROWS, find_header
from bloomx._cli.layout import Layout
from bloomx._cli.messages import CommandError, plural, warn
from bloomx._cli.sources import BLOCK_BYTES
from bloomx._cli.splitting import RowError, RowSplitter, select_rows, split_lines
from bloomx._types import Mask

MAX_LINE_BYTES = 16 << 20

# The columns of a splitter's table.
_START, _END, _LINE, _PARTS = range(4)

_Table: TypeAlias = NDArray[np.uint32]
_Split: TypeAlias = Callable[[bytes, bool], tuple[_Table, int, int, bytes | bytearray]]


class TextBlock(Block):
    def __init__(
        self, reader: "_Reader", data: bytes, table: _Table, cell_data: bytes | bytearray
    ) -> None:
        cells = [
            TextCells(cell_data, table[:, _PARTS + 2 * slot], table[:, _PARTS + 2 * slot + 1])
            for slot in reader.part_slots
        ]
        super().__init__(reader.source, len(table), cells, reader.layout)
        self._data, self._table = data, table
        self._header, self._first_line = reader.header, reader.next_line

    def line_numbers(self) -> NDArray[np.int64]:
        """The line on which each row starts, from 1. Empty lines count, though they are no rows."""
        return self._table[:, _LINE].astype(np.int64) + self._first_line

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.line_numbers()[row]}"

    def header(self) -> bytes:
        return self._header

    def select(self, mask: Mask) -> bytes:
        return select_rows(self._data, self._table, mask)


def read_text(source: str, pieces: Iterator[bytes], layout: Layout) -> Iterator[TextBlock]:
    """The blocks of some UTF-8: of its lines, or of its rows if the layout has columns."""
    reader = _Reader(source, pieces, layout)
    return reader.rows() if layout.columns else reader.lines()


class _Reader:
    def __init__(self, source: str, pieces: Iterator[bytes], layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.header = b""
        self.part_slots: Sequence[int] = (0,)
        self.next_line = 1
        self._pieces = pieces
        self._pending = b""
        self._ended = False

    def lines(self) -> Iterator[TextBlock]:
        while not self._ended and b"\n" not in self._pending and len(self._pending) < BLOCK_BYTES:
            self._read_more()
        line_end = b"\r" if b"\n" not in self._pending and b"\r" in self._pending[:-1] else b"\n"
        if line_end == b"\n" and b"\r" in self._pending.partition(b"\n")[0].strip(b"\r"):
            warn(f"{self.source} mixes CR and LF line ends; only LF ends a line, so keys have CRs")

        def split(data: bytes, final: bool) -> tuple[_Table, int, int, bytes]:
            if line_end == b"\r" and b"\n" in data:
                raise RowError(0, "the line ends change from CR to LF after this")
            return *split_lines(data, ord(line_end)), data

        return self._blocks(split, (line_end,))

    def rows(self) -> Iterator[TextBlock]:
        header = None
        while header is None:
            self._refuse_long_row(len(self._pending) > MAX_LINE_BYTES, self.next_line)
            self._read_more()
            if self._ended and not self._pending.strip():
                return iter(())
            seen_enough = self._pending.count(b"\n") > MAX_LEADING_ROWS
            seen_enough |= self._pending.count(b"\r") > MAX_LEADING_ROWS
            header = find_header(self.source, self._pending, self.layout, self._ended, seen_enough)
        if title := self._pending[: header.start].strip():
            skipped = plural(len(title.splitlines()), "line")
            warn(f"{self.source}: skipped {skipped} above the header")
        self.header = self._pending[header.start : header.end]
        if self.header and not self.header.endswith((b"\n", b"\r")):
            self.header += b"\n"
        self.next_line += len(self._pending[: header.end].splitlines())
        self._pending = self._pending[header.end :]

        fields = list(dict.fromkeys(header.key_fields))
        self.part_slots = [fields.index(field) for field in header.key_fields]
        splitter = RowSplitter(
            ord(header.delimiter),
            [fields.index(field) if field in fields else -1 for field in range(header.num_fields)],
            header.min_fields,
            quotes=not self.layout.no_quotes,
            trim=header.padded and self.layout.trim is not False,
        )
        return self._blocks(splitter.split, (b"\n", b"\r"))

    def _read_more(self) -> None:
        """Add a piece; or, in a long row, enough of them that it is not scanned over and over."""
        pieces, size = [self._pending], len(self._pending)
        wanted = min(2 * size, MAX_LINE_BYTES + 1) if size > BLOCK_BYTES else 0
        for piece in self._pieces:
            pieces.append(piece)
            size += len(piece)
            if piece and size >= wanted:
                break
        else:
            self._ended = True
        self._pending = b"".join(pieces)

    def _blocks(self, split: _Split, line_ends: tuple[bytes, ...]) -> Iterator[TextBlock]:
        for number in itertools.count():
            data = self._pending
            if self._ended and data and not data.endswith(line_ends):
                data += line_ends[0]
            try:
                table, used, lines, cell_data = split(data, self._ended)
            except RowError as error:
                line, problem = error.args
                raise CommandError(
                    f"{self.source}, line {self.next_line + line}: {problem}"
                ) from None
            if len(data) > MAX_LINE_BYTES and len(table):
                sizes = table[:, _END] - table[:, _START]
                line = self.next_line + int(table[sizes.argmax(), _LINE])
                self._refuse_long_row(sizes.max() > MAX_LINE_BYTES, line)
            if len(table) or number == 0:
                yield TextBlock(self, data, table, cell_data)
            self._pending, self.next_line = data[used:], self.next_line + lines
            self._refuse_long_row(len(self._pending) > MAX_LINE_BYTES, self.next_line)
            if self._ended:
                break
            self._read_more()
        if self._pending:
            raise CommandError(
                f"{self.source}, line {self.next_line}: a quote is never closed; if quotes are "
                "ordinary characters in this file, pass --no-quotes"
            )

    def _refuse_long_row(self, too_long: bool, line: int) -> None:
        if too_long:
            hint = "; is a quote left open?" if self.layout.columns else ""
            raise CommandError(
                f"{self.source}, line {line}: longer than the limit of "
                f"{MAX_LINE_BYTES >> 20} MiB{hint}"
            )
