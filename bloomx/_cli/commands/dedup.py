"""``bloomx dedup``"""

from typing import Any

import click

from bloomx._cli import options
from bloomx._cli.dedup import Options
from bloomx._cli.dedup.dropped import opened_dropped, require_own_place
from bloomx._cli.dedup.run import Run, opened_state, require_empty
from bloomx._cli.files import filter_place, output_place, reading, require_apart
from bloomx._cli.messages import report
from bloomx._cli.read_options import layout_options
from bloomx._errors import plural
from bloomx._files.place import Place
from bloomx._tables import Layout, open_output
from bloomx._tables.outputs import is_folder


@click.command("dedup")
@options.inputs
@click.option(
    "--state",
    type=filter_place,
    metavar="FILTER",
    help="Also drop what earlier runs printed. The file is made if need be, and takes only rows "
    "that were delivered: a crash may repeat rows but never loses one.",
)
@click.option(
    "--overwrite",
    is_flag=True,
    help="Replace an --output or a --dropped whose rows could not be made again.",
)
@click.option(
    "--dropped",
    type=output_place,
    metavar="FILE",
    help="Write the removed rows here, as --output would. With --near, each gets the number of the "
    "kept row that it resembles, from 0, and their estimated similarity.",
)
@click.option(
    "--renamed", is_flag=True, help="The --column or --field is the state's key under a new name."
)
@options.error_rate(
    "The most that the chance of dropping a new row may be; 0 keeps the keys themselves.  "
    "[default: 1e-9, or 1e-6 with --near]",
    None,
    may_be_zero=True,
)
@options.count(
    "--capacity",
    help="How many distinct keys to expect, or with --paragraphs how many words. It grows beyond "
    "that.",
)
@options.ttl("Forget a key that has not come for this long, such as 90s, 15m, 24h or 7d.")
@click.option(
    "--no-refresh",
    is_flag=True,
    help="With a ttl, print a key that keeps coming once in each span.",
)
@click.option(
    "--dedup-missing",
    is_flag=True,
    help="Take rows whose whole key is missing or empty for repeats of one another. By default "
    "all are kept.",
)
@options.share("--near", None, "Drop the texts that are about this similar to a kept one.")
@click.option(
    "--paragraphs",
    is_flag=True,
    help="Remove the lines of each text whose n-grams have mostly come before, and keep the rest.",
)
@options.share("--min-overlap", None, "What 'mostly' means for --paragraphs.  [default: 0.8]")
@options.shingle("The n-grams.  [default: word:5 with --near, and word:13 with --paragraphs]")
@options.quiet
@options.output
@layout_options(without=())
def command(
    places: tuple[Place, ...],
    overwrite: bool,
    dropped: Place | None,
    renamed: bool,
    quiet: bool,
    output: str | None,
    layout: Layout,
    **given: Any,
) -> None:
    """Print the first occurrence of each line or key, in order.

    With --near or --paragraphs, the text of JSON Lines and Parquet is in 'text' by default.
    """
    chosen, target = Options(**given), output_place(output)
    if dropped:
        require_own_place(dropped, target, chosen.state)
    with opened_state(chosen.state, target) as state:
        if is_guarded := state is not None and not overwrite:
            require_empty(target)
        run = Run(state, chosen, layout.writing_to(target), renamed)
        with reading(places, run.layout, quiet, wants_key=run.layout.is_text) as inputs:
            if chosen.state:
                require_apart(chosen.state, inputs)
            with (
                open_output(target, inputs, durable=state is not None) as rows,
                opened_dropped(dropped, inputs, rows, state is not None, overwrite) as others,
            ):
                run.copy_new_rows(inputs, rows, others)
                if is_guarded and not is_folder(target):  # another run may have had the same idea
                    require_empty(target)
            run.finish(rows)
    run.bad_rows.report()
    details = run.deduplicator.summary(run.rows, run.kept)
    if not quiet:
        report(f"kept {run.kept:,} of {plural(run.rows, 'row')}{details and '; '}{details}")
