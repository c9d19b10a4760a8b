"""``bloomx check``"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np

import bloomx
from bloomx import Filter
from bloomx._cli import options
from bloomx._cli.dedup.state_notes import continued
from bloomx._cli.files import load, output_place, reading
from bloomx._cli.hints import BadRows, note_unknown_types, noting_case, noting_spaces
from bloomx._cli.messages import escaped
from bloomx._cli.read_options import layout_options
from bloomx._cli.texts import Shingle, by_overlap, matching_shingle, text_layout, texts_of
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import notes_of, widths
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
    "[default: 0]",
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

    FILTER may also be a state of 'dedup --near', to find the texts that resemble a kept one.
    The exit code is 0 if any were selected, 1 if none were, and 2 after an error.
    """
    target, name = output_place(output), str(filter_place)
    if output is not None and count:
        raise ValueError("--count writes no rows, so it takes no --output")
    if output is not None and target.identity() == filter_place.identity():
        raise ValueError(f"{target} is the filter, and the rows would replace it")
    known = load(filter_place, Stored)
    bad, layout = BadRows(layout.bad_rows), layout.writing_to(target)
    select, layout = _selection(known, name, layout, shingle, min_overlap)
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


def _selection(
    known: Any, name: str, layout: Layout, shingle: Shingle | None, min_overlap: float | None
) -> tuple[Callable[[Iterator[Block]], Iterator[tuple[Block, Mask]]], Layout]:
    """What finds the rows, and how they are to be read for it."""
    held, lowercase = key_type_of(known), layout.lowercase
    if isinstance(known, Filter):
        if not (shingle or min_overlap is not None or (held.shingles and not widths(held))):
            layout = layout_for(layout, held, name)
            return functools.partial(_by_key, known, name, layout), layout
        finds = by_overlap(known, name, shingle, lowercase, min_overlap)
    elif isinstance(known, bloomx.similarity.SeenTexts):
        if min_overlap is not None:
            raise ValueError(f"{name} is a state of --near, which takes no --min-overlap")
        matching_shingle(held, name, shingle, lowercase)
        if notes_of(held) and not (layout.part_names or layout.word or layout.comment):
            layout = continued(layout, notes_of(held), name, is_text=True)
        finds = functools.partial(_resembling, known)
    else:
        raise ValueError(f"{name} holds a {type(known).__name__}, which is not a filter")
    return lambda blocks: ((one, finds(one)) for one in blocks), text_layout(layout, held, name)


def _resembling(seen: "bloomx.similarity.SeenTexts", block: Block) -> Mask:
    return seen.contains_many(texts_of(block))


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
