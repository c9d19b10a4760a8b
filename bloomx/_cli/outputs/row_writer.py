"""Writes chosen rows as text."""

import itertools
import select
from collections.abc import Iterable
from typing import BinaryIO

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.messages import CommandError
from bloomx._cli.outputs.delivery import Delivery
from bloomx._types import Mask


class RowWriter:
    """Writes rows as they came, under one header.

    If it ``replaces_input``, titles and comments are written too, as they would be lost for good.
    """

    delivery: Delivery | None = None  # if rows leave the process as they are written

    def __init__(self, file: BinaryIO, name: str, replaces_input: bool = False) -> None:
        self._file, self._name, self._replaces_input = file, name, replaces_input
        self._first: tuple[str, bytes] | None = None

    def label(self, label: str) -> str | None:
        """The label for a progress bar; None if the bar would get in among the rows."""
        return None if self._file.isatty() else label

    def write(self, block: Block, mask: Mask) -> None:
        printed = block.printed(mask, self._name, with_notes=self._replaces_input)
        columns = printed.header.rstrip(b"\r\n").replace(b'"', b"")
        if mark := block.layout.comment_bytes:
            columns = columns.partition(mark)[0].rstrip()
        if self._first is None:
            self._first = block.source, columns
            self._send(printed.title + printed.header)
        elif self._first[1] != columns:
            raise CommandError(
                f"{block.source} and {self._first[0]} differ in their columns or delimiter, so "
                "their rows cannot share one output: give them one at a time"
            )
        self._send(printed.rows)

    def write_lines(self, lines: Iterable[str], end: str = "\n") -> None:
        """Write lines that are no input's rows. File names keep their bytes."""
        lines = iter(lines)
        while some := list(itertools.islice(lines, 1000)):
            self._send(end.join([*some, ""]).encode(errors="surrogateescape"))

    def finish(self, complete: bool) -> None:
        """Write whatever ends the output."""

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            written = self._file.write(rest)  # an unbuffered file may take only a part
            if not written:
                select.select([], [self._file], [])
            rest = rest[written or 0 :]
        if data:
            self._file.flush()
