"""Picks fields out of JSON Lines, and cuts lines out of a field."""

import codecs
import json
import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bloomx._keys.spans import Spans
from bloomx._lines import join_lines
from bloomx._tables.cells import TextCells
from bloomx._tables.json_paths import Items, JsonField, MembersMet, leaves
from bloomx._tables.json_plain import read_plain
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
_FOR_TEXT = json.JSONDecoder(strict=False, parse_int=float)  # int() refuses thousands of digits
_decode_standard = msgspec.json.Decoder(dict[str, Any]).decode
# No escape or quote can be mistaken once these are out of the way.
_HIDDEN = {"\\\\": "\ud800", '\\"': "\ud801"}


def read_fields(
    data: bytes,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
    layout: Layout,
    refuse: Callable[[int, str], None],
    met: MembersMet,
) -> list[TextCells]:
    """The cells of each field of the layout, in these lines. A null is the missing value."""
    fields = [JsonField(name, met) for name in layout.fields]
    columns, rows = read_plain(data, starts, ends, fields, layout.is_text)
    if not rows:
        return columns
    lines = Spans(data, starts[rows], ends[rows]).values()
    others = _read_any(lines, fields, layout.is_text, lambda at, why: refuse(rows[at], why))
    return [cells.replacing(rows, values) for cells, values in zip(columns, others, strict=True)]


def _read_any(
    lines: Sequence[bytes],
    fields: Sequence[JsonField],
    is_text: bool,
    refuse: Callable[[int, str], None],
) -> list[list[bytes | None]]:
    """The values of each field. This route defines them, for plain rows too."""
    columns: list[tuple[str, JsonField, list[bytes | None]]]
    columns = [(field.name, field, []) for field in fields]
    for_keys = _WITH_NUMBERS if any(field.path.has_items for field in fields) else _AS_WRITTEN
    decode = (_FOR_TEXT if is_text else for_keys).raw_decode
    for row, line in enumerate(lines):
        try:
            record = _parse(decode, line)
            for name, field, values in columns:
                value = record[name] if name in record else field.in_row(record, row)
                values.append(_encoded(value, field, is_text, line))
        except (ValueError, RecursionError) as error:
            is_deep = isinstance(error, RecursionError)
            refuse(row, f"the field {name!r} is nested too deeply" if is_deep else str(error))
            for *_, values in columns:
                values[row:] = [None]
    for row, problem in (typo for field in fields for typo in field.typos()):
        refuse(row, problem)
        for *_, values in columns:
            values[row] = None
    return [values for *_, values in columns]


def joined_strings(lines: Sequence[bytes], name: str) -> TextCells:
    """Those of the records whose text is joined from several. All were read before."""
    field, found = JsonField(name, set()), []
    for line in lines:
        if len(strings := field.strings(field.value(_parse(_FOR_TEXT.raw_decode, line)))) > 1:
            found += [_encoded(one, field, True, line) or b"" for one in strings]
    return TextCells.of(found, None)


def parse_record(line: bytes) -> dict[str, Any]:
    """With values of their own types. It must be UTF-8."""
    try:
        return _decode_standard(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        line = line.removeprefix(codecs.BOM_UTF8).rstrip(b"\0")
        return _parse(_AS_TYPED.raw_decode, line, "strict")


def keep_lines_of_field(line: bytes, field: str, keep: Sequence[bool]) -> bytes:
    """A record that was read before, with all else in it as it was written."""
    record = line.decode(errors="surrogateescape")
    for escape, mark in _HIDDEN.items():
        record = record.replace(escape, mark)
    pieces = record.split('"')
    # With each string value replaced by its place among the pieces, the path leads to those.
    outline = pieces.copy()
    for at in range(1, len(pieces), 2):
        if not pieces[at + 1].lstrip().startswith(":"):
            outline[at] = str(at)
    finder, rest = JsonField(field, set()), iter(keep)
    places = finder.value(_parse(_AS_WRITTEN.raw_decode, _from_pieces(outline)))
    for place, _ in leaves(places):
        text = pieces[int(place)]
        for line_feed in "\\u000a", "\\u000A", "\n":
            text = text.replace(line_feed, "\\n")
        lines = text.split("\\n")
        if not all(kept := list(islice(rest, len(lines)))):
            pieces[int(place)] = join_lines(lines, kept, "\\r", "\\n")
    return _from_pieces(pieces)


def _from_pieces(pieces: list[str]) -> bytes:
    record = '"'.join(pieces)
    for escape, mark in _HIDDEN.items():
        record = record.replace(mark, escape)
    return record.encode(errors="surrogateescape")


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


def _encoded(value: Any, field: JsonField, is_text: bool, line: bytes) -> bytes | None:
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
        strings = field.strings(value)
        return _encoded("\n".join(strings), field, is_text, line) if strings else None
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, Items):
        return _canonical(value).encode() if any(leaves(value)) else None
    if isinstance(value, dict | list):
        value = field.value(_parse(_WITH_NUMBERS.raw_decode, line))
    return _canonical(value).encode()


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
