"""A block: some consecutive rows of one input, as keys and as they came."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from bloomx._cli.layout import AUTO, TEXT, Layout
from bloomx._cli.messages import CommandError
from bloomx._cli.spans import IntegerSpans, Spans
from bloomx._keys.columns import Column, RowColumn
from bloomx._types import Keys, Mask

# Every mix of readings is tried for up to this many columns.
_MOST_MIXED_COLUMNS = 6


class NotIntegerError(ValueError):
    """A cell cannot be read as a whole number. The argument is its row in the block."""


class Cells:
    """The cells of one column in a block."""

    natural_type: str

    def keys(self, key_type: str) -> Column:
        """The cells as TEXT or as INT."""
        raise NotImplementedError

    def blank_readings(self) -> list[Column]:
        """If there are blanks: the text with all of them missing, and with all of them empty."""
        raise NotImplementedError

    def texts(self) -> list[str]:
        raise NotImplementedError

    def first_padded(self) -> int | None:
        """The first row whose text starts or ends with a space or a tab."""
        raise NotImplementedError

    def trimmed(self) -> "Cells":
        raise NotImplementedError


class TextCells(Cells):
    """Stretches of a buffer. An empty one is the missing value, as dataframes read it."""

    natural_type = TEXT

    def __init__(self, data: Any, starts: NDArray[np.uint32], ends: NDArray[np.uint32]) -> None:
        self._spans = data, starts, ends
        self._text = Spans(*self._spans)

    def keys(self, key_type: str) -> Column:
        if key_type == TEXT:
            return self._text
        integers = IntegerSpans(*self._spans)
        if (row := integers.first_invalid()) is not None:
            raise NotIntegerError(row)
        return integers

    def blank_readings(self) -> list[Column]:
        _, starts, ends = self._spans
        if (starts != ends).all():
            return []
        return [self._text, Spans(*self._spans, keep_empty=True)]

    def texts(self) -> list[str]:
        return self._text.texts()

    def first_padded(self) -> int | None:
        return self._text.first_padded()

    def trimmed(self) -> Cells:
        return TextCells(self._spans[0], *self._text.trimmed_bounds())


class Block:
    """It may have no rows: a table with only a header still gives one block."""

    def __init__(self, source: str, length: int, cells: Sequence[Cells], layout: Layout) -> None:
        self.source, self._length = source, length
        self.cells = [column.trimmed() for column in cells] if layout.trim else cells
        self.types = tuple(
            column.natural_type if asked == AUTO else asked
            for column, asked in zip(cells, layout.part_types, strict=True)
        )

    def __len__(self) -> int:
        return self._length

    def place(self, row: int) -> str:
        """Where a row of this block is in its input, for a message."""
        raise NotImplementedError

    def header(self) -> bytes:
        """The line that names the columns in printed output, if there is one."""
        raise NotImplementedError

    def select(self, mask: Mask) -> bytes:
        """The rows where the mask is true, for printing."""
        raise NotImplementedError

    @cached_property
    def keys(self) -> Keys:
        """One key for each row, which any batch call takes."""
        return join_parts(self.parts)

    def texts(self) -> list[str]:
        """One string for each row. Several columns are joined by spaces."""
        columns = [column.texts() for column in self.cells]
        return columns[0] if len(columns) == 1 else list(map(" ".join, zip(*columns, strict=True)))

    def readings(self) -> Iterator[Keys]:
        """Every way in which these rows may have gone into a filter.

        CSV cannot tell a missing value from an empty string, but Parquet and Python can.
        """
        choices = [
            (column.blank_readings() if key_type == TEXT else []) or [part]
            for column, key_type, part in zip(self.cells, self.types, self.parts, strict=True)
        ]
        return map(join_parts, mixes(choices))

    @cached_property
    def parts(self) -> list[Column]:
        """The keys of each column."""
        parts = []
        for column, key_type in zip(self.cells, self.types, strict=True):
            try:
                parts.append(column.keys(key_type))
            except NotIntegerError as error:
                (row,) = error.args
                raise CommandError(
                    f"{self.place(row)}: {column.texts()[row][:60]!r} is not a whole number in "
                    "plain digits, which --type int needs"
                ) from None
        return parts


def join_parts(parts: Sequence[Column]) -> Keys:
    return cast(Keys, parts[0] if len(parts) == 1 else RowColumn(parts))


def mixes(choices: Sequence[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Each way to pick from one or two choices for every column; if too many, the two extremes."""
    if sum(len(options) > 1 for options in choices) <= _MOST_MIXED_COLUMNS:
        return itertools.product(*choices)
    return ([options[side] for options in choices] for side in (0, -1))
