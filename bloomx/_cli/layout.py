"""What the user says about the inputs, and the options that say it."""

import codecs
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from bloomx._cli.messages import CommandError

# The values of --type. Once AUTO is resolved, INT stands for any number or time.
AUTO, TEXT, INT = "auto", "text", "int"


@dataclasses.dataclass(frozen=True)
class Layout:
    """Without columns, each line is a key."""

    columns: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    trim: bool | None = None  # None: spaces count, but the user may not know
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    no_quotes: bool = False
    lines_only: bool = False  # the command has no --column to advise

    def __post_init__(self) -> None:
        if len(self.types) not in (0, 1, len(self.columns)):
            raise CommandError("give --type once, or once for each --column in the same order")
        if not self.columns and (self.delimiter or self.no_header or self.no_quotes):
            raise CommandError("--delimiter, --no-header and --no-quotes need a --column")

    @property
    def part_types(self) -> tuple[str, ...]:
        """The type that was asked for each part of a key."""
        if len(self.types) > 1:
            return self.types
        return (self.types or (AUTO,)) * max(len(self.columns), 1)


def find_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> list[int] | None:
    """The place of each wanted column. Case and outer spaces matter only if several names fit."""
    loose = [name.strip().casefold() for name in names]
    matches = [
        [i for i, name in enumerate(names) if name == column]
        or [i for i, name in enumerate(loose) if name == column.strip().casefold()]
        for column in wanted
    ]
    if not all(matches):
        return None
    for column, places in zip(wanted, matches, strict=True):
        if len(places) > 1:
            raise CommandError(f"{source} has {len(places)} columns named {column!r}")
    return [places[0] for places in matches]


def list_columns(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if names[20:] else "")


def missing_columns(wanted: Sequence[str], names: Sequence[str], source: str) -> str:
    absent = [column for column in wanted if not find_columns([column], names, source)]
    return f"{source} has no column {list_columns(absent)}; it has {list_columns(names)}"


def check_encoding(context: object, option: object, name: str | None) -> str | None:
    if name is not None:
        try:
            "".encode(codecs.lookup(name).name)
        except (LookupError, UnicodeError):
            raise click.BadParameter(f"{name!r} is not a known text encoding") from None
    return name


def _check_delimiter(context: object, option: object, text: str | None) -> str | None:
    if text in ("tab", r"\t"):
        return "\t"
    if text is not None and (len(text) != 1 or not text.isascii() or text in '"\r\n'):
        raise click.BadParameter("give one ASCII character other than a quote, or 'tab'")
    return text


_OPTIONS = {
    "columns": click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME",
        help="Read CSV, TSV or Parquet and use this column. Repeat it to use several.",
    ),
    "types": click.option(
        "--type",
        "types",
        multiple=True,
        type=click.Choice([AUTO, TEXT, INT]),
        help="Read keys as text or as whole numbers; give it once, or once for each --column. "
        "The default, auto, is text for text files and the column's own type for Parquet.",
    ),
    "trim": click.option(
        "--trim/--no-trim",
        default=None,
        help="Whether to ignore spaces and tabs around keys. By default they count.",
    ),
    "encoding": click.option(
        "--encoding",
        metavar="NAME",
        callback=check_encoding,
        help="The encoding of text that is not UTF-8 and has no byte-order mark.",
    ),
    "delimiter": click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_check_delimiter,
        help="What separates columns. Comma, tab, semicolon and | are recognised without it.",
    ),
    "no_header": click.option(
        "--no-header", is_flag=True, help="No row names the columns; --column counts from 1."
    ),
    "no_quotes": click.option(
        "--no-quotes", is_flag=True, help='Take " as an ordinary character, as in raw TSV.'
    ),
}


def layout_options(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the options for these fields (by default all), as one argument ``layout``."""
    names = names or tuple(_OPTIONS)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def with_layout(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in names}
            layout = Layout(**given, lines_only="columns" not in names)
            return function(layout=layout, **arguments)

        decorated: Callable[..., Any] = with_layout
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate
