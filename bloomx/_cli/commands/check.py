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
from bloomx._cli.files import input_place, load, output_place, reading
from bloomx._cli.hints import BadRows, note_unknown_types, noting_case, noting_spaces
from bloomx._cli.key_lists import KeyLists
from bloomx._cli.messages import escaped
from bloomx._cli.read_options import layout_options
from bloomx._cli.texts import Shingle, by_overlap, matching_shingle, text_layout, texts_of
from bloomx._files.locate import locate
from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import notes_of, widths
from bloomx._tables import Block, Inputs, Layout, open_output
from bloomx._tables.recorded import found_in, layout_for, require_matching
from bloomx._types import Mask

_Select = Callable[[Iterator[Block]], Iterator[tuple[Block, Mask]]]


@click.command("check")
@click.argument("paths", nargs=-1, metavar="FILTER [INPUT]...")
@click.option(
    "--keys",
    "lists",
    multiple=True,
    type=input_place,
    metavar="LIST",
    help="In place of FILTER, select exactly the rows whose key is in this file: one key on each "
    "line, or a table with the same --column or --field. Repeat it for each file.",
)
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
    paths: tuple[str, ...],
    lists: tuple[Place, ...],
    invert_match: bool,
    count: bool,
    shingle: Shingle | None,
    min_overlap: float | None,
    output: str | None,
    layout: Layout,
) -> int:
    """Print the lines or rows that may be in a filter, or that are in a list of --keys.

    FILTER may also be a state of 'dedup --near', to find the texts that resemble a kept one.
    The exit code is 0 if any were selected, 1 if none were, and 2 after an error.
    """
    if not (paths or lists):
        raise click.UsageError("Missing argument 'FILTER', or --keys.")
    places = [input_place(path) for path in (paths if lists else paths[1:]) or ["-"]]
    target = output_place(output)
    if output is not None and count:
        raise ValueError("--count writes no rows, so it takes no --output")
    bad, layout = BadRows(layout.bad_rows), layout.writing_to(target)
    if lists:
        if shingle or min_overlap is not None:
            raise ValueError("--keys compares whole keys: it takes no --shingle or --min-overlap")
        if sum(map(_is_stdin, (*lists, *places))) > 1:
            raise ValueError("stdin can be read only once: name a file for --keys or the input")
    else:
        saved = locate(paths[0])
        if output is not None and target.identity() == saved.identity():
            raise ValueError(f"{target} is the filter, and the rows would replace it")
        select, layout = _selection(load(saved, Stored), str(saved), layout, shingle, min_overlap)
    with contextlib.ExitStack() as stack:
        inputs = stack.enter_context(reading(places, layout, whole_rows=not count))
        if lists:
            select = _by_lists(lists, inputs, target)
        rows = None if count else stack.enter_context(open_output(target, inputs))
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


def _is_stdin(place: Place) -> bool:
    return str(place) == ("/dev/stdin" if place.path else "stdin")


def _by_lists(lists: tuple[Place, ...], inputs: Inputs, target: Place) -> _Select:
    listed, name = KeyLists(lists, inputs, target), " or ".join(map(str, lists))
    layout = inputs.layout = layout_for(inputs.layout, listed.keys, name)
    return lambda blocks: _by_key(listed.keys, name, layout, listed.confirming(blocks), True)


def _selection(
    known: Any, name: str, layout: Layout, shingle: Shingle | None, min_overlap: float | None
) -> tuple[_Select, Layout]:
    """What finds the rows, and how they are to be read for it."""
    held, lowercase = key_type_of(known), layout.lowercase
    if isinstance(known, Filter):
        if not (shingle or min_overlap is not None or (held.shingles and not widths(held))):
            layout = layout_for(layout, known, name)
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
    known: Filter, name: str, layout: Layout, blocks: Iterator[Block], is_list: bool = False
) -> Iterator[tuple[Block, Mask]]:
    held, is_first = key_type_of(known), True
    remedy = ["pass"] if is_list else []  # a filter would have to be built again
    for block in noting_case(noting_spaces(blocks, layout, *remedy), known, name, *remedy):
        require_matching(block, held, name)
        if is_first and len(block):
            is_first = False
            note_unknown_types(block, known, name)
        yield block, found_in(known, block.readings(), len(block))
