"""The lists of ``check --keys``, as one exact set."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from bloomx import ExactSet, is_first
from bloomx._cli.files import reading
from bloomx._cli.hints import is_header, noting_spaces
from bloomx._files.format import MAGIC
from bloomx._files.place import Place
from bloomx._keys.part_types import ANY, FLOATS, INTEGER, TIME, UUID, type_of_column
from bloomx._tables import Block, Inputs
from bloomx._tables.formats import PARQUET_START, format_of
from bloomx._tables.headers import DELIMITERS, MAX_LEADING_ROWS

_MOST_PLANNED_KEYS = 16_000_000  # the rest of a list may be all repeats
_WRITTEN_AS_TEXT = INTEGER | FLOATS | TIME | UUID


class KeyLists:
    """They are spelled as the keys of ``checked`` are, and text is read as its types."""

    def __init__(self, places: Sequence[Place], checked: Inputs, output: Place) -> None:
        layout = dataclasses.replace(
            checked.layout,
            word=None,
            format=None,
            default_format=None,
            bad_rows="stop",
            is_exact=True,
            recorded_types=_stored_types(checked),
        )
        self.keys = ExactSet(spelling=layout.spelling)
        self._doubts: dict[str, str] = {}  # lists of lines that may be rows, and their delimiters
        for place in places:
            may_be_either = len(layout.part_names) == 1
            with reading([place], layout, rereadable=may_be_either, whole_rows=False) as listed:
                if listed.part_at(output):
                    raise ValueError(f"{output} is a list of --keys, and the rows would replace it")
                if listed.part.is_file and listed.first_bytes(len(MAGIC)) == MAGIC:
                    raise ValueError(f"{place} is a bloomx file: give it without --keys")
                if may_be_either:
                    self._choose_lines_or_table(listed)
                self._add(listed)

    def confirming(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """The same blocks, if the first keys show that lines with delimiters can be keys."""
        for block in blocks:
            while self._doubts and len(block):
                name, delimiter = self._doubts.popitem()
                if not any(delimiter in key for key in block.texts()):
                    raise ValueError(
                        f"{name} looks like a table, but has no {block.layout.part_names[0]!r}: "
                        "make a set of its column or its lines with 'bloomx build --error-rate 0'"
                    )
            yield block

    def _add(self, listed: Inputs) -> None:
        for block in noting_spaces(listed.blocks(), listed.layout, "pass"):
            if not self.keys and len(block) and (share := listed.share_done):
                capacity = min(int(distinct_keys(block) / share), _MOST_PLANNED_KEYS)
                self.keys = ExactSet(capacity, spelling=listed.layout.spelling)
            for keys in block.keys, *block.other_readings():
                self.keys.update(keys)

    def _choose_lines_or_table(self, listed: Inputs) -> None:
        """Each line is a key, unless the names of the files or the first lines show a table."""
        table, (name,) = listed.layout, listed.layout.part_names
        if all(part.is_parquet or part.format or format_of(part.place) for part in listed.parts):
            return
        if listed.first_bytes(len(PARQUET_START)) == PARQUET_START:
            return
        listed.layout = dataclasses.replace(
            table, columns=(), fields=(), delimiter=None, no_header=False, lines_only=True
        )
        blocks = listed.blocks(None)
        first = next(filter(len, blocks), None)
        blocks.close()
        if not (lines := first.texts()[:MAX_LEADING_ROWS] if first else []):
            return
        is_named = lines[0].strip().casefold() == name.casefold()
        has_header = not table.no_header and (is_named or any(is_header(at, name) for at in lines))
        if has_header or (table.fields and lines[0].lstrip().startswith('{"')):
            listed.layout = table
            return
        for delimiter in table.delimiter or DELIMITERS:
            if all(delimiter in line for line in lines[len(lines) // 2 :]):  # below any title
                self._doubts[listed.names[0]] = delimiter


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
