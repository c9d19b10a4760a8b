"""``bloomx dedup``"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import click
import numpy as np

from bloomx._cli.bad_rows import BadRows
from bloomx._cli.checkpoints import Checkpoints
from bloomx._cli.inputs.layout import Layout, bad_rows_option, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.kinds import load
from bloomx._cli.messages import CommandError, plural, report
from bloomx._cli.options import count_option, error_rate_option, share_option, ttl_option
from bloomx._cli.outputs.destination import (
    holds_anything,
    open_output,
    output_option,
    require_writable,
)
from bloomx._cli.outputs.row_writer import RowWriter
from bloomx._cli.paths import identity
from bloomx._cli.prose import shingle_option
from bloomx._cli.sieves import Sieve, Wishes
from bloomx._cli.sieves.choice import is_prose, sieve_for
from bloomx._cli.state_notes import continued, to_notes
from bloomx._files.places import locate
from bloomx._files.state import State, locked_state
from bloomx._files.stored import key_type_of, set_notes
from bloomx._keys.key_type import is_recorded, notes_of


@click.command("dedup")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--state",
    metavar="FILTER",
    help="Also drop what earlier runs printed. The file is made if need be, and takes only rows "
    "that were delivered: a crash may repeat rows but never loses one.",
)
@click.option(
    "--overwrite",
    is_flag=True,
    help="With --state, replace an --output that holds anything. Its rows cannot be made again.",
)
@click.option(
    "--renamed", is_flag=True, help="The --column or --field is the state's key under a new name."
)
@error_rate_option(
    "The most that the chance of dropping a new row may be.  [default: 1e-9, or 1e-6 with --near]",
    None,
)
@count_option(
    "--capacity",
    help="How many distinct keys to expect, or with --paragraphs how many words. It grows beyond "
    "that.",
)
@ttl_option("Forget a key that has not come for this long, such as 90s, 15m, 24h or 7d.")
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
@share_option("--near", None, "Drop the texts that are about this similar to an earlier one.")
@click.option(
    "--paragraphs",
    is_flag=True,
    help="Remove the lines of each text whose n-grams have mostly come before, and keep the rest.",
)
@share_option("--min-overlap", None, "What 'mostly' means for --paragraphs.  [default: 0.8]")
@shingle_option("The n-grams.  [default: word:5 with --near, and word:13 with --paragraphs]")
@click.option("-q", "--quiet", is_flag=True, help="Do not report the totals.")
@bad_rows_option
@output_option
@layout_options()
def command(
    paths: tuple[str, ...],
    overwrite: bool,
    renamed: bool,
    quiet: bool,
    bad_rows: str,
    output: str | None,
    layout: Layout,
    **options: Any,
) -> None:
    """Print the first occurrence of each line or key, in order.

    With --near or --paragraphs, --field is 'text' by default for JSON Lines.
    """
    wishes = Wishes(**options)
    with _state(wishes.state, output, overwrite) as state:
        seen = load(str(wishes.state)) if state and state.exists else None
        if seen is not None and (notes := notes_of(key_type_of(seen))) and not renamed:
            layout = continued(layout, notes, str(wishes.state), paths, is_prose(seen, wishes))
        is_older = seen is not None and not is_recorded(key_type_of(seen))
        notes = to_notes(layout, with_spelling=is_older) if state else ""
        layout = dataclasses.replace(layout.keeping_long_rows(output), bad_rows=bad_rows)
        run = _Run(sieve_for(seen, wishes, layout, paths), state, notes, must_save=renamed)
        with (
            Inputs(paths, run.sieve.layout) as inputs,
            open_output(output, inputs, durable=state is not None) as writer,
        ):
            run.copy_new_rows(inputs, writer)
            if state and not overwrite:  # another run may have had the same idea
                _require_empty(output)
        run.save()
    run.bad_rows.report()
    details = run.sieve.summary(run.rows, run.kept)
    if not quiet:
        report(f"kept {run.kept:,} of {plural(run.rows, 'row')}{details and '; '}{details}")


@contextlib.contextmanager
def _state(path: str | None, output: str | None, overwrite: bool) -> Iterator[State | None]:
    if path is None:
        yield None
        return
    if output is not None and identity(path) == identity(output):
        raise CommandError("--state and --output name the same file")
    require_writable(path)
    with locked_state(
        locate(path), lambda: report(f"waiting for another run to finish with {path}")
    ) as state:
        if not overwrite:
            _require_empty(output)
        yield state


def _require_empty(output: str | None) -> None:
    if holds_anything(output):
        raise CommandError(
            f"{output} is not empty, and rows that a state has seen cannot be made again: give "
            "another --output, or pass --overwrite to replace it"
        )


class _Run:
    def __init__(self, sieve: Sieve, state: State | None, notes: str, must_save: bool) -> None:
        self.sieve, self.bad_rows = sieve, BadRows(sieve.layout.bad_rows)
        self.rows = self.kept = 0
        self._state, self._notes = state, notes
        self._is_unsaved = must_save or sieve.notes_repeats or bool(state and not state.exists)

    def copy_new_rows(self, inputs: Inputs, writer: RowWriter) -> None:
        if not (writer.delivery and inputs.may_be_endless):
            self._copy(inputs, writer, contextlib.nullcontext)
            return
        with Checkpoints(writer.delivery, self.save) as checkpoints:
            inputs.on_idle = checkpoints.idle
            self._copy(inputs, writer, checkpoints.turn)
            checkpoints.finish()

    def _copy(
        self,
        inputs: Inputs,
        writer: RowWriter,
        turn: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        if inputs.layout.is_prose:
            inputs.warn_of_unsplit_tables()
        for block in inputs.blocks(writer.label("deduplicating")):
            with turn():
                written, is_kept = self.sieve.sift(block, inputs.share_done)
                writer.write(written, is_kept := self.bad_rows.decide(block, is_kept))
                kept = int(np.count_nonzero(is_kept))
                self.rows, self.kept = self.rows + len(block), self.kept + kept
                self._is_unsaved |= kept > 0 or self.sieve.notes_repeats

    def save(self) -> None:
        """Call it only when every row so far has been delivered."""
        if self._state and self._is_unsaved:
            set_notes(seen := self.sieve.state(), self._notes)
            self._state.save(seen)
            self._is_unsaved = False
