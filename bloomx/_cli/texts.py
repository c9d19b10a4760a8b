"""What the commands that shingle texts share."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

import bloomx
from bloomx._cli.messages import warn
from bloomx._cli.reports import format_rate
from bloomx._errors import plural
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import KeyType, has_keys, in_words, is_unknown
from bloomx._keys.spelled import spelled
from bloomx._tables import Block, Inputs, Layout
from bloomx._tables.cells import Cells, TextCells
from bloomx._tables.recorded import with_recorded_spelling
from bloomx._types import Keys, Mask

Shingle: TypeAlias = tuple[Any, int]
_UNITS = {"word": "words", "char": "characters"}
_LEAST_RARE = {"word": 4, "char": 12}
# Above this rate of a filter, long pages would too often have a match by chance.
_RATE_FOR_ANY_MATCH = 2e-6


def warn_if_common(shingle: Shingle) -> None:
    """For commands that compare a text with all that came before at once."""
    if shingle[1] < _LEAST_RARE[shingle[0]]:
        warn(
            f"in a large corpus nearly every {shingle[0]}:{shingle[1]} shingle has come before, so "
            "unrelated text will match: use word:13"
        )


def in_flags(unit: str, size: int, lowercase: bool) -> str:
    return f"--shingle {unit}:{size}{' --lowercase' * lowercase}"


def matching_shingle(
    held: KeyType, name: str, shingle: Shingle | None, lowercase: bool
) -> Shingle | None:
    """That of a filter's keys. None if it does not tell, and the user has named none either."""
    known = held.shingles
    if shingle is None and len({one[:2] for one in known}) == 1:
        shingle = known[0][:2]
    is_held = any(one[:2] == shingle and one[2] >= lowercase for one in known)
    if shingle and not is_held and has_keys(held) and not is_unknown(held):
        fix = "leave out --shingle and --lowercase" if known else "build it with --shingle"
        raise ValueError(
            f"{name} holds {in_words(held)}, which {in_flags(*shingle, lowercase)} cannot match: "
            + fix
        )
    return shingle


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
    short = 0
    for block in inputs.blocks(label):
        keys = bloomx.similarity.shingles(texts_of(block), shingle, lowercase=lowercase)
        short += keys.count_too_short()
        columns = block.cells if block.cells[1:] else []
        strings = [_spans(block, cells) for cells in (*columns, *block.joined_strings())]
        yield block, spelled(keys.joined_from(strings), inputs.layout.spelling)
    if short:
        warn(
            f"{plural(short, 'text')} had too few {_UNITS[shingle[0]]} to be found within a longer "
            "one, and will match only as a whole"
        )


def by_overlap(
    known: bloomx.Filter, name: str, asked: Shingle | None, lowercase: bool, share: float | None
) -> Callable[[Block], Mask]:
    """Selects the texts that have enough of their n-grams in a filter."""
    shingle = matching_shingle(held := key_type_of(known), name, asked, lowercase)
    if shingle is None:
        if held.shingles:
            raise ValueError(f"{name} holds {held}: choose among them with --shingle")
        raise ValueError("--min-overlap needs a filter that was built with --shingle")
    least, rate = share or 0.0, known.estimated_error_rate()
    if share is None and rate > _RATE_FOR_ANY_MATCH:
        least = 0.5
        warn(
            f"{format_rate(rate)} of all n-grams match {name} by chance, so a text needs half of "
            "its own there: to find any match, build it again without --error-rate"
        )
    if rate > max(least / 3, 1e-5):
        warn(
            f"{format_rate(rate)} of all n-grams match {name} by chance, which will select "
            "unrelated texts: raise --min-overlap, or build it with a lower --error-rate"
        )

    def select(block: Block) -> Mask:
        texts = texts_of(block)
        shares = bloomx.similarity.overlap(known, texts, shingle, lowercase=lowercase or None)
        return (shares >= least) & (shares > 0)

    return select


def texts_of(block: Block) -> Any:
    """Spans of the bytes, even if they are not UTF-8. Several columns are joined by spaces."""
    _warn_of_unsplit_records(block)
    if not block.cells[1:]:
        return _spans(block, block.cells[0])
    columns = (cells.as_text().spans.values() for cells in block.cells)
    return _spans(block, TextCells.of(list(map(b" ".join, zip(*columns, strict=True))), None))


def _spans(block: Block, cells: Cells) -> Any:
    spans = cells.as_text().spans
    spans.is_spelled = all(column.strings() for column in block.cells)
    return spans


def _warn_of_unsplit_records(block: Block) -> None:
    """JSON Lines that come through a pipe have no name to tell by."""
    if len(block) and not block.layout.part_names:
        (first,) = block.cells[0].as_text().spans.pick(np.zeros(1, np.intp))
        if isinstance(first, str) and re.fullmatch(r'\s*\{\s*".*\}\s*', first):
            warn(f"whole lines of {block.source} are compared; to use one field, pass --field")
