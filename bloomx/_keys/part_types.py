"""The types of a key's parts. Several make a set, in one byte as in _keys/src/types.h and files."""

import datetime
import sys
from typing import Any

import numpy as np

TEXT, BYTES, UUID, INTEGER, FLOAT, TIME = 1, 2, 4, 8, 32, 64
DOUBLE = 128  # with FLOAT: some value is too precise for a float32
DURATION = 16  # only a column's schema tells it from a time; in a filter it is one
STRINGS, NUMBERS = TEXT | BYTES | UUID, INTEGER | FLOAT | DOUBLE | TIME
ANY = STRINGS | NUMBERS

NAMES = {
    TEXT: "text", BYTES: "bytes", UUID: "UUID", INTEGER: "integer", FLOAT: "float", TIME: "time",
    DURATION: "duration",
}  # fmt: skip
# A time is the integer of its nanoseconds, and a UUID its 16 bytes.
_MAY_EQUAL = {
    TEXT: TEXT | BYTES,
    BYTES: STRINGS,
    UUID: UUID | BYTES,
    INTEGER: INTEGER | FLOAT | TIME | DURATION,
    FLOAT: INTEGER | FLOAT,
    TIME: INTEGER | TIME | DURATION,
    DURATION: INTEGER | TIME | DURATION,
}
# By a word in the name of an Arrow type. The first that fits counts.
_BY_WORD = {
    "string": TEXT, "binary": BYTES, "date": TIME, "timestamp": TIME, "null": ANY,
    "duration": DURATION, "time": DURATION, "double": FLOAT | DOUBLE, "float": FLOAT,
}  # fmt: skip
_BY_CLASS: dict[Any, int] = {
    str: TEXT,
    bytes: BYTES,
    float: FLOAT,
    datetime.date | np.datetime64: TIME,
    datetime.timedelta | np.timedelta64: DURATION,
}


def type_name(types: int, plural: bool = False) -> str:
    if types & FLOAT:  # a column of floats has whole ones too
        types &= ~INTEGER
    ending = {one: "s" * (plural and one not in (TEXT, BYTES)) for one in NAMES}
    return (
        " or ".join(name + ending[one] for one, name in NAMES.items() if types & one) or "missing"
    )


def may_equal(ours: int, theirs: int) -> bool:
    """Whether parts of these types can be one key. One that is always missing fits any."""
    return not ours or not theirs or any(ours & one and theirs & _MAY_EQUAL[one] for one in NAMES)


def type_of_column(arrow_type: Any) -> int:
    if hasattr(arrow_type, "index_type"):  # a dictionary
        return type_of_column(arrow_type.value_type)
    if getattr(arrow_type, "extension_name", None) == "arrow.uuid":
        return UUID
    if arrow_type.num_fields:
        raise TypeError(f"a column of {arrow_type} holds no keys")
    name = str(getattr(arrow_type, "storage_type", arrow_type))
    return next((types for word, types in _BY_WORD.items() if word in name), INTEGER)


def type_of_class(kind: type) -> int:
    if issubclass(kind, getattr(sys.modules.get("uuid"), "UUID", ())):
        return UUID
    return next((types for base, types in _BY_CLASS.items() if issubclass(kind, base)), INTEGER)
