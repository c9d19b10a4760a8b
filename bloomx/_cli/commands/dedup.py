"""``bloomx dedup``"""

import dataclasses
from typing import Any

import click
import numpy as np

from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.kinds import load
from bloomx._cli.messages import CommandError, plural, report
from bloomx._cli.options import count_option, error_rate_option, share_option, ttl_option
from bloomx._cli.outputs.destination import open_output, output_option, require_writable
from bloomx._cli.paths import exists, identity
from bloomx._cli.prose import prose_layout, shingle_option
from bloomx._cli.sieves import Sieve, Wishes
from bloomx._cli.sieves.keys import KeySieve


@click.command("dedup")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--state",
    metavar="FILTER",
    help="Also drop what earlier runs printed. The file is made if need be, and is saved only "
    "after all output is written: a crash may repeat rows but never loses one.",
)
@error_rate_option(
    "The most that the chance of dropping a new row may be.  [default: 1e-9, or 1e-6 with --near]",
    None,
)
@count_option(
    "--capacity",
    help="How many distinct keys to expect, or with --paragraphs how many words. It grows beyond "
    "that, except with --ttl, where this is how many keys one such span may bring.",
)
@ttl_option("Forget a key that has not come for this long, such as 90s, 15m, 24h or 7d.")
@share_option("--near", None, "Drop the texts that are about this similar to an earlier one.")
@click.option(
    "--paragraphs",
    is_flag=True,
    help="Remove the lines of each text whose n-grams have mostly come before, and keep the rest.",
)
@share_option("--min-overlap", None, "What 'mostly' means for --paragraphs.  [default: 0.8]")
@shingle_option("The n-grams.  [default: word:5 with --near, and word:13 with --paragraphs]")
@click.option("-q", "--quiet", is_flag=True, help="Do not report the totals.")
@output_option
@layout_options()
def command(
    paths: tuple[str, ...],
    state: str | None,
    error_rate: float | None,
    capacity: int | None,
    quiet: bool,
    output: str | None,
    layout: Layout,
    **way: Any,
) -> None:
    """Print the first occurrence of each line or key, in order.

    With --near or --paragraphs, --field is 'text' by default for JSON Lines.
    """
    if state is not None and output is not None and identity(state) == identity(output):
        raise CommandError("--state and --output name the same file")
    sieve = _sieve(Wishes(state, capacity, error_rate), layout, **way)
    layout = layout.keeping_long_rows(output)
    if not isinstance(sieve, KeySieve):
        layout = prose_layout(paths, layout)
    if way["paragraphs"] and not (layout.part_names or layout.zero_terminated):
        layout = dataclasses.replace(layout, keeps_empty_lines=True)  # they part documents
    rows = kept = 0
    with (
        Inputs(paths, layout) as inputs,
        open_output(output, inputs, durable=state is not None) as writer,
    ):
        if layout.is_prose:
            inputs.warn_of_unsplit_tables()
        for block in inputs.blocks(writer.label("deduplicating")):
            written, is_kept = sieve.sift(block, inputs.share_done)
            writer.write(written, is_kept)
            rows += len(block)
            kept += int(np.count_nonzero(is_kept))
    seen, has_changed, details = sieve.finish(rows, kept)
    if state is not None and (has_changed or not exists(state)):
        seen.save(state)
    if not quiet:
        report(f"kept {kept:,} of {plural(rows, 'row')}{details and '; '}{details}")


def _sieve(
    wishes: Wishes,
    layout: Layout,
    ttl: float | None,
    near: float | None,
    paragraphs: bool,
    min_overlap: float | None,
    shingle: Any,
) -> Sieve:
    if (ttl is not None) + (near is not None) + paragraphs > 1:
        raise CommandError("give only one of --ttl, --near and --paragraphs")
    if min_overlap is not None and not paragraphs:
        raise CommandError("--min-overlap needs --paragraphs")
    if wishes.state is not None:
        require_writable(wishes.state)
    seen = load(wishes.state) if wishes.state is not None and exists(wishes.state) else None
    # These two load the similarity package, which plain keys should not wait for.
    if near is not None:
        from bloomx._cli.sieves.near import NearSieve

        return NearSieve(seen, wishes, near, shingle, layout.lowercase)
    if paragraphs:
        from bloomx._cli.sieves.paragraphs import ParagraphSieve

        if layout.part_names[1:] or layout.word or layout.comment or layout.trim:
            raise CommandError(
                "--paragraphs rewrites one whole text: give one --field or --column, and no "
                "--word, --comment or --trim"
            )
        share = 0.8 if min_overlap is None else min_overlap
        return ParagraphSieve(seen, wishes, share, shingle, layout.lowercase)
    if shingle:
        raise CommandError("--shingle needs --near or --paragraphs")
    return KeySieve(seen, wishes, ttl)
