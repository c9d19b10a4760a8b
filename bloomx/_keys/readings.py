"""What text stands for, where keys are of other types."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.columns import Column
from bloomx._keys.converted import ConvertedColumn, convert
from bloomx._keys.part_types import BYTES, FLOAT, FLOAT32, FLOATS, INTEGER, TEXT, TIME, UUID
from bloomx._types import Mask


class Readings(NamedTuple):
    columns: list[Column]  # the keys that the texts may have gone in as, the likeliest first
    failed: Mask | None  # the texts that are of none of the types, if there are any


def read_as(texts: Column, types: int, is_declared: bool = False) -> Readings:
    """Each of the texts as each of the types. ``texts`` must hold its own bytes.

    Text that a user has declared to be of one type has only its plain reading.
    """
    matching = {FLOAT: FLOATS, INTEGER: 0 if types & FLOATS else INTEGER, TIME: TIME}
    wanted = [one for one, held in (matching | {UUID: UUID | BYTES}).items() if types & held]
    columns: list[Column] = [texts] if types & (TEXT | BYTES) else []
    failed: Mask | None = None if columns else np.ones(texts.length, np.bool_)
    for converted in (convert(texts, one, is_declared) for one in wanted):
        if converted.failed is None or not converted.failed.all():
            columns += _roundings(converted, types, is_declared)
        if failed is not None:
            failed = None if converted.failed is None else failed & converted.failed
    return Readings(columns or [texts], failed if failed is not None and failed.any() else None)


def _roundings(exact: ConvertedColumn, types: int, is_declared: bool) -> list[Column]:
    if (doubles := exact.floats) is None:
        return [exact]
    failed = np.zeros(exact.length, np.bool_) if exact.failed is None else exact.failed
    columns: list[Column] = []
    for width, last_exact_integer in (FLOAT, 2.0**53), (FLOAT32, 2.0**24):
        if types & width:
            floats = doubles if width == FLOAT else _narrowed(doubles)
            # Unrounded ones come first, so that neighbouring integers go in as different keys.
            if not is_declared and (is_large := np.abs(floats) >= last_exact_integer).any():
                columns.append(exact.rounded(floats, width, (failed | is_large).view(np.uint8)))
            columns.append(exact.rounded(floats, width, failed.view(np.uint8)))
    return columns


def _narrowed(doubles: NDArray[np.float64]) -> NDArray[np.float64]:
    """A float32 is written in the fewest digits that tell it from others of its width."""
    with np.errstate(over="ignore"):
        narrow = doubles.astype(np.float32)
    differs = np.flatnonzero(narrow != doubles)
    is_its_text = narrow[differs].astype(str).astype(np.float64) == doubles[differs]
    floats = doubles.copy()
    floats[differs[is_its_text]] = narrow[differs[is_its_text]]
    return floats
