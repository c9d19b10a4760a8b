"""Looks at the keys that are asked, as they go by, for what would make them miss."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.pieces import pieces
from bloomx._types import Keys
from bloomx.interop._dataset.key_types import fits, type_of_value

_SAMPLE = 200  # of each piece


class Question:
    """Once ``keys`` has been read, it knows the types of their parts."""

    def __init__(self, keys: Keys, columns: Sequence[str]) -> None:
        given = _column_names(keys)
        if given != list(columns) and set(given) == set(columns):
            raise ValueError(f"the keys' columns must come in the index's order, {list(columns)}")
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
            for key in piece.values(np.arange(0, len(piece), len(piece) // _SAMPLE + 1)):
                self._note(key if isinstance(key, tuple) else (key,))
            yield from open_batch(piece.keys)

    def _note(self, parts: tuple[Any, ...]) -> None:
        if len(parts) != len(self._columns):
            raise ValueError(
                f"a key needs a part for each of {list(self._columns)}, but one has {len(parts)}"
            )
        for types, part in zip(self._types, parts, strict=True):
            if part is not None:
                types.add(type_of_value(part))


def _column_names(keys: Any) -> list[Any]:
    if isinstance(keys, np.ndarray):
        return list(keys.dtype.names or ())
    if hasattr(type(keys), "collect_schema"):  # Polars
        return list(keys.collect_schema())
    if hasattr(type(keys), "schema") and hasattr(keys.schema, "names"):  # pyarrow
        return list(keys.schema.names)
    return list(keys.columns) if hasattr(type(keys), "columns") else []
