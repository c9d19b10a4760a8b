"""Finds the header and the delimiter at the start of a delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from bloomx._errors import plural
from bloomx._tables.columns import find_columns, list_columns, missing_columns
from bloomx._tables.formats import TSV
from bloomx._tables.layout import Layout

MAX_LEADING_ROWS = 50
MAX_COLUMNS = 1_000_000
_MOST_LEADING_LINES = 20_000  # with comments and rows of empty cells
DELIMITERS = ",\t;|"


class Header(NamedTuple):
    start: int  # in bytes; without a header, start and end are 0
    end: int
    delimiter: str
    key_fields: list[int]
    num_fields: int
    min_fields: int  # rows may lack the last fields if these have no names
    padded: bool = False  # whether spaces around the fields are only there for looks


class _Row(NamedTuple):
    start: int
    end: int
    delimiter: str
    fields: list[str]
    filled: int


class _Rows(list[_Row]):
    """The first rows that are not empty."""

    is_complete = False  # no more would be looked at
    ends_too_wide = False


def find_header(
    source: str, data: bytes, layout: Layout, ended: bool, seen_enough: bool
) -> Header | None:
    """The header, or None if it may lie beyond ``data``.

    It is the first row that has all the wanted columns, under whichever delimiter gives it them.
    """
    if not ended:  # keep whole lines only; a last CR may be half of a CRLF
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1]
    delimiters = layout.delimiter or DELIMITERS
    if layout.format == TSV:
        delimiters = layout.delimiter or "\t" + DELIMITERS.replace("\t", "")
    tables = [_leading_rows(data, delimiter, layout, ended) for delimiter in delimiters]
    is_complete = any(rows.is_complete for rows in tables)
    seen_enough &= not layout.comment  # its count of lines includes comments
    is_too_wide = any(rows.ends_too_wide for rows in tables)
    too_wide = ValueError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns")
    tables = [rows for rows in tables if rows]
    if is_too_wide and layout.no_header and not any(len(rows[0].fields) > 1 for rows in tables):
        raise too_wide
    if tables and layout.no_header:
        return _numbered_header(source, tables, layout)

    found = [match for rows in tables if (match := _named_header(source, rows, layout))]
    if found:
        header = min(found, key=lambda header: (-header.num_fields, header.start))
        _refuse_joined_names(source, header, tables, layout)
        return header._replace(padded=_is_padded(data[header.start : header.end], header.delimiter))
    if is_too_wide:
        raise too_wide
    if not (ended or is_complete or (seen_enough and tables)):
        return None
    if not tables:
        among = f" among its first {_MOST_LEADING_LINES:,}" if is_complete else ""
        hint = "; is a quote left open?" if b'"' in data and not is_complete else ""
        raise ValueError(f"{source} has no row that could be a header{among}{hint}")
    likeliest = max((row for rows in tables for row in rows[:5]), key=lambda row: row.filled)
    if _names_all(likeliest, layout, source):
        raise ValueError(f"{source} has rows above its header that look like data: remove them")
    raise ValueError(
        f"{missing_columns(layout.columns, likeliest.fields, source)} "
        "(see also --delimiter and --no-header)"
    )


def _leading_rows(data: bytes, delimiter: str, layout: Layout, ended: bool) -> _Rows:
    position, start, exhausted = 0, 0, False

    def lines() -> Iterator[str]:
        nonlocal position, exhausted
        for line in io.TextIOWrapper(io.BytesIO(data), "utf-8", "surrogateescape", newline=""):
            starts_row = position == start
            position += len(line.encode("utf-8", "surrogateescape"))
            yield _uncommented(line, layout) if layout.comment and starts_row else line
        exhausted = True

    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    rows = _Rows()
    reader = csv.reader(
        lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if layout.no_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=delimiter != " ",
    )
    for number, fields in enumerate(reader):
        rows.is_complete = len(rows) == MAX_LEADING_ROWS or number == _MOST_LEADING_LINES
        rows.ends_too_wide = len(fields) > MAX_COLUMNS
        if rows.is_complete or rows.ends_too_wide or (exhausted and not ended):  # inside quotes
            break
        if filled := sum(map(bool, map(str.strip, fields))):
            rows.append(_Row(start, position, delimiter, fields, filled))
        start = position
    return rows


def _uncommented(line: str, layout: Layout) -> str:
    quoted = "" if layout.no_quotes else r'"[^"]*(?:"|\Z)|'
    for found in re.finditer(quoted + re.escape(layout.comment or ""), line):
        if found[0] == layout.comment:
            return line[: found.start()].rstrip(" \t")
    return line


def _named_header(source: str, rows: list[_Row], layout: Layout) -> Header | None:
    widest_above = 0
    for row, below in zip(rows, [*rows[1:], None], strict=True):
        key_fields = find_columns(layout.columns, row.fields, source)
        if row.filled == 1 and below and below.filled > 1 and _names_all(below, layout, source):
            continue  # a title that is also the name of a column
        # A title is narrower than the table. Otherwise this is a value that looks like a name.
        if key_fields and widest_above < max(row.filled, 2):
            named = [i for i, name in enumerate(row.fields) if name.strip()]
            needed = max(*named, *key_fields) + 1
            return Header(*row[:3], key_fields, len(row.fields), needed)
        widest_above = max(widest_above, row.filled)
    return None


def _refuse_joined_names(source: str, header: Header, tables: list[_Rows], layout: Layout) -> None:
    """A delimiter that a header lacks makes it one column, which ``--column id,name`` finds."""
    if header.num_fields > 1:
        return
    for rows in tables:
        for row in rows:
            if row.start == header.start and row.filled > 1:
                raise ValueError(
                    f"{source} has the columns {list_columns(row.fields)}: repeat --column for "
                    f"each one. If {layout.columns[0]!r} is one name, pass --delimiter"
                )


def _names_all(row: _Row, layout: Layout, source: str) -> bool:
    return find_columns(layout.columns, row.fields, source) is not None


def _is_padded(line: bytes, delimiter: str) -> bool:
    """Whether a space follows every delimiter, or comes before it, as in ``id, name``."""
    bare = re.sub(rb'"[^"]*"', b"x", line).rstrip()
    mark = delimiter.encode()
    return mark in bare and bare.count(mark) in (bare.count(mark + b" "), bare.count(b" " + mark))


def _numbered_header(source: str, tables: list[_Rows], layout: Layout) -> Header:
    if not all(column.isdecimal() and int(column) > 0 for column in layout.columns):
        raise ValueError("with --no-header, --column takes numbers from 1")
    splitting = [rows for rows in tables if len(rows[0].fields) > 1]
    even = [rows for rows in splitting if len({len(row.fields) for row in rows}) == 1]
    candidates = even or splitting or tables[:1]
    if len(candidates) > 1:
        delimiters = " or ".join(repr(rows[0].delimiter) for rows in candidates)
        raise ValueError(f"{source} could be split at {delimiters}: pass --delimiter")
    first = candidates[0][0]
    key_fields, count = [int(column) - 1 for column in layout.columns], len(first.fields)
    if max(key_fields) >= count:
        raise ValueError(f"{source} has only {plural(count, 'column')}")
    return Header(0, 0, first.delimiter, key_fields, count, count)
