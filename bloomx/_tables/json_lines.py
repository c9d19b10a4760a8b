"""Picks fields out of JSON Lines, and cuts lines out of a field."""

import codecs
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bloomx._lines import join_lines
from bloomx._tables.cells import TextCells
from bloomx._tables.columns import find_column, list_columns
from bloomx._tables.layout import Layout

_NO_OBJECT = "not JSON Lines, which has one object on each line"
# A number is the text that it is written as, like a cell of CSV, so no digit is lost.
_AS_WRITTEN = json.JSONDecoder(
    strict=False, parse_int=str, parse_float=str, parse_constant=lambda x: None if x == "NaN" else x
)


class _Number(str):
    """Within an object or an array, 1 and "1" differ."""


_WITH_NUMBERS = json.JSONDecoder(strict=False, parse_int=_Number, parse_float=_Number)
_AS_TYPED = json.JSONDecoder(strict=False)
_TO_NAME, _TO_VALUE = re.compile(r"\s*[{,]?\s*"), re.compile(r"\s*:\s*")


def read_fields(
    lines: Sequence[bytes], layout: Layout, refuse: Callable[[int, str], None]
) -> list[TextCells]:
    """The cells of each field of the layout. A null is the missing value."""
    decode = (_AS_TYPED if layout.is_text else _AS_WRITTEN).raw_decode
    columns: list[tuple[str, list[bytes | None]]] = [(field, []) for field in layout.fields]
    for row, line in enumerate(lines):
        try:
            record = _parse(decode, line)
            for field, values in columns:
                value = record[field] if field in record else _nested(record, field)
                values.append(_encoded(value, field, layout.is_text, line))
        except ValueError as error:
            refuse(row, str(error))
            for _, values in columns:
                values[row:] = [None]
    return [
        TextCells.of(
            [value or b"" for value in values],
            np.array([value is not None for value in values], np.bool_),
        )
        for _, values in columns
    ]


def parse_record(line: bytes) -> dict[str, Any]:
    """With values of their own types. It must be UTF-8."""
    return _parse(_AS_TYPED.raw_decode, line.removeprefix(codecs.BOM_UTF8).rstrip(b"\0"), "strict")


def keep_lines_of_field(line: bytes, field: str, keep: Sequence[bool]) -> bytes:
    """A record that was read before, with all else in it as it was written."""
    record = line.decode(errors="surrogateescape")
    bounds = 0, 0
    for name in [field] if field in _members(record, 0) else field.split("."):
        bounds = _member(_members(record, bounds[0]), name, field)
    start, end = bounds[0] + 1, bounds[1] - 1
    # No escape can be mistaken once the escaped backslashes are out of the way.
    text = record[start:end].replace("\\\\", "\ud800")
    for line_feed in "\\u000a", "\\u000A", "\n":
        text = text.replace(line_feed, "\\n")
    text = join_lines(text.split("\\n"), keep, "\\r", "\\n").replace("\ud800", "\\\\")
    return (record[:start] + text + record[end:]).encode(errors="surrogateescape")


def _members(record: str, at: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at this place starts and ends."""
    members = {}
    while record[at := _past(_TO_NAME, record, at)] != "}":
        name, at = _AS_WRITTEN.raw_decode(record, at)
        start = _past(_TO_VALUE, record, at)
        members[name] = start, (at := _AS_WRITTEN.raw_decode(record, start)[1])
    return members


def _past(gap: re.Pattern[str], record: str, at: int) -> int:
    return found.end() if (found := gap.match(record, at)) else at


def _parse(
    decode: Callable[[str], Any], line: bytes, errors: str = "surrogateescape"
) -> dict[str, Any]:
    text = line.strip().decode("utf-8", errors)
    try:
        record, end = decode(text)  # a third faster than JSONDecoder.decode
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too deep or too long")
        raise ValueError(f"{_NO_OBJECT} ({reason})") from None
    if end < len(text) or not isinstance(record, dict):
        raise ValueError(_NO_OBJECT)
    return record


def _nested(value: Any, field: str) -> Any:
    for name in field.split("."):
        value = None if value is None else _member(value, name, field)
    return value


def _member(value: Any, name: str, field: str) -> Any:
    if isinstance(value, dict) and name in value:
        return value[name]
    names = list(value) if isinstance(value, dict) else []
    if (at := find_column(name, names, "the record")) is None:
        raise ValueError(f"no field {field!r} among [{list_columns(names)}]: name one with --field")
    return value[names[at]]


def _encoded(value: Any, field: str, is_text: bool, line: bytes) -> bytes | None:
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError:
            return _with_surrogates(value, line)
    if value is None:
        return None
    if isinstance(value, bool) and not is_text:
        return b"true" if value else b"false"
    if is_text:
        raise ValueError(f"the field {field!r} is not a string")
    record = _parse(_WITH_NUMBERS.raw_decode, line)
    try:
        return _canonical(record[field] if field in record else _nested(record, field)).encode()
    except RecursionError:
        raise ValueError(f"the field {field!r} is nested too deeply") from None


def _canonical(value: Any) -> str:
    """JSON in ASCII, without spaces, and with the names of each object in order."""
    if isinstance(value, dict):
        members = (f"{json.dumps(name)}:{_canonical(value[name])}" for name in sorted(value))
        return f"{{{','.join(members)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_canonical, value))}]"
    return value if isinstance(value, _Number) else json.dumps(value)


def _with_surrogates(value: str, line: bytes) -> bytes:
    """They are bytes of the line that were not UTF-8, or else halves that it spelled out."""
    try:
        line.decode()
    except UnicodeDecodeError:
        return b"".join(
            c.encode(errors="surrogateescape" if "\udc80" <= c <= "\udcff" else "surrogatepass")
            for c in value
        )
    return value.encode(errors="surrogatepass")
