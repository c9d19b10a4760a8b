"""Looks at the keys that are asked, as they go by, for what would make them miss."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.pieces import pieces
from bloomx._types import Keys
from bloomx.interop._dataset.key_types import fits, types_of_values


class Question:
    """Once ``keys`` has been read, it knows the types of their parts."""

    def __init__(self, keys: Keys, columns: Sequence[str]) -> None:
        require_order(_column_names(keys), columns)
        self._columns, self._types = columns, [set[str]() for _ in columns]
        self.keys = Reader(self._read(keys))

    def misfit(self, file_types: Sequence[str]) -> str | None:
        """Why the hashes of a file with such columns cannot be trusted to answer."""
        for column, asked, held in zip(self._columns, self._types, file_types, strict=True):
            if wrong := [one for one in sorted(asked) if not fits(one, held)]:
                return f"column {column!r} is of type {held}, but a key is of type {wrong[0]}"
        return None

    def _read(self, keys: Keys) -> Iterator[Column]:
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
            types |= types_of_values(values)


def require_order(given: Sequence[Any], columns: Sequence[str]) -> None:
    if list(given) != list(columns) and set(given) == set(columns):
        raise ValueError(f"the keys' columns must come in the index's order, {list(columns)}")


def _column_names(keys: Any) -> list[Any]:
    if isinstance(keys, np.ndarray):
        return list(keys.dtype.names or ())
    if hasattr(type(keys), "collect_schema"):  # Polars
        return list(keys.collect_schema())
    if hasattr(type(keys), "schema") and hasattr(keys.schema, "names"):  # pyarrow
        return list(keys.schema.names)
    return list(keys.columns) if hasattr(type(keys), "columns") else []
