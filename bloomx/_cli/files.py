"""The files on a command line: where they are, and how filters and rows get in and out."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, cast

import click

import bloomx
from bloomx._cli.messages import CommandError, on_terminal, report, warn
from bloomx._files.local import OpenFile
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._tables.compression import format_suffix, is_compressed_name
from bloomx._tables.formats import format_of
from bloomx._tables.inputs import Inputs
from bloomx._tables.layout import Layout
from bloomx._tables.outputs import FOREIGN_SUFFIXES, require_outside

_Kind = TypeVar("_Kind", bound=Stored)


def _standard(name: str) -> OpenFile:
    if (stream := getattr(sys, name)) is None:
        raise CommandError(f"{name} is closed")
    unbuffered = getattr(stream.buffer, "raw", stream.buffer)
    return OpenFile(stream.buffer if name == "stdin" else unbuffered, name)


def input_place(given: Any) -> Place:
    return _standard("stdin") if given == "-" else locate(given)


def output_place(given: Any) -> Place:
    return _standard("stdout") if given in (None, "-", "/dev/stdout") else locate(given)


def filter_place(given: Any) -> Place:
    return OpenFile(None, "-") if given == "-" else locate(given)


inputs_argument = click.argument(
    "places",
    nargs=-1,
    metavar="[INPUT]...",
    callback=lambda context, argument, paths: tuple(map(input_place, paths or ["-"])),
)
output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows here instead of printing them. The name decides the format, as in "
    ".parquet or .jsonl.gz. A folder, as in out/, gets one file for each input.",
)
save_option = functools.partial(click.option, "-o", "--output", required=True, type=filter_place)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Do not report the totals.")


@contextlib.contextmanager
def reading(
    places: Sequence[Place], layout: Layout, quiet: bool = False, **options: Any
) -> Iterator[Inputs]:
    """The inputs, with a summary afterwards of what was passed over."""
    with Inputs(places, layout, progress=on_terminal(), **options) as inputs:
        yield inputs
    for line in () if quiet else inputs.summary:
        report(line)


def load(
    place: Place, kind: type[_Kind], title: str = "a filter", mmap_mode: Literal["r"] | None = None
) -> _Kind:
    """``mmap_mode`` counts only for a file that can be mapped."""
    try:
        if place.path and not (entry := place.entry()).is_file and not entry.is_folder:
            with place.open() as pipe:  # as in `bloomx check <(zcat big.bloomx.gz)`
                loaded = bloomx.from_bytes(pipe.read())
        else:
            loaded = bloomx.load(cast(str, place), mmap_mode if place.path else None)
    except bloomx.FormatError as error:
        has_name = str(place) in str(error)
        raise CommandError(str(error) if has_name else f"{place}: {error}") from error
    if not isinstance(loaded, kind):
        raise CommandError(f"{place} holds a {type(loaded).__name__}, which is not {title}")
    return loaded


def require_savable(place: Place) -> None:
    """Fail before the work, not after it, if no filter can be saved here."""
    place.require_replaceable()
    if is_compressed_name(name := str(place)) or format_suffix(name) in FOREIGN_SUFFIXES:
        warn(f"{place} will be a plain bloomx file, whatever its name says")


def require_apart(saved: Place, inputs: Inputs) -> None:
    """A folder's listing passes over a bloomx file, unless it is named like data."""
    if inputs.part_at(saved):
        raise CommandError(f"{saved} is an input too, and would be replaced")
    if format_of(saved):
        require_outside(saved, inputs)
