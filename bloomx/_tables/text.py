"""Reads lines and delimited rows in blocks."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from bloomx._errors import plural, warn
from bloomx._keys.spans import Spans
from bloomx._tables.formats import CSV, DELIMITED
from bloomx._tables.headers import MAX_LEADING_ROWS, find_header
from bloomx._tables.json_paths import MembersMet
from bloomx._tables.layout import Layout
from bloomx._tables.sources import BLOCK_BYTES
from bloomx._tables.splitting import RowError, RowSplitter, split_lines
from bloomx._tables.text_block import END, LINE, PARTS, START, Table, TextBlock

MAX_LINE_BYTES = 16 << 20

_Split: TypeAlias = Callable[[bytes, bool], tuple[Table, int, int, bytes | bytearray]]


def read_text(
    source: str, pieces: Iterator[bytes], layout: Layout, met: MembersMet | None = None
) -> Iterator[TextBlock]:
    """The blocks of some UTF-8: of its lines, or of its rows if the layout has columns."""
    reader = _Reader(source, pieces, layout, set() if met is None else met)
    return reader.rows() if layout.columns else reader.lines()


def _keyed_rows(data: bytes, table: Table, layout: Layout) -> tuple[Table, dict[int, str]]:
    """The lines that have a key, with their part narrowed down to it, and their problems."""
    problems: dict[int, str] = {}
    if not (layout.comment or layout.fields or layout.word):
        return table, problems
    starts, ends = table[:, PARTS], table[:, PARTS + 1]
    if layout.comment:
        cut = Spans(data, starts, ends).ends_before(layout.comment_bytes)
        # Within JSON the mark may be part of a string.
        ends[:] = np.where(cut == starts, cut, ends) if layout.fields else cut
    table = table.compress(np.not_equal(*Spans(data, starts, ends).trimmed_bounds()), axis=0)
    if layout.word:
        starts, ends = Spans(data, table[:, PARTS], table[:, PARTS + 1]).word_bounds(layout.word)
        advice = "" if layout.comment else "; if it is a comment, pass --comment"
        short = np.flatnonzero(starts == ends).tolist()
        problems = dict.fromkeys(short, f"it has no word {layout.word}{advice}")
        table[:, PARTS], table[:, PARTS + 1] = starts, ends
    return table, problems


def _refuse_doubtful_comments(data: bytes, table: Table, mark: bytes) -> None:
    ends = table[:, PARTS + 1]
    lines = Spans(data, table[:, PARTS], ends)
    cut = lines.ends_before(mark)
    if (doubtful := np.flatnonzero((cut != ends) & (lines.ends_before(b'"') < cut))).size:
        raise RowError(
            int(table[doubtful[0], LINE]),
            "the comment's mark may lie within quotes: pass --column, or --no-quotes",
        )


class _Reader:
    def __init__(
        self, source: str, pieces: Iterator[bytes], layout: Layout, met: MembersMet
    ) -> None:
        self.source, self.layout, self.met = source, layout, met
        self.title = self.header = b""
        self.delimiter = b"," if layout.format == CSV else b"\t"
        self.part_slots: Sequence[int] = (0,)
        self.problems: dict[int, str] = {}  # of the latest rows
        self.next_line = 1
        self._pieces = pieces
        self._pending = b""
        self._ended = self._has_warned = False

    def lines(self) -> Iterator[TextBlock]:
        layout, line_end = self.layout, b"\0" if self.layout.zero_terminated else self._line_end()
        quotes = layout.format in DELIMITED and not layout.no_quotes  # a row may span lines

        def split(data: bytes, final: bool) -> tuple[Table, int, int, bytes]:
            if line_end == b"\r" and b"\n" in data and not quotes:
                raise RowError(0, "the line ends change from CR to LF after this")
            table, used, lines = split_lines(data, ord(line_end), quotes, final)
            if quotes and layout.comment:
                _refuse_doubtful_comments(data, table, layout.comment_bytes)
            if quotes and len(table) < lines:
                self._check_long_rows(data, table, line_end)
            table, self.problems = _keyed_rows(data, table, layout)
            return table, used, lines, data

        return self._blocks(split, (line_end,))

    def _check_long_rows(self, data: bytes, table: Table, line_end: bytes) -> None:
        starts, ends = table[:, PARTS], table[:, PARTS + 1]
        long = table[Spans(data, starts, ends).ends_before(line_end) != ends]
        delimiter, is_settled = self.delimiter, self._has_warned or self.layout.quotes
        for start, end, line in [] if is_settled else long[:, :PARTS].tolist():
            counts = {part.count(delimiter) for part in data[start:end].splitlines() if part}
            if len(counts) == 1 and 0 not in counts:
                self._doubt_quotes(line, delimiter.decode())

    def _doubt_quotes(self, line: int, delimiter: str) -> None:
        """CSV has a standard, by which this is one row. Other tables are often raw."""
        problem = (
            "a quoted cell runs over lines that each look like a row: pass --no-quotes if quotes "
            "are ordinary characters in this file, or --quotes if they enclose cells"
        )
        if self.layout.quotes is None and delimiter not in ",;":
            raise RowError(line, problem)
        if self.layout.quotes is None and not self._has_warned:
            self._has_warned = True
            warn(f"{self.source}, line {self.next_line + line}: {problem}")

    def _line_end(self) -> bytes:
        while not self._ended and b"\n" not in self._pending and len(self._pending) < BLOCK_BYTES:
            self._read_more()
        if b"\n" not in self._pending and b"\r" in self._pending[:-1]:
            return b"\r"
        if b"\r" in self._pending.partition(b"\n")[0].strip(b"\r"):
            warn(f"{self.source} mixes CR and LF line ends; only LF ends a line, so keys have CRs")
        return b"\n"

    def rows(self) -> Iterator[TextBlock]:
        header = None
        while header is None:
            self._refuse_long_row(len(self._pending) > MAX_LINE_BYTES, self.next_line)
            self._read_more()
            self._skip_empty_lines()
            if self._ended and not self._pending.strip():
                return iter(())
            seen_enough = self._pending.count(b"\n") > MAX_LEADING_ROWS
            seen_enough |= self._pending.count(b"\r") > MAX_LEADING_ROWS
            header = find_header(self.source, self._pending, self.layout, self._ended, seen_enough)
        self.title, self.delimiter = self._pending[: header.start], header.delimiter.encode()
        lines = filter(None, map(bytes.strip, self.title.splitlines()))
        mark = self.layout.comment_bytes
        if count := sum(not (mark and line.startswith(mark)) for line in lines):
            skipped = plural(count, "line")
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
            comment=self.layout.comment_bytes,
            goes_on=self.layout.bad_rows != "stop",
        )

        def split(data: bytes, final: bool) -> tuple[Table, int, int, bytearray]:
            found, self.problems = splitter.split(data, final), splitter.problems
            if splitter.swallowing_line >= 0:
                self._doubt_quotes(splitter.swallowing_line, header.delimiter)
            return found

        return self._blocks(split, (b"\n", b"\r"))

    def _skip_empty_lines(self) -> None:
        """Any number may come before a header. A last CR stays, as it may be half of a CRLF."""
        count = len(self._pending) - len(self._pending.lstrip(b"\r\n"))
        count -= count == len(self._pending) and self._pending.endswith(b"\r")
        empty, self._pending = self._pending[:count], self._pending[count:]
        self.next_line += len(empty) - empty.count(b"\r\n")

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
                raise ValueError(
                    f"{self.source}, line {self.next_line + line}: {problem}"
                ) from None
            if len(data) > MAX_LINE_BYTES and len(table):
                sizes = table[:, END] - table[:, START]
                line = self.next_line + int(table[sizes.argmax(), LINE])
                self._refuse_long_row(sizes.max() > MAX_LINE_BYTES, line)
            prints_gaps = self.layout.comment or self.layout.keeps_empty_lines
            if len(table) or number == 0 or (used and prints_gaps):
                yield TextBlock(self, data, used, table, cell_data)
            self._pending, self.next_line = data[used:], self.next_line + lines
            self._refuse_long_row(len(self._pending) > MAX_LINE_BYTES, self.next_line)
            if self._ended:
                break
            self._read_more()
        if self._pending:
            raise ValueError(
                f"{self.source}, line {self.next_line}: a quote is never closed; if quotes are "
                "ordinary characters in this file, pass --no-quotes"
            )

    def _refuse_long_row(self, too_long: bool, line: int) -> None:
        if too_long:
            hint = "; is a quote left open?" if self.layout.columns else ""
            hint = "; Parquet can hold longer texts" if self.layout.fields else hint
            raise ValueError(
                f"{self.source}, line {line}: longer than the limit of "
                f"{MAX_LINE_BYTES >> 20} MiB{hint}"
            )
