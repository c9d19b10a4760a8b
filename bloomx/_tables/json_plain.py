"""Reads the plain rows of JSON Lines with msgspec, which passes over the other members.

A row is plain if it is standard JSON, has each member under its exact name, and its fields hold
strings, numbers, booleans or nulls. Python's parser takes the rest, and so gives every message.
"""

import functools
import re
import sys
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from bloomx._tables.cells import TextCells
from bloomx._tables.json_paths import JsonField
from bloomx._tables.json_picking import Picker, pick
from bloomx._tables.paths import EVERY, Step, parse_path

_MOST_STEPS = 32  # msgspec takes types apart by recursion
_UNFIT_FOR_NAMES = re.compile(r'["\\\0-\x1f\ud800-\udfff]')


def read_plain(
    data: bytes,
    starts: NDArray[np.uint32],
    ends: NDArray[np.uint32],
    fields: Sequence[JsonField],
    is_text: bool,
) -> tuple[list[TextCells], list[int]]:
    """The cells of each field, and the rows that are not plain, whose cells are missing."""
    rows = len(starts)
    if not (decoder := _decoder(tuple(field.name for field in fields), is_text)):
        return [TextCells.of([b""] * rows, np.zeros(rows, np.bool_))] * len(fields), [*range(rows)]
    pickers = []
    for field in fields:
        steps = tuple(_attribute(one) if isinstance(one, str) else one for one in field.path.steps)
        whole = _attribute(field.name) if steps[1:] else None
        pickers.append(Picker(steps, whole, is_text, rows, len(data)))
    others = pick(decoder, pickers, data, starts, ends)
    for field, picker in zip(fields, pickers, strict=True):
        field.note_met(picker.steps_taken)
    found = (picker.cells() for picker in pickers)
    return [TextCells(text, at[:-1], at[1:], present) for text, at, present in found], others


@functools.lru_cache
def _decoder(names: tuple[str, ...], is_text: bool) -> "msgspec.json.Decoder[Any] | None":
    """None if no row can be plain."""
    paths = [parse_path(name).steps for name in names]
    has_arrays = not is_text and any(EVERY in steps for steps in paths)
    if has_arrays or max(map(len, paths)) > _MOST_STEPS or _UNFIT_FOR_NAMES.search("".join(names)):
        return None
    record = _type_of([*paths, *((name,) for name in names)])
    return record and msgspec.json.Decoder(record)


def _type_of(paths: Sequence[tuple[Step, ...]]) -> Any:
    """That of a value in which all these paths start, or None if they take it for several kinds."""
    if not all(paths):
        return None if any(paths) else msgspec.Raw
    names = {steps[0] for steps in paths if isinstance(steps[0], str)}
    if not names:
        item = _nullable([steps[1:] for steps in paths])
        return item and list[item]  # type: ignore[valid-type]
    members = {name: _nullable([one[1:] for one in paths if one[0] == name]) for name in names}
    if not all(members.values()) or any(steps[0] not in names for steps in paths):
        return None
    return msgspec.defstruct(
        "Record",
        [(_attribute(name), member, msgspec.UNSET) for name, member in members.items()],
        rename={_attribute(name): name for name in names},
        gc=False,
    )


def _nullable(paths: Sequence[tuple[Step, ...]]) -> Any:
    kind = _type_of(paths)
    return kind if kind in (None, msgspec.Raw) else kind | None


def _attribute(name: str) -> str:
    return sys.intern(f"m{name.encode().hex()}")
