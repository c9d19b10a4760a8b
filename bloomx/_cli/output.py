"""Where the chosen rows go: stdout, or a file that appears only when it is complete."""

import contextlib
import errno
import importlib
import io
import itertools
import os
import select
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import click

from bloomx._cli.blocks import Block
from bloomx._cli.decoding import COMPRESSED_NAMES
from bloomx._cli.inputs import Inputs
from bloomx._cli.messages import CommandError
from bloomx._cli.sources import is_regular
from bloomx._extras import require
from bloomx._files.writing import replace_file
from bloomx._types import Mask

output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows here instead of printing them. A name that ends in .parquet keeps "
    "Parquet rows as Parquet; otherwise they become CSV. One that ends in .gz, .bz2 or .xz is "
    "compressed.",
)


class RowWriter:
    """Writes rows as they came, under one header."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._first: tuple[str, Any] | None = None

    def label(self, label: str) -> str | None:
        """The label for a progress bar; None if the bar would get in among the rows."""
        return None if self._file.isatty() else label

    def write(self, block: Block, mask: Mask) -> None:
        header = block.header()
        if self._starts(block, header.rstrip(b"\r\n").replace(b'"', b"")):
            self._send(header)
        self._send(block.select(mask))

    def write_lines(self, lines: Iterable[str]) -> None:
        """Write lines that are no input's rows. File names keep their bytes."""
        lines = iter(lines)
        while some := list(itertools.islice(lines, 1000)):
            self._send("\n".join([*some, ""]).encode(errors="surrogateescape"))

    def finish(self, complete: bool) -> None:
        """Write whatever ends the output."""

    def _starts(self, block: Block, columns: Any) -> bool:
        """Whether this is the first block. Later ones must have the same columns."""
        if self._first is None:
            self._first = block.source, columns
            return True
        if self._first[1] != columns:
            raise CommandError(
                f"{block.source} and {self._first[0]} differ in their columns or delimiter, so "
                "their rows cannot share one output: give them one at a time"
            )
        return False

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            written = self._file.write(rest)  # an unbuffered file may take only a part
            if not written:
                select.select([], [self._file], [])
            rest = rest[written or 0 :]
        self._file.flush()


class _ParquetWriter(RowWriter):
    _writer: Any = None

    def write(self, block: Block, mask: Mask) -> None:
        batch = getattr(block, "batch", None)
        if batch is None:
            raise CommandError(f"{block.source} is text, so its rows cannot be written as Parquet")
        if self._starts(block, batch.schema):
            parquet = require("pyarrow.parquet", "arrow")
            self._writer = parquet.ParquetWriter(self._file, batch.schema)
        if mask.any():
            self._writer.write_batch(block.rows(mask))  # type: ignore[attr-defined]

    def write_lines(self, lines: Iterable[str]) -> None:
        raise CommandError("only rows of Parquet input can be written as Parquet")

    def finish(self, complete: bool) -> None:
        if self._writer is not None:
            self._writer.close()
        elif complete:
            raise CommandError("the input is empty, so there are no columns to write as Parquet")


@contextlib.contextmanager
def open_output(path: str | None, inputs: Inputs, durable: bool = False) -> Iterator[RowWriter]:
    """When the ``with`` block ends well, the rows have left the process.

    At ``path`` they are then on disk; with ``durable``, also in a file that stdout leads to.
    """
    with contextlib.ExitStack() as stack:
        if path is None or path in ("-", "/dev/stdout"):
            file = stack.enter_context(_stdout(inputs, durable))
        elif os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            file = stack.enter_context(open(path, "wb"))
        else:
            require_writable(path)
            file = stack.enter_context(replace_file(path))
            file = stack.enter_context(_compressing(file, path))
        is_parquet = path is not None and (
            path.lower().endswith(".parquet") or inputs.includes_parquet(path)
        )
        writer = _ParquetWriter(file) if is_parquet else RowWriter(file)
        try:
            yield writer
        except BaseException:
            writer.finish(complete=False)
            raise
        writer.finish(complete=True)


def _compressing(file: BinaryIO, path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    name = COMPRESSED_NAMES.get(os.path.splitext(path)[1].lower())
    if name is None:
        return contextlib.nullcontext(file)
    module = importlib.import_module(name)
    # gzip.open would record the temporary file's name, and work far harder than gzip does.
    packed: BinaryIO = (
        module.GzipFile("", "wb", 6, file, 0) if name == "gzip" else module.open(file, "wb")
    )
    return packed


@contextlib.contextmanager
def _stdout(inputs: Inputs, durable: bool) -> Iterator[BinaryIO]:
    if sys.stdout is None:
        raise CommandError("stdout is closed")
    try:
        status = os.fstat(sys.stdout.fileno())
    except io.UnsupportedOperation:
        status = None
    if status and inputs.includes(sys.stdout.fileno()):
        raise CommandError("an input is also the output: use --output to replace a file")
    yield getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
    if durable and is_regular(status):
        os.fsync(sys.stdout.fileno())


def require_writable(path: str) -> None:
    """Fail before the work, not after it, if no file can be saved here."""
    folder = os.path.dirname(os.path.realpath(path))
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise CommandError(f"cannot save to {path}: give the name of an ordinary file")
    if not os.path.isdir(folder):
        raise CommandError(f"cannot save to {path}: the folder does not exist")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise CommandError(f"cannot save to {path}: {os.strerror(errno.EACCES)}")


def is_same_file(first: str, second: str) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
