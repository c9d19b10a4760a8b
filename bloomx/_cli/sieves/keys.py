"""Plain ``dedup``: a row goes if its key has come before."""

import functools
import warnings
from typing import Any

import numpy as np

from bloomx._cli.hints import note_unknown_types
from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.key_types import found_in, layout_for, require_matching
from bloomx._cli.messages import CommandError, plural, warn
from bloomx._cli.reports import format_rate, format_span
from bloomx._cli.sieves import Wishes, guess_capacity, unchangeable
from bloomx._errors import CapacityWarning, KeyTypeWarning
from bloomx._files.stored import Stored, key_type_of
from bloomx._filters.base import Filter, MutableFilter
from bloomx._filters.chains.fast_stages import FastScalableFilter
from bloomx._filters.chains.rotating import RotatingBloomFilter
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.expiring import ExpiringBloomFilter
from bloomx._filters.expiring.base import ExpiringFilter
from bloomx._filters.expiring_set import ExpiringHashSetFilter, drop_expired, growing_from
from bloomx._filters.hash_set import HashSetFilter
from bloomx._filters.overfill import can_overfill
from bloomx._keys.key_type import notes_of
from bloomx._keys.spelling import AS_GIVEN
from bloomx._types import Keys, Mask

_DEFAULT_ERROR_RATE = 1e-9
_MOST_HASHES = 18_000_000_000  # of 64 bits, at that rate
# Of a scalable filter: the first stage usually takes all keys, so it gets more of the error rate.
_TIGHTENING = 0.7
_LEAST_CAPACITY = 100_000
_CAPACITY_FOR_PIPES = 4_000_000
_SAVED_CAPACITY_FOR_PIPES = 700_000  # a state is read and written whole in every run
_MOST_CAPACITY = 16_000_000
_LEAST_EXPIRING_CAPACITY = 1000  # the input says little of how many keys are alive at once


class KeySieve:
    def __init__(self, seen: Stored | None, wishes: Wishes, layout: Layout) -> None:
        self._seen = None if seen is None else _checked_state(seen, wishes)
        self._wishes, self.layout, self._without_key = wishes, layout, 0
        self._is_first_run = False  # with a state that names no key
        if self._seen is not None:
            self._held = key_type_of(self._seen)
            self._is_first_run = not notes_of(self._held)
            self.layout = layout_for(layout, self._held, str(wishes.state))
        has_ttl = wishes.ttl is not None or _ttl_of(self._seen) is not None
        if wishes.no_refresh and not has_ttl:
            raise CommandError("--no-refresh needs --ttl")
        self.notes_repeats = has_ttl or isinstance(seen, RotatingBloomFilter)

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        if self.layout.is_unrecorded:
            require_matching(block, self._held, str(self._wishes.state))
        for_pipes = _SAVED_CAPACITY_FOR_PIPES if self._wishes.state else _CAPACITY_FOR_PIPES
        guess = guess_capacity(len(block), share_done, _LEAST_CAPACITY, _MOST_CAPACITY)
        seen, is_kept = self._sized(guess or for_pipes), self._rows_without_key(block)
        if self._is_first_run and len(block):
            self._is_first_run = False
            note_unknown_types(block, seen, str(self._wishes.state))
        is_new = ~found_in(seen, block.other_readings(), len(block))
        if not is_kept.any():
            return block, self._add(seen, block.keys) & is_new
        has_key = ~is_kept
        is_kept[has_key] = self._add(seen, block.keys_where(has_key)) & is_new[has_key]
        return block, is_kept

    def state(self) -> MutableFilter:
        if isinstance(seen := self._sized(_LEAST_CAPACITY), ExpiringHashSetFilter):
            drop_expired(seen)
        return seen

    def _sized(self, guess: int) -> MutableFilter:
        if self._seen is None:
            self._seen = _new_state(self._wishes, guess, self.layout)
        return self._seen

    def summary(self, rows: int, kept: int) -> str:
        """No row met a higher rate than the final one (or, if keys expire, than the ceiling)."""
        seen = self._sized(_LEAST_CAPACITY)
        rate = (seen.error_rate if self.notes_repeats else None) or seen.estimated_error_rate()
        loss = min(kept * rate / (1 - rate) if rate < 1 else rows, rows)
        figure = f"{loss:,.0f}" if loss >= 10 else f"{loss:.2g}"
        without = f"{plural(self._without_key, 'row')} had no key; " if self._without_key else ""
        return f"{without}expected loss at most {figure} rows (new ones taken for repeats)"

    def _rows_without_key(self, block: Block) -> Mask:
        bad = list(block.bad_rows())
        if block.layout.part_names and not self._wishes.dedup_missing:
            rows = functools.reduce(
                np.logical_and, (cells.blanks() for cells in block.cells)
            ).copy()
            rows[bad] = False
            self._without_key += int(np.count_nonzero(rows))
        else:
            rows = np.zeros(len(block), np.bool_)
        rows[bad] = True
        return rows

    def _add(self, seen: MutableFilter, keys: Keys) -> Mask:
        """Here an overfull filter loses real rows, so the warning is an error."""
        options: dict[str, Any] = {"refresh": False} if self._wishes.no_refresh else {}
        with warnings.catch_warnings():
            warnings.simplefilter("error", CapacityWarning)
            warnings.simplefilter("ignore", KeyTypeWarning)  # the layout has seen to that
            try:
                return seen.add_many(keys, **options)
            except CapacityWarning:
                raise CommandError(
                    "the state is overfull and would drop new rows, so it is left as it was; make "
                    "one that grows with 'bloomx build --kind hash-set --error-rate 1e-9'"
                ) from None


def _new_state(wishes: Wishes, guess: int, layout: Layout) -> MutableFilter:
    capacity, error_rate = wishes.capacity or guess, wishes.error_rate or _DEFAULT_ERROR_RATE
    spelling = layout.spelling if wishes.state else AS_GIVEN
    if wishes.ttl is not None:
        capacity = wishes.capacity or _LEAST_EXPIRING_CAPACITY
        return ExpiringHashSetFilter(capacity, error_rate, ttl=wishes.ttl, spelling=spelling)
    # A higher rate is asked for to save memory, and 64-bit hashes cannot keep a much lower one.
    if error_rate == _DEFAULT_ERROR_RATE and capacity <= _MOST_HASHES:
        return HashSetFilter(capacity, error_rate, spelling=spelling)
    return FastScalableFilter(capacity, error_rate, tightening=_TIGHTENING, spelling=spelling)


def _checked_state(seen: Stored, wishes: Wishes) -> MutableFilter:
    path, kind = wishes.state, type(seen).__name__
    if not isinstance(seen, Filter):
        raise CommandError(f"{path} holds a {kind}, which is not a filter")
    if not isinstance(seen, MutableFilter):
        raise CommandError(f"{path} is a {kind}, which cannot take more keys")
    if wishes.ttl not in (None, own_ttl := _ttl_of(seen)):
        made = "without --ttl" if own_ttl is None else f"with a ttl of {format_span(own_ttl)}"
        raise unchangeable(path, made, "--ttl")
    _require_rate(seen, wishes)
    if isinstance(seen, ScalableBloomFilter):
        return FastScalableFilter.taking_over(seen)
    if isinstance(seen, ExpiringBloomFilter):
        return growing_from(seen)
    if can_overfill(seen):
        warn(f"{path} is a {kind}, which does not grow: dedup will stop once it is overfull")
    return seen


def _require_rate(seen: MutableFilter, wishes: Wishes) -> None:
    """A state with notes has been through a run, which accepted its rate."""
    if wishes.error_rate is None and notes_of(key_type_of(seen)):
        return
    rate = seen.error_rate or seen.estimated_error_rate()
    if isinstance(seen, HashSetFilter | ExpiringHashSetFilter):
        # Its rate is only a limit on growth, and far away.
        rate = min(rate, max(seen.estimated_error_rate(), _DEFAULT_ERROR_RATE))
    rate = min(rate, float(f"{rate:g}"))  # so that the rate in the message is accepted
    if rate > (wishes.error_rate or _DEFAULT_ERROR_RATE):
        raise CommandError(
            f"{wishes.state} drops a new row with a chance of up to {format_rate(rate)}: pass "
            f"--error-rate {rate:g} to accept that, or start a new state, as from 'bloomx build "
            "--kind hash-set --error-rate 1e-9'"
        )


def _ttl_of(seen: Stored | None) -> float | None:
    return seen.ttl if isinstance(seen, ExpiringFilter) else None
