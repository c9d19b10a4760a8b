"""Where the chosen rows go: stdout, or a file that appears only when it is complete."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

import click

from bloomx._cli.inputs.compression import compressing, format_suffix, is_compressed_name
from bloomx._cli.inputs.layout import PARQUET_SUFFIXES
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.messages import CommandError, warn
from bloomx._cli.outputs.delivery import Delivery
from bloomx._cli.outputs.row_writer import RowWriter
from bloomx._cli.paths import exists, is_folder, status
from bloomx._files.locks import keeping_writers_out
from bloomx._files.places import locate
from bloomx._files.remote import Remote, is_url
from bloomx._files.writing import NO_ROOM, check_replaceable, descriptor_behind, replace_file

# Text under one of these names would be of no use to the program that opens it next.
_FOREIGN_SUFFIXES = {
    *(".zip", ".7z", ".rar", ".tar", ".tgz", ".tbz2", ".txz", ".tzst"),
    *(".br", ".lz", ".lz4", ".lzma", ".lzo", ".snappy", ".sz", ".z", ".bgz", ".gzip", ".bzip2"),
    *(".xlsx", ".xls", ".ods", ".arrow", ".feather", ".ipc", ".orc", ".avro", ".npy", ".npz"),
    *(".sqlite", ".sqlite3", ".duckdb"),
}

output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows here instead of printing them. A name that ends in .parquet keeps "
    "Parquet rows as Parquet; otherwise they become CSV. One that ends in .gz, .bz2, .xz or .zst "
    "is compressed.",
)


@contextlib.contextmanager
def open_output(path: str | None, inputs: Inputs, durable: bool = False) -> Iterator[RowWriter]:
    """When the ``with`` block ends well, the rows have left the process.

    At ``path`` they are then on disk. With ``durable`` they are also in a file that stdout leads
    to, or have been read from a pipe.
    """
    is_stdout = path in (None, "-", "/dev/stdout")
    name = "stdout" if path is None or is_stdout else path
    replaces_input = not is_stdout and inputs.includes(name)
    keeps_parquet = replaces_input and inputs.includes_parquet(name)
    if not replaces_input:
        _require_known_format(name)
    elif inputs.includes_partition(name):
        raise CommandError(f"{name} is one partition of the input: write somewhere else")
    with contextlib.ExitStack() as stack:
        delivery = None
        if is_stdout:
            file, delivery = stack.enter_context(_already_open(_stdout(), inputs, durable))
        elif isinstance(place := locate(name), Remote):
            _require_object(place)
            file = stack.enter_context(place.replacing())
        elif stream := _open_stream(place):
            stack.enter_context(_naming(name))
            stack.enter_context(stream)
            file, delivery = stack.enter_context(_already_open(stream, inputs, durable))
        else:
            _require_replaceable(place)
            file = stack.enter_context(replace_file(place))
        if keeps_parquet or (name.lower().endswith(PARQUET_SUFFIXES) and not replaces_input):
            from bloomx._cli.outputs.parquet import ParquetWriter

            writer: RowWriter = ParquetWriter(file, name, inputs)
        else:
            writer = RowWriter(stack.enter_context(compressing(file, name)), name, replaces_input)
            writer.delivery = None if is_compressed_name(name) else delivery
        try:
            yield writer
        except BaseException:
            writer.finish(complete=False)
            raise
        writer.finish(complete=True)


def _require_known_format(name: str) -> None:
    suffix = format_suffix(name)
    if suffix in _FOREIGN_SUFFIXES or (suffix in PARQUET_SUFFIXES and is_compressed_name(name)):
        raise CommandError(
            f"cannot write {name}: rows are written as text, which .gz, .bz2, .xz or .zst "
            "compress, or as .parquet"
        )


def _open_stream(path: str) -> BinaryIO | None:
    """A device, a pipe or an open descriptor, none of which can be replaced."""
    process, number = descriptor_behind(path) or (None, -1)
    if process == os.getpid() and os.path.exists(path):
        return open(os.dup(number), "wb")  # opening the path would not share its position
    if process or (os.path.exists(path) and not os.path.isfile(path)):
        return open(path, "ab")
    return None


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (*NO_ROOM, errno.EBADF):
            error.filename = error.filename or path
        raise


def _stdout() -> BinaryIO:
    if sys.stdout is None:
        raise CommandError("stdout is closed")
    return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)


@contextlib.contextmanager
def _already_open(
    file: BinaryIO, inputs: Inputs, durable: bool
) -> Iterator[tuple[BinaryIO, Delivery | None]]:
    try:
        found = status(file.fileno())
    except io.UnsupportedOperation:
        found = None
    if found and inputs.includes(file.fileno()):
        raise CommandError("an input is also the output: use --output to replace a file")
    if not durable:
        yield file, None
        file.flush()
        return
    delivery = Delivery(file)
    try:
        yield delivery.file, delivery
        delivery.complete()
    finally:
        delivery.give_up()


def holds_anything(path: str | None) -> bool:
    """Whether writing here would replace a file that is not empty."""
    if path is None or path == "-" or (not is_url(path) and descriptor_behind(path)):
        return False
    return exists(path) and (found := status(path)).is_file and found.size != 0


def require_writable(path: str) -> None:
    """Fail before the work, not after it, if no filter can be saved here."""
    if isinstance(place := locate(path), Remote):
        _require_object(place)
    else:
        _require_replaceable(place)
        with keeping_writers_out(place):
            pass
    if is_compressed_name(path) or format_suffix(path) in _FOREIGN_SUFFIXES:
        warn(f"{path} will be a plain bloomx file, whatever its name says")


def _require_object(place: Remote) -> None:
    """Only an upload would show the right to write, but this shows that the store answers."""
    place.require_direct()
    with contextlib.suppress(PermissionError):  # that right may be the only one
        if not place.name or is_folder(place.url):
            raise CommandError(f"cannot save to {place}: give the name of an ordinary file")


def _require_replaceable(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if path == "-" or path.endswith("/") or (os.path.exists(path) and not os.path.isfile(path)):
        raise CommandError(f"cannot save to {path}: give the name of an ordinary file")
    if not os.path.isdir(folder):
        raise CommandError(f"cannot save to {path}: the folder does not exist")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise CommandError(f"cannot save to {path}: {os.strerror(errno.EACCES)}")
    check_replaceable(path)
