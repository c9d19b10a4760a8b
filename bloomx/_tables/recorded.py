"""Reads keys the way that a filter has recorded, and refuses a flag that says otherwise."""

import dataclasses
import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from bloomx._errors import KeyTypeWarning, plural
from bloomx._files.structure import key_type_of
from bloomx._filters.base import Filter
from bloomx._filters.exact import ExactSet
from bloomx._keys.key_type import (
    TYPED_PARTS,
    KeyType,
    in_words,
    is_recorded,
    part_types,
    spelling_of,
    widths,
)
from bloomx._keys.part_types import (
    BYTES,
    FLOAT,
    FLOATS,
    INTEGER,
    NUMBERS,
    TEXT,
    may_equal,
    type_name,
)
from bloomx._keys.spelling import Spelling
from bloomx._tables.blocks import Block
from bloomx._tables.layout import TYPE_FLAGS, Layout
from bloomx._types import Keys, Mask


def layout_for(layout: Layout, known: Filter, name: str) -> Layout:
    """For whole keys. A file without a record is read as the flags say."""
    held = key_type_of(known)
    layout = dataclasses.replace(layout, is_exact=isinstance(known, ExactSet))
    if held.shingles and not widths(held):
        raise ValueError(f"{name} holds {in_words(held)}, which whole keys cannot match")
    count, counts = len(layout.part_types), widths(held)
    if counts and min(count, TYPED_PARTS) not in counts:
        flag = "--field" if layout.fields else "--column"
        raise ValueError(
            f"{name} holds {in_words(held)}, but the keys have {plural(count, 'part')}, so none "
            f"could match: give {flag} {plural(counts[-1], 'time')}, in the order that it was "
            "built with"
        )
    if not is_recorded(held):
        return dataclasses.replace(layout, is_unrecorded=True)
    return with_recorded_types(layout, held, part_types(held, count), name)


def with_recorded_types(layout: Layout, held: KeyType, types: Sequence[int], name: str) -> Layout:
    targets = tuple(_target(*pair, name) for pair in zip(layout.part_types, types, strict=True))
    has_text = any(not one or one & (TEXT | BYTES) for one in types)
    layout = with_recorded_spelling(layout, held, name) if has_text else layout
    return dataclasses.replace(layout, recorded_types=targets)


def with_recorded_spelling(layout: Layout, held: KeyType, name: str) -> Layout:
    if (spelling := spelling_of(held)) is None:
        return dataclasses.replace(layout, is_unrecorded=True)
    if extra := layout.spelling & ~spelling:
        flags = " and ".join(f"--{rule}" for rule in extra.rules)
        raise ValueError(
            f"{name} was made without {flags}, so some of its keys would be missed: leave that "
            f"out, or make it again with {flags}"
        )
    if layout.trim is False and spelling & Spelling.trim:
        raise ValueError(f"{name} was made with --trim: leave out --no-trim")
    return dataclasses.replace(layout, **dict.fromkeys(spelling.rules, True))  # type: ignore[arg-type]


def _target(flag: str, held: int, name: str) -> int:
    """The types that a part's text is converted to. A flag chooses among those that are held."""
    asked = TYPE_FLAGS[flag]
    if not may_equal(asked, held):
        raise ValueError(
            f"{name} holds {type_name(held, plural=True)} where --type says {flag}, so nothing "
            "could match: leave out --type"
        )
    if asked == INTEGER or (asked == FLOAT and held & FLOATS):
        return held & (NUMBERS if asked == INTEGER else FLOATS)
    return asked or held if held else 0


def require_matching(block: Block, held: KeyType, name: str) -> None:
    """All that a file without a record tells is whether keys of one part are text or numbers."""
    if block.layout.is_unrecorded and len(block) and len(block.types) == 1:
        (ours,), (theirs,) = block.types, part_types(held, 1)
        if not may_equal(ours, theirs):
            raise ValueError(
                f"{name} holds {in_words(held)}, but the keys of {block.source} are "
                f"{type_name(ours, plural=True)}, so none could match: pass --type "
                f"{'int, float or time' if theirs & NUMBERS else 'text'}"
            )


def found_in(known: Filter, readings: Iterable[Keys], rows: int) -> Mask:
    """The rows that match in any reading. One that is of no use to any of them is no mistake."""
    is_found = np.zeros(rows, np.bool_)
    with warnings.catch_warnings(action="ignore", category=KeyTypeWarning):
        for keys in readings:
            is_found |= known.contains_many(keys)
    return is_found
