"""``bloomx check``"""

import contextlib
import functools
from collections.abc import Iterator

import click
import numpy as np

from bloomx import Filter
from bloomx._cli import options
from bloomx._cli.files import load, output_place, reading
from bloomx._cli.hints import BadRows, note_unknown_types, noting_case, noting_spaces
from bloomx._cli.messages import escaped
from bloomx._cli.read_options import layout_options
from bloomx._cli.texts import Shingle, by_overlap, text_layout
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import widths
from bloomx._tables import Block, Layout, open_output
from bloomx._tables.recorded import found_in, layout_for, require_matching
from bloomx._types import Mask


@click.command("check")
@click.argument("filter_place", metavar="FILTER", type=locate)
@options.inputs
@click.option(
    "-v", "--invert-match", is_flag=True, help="Print the rows that are certainly absent instead."
)
@click.option("-c", "--count", is_flag=True, help="Print only the number of rows, for each input.")
@options.shingle("The n-grams to look up, if the filter was built with several kinds.")
@options.share(
    "--min-overlap",
    None,
    "Select the texts with at least this share of their n-grams in the filter; 0 means any one.  "
    "[default: 0.5]",
)
@options.output
@layout_options(without=())
def command(
    filter_place: Place,
    places: tuple[Place, ...],
    invert_match: bool,
    count: bool,
    shingle: Shingle | None,
    min_overlap: float | None,
    output: str | None,
    layout: Layout,
) -> int:
    """Print the lines or rows that may be in a filter.

    The exit code is 0 if any were selected, 1 if none were, and 2 after an error.
    """
    target, name = output_place(output), str(filter_place)
    if output is not None and count:
        raise ValueError("--count writes no rows, so it takes no --output")
    if output is not None and target.identity() == filter_place.identity():
        raise ValueError(f"{target} is the filter, and the rows would replace it")
    known = load(filter_place, Filter)
    held, bad, layout = key_type_of(known), BadRows(layout.bad_rows), layout.writing_to(target)
    if shingle or min_overlap is not None or (held.shingles and not widths(held)):
        select = by_overlap(known, name, shingle, layout.lowercase, min_overlap)
        layout = text_layout(layout, held, name)
    else:
        layout = layout_for(layout, held, name)
        select = functools.partial(_by_key, known, name, layout)
    with (
        reading(places, layout, whole_rows=not count) as inputs,
        contextlib.nullcontext() if count else open_output(target, inputs) as rows,
    ):
        counts = [0] * len(inputs.names)
        label = None if rows and rows.is_terminal else "checking"
        for block, found in select(inputs.blocks(label)):
            selected = bad.decide(block, ~found if invert_match else found)
            counts[inputs.part.argument] += int(np.count_nonzero(selected))
            if rows:
                rows.write(block, selected)
    for source, selected_rows in zip(inputs.names, counts, strict=True) if count else ():
        prefix = f"{click.format_filename(escaped(source))}:" if counts[1:] else ""
        click.echo(f"{prefix}{selected_rows}")
    bad.report()
    return 0 if any(counts) else 1


def _by_key(
    known: Filter, name: str, layout: Layout, blocks: Iterator[Block]
) -> Iterator[tuple[Block, Mask]]:
    held, is_first = key_type_of(known), True
    for block in noting_case(noting_spaces(blocks, layout), known, name):
        require_matching(block, held, name)
        if is_first and len(block):
            is_first = False
            note_unknown_types(block, known, name)
        yield block, found_in(known, block.readings(), len(block))
