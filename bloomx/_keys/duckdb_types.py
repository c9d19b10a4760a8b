"""What DuckDB declares a relation's columns to be, which its Arrow export does not always say."""

from typing import Any

from bloomx._keys.arrow_data import Field
from bloomx._keys.arrow_types import UINT128, UNKNOWN, UUID, UUID_NUMBER, VARIANT

_NESTED = ("struct", "tuple", "list", "array")
# Their export is their value, or of an Arrow type that is refused with advice of its own.
_FAITHFUL = {
    *('"null"', "null", "boolean", "float", "double", "decimal", "hugeint"),
    *("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint"),
    *("varchar", "blob", "enum", "geometry", "date", "interval"),
    *("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"),
    *("timestamp with time zone", "timestamptz_ns"),
    *("time", "time_ns", "time with time zone", "map", "union"),
}


def is_faithful(declared: Any) -> bool:
    """Whether the export says all, so that :func:`as_declared` has nothing to restore."""
    if declared.id in ("struct", "tuple"):
        return all(is_faithful(child) for _, child in declared.children)
    return declared.id in _FAITHFUL


def as_declared(field: Field, declared: Any) -> Field:
    """Restore what the export drops: it spells UUIDs out, and gives UHUGEINT a sign."""
    if declared.id == "uuid" and _is_wide_number(field):  # cast on its way to a function
        return field._replace(format=UUID_NUMBER, extension="", extension_metadata="")
    if declared.id == "uuid":
        return field._replace(extension=UUID)
    if declared.id == "uhugeint":
        return field._replace(format=UINT128, extension="", extension_metadata="")
    if declared.id == "variant":  # a function gets it as a plain struct
        return field._replace(extension=VARIANT)
    if declared.id in _NESTED:
        types = (child for _, child in declared.children)
        return field._replace(children=tuple(map(as_declared, field.children, types)))
    if declared.id in _FAITHFUL:
        return field
    return field._replace(extension=UNKNOWN, extension_metadata=f"DuckDB's type {declared}")


def _is_wide_number(field: Field) -> bool:
    return field.format.startswith("d:38,0") or "uhugeint" in field.extension_metadata
