"""``bloomx check``"""

import dataclasses
import functools
from collections.abc import Iterator

import click
import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.key_types import matching_blocks, noting_spaces
from bloomx._cli.kinds import load_filter
from bloomx._cli.letter_case import noting_case
from bloomx._cli.messages import CommandError, escaped
from bloomx._cli.outputs.destination import open_output, output_option
from bloomx._cli.paths import identity
from bloomx._types import Mask


@click.command("check")
@click.argument("filter_path", metavar="FILTER")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "-v", "--invert-match", is_flag=True, help="Print the rows that are certainly absent instead."
)
@click.option("-c", "--count", is_flag=True, help="Print only the number of rows, for each input.")
@output_option
@layout_options()
def command(
    filter_path: str,
    paths: tuple[str, ...],
    invert_match: bool,
    count: bool,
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
    layout = dataclasses.replace(layout, long_rows="cut" if count else "refuse")
    with Inputs(paths, layout, whole_rows=not count) as inputs:
        inputs.warn_of_unsplit_tables()
        counts = [0] * len(inputs.names)

        def selections(label: str | None) -> Iterator[tuple[Block, Mask]]:
            blocks = matching_blocks(inputs.blocks(label), known, filter_path, layout)
            for block in noting_case(noting_spaces(blocks, layout), known, filter_path):
                found = functools.reduce(np.logical_or, map(known.contains_many, block.readings()))
                selected = ~found if invert_match else found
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
    return 0 if any(counts) else 1
