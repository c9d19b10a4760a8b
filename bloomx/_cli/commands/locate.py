"""``bloomx locate``"""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import click

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.compression import format_suffix
from bloomx._cli.inputs.folders import names_in
from bloomx._cli.inputs.layout import (
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT,
    Layout,
    layout_options,
)
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.key_types import noting_spaces
from bloomx._cli.kinds import load_parquet_index
from bloomx._cli.messages import CommandError, escaped, plural, warn
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.tables import zip_columns
from bloomx.interop._dataset import key_types
from bloomx.interop._dataset.index import column_types, locate_files
from bloomx.interop._dataset.questions import require_order


@click.command("locate")
@click.argument("index_path", metavar="INDEX")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option("--dataset", metavar="PLACE", help="Where the dataset is, if it has moved.")
@click.option(
    "--unchanged", is_flag=True, help="Do not list the dataset: no file has changed, come or gone."
)
@layout_options()
def command(
    index_path: str, paths: tuple[str, ...], dataset: str | None, unchanged: bool, layout: Layout
) -> int:
    """Print the Parquet files that may hold any key of the input.

    Keys are converted to the types of the indexed columns. The exit code is 0 if any file was
    printed, 1 if none was, and 2 after an error.
    """
    index = load_parquet_index(index_path, "r")
    if dataset is not None:
        index.relocate(dataset)
    layout, types = _layout_for(index.columns, paths, layout), column_types(index)
    with Inputs(paths, layout, whole_rows=False) as inputs:
        inputs.warn_of_unsplit_tables()
        blocks = inputs.blocks()
        if any(key_types.TEXT in held for held in types):
            blocks = noting_spaces(blocks, layout)
        keys = Reader(column for block in blocks for column in _keys(block, index.columns, types))
        files, stale = locate_files(index, keys, unchanged, None)
    if stale:
        warn(
            f"{plural(stale, 'file')} cannot be ruled out until 'bloomx index' refreshes the index"
        )
    end = b"\0" if layout.zero_terminated else b"\n"
    names = files if layout.zero_terminated else map(escaped, files)
    click.echo(b"".join(os.fsencode(name) + end for name in names), nl=False)
    return 0 if files else 1


def _layout_for(columns: tuple[str, ...], paths: Sequence[str], layout: Layout) -> Layout:
    """Unless the user names others, a table's columns are called as the dataset's are."""
    suffixes = {format_suffix(name) for path in paths for name in names_in(path)}
    if not (layout.part_names or layout.word or layout.zero_terminated):
        if suffixes and suffixes <= set(JSON_SUFFIXES):
            return dataclasses.replace(layout, fields=columns)
        if columns[1:] or (suffixes and suffixes <= {*TABLE_SUFFIXES, *PARQUET_SUFFIXES}):
            return dataclasses.replace(layout, columns=columns)
    if max(len(layout.part_names), 1) != len(columns):
        raise CommandError(
            f"the index is of {', '.join(map(repr, columns))}: give a --column or --field for each"
        )
    require_order(layout.part_names, columns)
    return layout


def _keys(block: Block, names: Sequence[str], types: list[set[str]]) -> Iterator[Column]:
    if len(block) and not block.layout.part_names:
        cells = re.split(r'[,;|\t"]', block.texts()[0])
        if cells[1:] and names[0] in cells:
            warn(f"whole lines of {block.source} are keys; for a table, pass --column or --field")
    choices = [_forms(block, part, names[part], held) for part, held in enumerate(types)]
    for parts in itertools.product(*choices):
        yield from zip_columns(list(map(open_batch, parts)))


def _forms(block: Block, part: int, name: str, held: set[str]) -> Sequence[Any]:
    """All that one part of the block's keys may stand for, in a column of these types."""
    strings = block.cells[part].strings() if block.types[part] == TEXT else None
    if strings is None:
        return [block.parts[part]]
    as_text = strings.blank_readings() or [block.parts[part]]
    if not held or key_types.ANY in held:  # a partition may spell a value in another way
        meanings = [[*key_types.readings(text)] or [text] for text in strings.spans.texts()]
        return [*as_text, [one[0] for one in meanings], [one[-1] for one in meanings]]
    if held & {key_types.TEXT, key_types.BYTES}:
        return as_text

    def converted(row: int, text: str) -> Any:
        for value in key_types.readings(text):
            if any(key_types.fits(key_types.type_of_class(type(value)), one) for one in held):
                return value
        if text.strip():
            raise CommandError(
                f"{block.place(row)}: {text[:60]!r} is no {' or '.join(sorted(held))}, "
                f"which column {name!r} holds"
            )
        return None

    return [[converted(*numbered) for numbered in enumerate(strings.spans.texts())]]
