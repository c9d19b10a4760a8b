"""Notices keys that a filter holds only in the other letter case, as happens with digests."""

from collections.abc import Callable, Iterator

import numpy as np

from bloomx._cli.inputs.blocks import Block, join_parts
from bloomx._cli.inputs.cells import TextCells
from bloomx._cli.inputs.layout import TEXT
from bloomx._cli.key_types import UNLIKELY, chance_of_matches
from bloomx._cli.messages import warn
from bloomx._engine.evaluator import hash_keys
from bloomx._filters.base import Filter
from bloomx._types import Keys

_SAMPLE_ROWS = 100_000
_CASES = {"lower": TextCells.lowercased, "upper": TextCells.uppercased}


def noting_case(blocks: Iterator[Block], known: Filter, name: str) -> Iterator[Block]:
    """The same blocks, with a warning if the first rows match mostly in another case."""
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
        or chance_of_matches(len(found), rows, known.estimated_error_rate()) < UNLIKELY**2
    ):
        warn(
            f"keys that are not in {name} would match in {case} case: to ignore case, pass "
            "--lowercase to both build and check"
        )
    yield from blocks


def _converted(block: Block, convert: Callable[[TextCells], TextCells]) -> Keys:
    parts = list(block.parts)
    for place, cells in enumerate(block.cells):
        if block.types[place] == TEXT and (strings := cells.strings()):
            parts[place] = convert(strings).keys(TEXT)
    return join_parts(parts)
