"""What text stands for, where keys are of other types."""

from typing import NamedTuple

import numpy as np

from bloomx._keys.arrays import array_column
from bloomx._keys.columns import Column
from bloomx._keys.converted import ConvertedColumn, convert
from bloomx._keys.part_types import BYTES, DOUBLE, FLOAT, INTEGER, TEXT, TIME, UUID
from bloomx._types import Mask


class Readings(NamedTuple):
    columns: list[Column]  # the keys that the texts may have gone in as, the likeliest first
    failed: Mask | None  # the texts that are of none of the types, if there are any


def read_as(texts: Column, types: int, only_digits: bool = False) -> Readings:
    """Each of the texts as each of the types. ``texts`` must hold its own bytes."""
    wanted = [one for one in (FLOAT if types & FLOAT else INTEGER, TIME, UUID) if types & one]
    columns: list[Column] = [texts] if types & (TEXT | BYTES) else []
    failed: Mask | None = None if columns else np.ones(texts.length, np.bool_)
    for converted in (convert(texts, one, only_digits) for one in wanted):
        if converted.failed is None or not converted.failed.all():
            columns += _roundings(converted, types)
        if failed is not None:
            failed = None if converted.failed is None else failed & converted.failed
    return Readings(columns or [texts], failed if failed is not None and failed.any() else None)


def _roundings(exact: ConvertedColumn, types: int) -> list[Column]:
    """A float is written in the fewest digits that tell it from others of its own width."""
    if (floats := exact.floats) is None:
        return [exact]
    if not types & DOUBLE:
        with np.errstate(over="ignore"):
            narrow = floats.astype(np.float32)
        differs = np.flatnonzero(narrow != floats)
        is_its_text = narrow[differs].astype(str).astype(np.float64) == floats[differs]
        floats = floats.copy()
        floats[differs[is_its_text]] = narrow[differs[is_its_text]]
    has_large = bool((np.abs(floats) > (2.0**53 if types & DOUBLE else 2.0**24)).any())
    if has_large or (exact.failed is not None and not types & DOUBLE):
        return [exact, array_column(floats)]
    return [exact if types & DOUBLE else array_column(floats)]
