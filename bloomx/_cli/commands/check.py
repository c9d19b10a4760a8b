"""``bloomx check``"""

import dataclasses
import functools
from collections.abc import Callable, Iterator

import click
import numpy as np

from bloomx._cli.bad_rows import BadRows
from bloomx._cli.hints import note_unknown_types, noting_case, noting_spaces
from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout, bad_rows_option, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.key_types import found_in, layout_for, require_matching
from bloomx._cli.kinds import load_filter
from bloomx._cli.messages import CommandError, escaped, warn
from bloomx._cli.options import share_option
from bloomx._cli.outputs.destination import open_output, output_option
from bloomx._cli.paths import identity
from bloomx._cli.prose import matching_shingling, prose_layout, shingle_option, texts_of
from bloomx._cli.reports import format_rate
from bloomx._files.stored import key_type_of
from bloomx._filters.base import Filter
from bloomx._keys.key_type import widths
from bloomx._types import Mask

_Selector = Callable[[Iterator[Block]], Iterator[tuple[Block, Mask]]]


@click.command("check")
@click.argument("filter_path", metavar="FILTER")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "-v", "--invert-match", is_flag=True, help="Print the rows that are certainly absent instead."
)
@click.option("-c", "--count", is_flag=True, help="Print only the number of rows, for each input.")
@shingle_option("The n-grams to look up, if the filter was built with several kinds.")
@share_option(
    "--min-overlap",
    None,
    "Select the texts with at least this share of their n-grams in the filter; 0 means any one.  "
    "[default: 0.5]",
)
@bad_rows_option
@output_option
@layout_options()
def command(
    filter_path: str,
    paths: tuple[str, ...],
    invert_match: bool,
    count: bool,
    shingle: tuple[str, int] | None,
    min_overlap: float | None,
    bad_rows: str,
    output: str | None,
    layout: Layout,
) -> int:
    """Print the lines or rows that may be in a filter.

    The exit code is 0 if any were selected, 1 if none were, and 2 after an error.
    """
    if output is not None and count:
        raise CommandError("--count writes no rows, so it takes no --output")
    if output is not None and identity(output) == identity(filter_path):
        raise CommandError(f"{output} is the filter, and the rows would replace it")
    known = load_filter(filter_path)
    held, bad = key_type_of(known), BadRows(bad_rows)
    layout = dataclasses.replace(layout, long_rows="cut" if count else "refuse", bad_rows=bad_rows)
    if shingle or min_overlap is not None or (held.shingles and not widths(held)):
        select = _overlap_selector(known, filter_path, shingle, layout.lowercase, min_overlap)
        layout = prose_layout(paths, layout, held, filter_path)
    else:
        layout = layout_for(layout, held, filter_path)
        select = functools.partial(_by_key, known, filter_path, layout)
    with Inputs(paths, layout, whole_rows=not count) as inputs:
        inputs.warn_of_unsplit_tables()
        counts = [0] * len(inputs.names)

        def selections(label: str | None) -> Iterator[tuple[Block, Mask]]:
            for block, found in select(inputs.blocks(label)):
                selected = bad.decide(block, ~found if invert_match else found)
                counts[inputs.current] += int(np.count_nonzero(selected))
                yield block, selected

        if count:
            for _ in selections("checking"):
                pass
            for name, selected_rows in zip(inputs.names, counts, strict=True):
                prefix = f"{click.format_filename(escaped(name))}:" if len(counts) > 1 else ""
                click.echo(f"{prefix}{selected_rows}")
        else:
            with open_output(output, inputs) as writer:
                for block, selected in selections(writer.label("checking")):
                    writer.write(block, selected)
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


def _overlap_selector(
    known: Filter, name: str, shingle: tuple[str, int] | None, lowercase: bool, share: float | None
) -> _Selector:
    from bloomx.similarity import overlap  # which plain keys should not wait for

    if not (shingling := matching_shingling(held := key_type_of(known), name, shingle, lowercase)):
        if held.shingles:
            raise CommandError(f"{name} holds {held}: choose among them with --shingle")
        raise CommandError("--min-overlap needs a filter that was built with --shingle")
    least, rate = 0.5 if share is None else share, known.estimated_error_rate()
    if rate > max(least / 3, 1e-5):
        warn(
            f"{format_rate(rate)} of all n-grams match {name} by chance, which will select "
            "unrelated texts: raise --min-overlap, or build it with a lower --error-rate"
        )

    def select(blocks: Iterator[Block]) -> Iterator[tuple[Block, Mask]]:
        for block in blocks:
            shares = overlap(
                known, texts_of(block), shingling.shingle, lowercase=shingling.lowercase
            )
            yield block, (shares >= least) & (shares > 0)

    return select
