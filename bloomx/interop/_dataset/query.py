"""Looks at the keys that are asked, as they go by, for what would make them miss."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.mappings import index_keys
from bloomx._keys.native import checked
from bloomx._keys.part_types import (
    ANY,
    BYTES,
    FLOAT,
    FLOAT32,
    INTEGER,
    TEXT,
    UUID,
    type_name,
    type_of_class,
)
from bloomx._keys.pieces import pieces
from bloomx._tables.columns import loose_name
from bloomx._types import Keys

# An engine rounds these to the type of a column of floats. They are no sets of types.
_LARGE, _HUGE = -24, -53
_ALSO_FOUND_IN = {
    TEXT: (BYTES,),
    BYTES: (TEXT, UUID),
    UUID: (BYTES,),
    INTEGER: (FLOAT, FLOAT32),
    FLOAT: (FLOAT32, INTEGER),
    _LARGE: (INTEGER, FLOAT),
    _HUGE: (INTEGER,),
}


class Query:
    """Once ``keys`` has been read, it knows the types of their parts."""

    def __init__(self, keys: Keys, columns: Sequence[str]) -> None:
        if isinstance(keys, Mapping):
            ours = {loose_name(column): column for column in columns}
            renamed = {ours.get(loose_name(name), name): one for name, one in keys.items()}
            keys = index_keys(renamed if len(renamed) == len(keys) else keys, columns)
        require_order(_column_names(keys), columns)
        self._columns, self._types = columns, [set[int]() for _ in columns]
        self.keys = Reader(self._read(keys))

    def misfit(self, file_types: Sequence[int]) -> str | None:
        """Why the hashes of a file with such columns cannot be trusted to answer."""
        for column, asked, held in zip(self._columns, self._types, file_types, strict=True):
            if wrong := [one for one in sorted(asked) if not _fits(one, held)]:
                ours = f"integer beyond 2^{-wrong[-1]}" if wrong[-1] < 0 else type_name(wrong[-1])
                theirs = {FLOAT32: "float32", FLOAT: "float64"}.get(held, type_name(held))
                return f"column {column!r} is of type {theirs}, but a key is of type {ours}"
        return None

    def _read(self, keys: Keys) -> Iterator[Column]:
        keys = checked(keys, lambda batch: require_order(_column_names(batch), self._columns))
        for piece in pieces(keys):
            self._note(piece.values())
            yield from open_batch(piece.keys)

    def _note(self, keys: list[Any]) -> None:
        width = len(self._columns)
        if wrong := {len(key) if type(key) is tuple else 1 for key in keys} - {width}:
            raise ValueError(
                f"a key needs a part for each of {list(self._columns)}, but one has {min(wrong)}"
            )
        parts = zip(*keys, strict=True) if width > 1 else [keys]
        for types, values in zip(self._types, parts, strict=True):
            types |= _types_of(values)


def _types_of(values: Sequence[Any]) -> set[int]:
    kinds = set(map(type, values)) - {type(None)}
    largest = max(abs(value) for value in values if type(value) is int) if int in kinds else 0
    return {*map(type_of_class, kinds), *(size for size in (_LARGE, _HUGE) if largest > 2**-size)}


def _fits(key_type: int, column_type: int) -> bool:
    return column_type in (ANY, key_type, *_ALSO_FOUND_IN.get(key_type, ()))


def require_order(given: Sequence[Any], columns: Sequence[str]) -> None:
    ours, theirs = list(map(loose_name, given)), list(map(loose_name, columns))
    if ours != theirs and set(ours) == set(theirs):
        raise ValueError(f"the keys' columns must come in the index's order, {list(columns)}")


def _column_names(keys: Any) -> list[Any]:
    if isinstance(keys, np.ndarray):
        return list(keys.dtype.names or ())
    if hasattr(type(keys), "collect_schema"):  # Polars
        return list(keys.collect_schema())
    if hasattr(type(keys), "schema") and hasattr(keys.schema, "names"):  # pyarrow
        return list(keys.schema.names)
    return list(keys.columns) if hasattr(type(keys), "columns") else []
