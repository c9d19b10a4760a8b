"""``bloomx locate``"""

import dataclasses
import functools
import operator
import os
import re
from collections.abc import Iterator, Sequence

import click

from bloomx._cli.hints import noting_spaces
from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.folders import with_names
from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.key_types import with_recorded_types
from bloomx._cli.kinds import as_stream, load_parquet_index
from bloomx._cli.messages import CommandError, escaped, plural, warn
from bloomx._files.stored import key_type_of
from bloomx._keys.part_types import ANY, BYTES, FLOAT, FLOAT32, TEXT
from bloomx._types import Keys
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

    Keys are converted to the types and the spelling of the index. The exit code is 0 if any file
    was printed, 1 if none was, and 2 after an error.
    """
    index = load_parquet_index(index_path, "r")
    if dataset is not None:
        index.relocate(dataset)
    types = list(map(_type_for_text, column_types(index)))
    layout = _layout_for(index.columns, paths, layout)
    layout = with_recorded_types(layout, key_type_of(index), types, index_path)
    with Inputs(paths, layout, whole_rows=False) as inputs:
        inputs.warn_of_unsplit_tables()
        keys = as_stream(_keys(noting_spaces(inputs.blocks(), layout), index.columns))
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
    if not (layout.part_names or layout.word or layout.zero_terminated):
        layout = with_names(layout, columns, paths)
        if columns[1:] and not layout.part_names:
            layout = dataclasses.replace(layout, columns=columns)
    if max(len(layout.part_names), 1) != len(columns):
        raise CommandError(
            f"the index is of {', '.join(map(repr, columns))}: give a --column or --field for each"
        )
    require_order(layout.part_names, columns)
    return layout


def _type_for_text(in_files: set[int]) -> int:
    """A partition may be of any type. A float32 went in as the double that it prints as, too."""
    types = functools.reduce(operator.or_, in_files or {ANY})
    if types & (TEXT | BYTES) and ANY not in (in_files or {ANY}):
        return TEXT if types & TEXT else BYTES
    return types & ~FLOAT32 | FLOAT if types & FLOAT32 else types


def _keys(blocks: Iterator[Block], names: Sequence[str]) -> Iterator[Keys]:
    for block in blocks:
        if len(block) and not block.layout.part_names:
            cells = re.split(r'[,;|\t"]', block.texts()[0])
            if cells[1:] and names[0] in cells:
                warn(
                    f"whole lines of {block.source} are keys; for a table, pass --column or --field"
                )
        yield from block.readings()
