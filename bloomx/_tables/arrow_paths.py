"""Follows a path through an Arrow array, to read what it reaches or to replace that."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._extras import require
from bloomx._tables.arrow_text import as_json, without_views
from bloomx._tables.parquet_file import pa
from bloomx._tables.parquet_paths import ColumnPath, is_list, is_string
from bloomx._tables.paths import EVERY, Step
from bloomx._types import Mask

_Numbers = NDArray[np.int64]
_NOWHERE = -1  # as an index, it finds what is appended to an array for it


class Reached:
    """The values at ``_places`` in ``leaves``, the innermost array, which may have others too."""

    def __init__(self, array: Any, steps: Sequence[Step]) -> None:
        self._count = len(array)
        self._above: list[tuple[Any, Step]] = []
        self._lists: list[tuple[_Numbers, Mask]] = []  # lengths and nulls, for each EVERY
        rows = places = np.arange(len(array), dtype=np.int64)
        for step in steps:
            places = _unless_null(array, places)
            self._above.append((array, step))
            if isinstance(step, str):
                array = array.field(step)
                continue
            array, *bounds = _items(array)
            starts, lengths = (np.append(one, 0)[places] for one in bounds)
            if step is EVERY:
                self._lists.append((lengths, places == _NOWHERE))
                rows = rows.repeat(lengths)
                places = (starts - _offsets(lengths)[:-1]).repeat(lengths) + np.arange(len(rows))
            else:
                item = lengths + step if step < 0 else step
                places = np.where((item >= 0) & (item < lengths), starts + item, _NOWHERE)
        self.leaves, self._rows, self._places = array, rows, _unless_null(array, places)

    def values(self) -> Any:
        return without_views(self.leaves).take(
            pa.array(self._places, mask=self._places == _NOWHERE)
        )

    def counts(self) -> _Numbers:
        """Of the values in each row that are not null."""
        return np.bincount(self._rows[self._places != _NOWHERE], minlength=self._count)

    def by_leaf(
        self, lines: Mapping[int, Sequence[bool]], strings: Sequence[bytes]
    ) -> dict[int, Sequence[bool]]:
        """Marks for the lines of some rows' texts, shared out among the leaves' ``strings``."""
        places, bounds = self._places[self._places != _NOWHERE], _offsets(self.counts())
        shares = {}
        for row, marks in lines.items():
            end = 0
            for place in places[bounds[row] : bounds[row + 1]].tolist():
                start, end = end, end + strings[place].count(b"\n") + 1
                shares[place] = marks[start:end]
        return shares

    def strings(self) -> Any:
        kind = pa.large_string() if is_string(self.leaves.type) else pa.large_binary()
        return self.values().cast(kind).drop_null()

    def texts(self) -> Any:
        """The strings of each row, with line feeds between them."""
        lists = _lists(counts := self.counts(), counts == 0, strings := self.strings())
        line_feed = pa.scalar("\n", strings.type)
        return require("pyarrow.compute", "arrow").binary_join(lists, line_feed)

    def canonical(self, is_missing: Mask | None) -> Any:
        """The key that the same lists are in JSON Lines."""
        array = self.values()
        for lengths, is_null in reversed(self._lists):
            array = _lists(lengths, is_null, array)
        return _in_ascii(as_json(array), self._lists[0][1] if is_missing is None else is_missing)

    def replaced(self, leaves: Any) -> Any:
        """The whole array, with other leaves of the same type and number."""
        for parent, step in reversed(self._above):
            kind = parent.type
            if isinstance(step, str):
                members = [
                    leaves if name == step else parent.field(at)
                    for at, name in enumerate(kind.names)
                ]
                leaves = pa.StructArray.from_arrays(
                    members, fields=list(kind), mask=parent.is_null()
                )
            elif is_list(kind):
                leaves = with_items(parent, kind, leaves)
        return leaves


def read_path(batch: Any, found: ColumnPath | None, is_text: bool) -> Any:
    """One value for each row. They are missing for a path that the file lacks."""
    if found is None or (pa.types.is_null(found.kind) and is_text):
        return pa.nulls(len(batch))
    if not found.steps:
        return batch[found.column]
    reached = Reached(batch[found.column], found.steps)
    if EVERY not in found.steps:
        return reached.values()
    if is_text:
        return reached.texts()
    return reached.canonical(reached.counts() == 0 if EVERY in found.path.steps else None)


def joined_strings(batch: Any, found: ColumnPath | None) -> Any:
    """Those of the rows whose text is joined from several."""
    if found is None or EVERY not in found.steps or pa.types.is_null(found.kind):
        return pa.array([], pa.string())
    reached = Reached(batch[found.column], found.steps)
    counts = reached.counts()
    return reached.strings().filter(pa.array((counts > 1).repeat(counts)))


def with_items(lists: Any, kind: Any, items: Any) -> Any:
    buffers = lists.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(lists), buffers, -1, lists.offset, [items])


def _unless_null(array: Any, places: _Numbers) -> _Numbers:
    if not array.null_count:
        return places
    return np.where(np.append(array.is_valid(), False)[places], places, _NOWHERE)


def _items(array: Any) -> tuple[Any, _Numbers, _Numbers]:
    """With each list's start in them, and its length. A string is a list of itself."""
    numbers = np.arange(len(array), dtype=np.int64)
    if not is_list(array.type):
        return array, numbers, np.ones_like(numbers)
    if pa.types.is_fixed_size_list(array.type):
        starts = (numbers + array.offset) * array.type.list_size
    else:
        starts = np.asarray(array.offsets, np.int64)[: len(array)]
    return array.values, starts, np.asarray(array.value_lengths().fill_null(0), np.int64)


def _offsets(lengths: _Numbers) -> _Numbers:
    return np.append(0, lengths.cumsum())


def _lists(lengths: _Numbers, is_null: Mask, items: Any) -> Any:
    return pa.LargeListArray.from_arrays(_offsets(lengths), items, mask=pa.array(is_null))


def _in_ascii(texts: Any, is_null: Mask) -> Any:
    """Python escapes a whole batch of JSON at once, and what it escaped twice is then undone."""
    whole = _lists(np.array([len(texts)]), np.array([False]), texts)
    joined = require("pyarrow.compute", "arrow").binary_join(whole, pa.scalar("\n", texts.type))
    text = json.dumps(joined[0].as_buffer().to_pybytes().decode(errors="surrogateescape"))[1:-1]
    for escape, character in ("\\\\", "\0"), ('\\"', '"'), ("\\n", "\n"), ("\0", "\\"):
        text = text.replace(escape, character)
    return pa.array(text.split("\n")[: len(texts)], pa.large_string(), mask=is_null)
