"""``bloomx spell``: flags the words of a text that no dictionary has."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import cast

import click
import numpy as np

from bloomx._cli import options
from bloomx._cli.files import filter_place, input_place, reading, require_savable
from bloomx._cli.messages import escaped
from bloomx._cli.read_options import check_encoding, layout_options
from bloomx._files.format import MAGIC
from bloomx._files.local import OpenFile
from bloomx._files.place import Place
from bloomx._tables import Inputs, Layout
from bloomx._tables.text_block import TextBlock
from bloomx.apps import SpellChecker

_SYSTEM_WORDS = "/usr/share/dict/words"


@click.command("spell", short_help="Flag the words that are not in a word list.")
@click.argument("files", nargs=-1, type=input_place)
@click.option(
    "-d",
    "--dictionary",
    "dictionaries",
    type=input_place,
    multiple=True,
    metavar="FILE",
    help="A list with one word on each line, or a saved dictionary. Repeat it to use several. "
    f"The default is {_SYSTEM_WORDS}.",
)
@options.error_rate("The share of misspellings that the word lists may let through.", "1e-6")
@click.option("--words", "only_words", is_flag=True, help="Print each word once, without places.")
@click.option(
    "--save",
    type=filter_place,
    metavar="FILE",
    help="Save the word lists as one dictionary, and check nothing.",
)
@layout_options("encoding", "zero_terminated")
@click.option(
    "--dictionary-encoding",
    default="utf-8",
    metavar="NAME",
    callback=check_encoding,
    help="The same for the word lists.",
)
def command(
    files: Sequence[Place],
    dictionaries: Sequence[Place],
    error_rate: float,
    only_words: bool,
    save: Place | None,
    layout: Layout,
    dictionary_encoding: str,
) -> int:
    """Print FILE:LINE:COLUMN: WORD for each unknown word in FILES, or in stdin.

    Case and Unicode forms do not matter. Web addresses and words with digits are passed over.
    The exit code is 0 if every word is known, 1 if some are flagged, and 2 after an error.
    """
    if not dictionaries and not os.path.exists(_SYSTEM_WORDS):
        raise ValueError(f"there is no {_SYSTEM_WORDS}: name a word list with --dictionary")
    dictionaries = dictionaries or [input_place(_SYSTEM_WORDS)]
    layout = dataclasses.replace(layout, must_decode=True, lines_only=True)
    list_layout = dataclasses.replace(
        layout,
        encoding=None if dictionary_encoding == "utf-8" else dictionary_encoding,
        encoding_flag="--dictionary-encoding",
        zero_terminated=layout.zero_terminated and save is not None,  # else -z is for the text
    )
    saved = [path for path in dictionaries if _is_filter(path)]
    lists = [path for path in dictionaries if path not in saved]
    if save is not None:
        if files or saved:
            raise ValueError("--save takes only word lists, each named with --dictionary")
        require_savable(save)
        if Inputs(lists, Layout()).part_at(save):
            raise ValueError(f"{save} is one of the word lists: save under another name")
        SpellChecker(_listed_words(lists, list_layout), error_rate).save(save.address)
        return 0
    files = files or [input_place("-")]
    if all(any(isinstance(place, OpenFile) for place in side) for side in (lists, files)):
        raise ValueError("stdin cannot be both a word list and the text")
    checkers = [SpellChecker.load(path.address) for path in saved]
    if lists:
        checkers.append(SpellChecker(_listed_words(lists, list_layout), error_rate))
    flagged: set[str] = set()
    end = "\0" if layout.zero_terminated else "\n"
    for block in _lines(files, layout):
        report = []
        for place, word in _unknown_words(block, checkers):
            if not (only_words and word in flagged):
                report.append(f"{word}{end}" if only_words else f"{place}: {word}{end}")
            flagged.add(word)
        click.echo("".join(report).encode(errors="surrogateescape"), nl=False)
    return 1 if flagged else 0


def _is_filter(place: Place) -> bool:
    is_file = not isinstance(place, OpenFile) and place.entry().is_file
    return is_file and place.read_range(0, len(MAGIC)).startswith(MAGIC)


def _lines(paths: Sequence[Place], layout: Layout) -> Iterator[TextBlock]:
    """Blocks of lines. Other commands can pass bytes on unread; here they must be text."""
    with reading(paths, layout) as inputs:
        for block in inputs.blocks(None):
            data = cast(TextBlock, block).select(np.ones(len(block), bool))
            try:
                data.decode()
            except UnicodeDecodeError as error:
                row = next(row for row, line in enumerate(block.texts()) if "\ufffd" in line)
                raise ValueError(
                    f"{block.where(row)} is not UTF-8: pass its {layout.encoding_flag}, such as "
                    "cp1252"
                ) from error
            yield cast(TextBlock, block)


def _listed_words(paths: Sequence[Place], layout: Layout) -> list[str]:
    words: list[str] = []
    for path in paths:
        blocks = _lines([path], layout)
        listed = [line for block in blocks for line in block.texts() if line.strip()]
        if not listed:
            raise ValueError(f"the word list {path} is empty")
        words += listed
    return words


def _unknown_words(block: TextBlock, checkers: Sequence[SpellChecker]) -> Iterator[tuple[str, str]]:
    """The place and spelling of each word that no checker knows."""
    lines = block.texts()
    text = "\n".join(lines)
    unknown = sorted(set.intersection(*(set(checker.check(text)) for checker in checkers)))
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    rows = np.searchsorted(starts, [offset for offset, _ in unknown], "right") - 1
    source, numbers = escaped(block.source), block.line_numbers().tolist()
    for (offset, word), row in zip(unknown, rows.tolist(), strict=True):
        yield f"{source}:{numbers[row]}:{offset - starts[row] + 1}", word
