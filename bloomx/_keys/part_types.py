"""The types of a key's parts. Several make a set, in one byte as in _keys/src/types.h and files."""

from typing import Any

TEXT, BYTES, UUID, INTEGER, FLOAT, TIME, FLOAT32 = 1, 2, 4, 8, 32, 64, 128
DURATION = 16  # only a column's schema tells it from a time; in a filter it is one
FLOATS = FLOAT | FLOAT32
STRINGS, NUMBERS = TEXT | BYTES | UUID, INTEGER | FLOATS | TIME
ANY = STRINGS | NUMBERS

NAMES = {
    TEXT: "text", BYTES: "bytes", UUID: "UUID", INTEGER: "integer", FLOATS: "float", TIME: "time",
    DURATION: "duration",
}  # fmt: skip
# A time is the integer of its nanoseconds, and a UUID its 16 bytes.
_MAY_EQUAL = {
    TEXT: TEXT | BYTES,
    BYTES: STRINGS,
    UUID: UUID | BYTES,
    INTEGER: INTEGER | FLOATS | TIME | DURATION,
    FLOATS: INTEGER | FLOATS,
    TIME: INTEGER | TIME | DURATION,
    DURATION: INTEGER | TIME | DURATION,
}
# By a word in the name of an Arrow type. The first that fits counts.
_BY_WORD = {
    "string": TEXT, "binary": BYTES, "date": TIME, "timestamp": TIME, "null": ANY,
    "duration": DURATION, "time": DURATION, "double": FLOAT, "float": FLOAT32,
}  # fmt: skip


def type_name(types: int, plural: bool = False) -> str:
    if types & FLOATS:  # whole ones among single floats are integers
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
