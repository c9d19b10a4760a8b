"""``bloomx dedup``"""

import functools
import warnings

import click
import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout, layout_options
from bloomx._cli.inputs.reader import Inputs
from bloomx._cli.key_types import matching_blocks
from bloomx._cli.kinds import load_filter
from bloomx._cli.messages import CommandError, plural, report, warn
from bloomx._cli.options import count_option, error_rate_option, ttl_option
from bloomx._cli.outputs.destination import (
    open_output,
    output_option,
    require_writable,
)
from bloomx._cli.paths import exists, identity
from bloomx._cli.reports import format_span
from bloomx._errors import CapacityWarning
from bloomx._filters.base import MutableFilter
from bloomx._filters.chains.fast_stages import FastScalableFilter
from bloomx._filters.chains.rotating import RotatingBloomFilter
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.expiring import ExpiringBloomFilter
from bloomx._filters.hash_set import HashSetFilter
from bloomx._filters.overfill import can_overfill
from bloomx._types import Mask

_DEFAULT_ERROR_RATE = 1e-9
_MOST_HASHES = 18_000_000_000  # of 64 bits, at that rate
# Of a scalable filter: the first stage usually takes all keys, so it gets more of the error rate.
_TIGHTENING = 0.7
# Growing costs time, so the first capacity should hold the whole input; but a huge input may be
# mostly repeats, so there is an upper limit.
_LEAST_CAPACITY = 100_000
_CAPACITY_FOR_PIPES = 4_000_000
_SAVED_CAPACITY_FOR_PIPES = 700_000  # a state is read and written whole in every run
_MOST_CAPACITY = 16_000_000
_HEADROOM = 1.02
_LEAST_EXPIRING_CAPACITY = 1_000_000  # it cannot grow, and later runs may bring more


@click.command("dedup")
@click.argument("paths", nargs=-1, metavar="[INPUT]...")
@click.option(
    "--state",
    metavar="FILTER",
    help="Also drop what earlier runs printed. The file is made if need be, and is saved only "
    "after all output is written: a crash may repeat rows but never loses one.",
)
@error_rate_option("The most that the chance of dropping a new row may be.  [default: 1e-9]", None)
@count_option(
    "--capacity",
    help="How many distinct keys to expect. It grows beyond that, except with --ttl, where this is "
    "how many keys one such span may bring.",
)
@ttl_option("Forget a key that has not come for this long, such as 90s, 15m, 24h or 7d.")
@click.option("-q", "--quiet", is_flag=True, help="Do not report the expected loss.")
@output_option
@layout_options()
def command(
    paths: tuple[str, ...],
    state: str | None,
    error_rate: float | None,
    capacity: int | None,
    ttl: float | None,
    quiet: bool,
    output: str | None,
    layout: Layout,
) -> None:
    """Print the first occurrence of each line or key, in order."""
    if state is not None and output is not None and identity(state) == identity(output):
        raise CommandError("--state and --output name the same file")
    seen = None if state is None else _load_state(state, capacity, error_rate, ttl)
    layout = layout.keeping_long_rows(output)
    rows = kept = blank = blank_kept = 0
    with (
        Inputs(paths, layout) as inputs,
        open_output(output, inputs, durable=state is not None) as writer,
    ):
        blocks = inputs.blocks(writer.label("deduplicating"))
        if state is not None and seen is not None:
            blocks = matching_blocks(blocks, seen, state, layout)
        for block in blocks:
            if seen is None:
                guess = _guess_capacity(len(block), inputs.share_done, state)
                seen = _new_state(capacity, guess, error_rate, ttl)
            is_new = _add(seen, block)
            writer.write(block, is_new)
            rows += len(block)
            kept += int(np.count_nonzero(is_new))
            if layout.part_names and (blanks := _blank_keys(block)).any():
                blank += int(np.count_nonzero(blanks))
                blank_kept += int(np.count_nonzero(blanks & is_new))
    if seen is None:
        seen = _new_state(capacity, _LEAST_CAPACITY, error_rate, ttl)
    if state is not None and (kept or not exists(state) or _expires(seen)):
        seen.save(state)
    if blank > blank_kept:
        warn(
            f"the key is blank in {plural(blank, 'row')}, and blank keys are all one key: "
            f"{blank - blank_kept:,} dropped as repeats"
        )
    if not quiet:
        report(f"kept {kept:,} of {plural(rows, 'row')}; {_loss(seen, rows, kept)}")


def _blank_keys(block: Block) -> Mask:
    return functools.reduce(np.logical_and, (cells.blanks() for cells in block.cells))


def _new_state(
    capacity: int | None, guess: int, error_rate: float | None, ttl: float | None
) -> MutableFilter:
    error_rate = error_rate or _DEFAULT_ERROR_RATE
    if ttl is not None:
        capacity = capacity or max(guess, _LEAST_EXPIRING_CAPACITY)
        return ExpiringBloomFilter(capacity, error_rate, ttl=ttl)
    capacity = capacity or guess
    # A higher rate is asked for to save memory, and 64-bit hashes cannot keep a much lower one.
    if error_rate == _DEFAULT_ERROR_RATE and capacity <= _MOST_HASHES:
        return HashSetFilter(capacity, error_rate)
    return FastScalableFilter(capacity, error_rate, tightening=_TIGHTENING)


def _guess_capacity(first_rows: int, share_done: float | None, state: str | None) -> int:
    if share_done is None or not first_rows:
        return _CAPACITY_FOR_PIPES if state is None else _SAVED_CAPACITY_FOR_PIPES
    return min(max(int(_HEADROOM * first_rows / share_done), _LEAST_CAPACITY), _MOST_CAPACITY)


def _load_state(
    path: str, capacity: int | None, error_rate: float | None, ttl: float | None
) -> MutableFilter | None:
    require_writable(path)
    if not exists(path):
        return None
    seen = load_filter(path)
    kind = type(seen).__name__
    if not isinstance(seen, MutableFilter):
        raise CommandError(f"{path} is a {kind}, which cannot take more keys")
    if error_rate not in (None, seen.error_rate):
        raise CommandError(
            f"{path} was made with the error rate {seen.error_rate}, which cannot be changed: "
            "leave out --error-rate, or start a new state"
        )
    own_ttl = seen.ttl if isinstance(seen, ExpiringBloomFilter) else None
    if ttl not in (None, own_ttl):
        made = "without --ttl" if own_ttl is None else f"with a ttl of {format_span(own_ttl)}"
        raise CommandError(
            f"{path} was made {made}, which cannot be changed: "
            "leave out --ttl, or start a new state"
        )
    if own_ttl is not None and (capacity or 0) > (seen.capacity or 0):
        raise CommandError(
            f"{path} was made with the capacity {seen.capacity}, and does not grow: "
            "leave out --capacity, or start a new state"
        )
    if isinstance(seen, ScalableBloomFilter):
        return FastScalableFilter.taking_over(seen)
    if can_overfill(seen) and not _expires(seen):
        warn(
            f"{path} is a {kind}, which does not grow; as it stands it drops a new row with "
            f"chance {seen.estimated_error_rate():.2g}"
        )
    return seen


def _expires(seen: MutableFilter) -> bool:
    return isinstance(seen, RotatingBloomFilter | ExpiringBloomFilter)


def _add(seen: MutableFilter, block: Block) -> Mask:
    """Here an overfull filter loses real rows, so the warning is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", CapacityWarning)
        try:
            return seen.add_many(block.keys)
        except CapacityWarning:
            if isinstance(seen, ExpiringBloomFilter):
                raise CommandError(
                    f"more than {seen.capacity:,} keys came within the ttl, so new rows would be "
                    "dropped: give a larger --capacity, and a new --state if you use one"
                ) from None
            raise CommandError(
                "the state is overfull and would drop new rows, so it is left as it was; make "
                "one that grows with 'bloomx build --kind hash-set --error-rate 1e-9'"
            ) from None


def _loss(seen: MutableFilter, rows: int, kept: int) -> str:
    """No row met a higher rate than the final one (or, if keys expire, than the ceiling)."""
    rate = (seen.error_rate if _expires(seen) else None) or seen.estimated_error_rate()
    loss = min(kept * rate / (1 - rate) if rate < 1 else rows, rows)
    figure = f"{loss:,.0f}" if loss >= 10 else f"{loss:.2g}"
    return f"expected loss at most {figure} rows (new ones taken for repeats)"
