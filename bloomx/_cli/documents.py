"""The documents that ``bloomx near-dups`` compares: whole files, or the rows of some inputs."""

import json
import os
import stat
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bloomx._cli.blocks import Block
from bloomx._cli.decoding import format_suffix, read_utf8
from bloomx._cli.inputs import Inputs
from bloomx._cli.layout import TEXT, list_columns
from bloomx._cli.messages import CommandError, describe, progress, warn
from bloomx._cli.sources import open_source
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._types import Mask

_JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}


def find_files(paths: Sequence[str]) -> list[str]:
    """The files that are named or lie under a folder, in order of name, and each only once."""
    files: dict[tuple[int, int], str] = {}
    for path in paths:
        for file in _walk(path) if os.path.isdir(path) else [path]:
            status = os.stat(file)
            if not stat.S_ISREG(status.st_mode):
                raise CommandError(f"{file} is not an ordinary file")
            files.setdefault((status.st_dev, status.st_ino), file)
    return list(files.values())


def _walk(folder: str) -> Iterator[str]:
    """Links are left out: keeping a link and dropping its target would lose the text."""
    for parent, folders, names in os.walk(folder, onerror=lambda error: warn(describe(error))):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = os.path.join(parent, name)
            if not name.startswith(".") and stat.S_ISREG(os.lstat(path).st_mode):
                yield path


def read_files(files: Sequence[str], encoding: str | None) -> Iterator[bytes]:
    """Each file as UTF-8. One that cannot be read is empty, so it matches nothing and is kept."""
    with progress("reading", len(files), "file") as advance:
        for file in files:
            try:
                with open_source(file) as source:
                    text = b"".join(read_utf8(source, encoding))
            except (CommandError, OSError) as error:
                warn(f"not compared: {describe(error)}")
                text = b""
            yield text.replace(b"\r\n", b"\n")
            advance(1)


class Rows:
    """Lines, cells of a column, or a field of JSON Lines, numbered through all the inputs."""

    def __init__(self, inputs: Inputs, field: str | None) -> None:
        self._inputs, self._field = inputs, field
        if field is None and not inputs.layout.columns:
            is_json = _JSON_LINES_SUFFIXES.intersection(map(format_suffix, inputs.names))
            self._field = "text" if is_json else None
            inputs.warn_of_unsplit_tables()

    def texts(self) -> Reader:
        batches = map(self._batch, self._inputs.blocks())
        return Reader(column for batch in batches for column in open_batch(batch))

    def again(self, mask: Mask) -> Iterator[tuple[Block, int, Mask]]:
        """A second pass: each block, the number of its first row, and its part of the mask."""
        first = 0
        for block in self._inputs.blocks(None):
            part = mask[first : first + len(block)]
            if len(part) == len(block):
                yield block, first, part
            first += len(block)
        if first != len(mask):
            raise CommandError("an input changed while it was being read")

    def describe(self, mask: Mask) -> Iterator[tuple[int, str, str]]:
        """The number, the place and the text of the rows in the mask."""
        for block, first, part in self.again(mask):
            texts = block.texts() if part.any() else []
            for row in np.flatnonzero(part).tolist():
                yield first + row, block.place(row), self._text(block, row, texts[row])

    def _batch(self, block: Block) -> Any:
        if self._field is None and not self._inputs.layout.columns and len(block):
            first = block.select(np.arange(len(block)) == 0).strip()
            if first.startswith(b'{"') and first.endswith(b"}"):
                warn(f"whole lines of {block.source} are compared; for JSON Lines, pass --field")
        if self._field is None and len(block.cells) == 1:
            return block.cells[0].keys(TEXT)  # the bytes as they are, even if they are not UTF-8
        return [self._text(block, row, line) for row, line in enumerate(block.texts())]

    def _text(self, block: Block, row: int, line: str) -> str:
        if self._field is None:
            return line
        try:
            return _json_field(line, self._field)
        except ValueError as error:
            raise CommandError(f"{block.place(row)}: {error}") from None


def _json_field(line: str, field: str) -> str:
    """A member of the line's object. Dots lead into nested objects, and null is the empty text."""
    if line.isspace():
        return ""
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", "it is too deep or too long")
        raise ValueError(f"not JSON Lines, which has one object on each line ({reason})") from None
    if not isinstance(value, dict):
        raise ValueError("not JSON Lines, which has one object on each line")
    for name in [field] if field in value else field.split("."):
        if value is None:
            break
        if not isinstance(value, dict) or name not in value:
            names = list_columns(list(value)) if isinstance(value, dict) else ""
            raise ValueError(f"no field {field!r} among [{names}]: name one with --field")
        value = value[name]
    if not isinstance(value, str | None):
        raise ValueError(f"the field {field!r} is not a string")
    return value or ""
