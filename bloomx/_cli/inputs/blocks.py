"""A block: some consecutive rows of one input, as keys and as they came."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, AnyStr, NamedTuple, cast

from bloomx._cli.inputs.cells import Cells, NotIntegerError
from bloomx._cli.inputs.layout import AUTO, TEXT, Layout
from bloomx._cli.messages import CommandError
from bloomx._keys.columns import Column, RowColumn
from bloomx._types import Keys, Mask

# Every mix of readings is tried for up to this many columns.
_MOST_MIXED_COLUMNS = 6


class Printed(NamedTuple):
    title: bytes
    header: bytes  # the line that names the columns, if there is one
    rows: bytes


class Block:
    """It may have no rows: a table with only a header still gives one block.

    ``own_types`` has TEXT or INT for each column, or None for one that holds only nulls.
    """

    def __init__(
        self, source: str, length: int, own_types: Sequence[str | None], layout: Layout
    ) -> None:
        self.source, self._length, self.layout = source, length, layout
        self.sure_types = tuple(
            own if asked == AUTO else asked
            for own, asked in zip(own_types, layout.part_types, strict=True)
        )
        self.types = tuple(sure or TEXT for sure in self.sure_types)

    def __len__(self) -> int:
        return self._length

    def place(self, row: int) -> str:
        """Where a row of this block is in its input, for a message."""
        raise NotImplementedError

    def printed(self, mask: Mask, output: str, with_notes: bool) -> Printed:
        """The rows where the mask is true, for the output of this name.

        Notes are the title and the lines that are only comments.
        """
        raise NotImplementedError

    def require_lines_can_go(self) -> None:
        """Refuse a format in which :meth:`keeping_lines` would not work."""

    def keeping_lines(self, lines: Mapping[int, Sequence[bool]]) -> "Block":
        """The block to print, if the text of each of these rows keeps only some of its lines."""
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
        strings = cells.strings() if layout.lowercase or layout.normalize else None
        if strings is None:
            return cells
        strings = strings.lowercased() if layout.lowercase else strings
        return strings.normalized() if layout.normalize else strings

    @cached_property
    def keys(self) -> Keys:
        """One key for each row, which any batch call takes."""
        return join_parts(self.parts)

    def texts(self) -> list[str]:
        """One string for each row, to show. Several columns are joined by spaces."""
        columns = [column.as_text().spans.texts() for column in self.cells]
        return columns[0] if len(columns) == 1 else list(map(" ".join, zip(*columns, strict=True)))

    def readings(self) -> Iterator[Keys]:
        """Every way in which these rows may have gone into a filter.

        CSV cannot tell a missing value from an empty string, but Parquet and Python can. And
        a filter from bloomx 1.0 was trimmed of fewer kinds of space.
        """
        choices = [
            (column.as_text().blank_readings() if key_type == TEXT else []) or [part]
            for column, key_type, part in zip(self.cells, self.sure_types, self.parts, strict=True)
        ]
        yield from map(join_parts, mixes(choices))
        if self.layout.trim and not self.layout.fields:
            older = list(self.parts)
            for place, cells in enumerate(self._read_cells()):
                if self.types[place] == TEXT and (strings := cells.strings()):
                    older[place] = strings.trimmed_of_blanks_only() or older[place]
            if older != self.parts:
                yield join_parts(older)

    @cached_property
    def parts(self) -> list[Column]:
        """The keys of each column."""
        parts = []
        for column, key_type in zip(self.cells, self.types, strict=True):
            try:
                parts.append(column.keys(key_type))
            except NotIntegerError as error:
                (row,) = error.args
                text = column.as_text().spans.texts()[row]
                raise CommandError(
                    f"{self.place(row)}: {text[:60]!r} is not a whole number in "
                    "plain digits, which --type int needs"
                ) from None
        return parts


def join_lines(lines: Sequence[AnyStr], keep: Sequence[bool], cr: AnyStr, lf: AnyStr) -> AnyStr:
    """The lines to keep. A CR goes with its LF, if the last line does."""
    text = lf.join(line for line, is_kept in zip(lines, keep, strict=True) if is_kept)
    return text if keep[-1] else text.removesuffix(cr)


def join_parts(parts: Sequence[Column]) -> Keys:
    return cast(Keys, parts[0] if len(parts) == 1 else RowColumn(parts))


def mixes(choices: Sequence[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """Each way to pick from one or two choices for every column; if too many, the two extremes."""
    if sum(len(options) > 1 for options in choices) <= _MOST_MIXED_COLUMNS:
        return itertools.product(*choices)
    return ([options[side] for options in choices] for side in (0, -1))
