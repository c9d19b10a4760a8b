"""Makes sure that keys are read the way a filter's keys were, as "17" never matches 17."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from bloomx._cli.inputs.blocks import Block, join_parts, mixes
from bloomx._cli.inputs.layout import INT, TEXT, Layout
from bloomx._cli.messages import CommandError, plural, warn
from bloomx._engine.evaluator import hash_keys
from bloomx._files.stored import key_families
from bloomx._filters.base import Filter
from bloomx._keys.columns import Column
from bloomx._keys.families import NUMBER_KEYS, TEXT_KEYS, KeyFamilies
from bloomx._types import Keys

# Matches count as real if false positives would give as many less often than this.
UNLIKELY = 1e-3
_VERY_UNLIKELY = 1e-6  # enough to doubt an explicit --type


def matching_blocks(blocks: Iterator[Block], known: Filter, name: str) -> Iterator[Block]:
    """The same blocks, after a look at the first keys. Later ones are of the same types."""
    for block in blocks:
        is_compared = require_matching(block, known, name)
        yield block
        if is_compared:
            break
    yield from blocks


def require_matching(block: Block, known: Filter, name: str) -> bool:
    """Returns whether the block had any keys to judge by."""
    has_values, layout = bool(len(block) and any(block.sure_types)), block.layout
    if has_values and (families := key_families(known)):
        _require_family(block, families, name, "--field" if layout.fields else "--column")
        if len(block.types) > 1:
            _compare_readings(block, known, name, layout)
    return has_values


def noting_spaces(blocks: Iterator[Block], layout: Layout) -> Iterator[Block]:
    """The same blocks, with a warning about the first key that has spaces around it."""
    is_watching = layout.trim is None
    for block in blocks:
        for column, key_type in zip(block.cells, block.types, strict=True):
            strings = column.strings() if is_watching and key_type == TEXT else None
            if strings and (row := strings.spans.first_padded()) is not None:
                is_watching, key = False, strings.spans.texts()[row]
                shown = key if len(key) <= 60 else f"{key[:30]}...{key[-30:]}"
                warn(
                    f"{block.place(row)}: the spaces around {shown!r} are part "
                    "of the key; pass --trim to ignore such spaces, or --no-trim if they are meant"
                )
        yield block


def _require_family(block: Block, families: KeyFamilies, name: str, flag: str) -> None:
    if families.shinglings():
        raise CommandError(
            f"{name} holds {families.describe()}, which whole keys cannot match: use "
            "'check --shingle' or 'dedup --paragraphs'"
        )
    parts = len(block.types)
    single = TEXT_KEYS if block.types[0] == TEXT else NUMBER_KEYS
    asked = single if parts == 1 else KeyFamilies.of_rows(parts)
    if families & asked:
        return
    if parts == 1 and families & (TEXT_KEYS | NUMBER_KEYS):
        fix = f"pass --type {INT if asked == TEXT_KEYS else TEXT}"
    else:
        held_parts = max(families.bit_length() - 1, 1)
        fix = f"give {flag} {plural(held_parts, 'time')}, in the order that it was built with"
    raise CommandError(
        f"{name} holds {families.describe()}, but the keys of {block.source} "
        f"are {asked.describe()}, so none could match: {fix}"
    )


def _compare_readings(block: Block, known: Filter, name: str, layout: Layout) -> None:
    """A filter does not record the types of a row's parts, so try the others on this block."""
    choices = [_possible_parts(block, part) for part in range(len(block.types))]
    doubtful = [
        column for column, parts in zip(layout.part_names, choices, strict=True) if parts[1:]
    ]
    if not doubtful:
        return
    rate = known.estimated_error_rate()
    chances = {
        tuple(key_type for key_type, _ in mix): _chance_of_keys(
            known, rate, join_parts([keys for _, keys in mix])
        )
        for mix in mixes(choices)
    }
    best = min(chances, key=chances.__getitem__)
    threshold = _VERY_UNLIKELY if layout.types else UNLIKELY
    if chances[best] < threshold * chances[block.types]:
        problem = (
            f"the rows of {block.source} match {name} only when read with {_flags(best)}, "
            f"not with {_flags(block.types)}"
        )
        if not layout.types:
            raise CommandError(f"{problem}: pass one or the other")
        warn(problem)
    elif not layout.types and chances[block.types] >= threshold:
        warn(
            f"{name} does not record whether {' and '.join(map(repr, doubtful))} went in as text "
            f"or as numbers, and the wrong one matches nothing; assuming {_flags(block.types)}"
        )


def _possible_parts(block: Block, part: int) -> list[tuple[str, Column]]:
    possible = {block.types[part]: block.parts[part]}
    other = INT if TEXT in possible else TEXT
    with contextlib.suppress(TypeError, ValueError):
        keys = block.cells[part].keys(other)
        hash_keys(join_parts([keys]))  # some values are refused only as they are read
        possible[other] = keys
    return sorted(possible.items())


def _chance_of_keys(known: Filter, rate: float, keys: Keys) -> float:
    _, firsts = np.unique(hash_keys(keys), return_index=True)
    return chance_of_matches(int(known.contains_many(keys)[firsts].sum()), len(firsts), rate)


def chance_of_matches(matches: int, count: int, rate: float) -> float:
    """Chernoff's bound on the chance that so many of ``count`` absent keys would match."""
    if matches <= rate * count:
        return 1.0
    misses = count - matches
    surprise = matches * math.log(matches / count / max(rate, 1e-30))
    surprise += misses * math.log(misses / count / (1 - rate)) if misses else 0
    return math.exp(-surprise)


def _flags(types: Sequence[str]) -> str:
    return " ".join(f"--type {key_type}" for key_type in types)
