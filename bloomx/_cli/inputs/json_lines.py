"""Picks fields out of JSON Lines."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bloomx._cli.inputs.cells import TextCells
from bloomx._cli.inputs.layout import Layout, list_columns
from bloomx._cli.messages import CommandError

_NO_OBJECT = "not JSON Lines, which has one object on each line"
# A number is the text that it is written as, like a cell of CSV, so no digit is lost.
_AS_WRITTEN = json.JSONDecoder(
    strict=False, parse_int=str, parse_float=str, parse_constant=lambda x: None if x == "NaN" else x
)
_AS_TYPED = json.JSONDecoder(strict=False)


def read_fields(
    lines: Sequence[bytes], layout: Layout, place: Callable[[int], str]
) -> list[TextCells]:
    """The cells of each field of the layout. A null is the missing value."""
    decode = (_AS_TYPED if layout.is_prose else _AS_WRITTEN).decode
    columns: list[tuple[str, list[bytes | None]]] = [(field, []) for field in layout.fields]
    for row, line in enumerate(lines):
        try:
            record = _parse(decode, line)
            for field, values in columns:
                value = record[field] if field in record else _nested(record, field)
                values.append(_encoded(value, field, layout.is_prose, line))
        except ValueError as error:
            raise CommandError(f"{place(row)}: {error}") from None
    return [
        TextCells.of(
            [value or b"" for value in values],
            np.array([value is not None for value in values], np.bool_),
        )
        for _, values in columns
    ]


def _parse(decode: Callable[[str], Any], line: bytes) -> dict[str, Any]:
    try:
        record = decode(line.decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too deep or too long")
        raise ValueError(f"{_NO_OBJECT} ({reason})") from None
    if not isinstance(record, dict):
        raise ValueError(_NO_OBJECT)
    return record


def _nested(value: Any, field: str) -> Any:
    for name in field.split("."):
        if value is None:
            break
        if not isinstance(value, dict) or name not in value:
            names = list_columns(list(value)) if isinstance(value, dict) else ""
            raise ValueError(f"no field {field!r} among [{names}]: name one with --field")
        value = value[name]
    return value


def _encoded(value: Any, field: str, is_prose: bool, line: bytes) -> bytes | None:
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError:
            return _with_surrogates(value, line)
    if value is None:
        return None
    if isinstance(value, bool) and not is_prose:
        return b"true" if value else b"false"
    raise ValueError(f"the field {field!r} is not a string{'' if is_prose else ' or a number'}")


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
