"""The cells of one column in a block, and the ways to read them as keys."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bloomx._cli.inputs.layout import TEXT
from bloomx._cli.inputs.spans import IntegerSpans, Spans
from bloomx._keys.arrow_indirect import ValidityColumn
from bloomx._keys.columns import Column
from bloomx._types import Mask
from bloomx._unicode import normalize


class NotIntegerError(ValueError):
    """A cell cannot be read as a whole number. The argument is its row in the block."""


class Cells(Protocol):
    def keys(self, key_type: str) -> Column:
        """The cells as TEXT or as INT."""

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

    def keys(self, key_type: str) -> Column:
        if key_type == TEXT:
            if self._present is None:
                return self.spans
            bitmap = np.packbits(self._present, bitorder="little")
            return ValidityColumn(Spans(*self._spans, keep_empty=True), bitmap, 0)
        integers = IntegerSpans(*self._spans)
        if (row := integers.first_invalid()) is not None:
            raise NotIntegerError(row)
        return integers

    def as_text(self) -> "TextCells":
        return self

    def strings(self) -> "TextCells":
        return self

    def blanks(self) -> Mask:
        _, starts, ends = self._spans
        return np.asarray(starts == ends)

    def blank_readings(self) -> list[Column]:
        """If there are blanks: the text with all of them missing, and with all of them empty."""
        return [self.spans, Spans(*self._spans, keep_empty=True)] if self.blanks().any() else []

    def without_empty_strings(self) -> "TextCells":
        return TextCells(*self._spans)

    def trimmed(self) -> "TextCells":
        return TextCells(self._spans[0], *self.spans.trimmed_bounds(), self._present)

    def trimmed_of_blanks_only(self) -> Column | None:
        """The keys as bloomx 1.0 trimmed them, if that differs."""
        bounds = self.spans.bounds_within_blanks()
        spans = Spans(self._spans[0], *bounds)
        return None if spans.first_padded() is None else spans

    def lowercased(self) -> "TextCells":
        return self._converted(bytes.lower, str.lower)

    def uppercased(self) -> "TextCells":
        return self._converted(bytes.upper, str.upper)

    def normalized(self) -> "TextCells":
        return self._converted(bytes, lambda text: normalize("NFC", text))

    def _converted(
        self, ascii_bytes: Callable[[bytes], bytes], text: Callable[[str], str]
    ) -> "TextCells":
        """Bytes that are not UTF-8 stay as they are."""
        data = bytes(self._spans[0])
        if data.isascii():
            return TextCells(ascii_bytes(data), *self._spans[1:], self._present)
        values = [
            ascii_bytes(value)
            if value.isascii()
            else text(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
            for value in self.spans.values()
        ]
        return TextCells.of(values, self._present)
