"""Chooses the column for each Arrow type, or says why the type holds no keys."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from bloomx._keys import times
from bloomx._keys.arrays import array_column
from bloomx._keys.arrow_data import Array, Field, damaged
from bloomx._keys.arrow_indirect import DictionaryColumn, RunColumn, with_nulls
from bloomx._keys.arrow_values import (
    BoolColumn,
    BytesColumn,
    DecimalColumn,
    IntervalColumn,
    StringColumn,
    TimeColumn,
    UuidNumberColumn,
    UuidTextColumn,
    number_column,
)
from bloomx._keys.columns import Column, RowColumn
from bloomx._keys.tables import no_columns, not_keys

# Makes the column of one chunk.
Decoder: TypeAlias = Callable[[Array], Column]

STRUCT, UUID, UINT128, VARIANT = "+s", "arrow.uuid", "_plu128", "arrow.parquet.variant"
UNKNOWN = "bloomx.unknown"  # as an extension, whose metadata says what the producer calls it
UUID_NUMBER = "bloomx.uuid"  # as a format: a UUID that was cast to a 128-bit integer
POLARS_OBJECTS = ("Polars Objects", "cast it to a native type, or pass series.to_list()")

_INTEGERS = {
    "c": "i1", "s": "i2", "i": "i4", "l": "i8",
    "C": "u1", "S": "u2", "I": "u4", "L": "u8",
}  # fmt: skip
_NUMBERS = {**_INTEGERS, "e": "f2", "f": "f4", "g": "f8"}
_TEXT_WIDTHS = {"u": 4, "U": 8, "vu": 16}
_BYTES_WIDTHS = {"z": 4, "Z": 8, "vz": 16}
_INTERVAL_WIDTHS = {"tiM": 4, "tiD": 8, "tin": 16}
_TIME_UNITS = {"D": "D", "s": "s", "m": "ms", "u": "us", "n": "ns"}
_INTERVAL = partial(times.duration, "ns", False)
_WIDE_IS_SIGNED = {"_pli128": True, UINT128: False}
_DUCKDB_WIDE = re.compile(r'"type_name"\s*:\s*"(u?)hugeint"')
_DECIMAL = re.compile(r"d:\d+,(-?\d{1,10})(?:,(32|64|128|256))?")
_FIXED_BYTES = re.compile(r"w:(\d{1,10})")

_ELEMENTS = "explode it to use its elements, or join them into text"
# By the start of the format, or by extension name where storage and value differ.
_REFUSED = {
    "tt": ("times of day", "cast it to a duration, to integers or to text"),
    **dict.fromkeys(("+l", "+L", "+v", "+w"), ("lists", _ELEMENTS)),
    "+m": ("maps", "use its keys or its values, or cast it to text"),
    "+u": ("unions", "cast it to one type"),
    "pandas.period": ("periods", "convert it to timestamps or to text"),
    "pandas.interval": ("intervals", "use its left and right ends as two columns"),
    "polars.object": POLARS_OBJECTS,
    "arrow.opaque": ("values that only their producer can read", "cast it to text"),
    VARIANT: ("variants", "cast it to one type"),
    "arrow.timestamp_with_offset": ("times with offsets", "convert it to UTC timestamps"),
}


@lru_cache(maxsize=64)
def decoder(field: Field, pandas_units: str = "") -> Decoder:
    """How to read chunks of this type. It is a TypeError if they hold no keys.

    Times in ``pandas_units``, by their letters in Arrow's formats, have pandas' types as values.
    """
    decode = _values_decoder(field, pandas_units)
    return decode if field.format in ("n", "+r") else partial(with_nulls, decode)


def coded_column(entries: Column, field: Field, codes: Array) -> Column:
    """The entries that a chunk of integers names."""
    dtype = _index_dtype(field)
    return with_nulls(lambda array: DictionaryColumn(entries, array.numbers(dtype)), codes)


def struct_child(array: Array, index: int) -> Array:
    return array.child(index).window(array.offset, array.length)


def _values_decoder(field: Field, pandas_units: str) -> Decoder:
    if field.extension == UNKNOWN:
        raise not_keys(field.name, f"values of {field.extension_metadata}", "cast it to text")
    if field.extension in _REFUSED and not _DUCKDB_WIDE.search(field.extension_metadata):
        raise not_keys(field.name, *_REFUSED[field.extension])
    if field.dictionary:
        return _dictionary_decoder(field, field.dictionary, pandas_units)
    if field.format == STRUCT:
        return _struct_decoder(field, pandas_units)
    if field.format == "+r":
        return _run_decoder(field, pandas_units)
    if found := _extension_decoder(field) or _leaf_decoder(field.format, pandas_units):
        return found
    unknown = (f"values of Arrow format {field.format!r}", "cast it to text, bytes or numbers")
    raise not_keys(field.name, *_REFUSED.get(field.format[:2], unknown))


def _leaf_decoder(code: str, pandas_units: str) -> Decoder | None:
    if code in _NUMBERS:
        return partial(number_column, _NUMBERS[code])
    if width := _TEXT_WIDTHS.get(code) or _BYTES_WIDTHS.get(code):
        return lambda array: StringColumn(array, width, code in _TEXT_WIDTHS)
    if code == "b":
        return lambda array: BoolColumn(array).typed(bool)
    if code == "n":
        return lambda array: array_column(np.broadcast_to(np.nan, array.length))
    if code[:2] in ("td", "ts", "tD") and code[2:3] in _TIME_UNITS:
        return _time_decoder(code, code[2] in pandas_units)
    if code in _INTERVAL_WIDTHS:
        return lambda array: IntervalColumn(array, _INTERVAL_WIDTHS[code]).typed(_INTERVAL)
    if code == UUID_NUMBER:
        return lambda array: UuidNumberColumn(array, 16)
    if code in _WIDE_IS_SIGNED:
        return lambda array: DecimalColumn(array, 16, 0, _WIDE_IS_SIGNED[code])
    if decimal := _DECIMAL.fullmatch(code):
        size, scale = int(decimal[2] or 128) // 8, int(decimal[1])
        return lambda array: DecimalColumn(array, size, scale, True).typed(partial(_decimal, scale))
    if fixed := _FIXED_BYTES.fullmatch(code):
        return lambda array: BytesColumn(array, int(fixed[1]))
    return None


def _time_decoder(code: str, as_pandas: bool) -> Decoder:
    unit, width = _TIME_UNITS[code[2]], 4 if code == "tdD" else 8
    if code[1] == "s":
        convert = partial(times.moment, unit, code[4:] or None, as_pandas)
    elif code[1] == "d":
        convert = partial(times.day, unit)
    else:
        convert = partial(times.duration, unit, as_pandas)
    tick_ns, is_duration = times.TICK_NS[unit], code[1] not in "sd"
    return lambda array: TimeColumn(array, width, tick_ns, is_duration).typed(convert)


def _decimal(scale: int, whole: int) -> Decimal:
    return Decimal(f"{whole}.{'0' * min(scale, 76)}")


def _extension_decoder(field: Field) -> Decoder | None:
    """None for extension types whose values are simply those of their storage."""
    extension, code = field.extension, field.format
    if extension == UUID and code == "w:16":
        return lambda array: BytesColumn(array, 16, True)
    if extension == UUID and code in _TEXT_WIDTHS:
        return lambda array: UuidTextColumn(StringColumn(array, _TEXT_WIDTHS[code], True))
    if extension == "arrow.bool8" and code == "c":
        truths = array_column(np.arange(256) != 0)
        return lambda array: DictionaryColumn(truths, array.numbers("u1"))
    if code == "w:16" and (wide := _DUCKDB_WIDE.search(field.extension_metadata)):
        convert = int if wide[1] else Decimal
        return lambda array: DecimalColumn(array, 16, 0, not wide[1]).typed(convert)
    return None


def _index_dtype(field: Field) -> str:
    if field.format not in _INTEGERS:
        raise damaged(f"it has indexes of format {field.format!r}")
    return _INTEGERS[field.format]


def _dictionary_decoder(field: Field, entries: Field, pandas_units: str) -> Decoder:
    dtype, decode = _index_dtype(field), decoder(entries._replace(name=field.name), pandas_units)
    return lambda array: DictionaryColumn(decode(array.dictionary()), array.numbers(dtype))


def _run_decoder(field: Field, pandas_units: str) -> Decoder:
    if len(field.children) != 2:
        raise damaged("its runs lack ends or values")
    ends, values = field.children
    dtype, decode = _index_dtype(ends), decoder(values._replace(name=field.name), pandas_units)
    return lambda array: RunColumn(
        decode(array.child(1)), array.child(0).numbers(dtype), array.offset, array.length
    )


def _struct_decoder(field: Field, pandas_units: str) -> Decoder:
    decoders = [decoder(child, pandas_units) for child in field.children]
    for child in field.children if len(decoders) > 1 else ():
        if _is_struct(child):
            raise not_keys(child.name, "rows within rows", "unnest it into plain columns")

    def decode(array: Array) -> Column:
        parts = [part(struct_child(array, index)) for index, part in enumerate(decoders)]
        if not parts:
            raise no_columns()
        return RowColumn(parts) if len(parts) > 1 else parts[0]

    return decode


def _is_struct(field: Field) -> bool:
    entries = field.children[1] if field.format == "+r" else field.dictionary
    return _is_struct(entries) if entries else field.format == STRUCT
