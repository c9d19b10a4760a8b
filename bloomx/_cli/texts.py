"""What the commands that shingle texts share."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

import bloomx
from bloomx._cli.messages import warn
from bloomx._cli.reports import format_rate
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import KeyType, excludes, in_words, of_shingles
from bloomx._keys.spans import Spans
from bloomx._keys.spelled import spelled
from bloomx._tables import Block, Inputs, Layout
from bloomx._tables.cells import TextCells
from bloomx._tables.recorded import with_recorded_spelling
from bloomx._types import Keys, Mask

Shingle: TypeAlias = tuple[Any, int]
# Runs of fewer characters, such as the five that suit near-duplicates, recur in unrelated text.
WITHOUT_SPACES = "for a script without spaces, try --shingle char:20"
_LEAST_RARE = {"word": 4, "char": 12}


def warn_if_common(shingle: Shingle) -> None:
    """For commands that compare a text with all that came before at once."""
    if shingle[1] < _LEAST_RARE[shingle[0]]:
        warn(
            f"in a large corpus nearly every {shingle[0]}:{shingle[1]} shingle has come before, so "
            "unrelated text will match: use word:13, or char:20 for a script without spaces"
        )


def in_flags(unit: str, size: int, lowercase: bool) -> str:
    return f"--shingle {unit}:{size}{' --lowercase' * lowercase}"


def matching_shingles(
    held: KeyType, name: str, shingle: Shingle | None, lowercase: bool
) -> tuple[Shingle | None, bool]:
    """Those of a filter's keys. None if it does not tell, and the user has named none either."""
    known = held.shingles
    if shingle is None and len(known) == 1:
        shingle, lowercase = known[0][:2], lowercase or known[0][2]
    if shingle and excludes(held, asked := of_shingles((*shingle, lowercase))):
        fix = f"pass {in_flags(*known[0])}" if known else "build it with --shingle"
        raise ValueError(f"{name} holds {in_words(held)}, which {asked} cannot match: {fix}")
    return shingle, lowercase


def text_layout(layout: Layout, held: KeyType | None = None, name: str = "") -> Layout:
    """Shingles fold the case by themselves."""
    if others := set(layout.types) - {"auto", "text"}:
        raise ValueError(f"only text has shingles: leave out --type {others.pop()}")
    layout = dataclasses.replace(layout, is_text=True, lowercase=False, types=("text",))
    return layout if held is None else with_recorded_spelling(layout, held, name)


def ngrams(
    inputs: Inputs, shingle: Shingle, lowercase: bool, label: str
) -> Iterator[tuple[Block, Keys]]:
    warn_if_common(shingle)
    short = ShortTexts(shingle)
    for block in inputs.blocks(label):
        keys = bloomx.similarity.shingles(
            short.watch(texts_of(block)), shingle, lowercase=lowercase
        )
        yield block, spelled(keys, inputs.layout.spelling)
    if short.share >= 0.01:
        warn(
            f"{short.share:.0%} of the texts are shorter than one shingle, and will not be "
            f"found within longer ones: try a smaller one; {WITHOUT_SPACES}"
        )


def by_overlap(
    known: bloomx.Filter, name: str, asked: Shingle | None, lowercase: bool, share: float | None
) -> Callable[[Iterator[Block]], Iterator[tuple[Block, Mask]]]:
    """Selects the texts that have enough of their n-grams in a filter."""
    shingle, lowercase = matching_shingles(held := key_type_of(known), name, asked, lowercase)
    if shingle is None:
        if held.shingles:
            raise ValueError(f"{name} holds {held}: choose among them with --shingle")
        raise ValueError("--min-overlap needs a filter that was built with --shingle")
    least, rate = 0.5 if share is None else share, known.estimated_error_rate()
    if rate > max(least / 3, 1e-5):
        warn(
            f"{format_rate(rate)} of all n-grams match {name} by chance, which will select "
            "unrelated texts: raise --min-overlap, or build it with a lower --error-rate"
        )

    def select(blocks: Iterator[Block]) -> Iterator[tuple[Block, Mask]]:
        for block in blocks:
            shares = bloomx.similarity.overlap(known, texts_of(block), shingle, lowercase=lowercase)
            yield block, (shares >= least) & (shares > 0)

    return select


def texts_of(block: Block) -> Any:
    """Spans of the bytes, even if they are not UTF-8. Several columns are joined by spaces."""
    _warn_of_unsplit_records(block)
    first, *others = (cells.as_text().spans for cells in block.cells)
    if others:
        columns = (spans.values() for spans in (first, *others))
        first = TextCells.of(list(map(b" ".join, zip(*columns, strict=True))), None).spans
    first.is_spelled = all(cells.strings() for cells in block.cells)
    return first


def _warn_of_unsplit_records(block: Block) -> None:
    """JSON Lines that come through a pipe have no name to tell by."""
    if len(block) and not block.layout.part_names:
        (first,) = block.cells[0].as_text().spans.pick(np.zeros(1, np.intp))
        if isinstance(first, str) and re.fullmatch(r'\s*\{\s*".*\}\s*', first):
            warn(f"whole lines of {block.source} are compared; to use one field, pass --field")


class ShortTexts:
    """Counts how many texts are shorter than a shingle, or ``by_length`` how much text."""

    def __init__(self, shingle: Shingle, by_length: bool = False) -> None:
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
