"""The keys that are asked, with whatever else a file may hold for them."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from bloomx._keys.key_type import TYPED_PARTS, KeyType, part_types, widths
from bloomx._keys.mappings import index_keys
from bloomx._keys.native import checked
from bloomx._keys.part_types import (
    TIME,
)
from bloomx._keys.pieces import Piece, pieces
from bloomx._tables.columns import loose_name
from bloomx._types import Counts, Keys
from bloomx.interop._dataset.part import Part

Hashing: TypeAlias = Callable[[Keys], tuple[Counts, KeyType]]


class Query:
    """Once its keys have been read, its parts know their types."""

    def __init__(self, parts: Sequence[Part], hashing: Hashing) -> None:
        self.parts, self._hashing = parts, hashing
        self._columns = [part.name for part in parts]

    def hashed(self, keys: Keys) -> Iterator[tuple[Piece, Counts]]:
        """The keys, and after each piece of them their alternatives."""
        keys = checked(self._as_table(keys), lambda one: require_order(_names(one), self._columns))
        for piece in pieces(keys):
            with piece.locating_errors():
                hashes, key_type = self._hashing(piece.keys)
            others = self._look_at(piece, hashes, self._types_in(key_type))
            yield piece, hashes
            yield from ((other, self._hashing(other.keys)[0]) for other in pieces(others))

    def misfit(self, types: Sequence[int]) -> str | None:
        return next(filter(None, map(Part.misfit, self.parts, types)), None)

    def _as_table(self, keys: Keys) -> Keys:
        if not isinstance(keys, Mapping):
            return keys
        ours = {loose_name(column): column for column in self._columns}
        renamed = {ours.get(loose_name(name), name): one for name, one in keys.items()}
        return index_keys(renamed if len(renamed) == len(keys) else keys, self._columns)

    def _types_in(self, key_type: KeyType) -> bytes:
        if wrong := set(widths(key_type)) - {min(len(self.parts), TYPED_PARTS)}:
            raise ValueError(
                f"a key needs a part for each of {self._columns}, but one has {min(wrong)}"
            )
        return part_types(key_type, len(self.parts))

    def _look_at(self, piece: Piece, hashes: Counts, types: bytes) -> list[Any]:
        """Most keys need no more than the types that hashing them has shown."""
        keys, is_row = [], len(self.parts) > 1
        has_times = any(one & TIME for one in types)
        may_mix_zones = has_times and (is_row or not piece.is_typed)
        if may_mix_zones or any(map(Part.needs_values, self.parts, types)):
            keys = piece.values()
        elif has_times:
            keys = piece.values(np.flatnonzero(hashes != self._hashing([None])[0])[:1])
        columns = split_parts(keys, len(self.parts))
        for part, kinds, values in zip(self.parts, types, columns, strict=True):
            part.note(kinds, values)
        others = list(map(Part.alternatives, self.parts, types, columns))
        if not is_row or not any(others):
            return list(itertools.chain.from_iterable(others[0].values()))
        choices = (
            [[value, *found.get(value, ())] for value, found in zip(row, others, strict=True)]
            for row in zip(*columns, strict=True)
        )
        return [
            row for each in choices for row in itertools.islice(itertools.product(*each), 1, None)
        ]


def split_parts(keys: list[Any], width: int) -> list[Sequence[Any]]:
    if width == 1:
        return [keys]
    if None in keys:
        raise ValueError(f"a key needs {width} parts, but one is only a missing value")
    return list(zip(*keys, strict=True)) if keys else [()] * width


def require_order(given: Sequence[Any], columns: Sequence[str]) -> None:
    ours, theirs = list(map(loose_name, given)), list(map(loose_name, columns))
    if ours != theirs and set(ours) == set(theirs):
        raise ValueError(f"the keys' columns must come in the index's order, {list(columns)}")


def _names(keys: Any) -> list[Any]:
    if isinstance(keys, np.ndarray):
        return list(keys.dtype.names or ())
    if hasattr(type(keys), "collect_schema"):  # Polars
        return list(keys.collect_schema())
    if hasattr(type(keys), "schema") and hasattr(keys.schema, "names"):  # pyarrow
        return list(keys.schema.names)
    return list(keys.columns) if hasattr(type(keys), "columns") else []
