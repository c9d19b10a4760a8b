"""Tells of what looks wrong in the input: bad rows, stray spaces, or a flag that is missing."""

import math
import re
from collections.abc import Callable, Iterator

import numpy as np

from bloomx import Filter
from bloomx._cli.messages import report, warn
from bloomx._engine.evaluator import hash_keys
from bloomx._errors import plural
from bloomx._files.structure import key_type_of
from bloomx._keys.part_types import INTEGER, NUMBERS, TEXT
from bloomx._keys.readings import read_as
from bloomx._keys.spelling import Spelling
from bloomx._tables import Block, Layout
from bloomx._tables.cells import TextCells
from bloomx._tables.paths import parse_path
from bloomx._types import Keys, Mask

_SAMPLE_ROWS = 100_000
_UNLIKELY = 1e-6  # matches count as real if false positives would give as many less often
_CASES = {"lower": lambda cells: cells.folded(Spelling.lowercase), "upper": TextCells.uppercased}


class BadRows:
    """Keeps or drops the rows whose key cannot be read, and counts them."""

    def __init__(self, policy: str) -> None:
        self._keeps, self._count = policy == "keep", 0

    def decide(self, block: Block, chosen: Mask) -> Mask:
        if problems := block.bad_rows():
            if not self._count:
                first = min(problems)
                warn(f"{block.where(first)}: {problems[first]}; later bad rows are only counted")
            self._count += len(problems)
            chosen[np.array(list(problems))] = self._keeps
        return chosen

    def report(self) -> None:
        if self._count:
            report(f"{'kept' if self._keeps else 'dropped'} {plural(self._count, 'bad row')}")


def is_header(line: str, name: str) -> bool:
    """Whether it is rather a table's, with this column or field, than a key."""
    cells = [cell.strip().casefold() for cell in re.split(r'[,;|\t"]', line)]
    return len(cells) > 1 and not {name.casefold(), parse_path(name).head.casefold()}.isdisjoint(
        cells
    )


def noting_spaces(blocks: Iterator[Block], layout: Layout, advice: str = "") -> Iterator[Block]:
    """The same blocks, with a warning about the first key that has spaces around it."""
    is_watching = layout.trim is None
    advice = advice or ("build with" if layout.recorded_types else "pass")
    for block in blocks:
        for column, types in zip(block.cells, block.types, strict=True):
            strings = column.strings() if is_watching and types & TEXT else None
            if strings and (row := strings.spans.first_padded()) is not None:
                is_watching, key = False, strings.spans.texts()[row]
                shown = key if len(key) <= 60 else f"{key[:30]}...{key[-30:]}"
                warn(
                    f"{block.where(row)}: the spaces around {shown!r} are part of the key; "
                    f"{advice} --trim to ignore such spaces, or pass --no-trim if they are meant"
                )
        yield block


def noting_case(
    blocks: Iterator[Block], known: Filter, name: str, remedy: str = "build it with"
) -> Iterator[Block]:
    """The same blocks, with a warning if the first rows match mostly in another case."""
    if "lowercase" in key_type_of(known).spelling:
        yield from blocks
        return
    others: dict[str, set[int]] = {case: set() for case in _CASES}  # hashes: repeats count once
    rows = matches = 0
    for block in blocks:
        yield block
        if len(block) and TEXT in block.types:
            is_found = known.contains_many(block.keys)
            rows, matches = rows + len(block), matches + int(np.count_nonzero(is_found))
            for case, convert in _CASES.items() if 2 * matches < rows else ():
                keys = _converted(block, convert)
                others[case].update(hash_keys(keys)[known.contains_many(keys) & ~is_found].tolist())
        if rows >= _SAMPLE_ROWS:
            break
    case, found = max(others.items(), key=lambda item: len(item[1]))
    if len(found) > matches and (
        len(found) == rows
        or _chance_of_matches(len(found), rows, known.estimated_error_rate()) < _UNLIKELY
    ):
        is_forgotten = case == "lower" and known.recorded_key_type is None
        advice = "if it was built with --lowercase, pass that again"
        advice = advice if is_forgotten else f"to ignore case, {remedy} --lowercase"
        warn(f"keys that are not in {name} would match in {case} case: {advice}")
    yield from blocks


def note_unknown_types(block: Block, known: Filter, name: str) -> None:
    """A file without a record does not say whether the digits in a row went in as text."""
    if not block.layout.is_unrecorded or block.layout.types or len(block.types) < 2:
        return
    doubtful = [
        repr(column)
        for column, cells, types in zip(
            block.layout.part_names, block.cells, block.types, strict=True
        )
        if types & NUMBERS
        or (types == TEXT and read_as(cells.as_text().spans, INTEGER).failed is None)
    ]
    matches = len(set(hash_keys(block.keys)[known.contains_many(block.keys)].tolist()))
    if doubtful and _chance_of_matches(matches, len(block), known.estimated_error_rate()) > 1e-3:
        warn(
            f"{name} does not record whether {' and '.join(doubtful)} went in as text or as "
            "numbers, and the wrong one matches nothing: pass the --type that it was built with"
        )


def _converted(block: Block, convert: Callable[[TextCells], TextCells]) -> Keys:
    parts = list(block.parts)
    for place, cells in enumerate(block.cells):
        if block.types[place] == TEXT:
            parts[place] = convert(cells.as_text()).keys()
    return block.join(parts)


def _chance_of_matches(matches: int, count: int, rate: float) -> float:
    """Chernoff's bound on the chance that so many of ``count`` absent keys would match."""
    if matches <= rate * count:
        return 1.0
    misses = count - matches
    surprise = matches * math.log(matches / count / max(rate, 1e-30))
    surprise += misses * math.log(misses / count / (1 - rate)) if misses else 0
    return math.exp(-surprise)
