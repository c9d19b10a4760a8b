"""The documents that ``bloomx near-dups`` compares: whole files, or the rows of some inputs."""

import os
import stat
from collections.abc import Iterator, Sequence

import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.cells import TextCells
from bloomx._cli.inputs.decoding import read_utf8
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.inputs.sources import open_source
from bloomx._cli.messages import CommandError, describe, progress, warn
from bloomx._cli.paths import Status, expanded, files_under, status
from bloomx._cli.prose import ShortTexts, texts_of
from bloomx._files.places import locate
from bloomx._keys.columns import Reader
from bloomx._keys.spelling import fold
from bloomx._types import Mask

MAX_DOCUMENT_BYTES = 256 << 20


def find_files(paths: Sequence[str]) -> list[str]:
    """The files that are named or lie under a folder, in order of name, and each only once."""
    files: dict[object, str] = {}
    for path in expanded(paths):
        for file, found in _files_at(path):
            if not found.is_file:
                raise CommandError(f"{file} is not an ordinary file")
            files.setdefault(found.identity, file)
    return list(files.values())


def _files_at(path: str) -> Iterator[tuple[str, Status]]:
    if not (found := status(path)).is_folder:
        yield path, found
    elif isinstance(folder := locate(path), str):
        yield from ((file, status(file)) for file in _walk(folder))
    else:
        for steps, url, found in files_under(folder):
            if not any(step.startswith(".") for step in steps):
                yield url, found


def _walk(folder: str) -> Iterator[str]:
    """Links are left out: keeping a link and dropping its target would lose the text."""
    for parent, folders, names in os.walk(folder, onerror=lambda error: warn(describe(error))):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = os.path.join(parent, name)
            if not name.startswith(".") and stat.S_ISREG(os.lstat(path).st_mode):
                yield path


def read_files(files: Sequence[str], layout: Layout, short: ShortTexts) -> Iterator[bytes]:
    """Each file as UTF-8. One that cannot be read is empty, so it matches nothing and is kept."""
    with progress("reading", len(files), "file") as advance:
        for file in files:
            try:
                text = _read_file(file, layout)
            except (CommandError, OSError) as error:
                warn(f"not compared: {describe(error)}")
                text = b""
            if text is None:
                raise CommandError(
                    f"{file} has more than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB of text "
                    "for one document"
                )
            if layout.normalize:
                text = fold(text, lowercase=False, compose=True)
            short.watch(TextCells.of([text], None).spans)
            yield text.replace(b"\r\n", b"\n")
            advance(1)


def _read_file(file: str, layout: Layout) -> bytes | None:
    """None if it is beyond the limit."""
    pieces, size = [], 0
    with open_source(file) as source:
        for piece in read_utf8(source, layout):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_DOCUMENT_BYTES:
                return None
    return b"".join(pieces)


class Rows:
    """Lines, cells of a column, or a field of JSON Lines, numbered through all the inputs."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        inputs.warn_of_unsplit_tables()

    def texts(self, short: ShortTexts) -> Reader:
        return Reader(map(short.watch, map(texts_of, self._inputs.blocks())))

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
                yield first + row, block.place(row), texts[row]
