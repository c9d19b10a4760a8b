"""How a Parquet column stores its values, from the schema that pyarrow parsed."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from bloomx._keys.times import TICK_NS
from bloomx.interop._parquet.kernel import MAX_DECIMAL_BYTES

_INTEGER_BYTES = {"INT32": 4, "INT64": 8}
_FLOAT_BYTES = {"FLOAT": 4, "DOUBLE": 8}
_BYTE_STRINGS = ("NONE", "STRING", "ENUM", "JSON", "BSON", "UUID")
_PARQUET_UNITS = {"milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_ARROW_DURATIONS = {f"duration[{unit}]": TICK_NS[unit] for unit in ("s", "ms", "us", "ns")}
_DAY_NS = TICK_NS["D"]
# Under this key Spark has stored earlier days by the Julian calendar (before 15 October 1582),
# and earlier times also by old local offsets (until 1900 had begun everywhere).
_HYBRID = b"org.apache.spark.legacyDateTime"
_FIRST_MODERN_DAY = {"DATE": -141_427, "TIMESTAMP": -25_566}
_MAX_SCALE = 76
_NAMES_SHOWN = 20


class ColumnForm(NamedTuple):
    """The fields of bx_parquet_column in src/parquet.h. "opaque" answers "maybe" to any key."""

    storage: str = "opaque"
    width: int = 0
    scale: int = 0
    least_sure: int = -(2**63)


def find_column(paths: list[str], column: str) -> int:
    """The index of the one leaf column with this dotted path."""
    if paths.count(column) > 1:
        raise ValueError(f"the file has {paths.count(column)} columns with the path {column!r}")
    if column not in paths:
        offered = [path for path in paths if path.startswith(column + ".")] or paths
        shown = ", ".join(map(repr, offered[:_NAMES_SHOWN]))
        more = " and more" if len(offered) > _NAMES_SHOWN else ""
        raise ValueError(f"the file has no leaf column {column!r}; it has {shown}{more}")
    return paths.index(column)


def column_form(parquet_file: Any, index: int) -> ColumnForm:
    column = parquet_file.schema.column(index)
    physical, logical = column.physical_type, column.logical_type.type
    if logical == "DECIMAL":
        return _decimal_form(column)
    if physical in _INTEGER_BYTES:
        width = _INTEGER_BYTES[physical]
        if tick_ns := _tick_ns(parquet_file, index):
            form = ColumnForm("time of day" if logical == "TIME" else "ticks", width, tick_ns)
            if logical in _FIRST_MODERN_DAY and _HYBRID in (parquet_file.metadata.metadata or ()):
                return form._replace(least_sure=_FIRST_MODERN_DAY[logical] * _DAY_NS // tick_ns)
            return form
        if logical in ("NONE", "INT"):
            return ColumnForm("integer", width)
    if physical in _FLOAT_BYTES and logical == "NONE":
        return ColumnForm("float", _FLOAT_BYTES[physical])
    if physical == "INT96" and logical == "NONE":
        return ColumnForm("int96")
    if logical == "FLOAT16":
        return ColumnForm("float", 2)
    if physical == "BYTE_ARRAY" and logical in _BYTE_STRINGS:
        return ColumnForm("bytes")
    if physical == "FIXED_LEN_BYTE_ARRAY" and logical in _BYTE_STRINGS and column.length > 0:
        return ColumnForm("bytes", column.length)
    return ColumnForm()


def _decimal_form(column: Any) -> ColumnForm:
    physical = column.physical_type
    if 0 <= column.scale <= _MAX_SCALE:
        if physical in _INTEGER_BYTES:
            return ColumnForm("decimal", _INTEGER_BYTES[physical], column.scale)
        if physical == "FIXED_LEN_BYTE_ARRAY" and 0 < column.length <= MAX_DECIMAL_BYTES:
            return ColumnForm("fixed decimal", column.length, column.scale)
    return ColumnForm()  # in a BYTE_ARRAY, the writer may pad each number as it likes


def _tick_ns(parquet_file: Any, index: int) -> int | None:
    """The nanoseconds in one unit of an integer column, if it holds times."""
    logical = parquet_file.schema.column(index).logical_type
    if logical.type == "DATE":
        return _DAY_NS
    if logical.type in ("TIMESTAMP", "TIME"):
        return _PARQUET_UNITS.get(json.loads(logical.to_json()).get("timeUnit"))
    # Parquet has no durations. Arrow writes plain integers, and keeps the unit in its own schema.
    leaves = [leaf for field in parquet_file.schema_arrow for leaf in _leaf_types(field.type)]
    is_aligned = len(leaves) == len(parquet_file.schema)
    return _ARROW_DURATIONS.get(str(leaves[index])) if is_aligned else None


def _leaf_types(arrow_type: Any) -> Iterator[Any]:
    arrow_type = getattr(arrow_type, "storage_type", arrow_type)
    if arrow_type.num_fields == 0:
        yield arrow_type
    for i in range(arrow_type.num_fields):
        yield from _leaf_types(arrow_type.field(i).type)
