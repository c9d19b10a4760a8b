"""``bloomx locate``"""

import dataclasses
import functools
import operator
import os
import re
from collections.abc import Iterator, Sequence

import click

from bloomx._cli import options
from bloomx._cli.files import load, reading
from bloomx._cli.hints import noting_spaces
from bloomx._cli.messages import escaped, warn
from bloomx._cli.read_options import layout_options
from bloomx._errors import plural
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.remote import is_url
from bloomx._files.structure import key_type_of
from bloomx._files.transfers import public_url
from bloomx._keys.part_types import ANY, BYTES, FLOAT, FLOAT32, TEXT
from bloomx._tables import Block, Layout
from bloomx._tables.folders import expanded
from bloomx._tables.formats import format_of
from bloomx._tables.recorded import with_recorded_types
from bloomx._types import Keys
from bloomx.interop import ParquetIndex
from bloomx.interop._dataset.index import column_types, locate_files
from bloomx.interop._dataset.query import require_order


@click.command("locate")
@click.argument("saved", metavar="INDEX", type=locate)
@options.inputs
@click.option("--dataset", metavar="PLACE", help="Where the dataset is, if it has moved.")
@click.option(
    "--unchanged", is_flag=True, help="Do not list the dataset: no file has changed, come or gone."
)
@layout_options()
def command(
    saved: Place, places: tuple[Place, ...], dataset: str | None, unchanged: bool, layout: Layout
) -> int:
    """Print the Parquet files that may hold any key of the input.

    Keys are converted to the types and the spelling of the index. The exit code is 0 if any file
    was printed, 1 if none was, and 2 after an error.
    """
    index = load(saved, ParquetIndex, "an index of Parquet files", "r")
    if dataset is not None:
        index.relocate(dataset)
    types = list(map(_type_for_text, column_types(index)))
    layout = _layout_for(index.columns, places, layout)
    layout = with_recorded_types(layout, key_type_of(index), types, str(saved))
    with reading(places, layout, whole_rows=False) as inputs:
        keys = _keys(noting_spaces(inputs.blocks(), layout), index.columns)
        files, stale = locate_files(index, keys, unchanged, None)
    if stale:
        warn(
            f"{plural(stale, 'file')} cannot be ruled out until 'bloomx index' refreshes the index"
        )
    end = b"\0" if layout.zero_terminated else b"\n"
    files = [public_url(one) if is_url(one) else one for one in files]
    names = files if layout.zero_terminated else map(escaped, files)
    click.echo(b"".join(os.fsencode(name) + end for name in names), nl=False)
    return 0 if files else 1


def _layout_for(columns: tuple[str, ...], places: Sequence[Place], layout: Layout) -> Layout:
    """Unless the user names others, a table's columns are called as the dataset's are."""
    is_named = layout.part_names or layout.word or layout.zero_terminated
    if not is_named and (columns[1:] or layout.format or all(map(_is_table, expanded(places)))):
        layout = dataclasses.replace(layout, columns=columns)
    if max(len(layout.part_names), 1) != len(columns):
        raise ValueError(
            f"the index is of {', '.join(map(repr, columns))}: give a --column or --field for each"
        )
    require_order(layout.part_names, columns)
    return layout


def _is_table(match: tuple[Place, object]) -> bool:
    names = match[0].files().files if match[0].entry().is_folder else [str(match[0])]
    return any(map(format_of, names))


def _type_for_text(in_files: set[int]) -> int:
    """A partition fits any type. A float32 went in as the double that it prints as, too."""
    types = functools.reduce(operator.or_, in_files - {ANY} or {ANY})
    if types & (TEXT | BYTES) and types != ANY:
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
