"""A block: some consecutive rows of one input, as keys and as they came."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.columns import Column, RowColumn
from bloomx._keys.part_types import BYTES, INTEGER, TEXT, TIME, UUID, type_name
from bloomx._keys.readings import read_as
from bloomx._tables.cells import Cells, TextCells
from bloomx._tables.layout import TYPE_FLAGS, Layout
from bloomx._types import Keys, Mask

_MOST_MIXES = 64
_FORMS = {INTEGER: "whole number in plain digits", TIME: "date or time in ISO 8601"}


class Block:
    """It may have no rows: a table with only a header still gives one block."""

    def __init__(self, source: str, length: int, own_types: Sequence[int], layout: Layout) -> None:
        self.source, self._length, self.layout = source, length, layout
        recorded = layout.recorded_types or [0] * len(own_types)
        parts = zip(own_types, layout.part_types, recorded, strict=True)
        # Those of the keys, for each part. 0 stands for a column that holds only nulls.
        self.types = tuple(
            self._type_for(own, held or TYPE_FLAGS[flag]) for own, flag, held in parts
        )
        self._own_types = own_types
        self._has_binary = any(one & (BYTES | UUID) for one in (*own_types, *self.types))
        self._problems: dict[int, str] = {}

    def _type_for(self, own: int, wanted: int) -> int:
        return wanted or own

    def __len__(self) -> int:
        return self._length

    def where(self, row: int) -> str:
        """Where a row of this block is in its input, for a message."""
        raise NotImplementedError

    def keeping_lines(self, lines: Mapping[int, Sequence[bool]]) -> "Block":
        """The block to print, if the text of each of these rows keeps only some of its lines."""
        raise NotImplementedError

    def with_columns(self, mask: Mask, columns: Mapping[str, NDArray[Any]]) -> "Block":
        """The block from which to print just these rows, with further numbers.

        A number that is negative or NaN is missing.
        """
        raise NotImplementedError

    def joined_strings(self) -> list[TextCells]:
        """For each nested field: the strings of the rows whose text is joined from several."""
        return [self._adjusted(cells).as_text() for cells in self._read_joined_strings()]

    def _read_joined_strings(self) -> Sequence[Cells]:
        raise NotImplementedError

    def _read_cells(self) -> Sequence[Cells]:
        raise NotImplementedError

    @cached_property
    def cells(self) -> list[Cells]:
        """Those of each part of the key, as the layout wants them."""
        return [self._adjusted(column) for column in self._read_cells()]

    def _adjusted(self, cells: Cells) -> Cells:
        layout = self.layout
        cells = cells.trimmed() if layout.trim else cells
        if not layout.spelling or (strings := cells.strings()) is None:
            return cells
        if layout.trim and not layout.is_unrecorded:
            strings = strings.without_empty_strings()
        if layout.lowercase or layout.normalize:
            return strings.folded(layout.spelling)
        return strings

    def refuse(self, row: int, problem: str) -> None:
        """The row's key cannot be read. That ends the command, unless --bad-rows says otherwise."""
        if self.layout.bad_rows == "stop":
            raise ValueError(f"{self.where(row)}: {problem}")
        self._problems.setdefault(row, problem)

    def bad_rows(self) -> dict[int, str]:
        """What is wrong with each row that was refused."""
        if self.layout.bad_rows != "stop" and not self.layout.is_text:
            _ = self._choices
        _ = self.cells
        return self._problems

    @cached_property
    def keys(self) -> Keys:
        """One key for each row, which any batch call takes."""
        return self.join(self.parts)

    def keys_where(self, mask: Mask) -> Keys:
        return cast(Keys, DictionaryColumn(cast(Column, self.keys), np.flatnonzero(mask)))

    def join(self, parts: Sequence[Column]) -> Keys:
        keys = parts[0] if len(parts) == 1 else RowColumn(parts)
        keys.is_spelled = not self._has_binary  # strings are, in `cells`
        return cast(Keys, keys)

    def texts(self) -> list[str]:
        """One string for each row, to show. Several columns are joined by spaces."""
        columns = [column.as_text().spans.texts() for column in self.cells]
        return columns[0] if len(columns) == 1 else list(map(" ".join, zip(*columns, strict=True)))

    def other_readings(self) -> Iterator[Keys]:
        """What else than ``keys`` the text may stand for, where a part has several types."""
        return map(self.join, itertools.islice(mixes(self._choices), 1, None))

    def readings(self) -> Iterator[Keys]:
        """Every way in which these rows may have gone into a filter.

        CSV cannot tell a missing value from an empty string, but Parquet and Python can. And a
        file without a key type may be from bloomx 1.0, which trimmed fewer kinds of space.
        """
        choices = []
        for part, (first, *others) in enumerate(self._choices):
            is_text = self.types[part] & (TEXT | BYTES) and self._own_types[part] != UUID
            blanks = self.cells[part].as_text().blank_readings() if is_text else []
            choices.append([*(blanks or [first]), *others])
        yield from map(self.join, mixes(choices))
        if self.layout.is_unrecorded and self.layout.trim and not self.layout.fields:
            older = list(self.parts)
            for place, cells in enumerate(self._read_cells()):
                if self.types[place] == TEXT and (strings := cells.strings()):
                    older[place] = strings.trimmed_of_blanks_only() or older[place]
            if older != self.parts:
                yield self.join(older)

    @cached_property
    def parts(self) -> list[Column]:
        """The keys of each column."""
        return [forms[0] for forms in self._choices]

    @cached_property
    def _choices(self) -> list[list[Column]]:
        return [self._forms(part) for part in range(len(self.types))]

    def _forms(self, part: int) -> list[Column]:
        """What a column's text stands for: one form, unless the filter has several types there."""
        cells, types = self.cells[part].as_text(), self.types[part]
        if types in (0, TEXT):
            return [cells.keys()]
        is_recorded = any(self.layout.recorded_types[part : part + 1])
        forms, failed = read_as(cells.spans, types, is_declared=not is_recorded)
        if failed is not None:
            wanted = _FORMS.get(types, type_name(types))
            why = "as the recorded keys are" if is_recorded else "which --type asks for"
            texts = cells.spans.texts()
            for row in np.flatnonzero(failed).tolist():
                self.refuse(row, f"{texts[row][:60]!r} is not a {wanted}, {why}")
        if types & (TEXT | BYTES):
            return [cells.keys(), *forms[1:]]
        return forms


def mixes(choices: Sequence[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Each way to choose for every column; if too many, all firsts, all seconds and so on."""
    if math.prod(map(len, choices)) <= _MOST_MIXES:
        return itertools.product(*choices)
    places = range(max(map(len, choices)))
    return ([options[min(place, len(options) - 1)] for options in choices] for place in places)
