"""A folder's name does not say what type its value has, or how a writer spells that."""

import base64
import datetime
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from bloomx._keys.batches import open_batch
from bloomx._keys.part_types import ANY, DURATION, FLOAT32
from bloomx._keys.readings import read_as
from bloomx.interop._dataset.notes import NAIVE_TIME, ZONED_TIME

SPELLED_TYPES = ANY & ~FLOAT32
_MISSING = ("", "NULL", "null", "NaN", "nan")
FLOAT_TEXT = re.compile(r"[-+]?[0-9]*[.eE][-+.0-9eE]*")


def readings_of(texts: Iterable[str], types: int, is_exact: bool) -> dict[str, list[Any]]:
    """What else than text each may be, of these types. Unless exact, also as it would round."""
    found: dict[str, list[Any]] = {}
    for column in open_batch(list(texts)):
        rows = np.arange(column.length)
        for form in read_as(column, types).columns:
            pairs = zip(column.pick(rows), form.pick(rows), strict=True) if form != column else ()
            for text, value in pairs:
                is_rounded = text in found and isinstance(value, int | float)
                if not (
                    value is None or isinstance(value, str | bytes) or (is_exact and is_rounded)
                ):
                    found.setdefault(text, []).append(value)
    return found


def meanings_of(text: str | None, is_exact: bool) -> list[Any]:
    if text is None:
        return [None]
    values = dict.fromkeys([text, *readings_of([text], SPELLED_TYPES, is_exact).get(text, ())])
    is_missing = (text if is_exact else text.strip().lower().lstrip("+-")) in _MISSING
    return [*values, *[None] * is_missing]


def other_floats(number: float) -> list[float]:
    """A float32 is written in the fewest digits that tell it from others, or in full."""
    with np.errstate(over="ignore"):
        narrow = np.float32(number)
    both = float(narrow), float(str(narrow))
    return [one for one in both if one != number] if number in both else []


def texts_of(data: bytes) -> list[str]:
    """As pyarrow and Spark, DuckDB, and others write bytes."""
    is_plain = range(32, 127).__contains__
    escaped = (
        chr(one) if is_plain(one) and one not in b"\\'\"" else f"\\x{one:02X}" for one in data
    )
    encoded = base64.b64encode(data).decode()
    return [data.decode(errors="replace"), "".join(escaped), data.hex(), encoded]


def kind_of_time(value: Any) -> int:
    """0 for anything else."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATION
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return ZONED_TIME
    return NAIVE_TIME if isinstance(value, datetime.date | np.datetime64) else 0


def kind_of_text(text: str) -> int:
    try:
        return kind_of_time(datetime.datetime.fromisoformat(text.strip().upper()))
    except ValueError:
        return 0
