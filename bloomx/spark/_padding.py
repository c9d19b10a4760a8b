"""Spark pads a ``char(n)`` value with spaces, yet finds it equal to the text without them.

Such a value therefore stands for two keys: as it is stored, and unpadded.
"""

import functools
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bloomx._extras import require
from bloomx._filters.base import Filter
from bloomx._filters.exact import ExactSet
from bloomx._types import Mask

if TYPE_CHECKING:
    from pyspark.sql.types import StructField, StructType

_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"  # the schema itself calls a char(n) a string


def char_parts(schema: "StructType") -> list[int]:
    """The places of the ``char(n)`` parts in a frame's key."""
    declared = [_declared_type(field) for field in schema.fields]
    if declared[0].startswith("struct<"):
        whole: Any = schema.fields[0]
        if _DECLARED_TYPE in whole.metadata:  # a table's own struct, which declares all its fields
            declared = declared[0].split(":")[1:]
        else:
            declared = [_declared_type(field) for field in whole.dataType.fields]
    return [place for place, name in enumerate(declared) if name.startswith("char(")]


def _declared_type(field: "StructField") -> str:
    return str(field.metadata.get(_DECLARED_TYPE, field.dataType.simpleString()))


def unpadded(batch: Any, places: Collection[int]) -> tuple[Mask, Any]:
    """The rows of an Arrow batch with padding in these parts, and their keys without it."""
    pa, compute = require("pyarrow", "spark"), require("pyarrow.compute", "spark")
    parts = _parts(batch)
    is_padded = functools.reduce(np.logical_or, (_ends_in_space(parts[at]) for at in places))
    parts = [part.filter(is_padded) for part in parts]
    for place in places:
        parts[place] = compute.ascii_rtrim(parts[place], " ")
    names = [f"part_{place}" for place in range(len(parts))]
    join = pa.StructArray.from_arrays if _is_struct(batch) else pa.record_batch
    return is_padded, join(parts, names=names)


def contains_padded_or_not(filter: Filter, batch: Any) -> Mask:
    """``contains_many``, where any text that ends in a space may be a ``char(n)``.

    An expression cannot learn whether its column is one. Trying every choice of parts would
    multiply the error rate by a power of two, so at most one part keeps its spaces.
    """
    found = filter.contains_many(batch, threads=1)
    is_exact = isinstance(filter, ExactSet)
    may_be_char = [
        _ends_in_space(part).any() and (not is_exact or _has_one_length(part))
        for part in _parts(batch)
    ]
    for places in _choices(may_be_char):
        is_padded, keys = unpadded(batch, places)
        is_found = filter.contains_many(keys, threads=1)
        if is_exact and (is_found & ~found[is_padded]).any():  # either answer could be wrong
            raise ValueError(
                "a text is in the set only without its trailing spaces, and may be a char(n): ask "
                "for rtrim of the column if it is, or else cast it to binary"
            )
        found[is_padded] |= is_found
    return found


def _has_one_length(texts: Any) -> bool:
    compute = require("pyarrow.compute", "spark")
    return bool(compute.count_distinct(compute.utf8_length(texts)).as_py() == 1)


def _choices(has_spaces: list[Any]) -> Iterator[set[int]]:
    if places := {place for place, spaces in enumerate(has_spaces) if spaces}:
        yield places
    if len(places) > 1:
        yield from (places - {kept} for kept in places)


def _is_struct(batch: Any) -> bool:
    return bool(require("pyarrow", "spark").types.is_struct(batch.column(0).type))


def _parts(batch: Any) -> list[Any]:
    return list(batch.column(0).flatten() if _is_struct(batch) else batch.columns)


def _ends_in_space(part: Any) -> Mask:
    pa, compute = require("pyarrow", "spark"), require("pyarrow.compute", "spark")
    if part.type not in (pa.string(), pa.large_string()):
        return np.zeros(len(part), np.bool_)
    return np.asarray(compute.ends_with(part, " ").fill_null(False))
