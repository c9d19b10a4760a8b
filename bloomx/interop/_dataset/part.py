"""What the keys of one column may miss in a file, and what else to ask for them."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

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
from bloomx.interop._dataset import meanings
from bloomx.interop._dataset.notes import NAIVE_TIME, ZONED_TIME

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
            (types & TEXT and (BYTES in self._types or self._types <= {ANY}))
            or (types & (TEXT | BYTES) and self._texts)
            or (types & (INTEGER | FLOATS) and self._has_float_texts)
            or (types & INTEGER and not self._is_exact and self._types & {FLOAT, FLOAT32})
        )

    def note(self, types: int, values: Sequence[Any]) -> None:
        """``values`` has some keys of each kind of time, and all if it needs them."""
        self.asked |= {one for one in _FOUND_IN if types & one}
        if types & TIME:
            samples = {(type(one), getattr(one, "tzinfo", None) is None): one for one in values}
            self.asked.update(map(meanings.kind_of_time, samples.values()))
        if types & INTEGER and self._types & {FLOAT, FLOAT32}:
            largest = max((abs(value) for value in values if type(value) is int), default=0)
            self.asked |= {size for size in (_LARGE, _HUGE) if largest > 2**-size}
        if types & BYTES and self._texts and self._is_exact:
            data = b"".join(value for value in values if isinstance(value, bytes))
            if not (data.isascii() and data.decode().isprintable()):
                self.asked.add(_BINARY)

    def alternatives(self, types: int, values: Sequence[Any]) -> dict[Any, list[Any]]:
        """Other keys that some of these values may be held as."""
        found: dict[Any, list[Any]] = {}
        if types & TEXT and self.needs_values(TEXT):
            texts = {value for value in values if isinstance(value, str)}
            texts -= self._texts if self._is_exact else set()
            found |= meanings.readings_of(texts, self._text_types, self._is_exact)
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
        converted = {one: meanings.readings_of(self._texts, one, True) for one in (FLOAT, TIME)}
        fitting = (one for one, texts in converted.items() if len(texts) == len(self._texts))
        return functools.reduce(operator.or_, fitting, UUID)
