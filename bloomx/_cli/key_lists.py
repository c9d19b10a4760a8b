"""The lists of ``check --keys``, as one exact set."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from bloomx import ExactSet, is_first
from bloomx._cli.files import reading
from bloomx._cli.hints import is_header, noting_spaces
from bloomx._files.place import Place
from bloomx._keys.part_types import ANY, FLOATS, INTEGER, TIME, UUID, type_of_column
from bloomx._tables import Block, Inputs
from bloomx._tables.formats import format_of
from bloomx._tables.inputs import is_parquet

_MOST_PLANNED_KEYS = 16_000_000  # the rest of a list may be all repeats
_WRITTEN_AS_TEXT = INTEGER | FLOATS | TIME | UUID


def listed_keys(places: Sequence[Place], checked: Inputs, output: Place) -> ExactSet:
    """They are spelled as the keys of ``checked`` are, and text is read as its types."""
    layout = dataclasses.replace(
        checked.layout,
        word=None,
        format=None,
        default_format=None,
        bad_rows="stop",
        is_exact=True,
        recorded_types=_stored_types(checked),
    )
    known = ExactSet(spelling=layout.spelling)
    for place in places:
        may_be_either = len(layout.part_names) == 1
        with reading([place], layout, rereadable=may_be_either, whole_rows=False) as listed:
            if listed.part_at(output):
                raise ValueError(f"{output} is a list of --keys, and the rows would replace it")
            if may_be_either:
                _choose_lines_or_table(listed)
            for block in noting_spaces(listed.blocks(), layout, "pass"):
                if not known and len(block) and (share := listed.share_done):
                    capacity = min(int(distinct_keys(block) / share), _MOST_PLANNED_KEYS)
                    known = ExactSet(capacity, spelling=layout.spelling)
                for keys in block.keys, *block.other_readings():
                    known.update(keys)
    return known


def distinct_keys(block: Block) -> int:
    return int(np.count_nonzero(is_first(block.keys)))


def _stored_types(checked: Inputs) -> tuple[int, ...]:
    """Those of the key's columns in the first Parquet file, unless --type says otherwise."""
    layout = checked.layout
    if not layout.part_names or (file := next(checked.parquet_files(), None)) is None:
        return ()
    from bloomx._tables.parquet_paths import find_path  # needs the extra

    paths = [find_path(file, name) for name in layout.part_names]
    types = [type_of_column(path.kind) if path and path.is_scalar else ANY for path in paths]
    return tuple(
        one & _WRITTEN_AS_TEXT if one != ANY and flag == "auto" else 0
        for one, flag in zip(types, layout.part_types, strict=True)
    )


def _choose_lines_or_table(listed: Inputs) -> None:
    """Each line is a key, unless the names of the files or the first line show a table."""
    table = listed.layout
    if all(
        part.is_parquet or part.format or format_of(part.place)
        or (part.is_file and is_parquet(part.place))
        for part in listed.parts
    ):  # fmt: skip
        return
    listed.layout = dataclasses.replace(
        table, columns=(), fields=(), delimiter=None, no_header=False, lines_only=True
    )
    blocks = listed.blocks(None)
    first = next(filter(len, blocks), None)
    blocks.close()
    if first and not table.no_header and is_header(first, table.part_names[0]):
        listed.layout = table
