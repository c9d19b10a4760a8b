"""The cells of one column in a block, and the ways to read them as keys."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.arrow_indirect import ValidityColumn
from bloomx._keys.columns import Column
from bloomx._keys.part_types import TEXT
from bloomx._keys.spans import Spans
from bloomx._keys.spelling import Spelling
from bloomx._types import Mask


class Cells(Protocol):
    own_type: int  # 0 if they are all null

    def keys(self) -> Column:
        """The cells as the keys that they are."""

    def as_text(self) -> "TextCells": ...

    def strings(self) -> "TextCells | None":
        """The cells if they are strings, which have spaces and case; not bytes or numbers."""

    def blanks(self) -> Mask:
        """Which are missing or empty."""

    def trimmed(self) -> "Cells": ...


class TextCells(Cells):
    """Stretches of a buffer.

    Unless ``present`` tells which are missing, the empty ones are, as dataframes read CSV.
    """

    own_type = TEXT

    def __init__(
        self,
        data: Any,
        starts: NDArray[np.uint32],
        ends: NDArray[np.uint32],
        present: Mask | None = None,
    ) -> None:
        self._spans, self._present = (data, starts, ends), present
        self.spans = Spans(*self._spans)

    @classmethod
    def of(cls, values: Sequence[bytes], present: Mask | None) -> "TextCells":
        bounds = np.zeros(len(values) + 1, np.uint32)
        np.cumsum(np.fromiter(map(len, values), np.uint32, len(values)), out=bounds[1:])
        return cls(b"".join(values), bounds[:-1], bounds[1:], present)

    def replacing(self, rows: Sequence[int], values: Sequence[bytes | None]) -> "TextCells":
        """With these values in those rows, where None is missing."""
        assert self._present is not None
        data, starts, ends = self._spans
        starts, ends, present = starts.copy(), ends.copy(), self._present.copy()
        pieces = [data, *(value or b"" for value in values)]
        bounds = np.cumsum([*map(len, pieces)])
        starts[rows], ends[rows] = bounds[:-1], bounds[1:]
        present[rows] = [value is not None for value in values]
        return TextCells(b"".join(pieces), starts, ends, present)

    def keys(self) -> Column:
        if self._present is None:
            return self.spans
        bitmap = np.packbits(self._present, bitorder="little")
        return ValidityColumn(Spans(*self._spans, keep_empty=True), bitmap, 0)

    def as_text(self) -> "TextCells":
        return self

    def strings(self) -> "TextCells":
        return self

    def blanks(self) -> Mask:
        _, starts, ends = self._spans
        return np.asarray(starts == ends)

    def blank_readings(self) -> list[Column]:
        """If there are blanks: the text with all of them missing, and with all of them empty."""
        return [self.spans, Spans(*self._spans, keep_empty=True)] if self.spans.has_blanks else []

    def without_empty_strings(self) -> "TextCells":
        return self if self._present is None else TextCells(*self._spans)

    def trimmed(self) -> "TextCells":
        return TextCells(self._spans[0], *self.spans.trimmed_bounds(), self._present)

    def trimmed_of_blanks_only(self) -> Column | None:
        """The keys as bloomx 1.0 trimmed them, if that differs."""
        bounds = self.spans.bounds_within_blanks()
        spans = Spans(self._spans[0], *bounds)
        return None if spans.first_padded() is None else spans

    def folded(self, spelling: Spelling) -> "TextCells":
        """In that case and Unicode form."""
        return TextCells(*self.spans.spelled(spelling & ~Spelling.trim), self._present)

    def uppercased(self) -> "TextCells":
        if (data := bytes(self._spans[0])).isascii():  # it keeps its length
            return TextCells(data.upper(), *self._spans[1:], self._present)
        errors = "surrogateescape"
        texts = (text.decode(errors=errors).upper() for text in self.spans.values())
        return TextCells.of([text.encode(errors=errors) for text in texts], self._present)
