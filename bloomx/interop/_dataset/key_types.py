"""The types of a dataset's keys. Engines convert "17" to 17 where hashes cannot."""

import contextlib
import datetime
import re
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bloomx._extras import require

TEXT, BYTES, UUID, NUMBER, TIME, DURATION = "text", "bytes", "UUID", "number", "time", "duration"
FLOAT, NARROW_FLOAT = "float64", "float32"
ANY = "any"  # a partition, or a column of nulls
COLUMN_TYPES = (TEXT, BYTES, UUID, NUMBER, FLOAT, NARROW_FLOAT, TIME, DURATION, ANY)

# An engine rounds these to the type of a column of floats.
_LARGE, _HUGE = "integer beyond 2^24", "integer beyond 2^53"
_ALSO_FOUND_IN = {
    TEXT: (BYTES,),
    BYTES: (TEXT, UUID),
    UUID: (BYTES,),
    NUMBER: (FLOAT, NARROW_FLOAT),
    _LARGE: (NUMBER, FLOAT),
    _HUGE: (NUMBER,),
}
_BY_CLASS: dict[Any, str] = {
    str: TEXT,
    bytes: BYTES,
    uuid.UUID: UUID,
    datetime.date | np.datetime64: TIME,
    datetime.timedelta | np.timedelta64: DURATION,
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_NANOSECONDS = re.compile(r"[.,][0-9]{6}([0-9]{1,3})")


def type_of_class(kind: type) -> str:
    return next((name for base, name in _BY_CLASS.items() if issubclass(kind, base)), NUMBER)


def types_of_values(values: Sequence[Any]) -> set[str]:
    kinds = set(map(type, values)) - {type(None)}
    largest = max(abs(value) for value in values if type(value) is int) if int in kinds else 0
    sizes = [name for name, exact in ((_LARGE, 2**24), (_HUGE, 2**53)) if largest > exact]
    return {*map(type_of_class, kinds), *sizes}


def type_of_column(arrow_type: Any) -> str:
    types = require("pyarrow", "arrow").types
    if types.is_dictionary(arrow_type):
        return type_of_column(arrow_type.value_type)
    if types.is_nested(arrow_type):
        raise TypeError(f"a column of {arrow_type} holds no keys")
    if getattr(arrow_type, "extension_name", None) == "arrow.uuid":
        return UUID
    name = str(getattr(arrow_type, "storage_type", arrow_type))
    words = {"string": TEXT, "binary": BYTES, "date": TIME, "timestamp": TIME, "null": ANY}
    words |= {"duration": DURATION, "time": DURATION, "double": FLOAT, "float": NARROW_FLOAT}
    return next((kind for word, kind in words.items() if word in name), NUMBER)


def fits(key_type: str, column_type: str) -> bool:
    return column_type in (ANY, key_type, *_ALSO_FOUND_IN.get(key_type, ()))


def readings(text: str) -> Iterator[Any]:
    """The values other than itself that a text may stand for."""
    for read in _number, _time, uuid.UUID:
        with contextlib.suppress(ValueError):
            yield read(text.strip())


def _number(text: str) -> int | float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(whole := re.sub(r"\.0*$", "", text)):  # a float would round it
        return int(whole)
    return float(text)


def _time(text: str) -> Any:
    moment = datetime.datetime.fromisoformat(text)
    if not (finer := _NANOSECONDS.search(text)) or not int(finer[1]):
        return moment
    utc = moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())
    return np.datetime64(utc, "ns") + np.timedelta64(int(finer[1].ljust(3, "0")), "ns")
