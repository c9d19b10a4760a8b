"""The options that say how inputs are read."""

import codecs
import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from bloomx._tables import Layout
from bloomx._tables.formats import FORMATS
from bloomx._tables.layout import TYPE_FLAGS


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
        help="Read CSV, TSV or Parquet, or a folder of them, and use this column; in Parquet, also "
        "a path as for --field. Repeat it to use several.",
    ),
    "fields": click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME",
        help="Read JSON Lines, or a folder of them, and use this field; a.b is b inside a, a[] "
        "every item of a list, and a[0] the first. Repeat it to use several.",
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
    "bad_rows": click.option(
        "--bad-rows",
        type=click.Choice(["stop", "keep", "drop"]),
        default="stop",
        show_default=True,
        help="What to do with a row whose key cannot be read. Kept and dropped ones are counted.",
    ),
    "format": click.option(
        "--format",
        type=click.Choice(FORMATS),
        help="The format of a pipe: of the input, whatever its name, and of stdout. Parquet input "
        "is always recognised. In a folder of several formats, it chooses one.",
    ),
}


def layout_options(
    *names: str, without: Sequence[str] = ("bad_rows",)
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command the options for these fields (by default most), as one argument ``layout``."""
    names = names or tuple(name for name in _OPTIONS if name not in without)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def with_layout(**arguments: Any) -> Any:
            given = {name: arguments.pop(name) for name in names}
            (layout := Layout(**given)).check()
            return function(layout=layout, **arguments)

        decorated: Callable[..., Any] = with_layout
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate
