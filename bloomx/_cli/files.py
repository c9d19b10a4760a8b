"""The files on a command line: where they are, and how filters and rows get in and out."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, cast

import bloomx
from bloomx._cli.messages import on_terminal, report, warn
from bloomx._files.format import MAGIC
from bloomx._files.local import OpenFile
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._tables import Inputs, Layout
from bloomx._tables.compression import format_suffix, is_compressed_name
from bloomx._tables.formats import DELIMITED, JSON_LINES, format_of
from bloomx._tables.lakes.finding import require_outside_tables
from bloomx._tables.outputs import FOREIGN_SUFFIXES, holds_anything, require_outside

_Kind = TypeVar("_Kind", bound=Stored)


def _standard(name: str) -> OpenFile:
    if (stream := getattr(sys, name)) is None:
        raise ValueError(f"{name} is closed")
    unbuffered = getattr(stream.buffer, "raw", stream.buffer)
    return OpenFile(stream.buffer if name == "stdin" else unbuffered, name)


def input_place(given: Any) -> Place:
    return _standard("stdin") if given == "-" else locate(given)


def output_place(given: Any) -> Place:
    return _standard("stdout") if given in (None, "-", "/dev/stdout") else locate(given)


def filter_place(given: Any) -> Place:
    if given == "-":
        raise ValueError("cannot save to -: give the name of an ordinary file")
    return locate(given)


@contextlib.contextmanager
def reading(
    places: Sequence[Place],
    layout: Layout,
    quiet: bool = False,
    wants_key: bool = True,
    **options: Any,
) -> Iterator[Inputs]:
    """The inputs, with a summary afterwards of what was passed over.

    Unless it ``wants_key``, whole rows of a table are as likely to be meant as a column.
    """
    with Inputs(places, layout, progress=on_terminal(), **options) as inputs:
        if wants_key:
            _warn_of_unsplit_tables(inputs)
        yield inputs
    for line in () if quiet else inputs.summary:
        report(line)


def _warn_of_unsplit_tables(inputs: Inputs) -> None:
    """Whole rows hardly ever match what was meant, so a forgotten --column must not pass."""
    named = dataclasses.replace(inputs.layout, default_format=None)
    for argument, part in {part.argument: part for part in inputs.parts}.items():
        layout, name = named.for_input(part.place), inputs.names[argument]
        if layout.format in (*DELIMITED, JSON_LINES) and not (layout.part_names or layout.word):
            noun = "field" if layout.format == JSON_LINES else "column"
            warn(f"whole lines of {name} are compared; to use one {noun}, pass --{noun}")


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
        raise ValueError(str(error) if has_name else f"{place}: {error}") from error
    if not isinstance(loaded, kind):
        raise ValueError(f"{place} holds a {type(loaded).__name__}, which is not {title}")
    return loaded


def require_savable(place: Place) -> None:
    """Fail before the work, not after it, if no filter can be saved here."""
    place.require_replaceable()
    require_outside_tables(place.resolved.parent, place)
    is_data = format_of(place) and holds_anything(place)
    if is_data and place.read_range(0, len(MAGIC)) != MAGIC:
        raise ValueError(
            f"{place} is not a bloomx file, and its rows would be lost: give another name"
        )
    if is_compressed_name(name := str(place)) or format_suffix(name) in FOREIGN_SUFFIXES:
        warn(f"{place} will be a plain bloomx file, whatever its name says")


def require_apart(saved: Place, inputs: Inputs) -> None:
    """A folder's listing passes over a bloomx file, unless it is named like data."""
    if inputs.part_at(saved):
        raise ValueError(f"{saved} is an input too, and would be replaced")
    if format_of(saved):
        require_outside(saved, inputs)
