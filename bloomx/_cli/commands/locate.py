"""``bloomx locate``"""

import dataclasses
import functools
import operator
import os
from collections.abc import Iterator, Sequence

import click

from bloomx._cli import options
from bloomx._cli.files import load, output_place, reading
from bloomx._cli.hints import is_header, noting_spaces
from bloomx._cli.messages import escaped, warn
from bloomx._cli.read_options import layout_options
from bloomx._errors import plural
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.remote import is_url
from bloomx._files.structure import key_type_of
from bloomx._files.transfers import public_url
from bloomx._keys.part_types import ANY, BYTES, FLOAT, FLOAT32, TEXT
from bloomx._tables import Block, Inputs, Layout, open_output
from bloomx._tables.folders import expanded
from bloomx._tables.formats import format_of
from bloomx._tables.lakes.finding import table_format
from bloomx._tables.outputs import is_folder
from bloomx._tables.recorded import with_recorded_types
from bloomx._types import Keys
from bloomx.interop import ParquetIndex
from bloomx.interop._dataset.index import (
    column_types,
    dataset_root,
    locate_files,
    read_rows,
    require_outside_dataset,
)
from bloomx.interop._dataset.query import require_order


@click.command("locate")
@click.argument("saved", metavar="INDEX", type=locate)
@options.inputs
@click.option("--dataset", metavar="PLACE", help="Where the dataset is, if it has moved.")
@click.option(
    "--unchanged", is_flag=True, help="Do not list the dataset: no file has changed, come or gone."
)
@click.option("--rows", is_flag=True, help="Print the rows that have the keys, not their files.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the rows here. The name decides the format, as in .parquet or .jsonl.gz.",
)
@layout_options()
def command(
    saved: Place,
    places: tuple[Place, ...],
    dataset: str | None,
    unchanged: bool,
    rows: bool,
    output: str | None,
    layout: Layout,
) -> int:
    """Print the Parquet files that may hold any key of the input, or the rows that have one.

    Keys are converted to the types and the spelling of the index. The exit code is 0 if any file
    or row was found, 1 if none was, and 2 after an error.
    """
    if output is not None and not rows:
        raise click.UsageError("--output is for --rows.")
    index = load(saved, ParquetIndex, "an index of Parquet files", "r")
    if dataset is not None:
        index.relocate(dataset)
    types = list(map(_type_for_text, column_types(index)))
    layout = _layout_for(index.columns, places, layout)
    layout = with_recorded_types(layout, key_type_of(index), types, str(saved))
    with reading(places, layout, whole_rows=False) as inputs:
        keys = _keys(noting_spaces(inputs.blocks(), layout), index.columns)
        if rows:
            return _write_rows(index, saved, keys, unchanged, output_place(output), inputs)
        files, stale = locate_files(index, keys, unchanged, None)
    _warn_of_stale(stale)
    end = b"\0" if layout.zero_terminated else b"\n"
    files = [public_url(one) if is_url(one) else one for one in files]
    names = files if layout.zero_terminated else map(escaped, files)
    click.echo(b"".join(os.fsencode(name) + end for name in names), nl=False)
    return 0 if files else 1


def _write_rows(
    index: ParquetIndex, saved: Place, keys: Keys, unchanged: bool, target: Place, inputs: Inputs
) -> int:
    if is_folder(target):
        raise ValueError(f"{target} is a folder: give the name of a file for the rows")
    if target.open_stream() is None:
        if target.identity() == saved.identity() or inputs.part_at(target):
            raise ValueError(f"{target} is an input too, and would be replaced")
        require_outside_dataset(index, target)
    with open_output(target, inputs) as output:
        table, stale = read_rows(index, keys, unchanged)
        output.write_table(table, dataset_root(index))
    _warn_of_stale(stale)
    return 0 if len(table) else 1


def _warn_of_stale(count: int) -> None:
    if count:
        warn(
            f"{plural(count, 'file')} cannot be ruled out until 'bloomx index' refreshes the index"
        )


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
    if not (place := match[0]).entry().is_folder:
        return bool(format_of(place))
    return bool(table_format(place)) or any(map(format_of, place.files().files))


def _type_for_text(in_files: set[int]) -> int:
    """A partition takes keys as they come. A float32 also went in as the double it prints as."""
    types = functools.reduce(operator.or_, in_files - {ANY}, 0)
    if types & (TEXT | BYTES):
        return TEXT if types & TEXT else BYTES
    return types & ~FLOAT32 | FLOAT if types & FLOAT32 else types


def _keys(blocks: Iterator[Block], names: Sequence[str]) -> Iterator[Keys]:
    for block in blocks:
        if len(block) and not block.layout.part_names and is_header(block.texts()[0], names[0]):
            warn(f"whole lines of {block.source} are keys; for a table, pass --column or --field")
        yield from block.readings()
