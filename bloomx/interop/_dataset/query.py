"""The keys that are asked, with whatever else a file may hold for them."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from bloomx._keys.key_type import TYPED_PARTS, KeyType, part_types, widths
from bloomx._keys.mappings import index_keys
from bloomx._keys.native import checked
from bloomx._keys.part_types import (
    ANY,
    BYTES,
    DURATION,
    FLOAT,
    FLOAT32,
    FLOATS,
    INTEGER,
    TEXT,
    TIME,
    UUID,
    type_name,
)
from bloomx._keys.pieces import Piece, pieces
from bloomx._tables.columns import loose_name
from bloomx._types import Counts, Keys
from bloomx.interop._dataset import meanings
from bloomx.interop._dataset.notes import NAIVE_TIME, ZONED_TIME

Hashing: TypeAlias = Callable[[Keys], tuple[Counts, KeyType]]

# An engine rounds these to the type of a column of floats. They are no sets of types.
_LARGE, _HUGE = -24, -53
_BINARY = -1  # bytes that are no plain text
_FOUND_IN = {
    TEXT: (TEXT, BYTES),
    BYTES: (TEXT, BYTES, UUID),
    UUID: (BYTES, UUID),
    INTEGER: (INTEGER, FLOAT, FLOAT32),
    FLOATS: (INTEGER, FLOAT, FLOAT32),
    TIME: (TIME, ZONED_TIME, NAIVE_TIME, DURATION),
}
_ZONES = {ZONED_TIME: "with a time zone", NAIVE_TIME: "without a time zone"}


class Part:
    """One column of the key: its ``types`` in the files, and its ``texts`` in their paths.

    If ``is_exact``, rows are wanted. If not, an engine will compare, and may convert.
    """

    def __init__(self, name: str, types: set[int], texts: set[str], is_exact: bool) -> None:
        self.name, self._types, self._texts, self._is_exact = name, types, texts, is_exact
        self.asked: set[int] = set()

    def misfit(self, held: int) -> str | None:
        """Why the hashes of a column of this type cannot be trusted to answer."""
        wrong = [
            type_name(one) for one in _FOUND_IN if one in self.asked and held not in _FOUND_IN[one]
        ]
        if not self._is_exact:
            if (ours := self.asked & _ZONES.keys() - {held}) and held in _ZONES:
                return (
                    f"column {self.name!r} has times {_ZONES[held]}, but a key is one "
                    f"{_ZONES[ours.pop()]}"
                )
            size = {FLOAT32: _LARGE, FLOAT: _HUGE}.get(held)
            wrong += [f"integer beyond 2^{-size}"] if size and size in self.asked else []
        if held == ANY or not wrong:
            return None
        theirs = {FLOAT32: "float32", FLOAT: "float64"}.get(held, type_name(held))
        return (
            f"column {self.name!r} is of type {theirs}, but a key is of type {wrong[0]} "
            '("17" and 17 are different keys)'
        )

    def doubt(self, text: str) -> str | None:
        """Why a path with this text may mean a key that it does not spell."""
        if not self.asked & {*_ZONES, DURATION, _BINARY}:
            return None
        where = f"the folder {f'{self.name}={text}'!r}"
        if _BINARY in self.asked:
            return f"writers spell bytes in several ways, as in {where}"
        if not (held := meanings.kind_of_text(text)):
            has_digits = any(map(str.isdigit, text))
            return f"{where} may be a time or a duration, of no known form" if has_digits else None
        # For rows a naive key is in UTC. But Spark names its folders in the zone of its session.
        other = NAIVE_TIME if held == ZONED_TIME else ZONED_TIME
        if other in self.asked and not (self._is_exact and held == ZONED_TIME):
            return f"{where} has a time {_ZONES[held]}, but a key is one {_ZONES[other]}"
        return None

    def needs_values(self, types: int) -> bool:
        return bool(
            (types & TEXT and (self._is_exact or BYTES in self._types))
            or (types & (TEXT | BYTES) and self._texts)
            or (types & (INTEGER | FLOATS) and self._has_float_texts)
            or (types & INTEGER and not self._is_exact and self._types & {FLOAT, FLOAT32})
        )

    def note(self, types: int, values: Sequence[Any]) -> None:
        """``values`` has some keys of each kind of time, and all if it needs them."""
        self.asked |= {one for one in _FOUND_IN if types & one}
        if types & TIME:
            zones = zip(map(type, values), map(_zone_of, values), strict=True)
            self.asked |= set(
                map(meanings.kind_of_time, dict(zip(zones, values, strict=True)).values())
            )
        if types & INTEGER and self._types & {FLOAT, FLOAT32}:
            largest = max((abs(value) for value in values if type(value) is int), default=0)
            self.asked |= {size for size in (_LARGE, _HUGE) if largest > 2**-size}
        if types & BYTES and self._texts and self._is_exact:
            data = b"".join(value for value in values if isinstance(value, bytes))
            self.asked |= (
                {_BINARY} if not (data.isascii() and data.decode().isprintable()) else set()
            )

    def alternatives(self, types: int, values: Sequence[Any]) -> dict[Any, list[Any]]:
        """Other keys that some of these values may be held as."""
        found: dict[Any, list[Any]] = {}
        if types & TEXT and self.needs_values(TEXT):
            texts = {value for value in values if isinstance(value, str)}
            found |= meanings.readings_of(
                texts - self._texts if self._is_exact else texts, self._text_types
            )
        if types & BYTES and self._texts and not self._is_exact:
            found |= {one: meanings.texts_of(one) for one in values if isinstance(one, bytes)}
        if types & (INTEGER | FLOATS) and self._has_float_texts:
            numbers = (one for one in values if type(one) in (int, float) and abs(one) < 1e39)
            found |= {one: others for one in numbers if (others := meanings.other_floats(one))}
        return found

    @functools.cached_property
    def _has_float_texts(self) -> bool:
        return any(map(meanings.FLOAT_TEXT.fullmatch, self._texts))

    @functools.cached_property
    def _text_types(self) -> int:
        """What text is converted to. For rows, "07" means 7 only if all folders have numbers."""
        if not self._texts or not self._is_exact:
            return meanings.SPELLED_TYPES if self._texts else UUID
        fitting = (
            one
            for one in (FLOAT, TIME)
            if meanings.readings_of(self._texts, one).keys() == self._texts
        )
        return functools.reduce(operator.or_, fitting, UUID)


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
        if any(map(Part.needs_values, self.parts, types)) or (
            has_times and (is_row or not piece.is_typed)
        ):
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


def _zone_of(value: Any) -> bool:
    return getattr(value, "tzinfo", None) is None


def _names(keys: Any) -> list[Any]:
    if isinstance(keys, np.ndarray):
        return list(keys.dtype.names or ())
    if hasattr(type(keys), "collect_schema"):  # Polars
        return list(keys.collect_schema())
    if hasattr(type(keys), "schema") and hasattr(keys.schema, "names"):  # pyarrow
        return list(keys.schema.names)
    return list(keys.columns) if hasattr(type(keys), "columns") else []
