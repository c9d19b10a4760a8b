"""What the user says about the inputs, and the options that say it."""

import codecs
import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import click

from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.messages import CommandError
from bloomx._keys.part_types import FLOAT, INTEGER, TEXT, TIME, UUID
from bloomx._keys.spelling import Spelling

TYPE_FLAGS = {"auto": 0, "text": TEXT, "int": INTEGER, "float": FLOAT, "time": TIME, "uuid": UUID}

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclasses.dataclass(frozen=True)
class Layout:
    """Without columns, fields or a word, each line is a key."""

    columns: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    word: int | None = None
    comment: str | None = None
    trim: bool | None = None  # None: spaces count, but the user may not know
    lowercase: bool = False
    normalize: bool = False
    encoding: str | None = None
    zero_terminated: bool = False
    delimiter: str | None = None
    no_header: bool = False
    quotes: bool | None = None  # None: as in RFC 4180, unless that would swallow rows
    format: str | None = None  # in place of a suffix
    bad_rows: str = "stop"

    # What a stored filter says.
    recorded_types: tuple[int, ...] = ()  # for each part: what its text is converted to, or 0
    is_unrecorded: bool = False  # its file has no key type

    # What the command says.
    lines_only: bool = False  # it has no --column to advise
    is_prose: bool = False  # a field must be a string
    keeps_empty_lines: bool = False  # they are no rows, but are printed in their places
    must_decode: bool = False  # it refuses bytes that are not UTF-8, so they need no warning
    encoding_flag: str = "--encoding"
    # For a CSV file that is read without columns: "keep" a row of several lines whole, or
    # "refuse" it. With "cut", its lines are lines like any other.
    long_rows: str = "cut"
    is_table: bool = False  # it is CSV, whatever its name

    def __post_init__(self) -> None:
        if bool(self.columns) + bool(self.fields) + (self.word is not None) > 1:
            raise CommandError("give only one of --column, --field and --word")
        if len(self.types) not in (0, 1, len(self.part_names)):
            raise CommandError("give --type once, or once for each --column in the same order")
        if not self.columns and (self.delimiter or self.no_header):
            raise CommandError("--delimiter and --no-header need a --column")
        if self.format and (self.fields or self.zero_terminated):
            raise CommandError(f"--format {self.format} has no --field, and no -z")
        if self.columns and self.zero_terminated:
            raise CommandError("-z is for lines, and cannot be used with --column")

    def keeping_long_rows(self, output: str | None) -> "Layout":
        """For a command that drops rows. Those that go into a CSV file are taken to be CSV."""
        is_table = (output or "").lower().endswith(TABLE_SUFFIXES)
        return dataclasses.replace(self, long_rows="keep", is_table=is_table)

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.columns or self.fields

    @property
    def part_types(self) -> tuple[str, ...]:
        """The type that was asked for each part of a key."""
        if len(self.types) > 1:
            return self.types
        return (self.types or ("auto",)) * max(len(self.part_names), 1)

    def suffix_of(self, name: str) -> str:
        """What tells an input's format."""
        return f".{self.format}" if self.format else format_suffix(name)

    @property
    def spelling(self) -> Spelling:
        return Spelling.named([rule for rule in Spelling.__members__ if getattr(self, rule)])

    @property
    def no_quotes(self) -> bool:
        return self.quotes is False

    @property
    def comment_bytes(self) -> bytes:
        return os.fsencode(self.comment or "")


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


def _check_comment(context: object, option: object, mark: str | None) -> str | None:
    if mark is not None and (not mark.strip() or set(mark) & set('"\r\n')):
        raise click.BadParameter("give a mark such as '#', without quotes or line ends")
    return mark


_OPTIONS = {
    "columns": click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME",
        help="Read CSV, TSV or Parquet, or a folder of them, and use this column. Repeat it to "
        "use several.",
    ),
    "fields": click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME",
        help="Read JSON Lines, or a folder of them, and use this field; a.b is b inside a. Repeat "
        "it to use several.",
    ),
    "word": click.option(
        "--word",
        type=click.IntRange(1, 2**31),
        metavar="N",
        help="Use the Nth word of each line, from 1. White space parts the words.",
    ),
    "comment": click.option(
        "--comment",
        metavar="MARK",
        callback=_check_comment,
        help="Ignore each line from this mark on, such as '#'.",
    ),
    "types": click.option(
        "--type",
        "types",
        multiple=True,
        type=click.Choice(list(TYPE_FLAGS)),
        help="Read keys as this type; give it once, or once for each --column or --field. The "
        "default, auto, is the type that a filter has recorded, or else text for text files and "
        "the column's own type for Parquet.",
    ),
    "trim": click.option(
        "--trim/--no-trim",
        default=None,
        help="Whether to ignore white space around keys. By default it counts.",
    ),
    "lowercase": click.option("--lowercase", is_flag=True, help="Put keys in lower case."),
    "normalize": click.option(
        "--normalize", is_flag=True, help="Put keys in Unicode's composed form, NFC."
    ),
    "zero_terminated": click.option(
        "-z",
        "--zero-terminated",
        is_flag=True,
        help="Lines end in NUL, in the input and the output, as with find -print0.",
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
    "quotes": click.option(
        "--quotes/--no-quotes",
        default=None,
        help='Whether " encloses cells, or is an ordinary character as in raw TSV. By default it '
        "encloses them.",
    ),
    "format": click.option(
        "--format",
        type=click.Choice(["csv", "tsv"]),
        help="The input is a table, whatever its name, as from a pipe: a quoted cell may hold line "
        "ends.",
    ),
}

bad_rows_option = click.option(
    "--bad-rows",
    type=click.Choice(["stop", "keep", "drop"]),
    default="stop",
    show_default=True,
    help="What to do with a row whose key cannot be read. Kept and dropped ones are counted.",
)


def layout_options(
    *names: str, without: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the options for these fields (by default all), as one argument ``layout``."""
    names = names or tuple(name for name in _OPTIONS if name not in without)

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
