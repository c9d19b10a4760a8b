"""What the commands that shingle texts share."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.cells import TextCells
from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.folders import names_in
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.inputs.spans import Spans
from bloomx._cli.key_types import with_recorded_spelling
from bloomx._cli.messages import CommandError, warn
from bloomx._keys.key_type import KeyType, excludes, in_words, of_shingles
from bloomx._keys.spelling import Spelling

if TYPE_CHECKING:
    from bloomx.similarity._shingling import Shingling

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Runs of fewer characters, such as the five that suit near-duplicates, recur in unrelated text.
WITHOUT_SPACES = "for a script without spaces, try --shingle char:20"
_LEAST_RARE = {"word": 4, "char": 12}


def _parse_shingle(text: str) -> tuple[str, int]:
    unit, _, size = text.partition(":")
    if unit not in ("word", "char") or not size.isdecimal():
        raise ValueError(f"{text!r} is not like word:5 or char:10")
    return unit, int(size)


def shingle_option(help: str, **settings: Any) -> Callable[[_Function], _Function]:
    return click.option("--shingle", type=_parse_shingle, metavar="UNIT:N", help=help, **settings)


def shingling_of(shingle: tuple[str, int], lowercase: bool) -> "Shingling":
    from bloomx.similarity._shingling import Shingling  # which other commands need not load

    return Shingling.checked(shingle, lowercase)


def warn_if_common(shingle: tuple[str, int]) -> None:
    """For commands that compare a text with all that came before at once."""
    if shingle[1] < _LEAST_RARE[shingle[0]]:
        warn(
            f"in a large corpus nearly every {shingle[0]}:{shingle[1]} shingle has come before, so "
            "unrelated text will match: use word:13, or char:20 for a script without spaces"
        )


def in_flags(unit: str, size: int, lowercase: bool) -> str:
    return f"--shingle {unit}:{size}{' --lowercase' * lowercase}"


def matching_shingling(
    held: KeyType, name: str, shingle: tuple[str, int] | None, lowercase: bool
) -> "Shingling | None":
    """That of a filter's keys. None if it does not tell, and the user has named none either."""
    known = held.shingles
    if shingle is None and len(known) == 1:
        shingle, lowercase = known[0][:2], lowercase or known[0][2]
    asked = shingling_of(shingle, lowercase) if shingle else None
    if asked and excludes(held, of_shingles(asked.shingles)):
        fix = f"pass {in_flags(*known[0])}" if known else "build it with --shingle"
        raise CommandError(
            f"{name} holds {in_words(held)}, which {of_shingles(asked.shingles)} cannot match: "
            + fix
        )
    return asked


def text_spelling(layout: Layout) -> Spelling:
    """Shingles fold the case by themselves."""
    return layout.spelling & ~Spelling.lowercase


def prose_layout(
    paths: Sequence[str], layout: Layout, held: KeyType | None = None, name: str = ""
) -> Layout:
    """Records have their text in 'text', unless the user says otherwise."""
    if others := set(layout.types) - {"auto", "text"}:
        raise CommandError(f"only text has shingles: leave out --type {others.pop()}")
    layout = dataclasses.replace(layout, is_prose=True, lowercase=False, types=("text",))
    layout = layout if held is None else with_recorded_spelling(layout, held, name)
    if layout.part_names or layout.word:
        return layout
    names = [name for path in paths for name in names_in(path)]
    if {".jsonl", ".ndjson", ".json"}.intersection(map(format_suffix, names)):
        return dataclasses.replace(layout, fields=("text",))
    return layout


def texts_of(block: Block) -> Any:
    """Spans of the bytes, even if they are not UTF-8. Several columns are joined by spaces."""
    warn_of_unsplit_records(block)
    first, *others = (cells.as_text().spans for cells in block.cells)
    if others:
        columns = (spans.values() for spans in (first, *others))
        first = TextCells.of(list(map(b" ".join, zip(*columns, strict=True))), None).spans
    first.is_spelled = all(cells.strings() for cells in block.cells)
    return first


def warn_of_unsplit_records(block: Block) -> None:
    """JSON Lines that come through a pipe have no name to tell by."""
    if len(block) and not block.layout.part_names:
        (first,) = block.cells[0].as_text().spans.pick(np.zeros(1, np.intp))
        if isinstance(first, str) and re.fullmatch(r'\s*\{\s*".*\}\s*', first):
            warn(f"whole lines of {block.source} are compared; to use one field, pass --field")


class ShortTexts:
    """Counts how many texts are shorter than a shingle, or ``by_length`` how much text."""

    def __init__(self, shingle: tuple[str, int], by_length: bool = False) -> None:
        (self._unit, self._size), self._by_length = shingle, by_length
        self._short = self._long = 0

    @property
    def share(self) -> float:
        return self._short / (self._short + self._long or 1)

    def watch(self, texts: Spans) -> Any:
        """Gives them back, counted."""
        short, long = texts.count_short(self._size, self._unit == "word", self._by_length)
        self._short, self._long = self._short + short, self._long + long
        return texts

    def report(self) -> None:
        """For near-duplicates."""
        if self.share > 0.5:
            advice = "a smaller --shingle"
            if self._unit == "word":
                advice = "--shingle char:5 if they are brief, or written without spaces"
            warn(
                f"most texts are shorter than one shingle ({self._unit}:{self._size}), so they "
                f"match only as a whole: try {advice}"
            )
