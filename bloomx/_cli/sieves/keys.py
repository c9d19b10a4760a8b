"""Plain ``dedup``: a row goes if its key has come before."""

import functools
import warnings

import numpy as np

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.key_types import require_matching
from bloomx._cli.messages import CommandError, plural, warn
from bloomx._cli.reports import format_span
from bloomx._cli.sieves import Wishes, guess_capacity, unchangeable
from bloomx._errors import CapacityWarning
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter, MutableFilter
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
_LEAST_CAPACITY = 100_000
_CAPACITY_FOR_PIPES = 4_000_000
_SAVED_CAPACITY_FOR_PIPES = 700_000  # a state is read and written whole in every run
_MOST_CAPACITY = 16_000_000
_LEAST_EXPIRING_CAPACITY = 1_000_000  # it cannot grow, and later runs may bring more


class KeySieve:
    def __init__(self, seen: Stored | None, wishes: Wishes, ttl: float | None) -> None:
        self._seen = None if seen is None else _checked_state(seen, wishes, ttl)
        self._wishes, self._ttl, self._must_compare = wishes, ttl, seen is not None
        self._blank = self._blank_kept = 0

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        if self._seen is None:
            for_pipes = _SAVED_CAPACITY_FOR_PIPES if self._wishes.state else _CAPACITY_FOR_PIPES
            guess = guess_capacity(len(block), share_done, _LEAST_CAPACITY, _MOST_CAPACITY)
            self._seen = _new_state(self._wishes, guess or for_pipes, self._ttl)
        elif self._must_compare:
            self._must_compare = not require_matching(block, self._seen, str(self._wishes.state))
        is_new = _add(self._seen, block)
        if block.layout.part_names and (blanks := _blank_keys(block)).any():
            self._blank += int(np.count_nonzero(blanks))
            self._blank_kept += int(np.count_nonzero(blanks & is_new))
        return block, is_new

    def finish(self, rows: int, kept: int) -> tuple[Stored, bool, str]:
        seen = (
            _new_state(self._wishes, _LEAST_CAPACITY, self._ttl)
            if self._seen is None
            else self._seen
        )
        if self._blank > self._blank_kept:
            warn(
                f"the key is blank in {plural(self._blank, 'row')}, and blank keys are all one "
                f"key: {self._blank - self._blank_kept:,} dropped as repeats"
            )
        return seen, kept > 0 or _expires(seen), _loss(seen, rows, kept)


def _blank_keys(block: Block) -> Mask:
    return functools.reduce(np.logical_and, (cells.blanks() for cells in block.cells))


def _new_state(wishes: Wishes, guess: int, ttl: float | None) -> MutableFilter:
    capacity, error_rate = wishes.capacity, wishes.error_rate or _DEFAULT_ERROR_RATE
    if ttl is not None:
        capacity = capacity or max(guess, _LEAST_EXPIRING_CAPACITY)
        return ExpiringBloomFilter(capacity, error_rate, ttl=ttl)
    capacity = capacity or guess
    # A higher rate is asked for to save memory, and 64-bit hashes cannot keep a much lower one.
    if error_rate == _DEFAULT_ERROR_RATE and capacity <= _MOST_HASHES:
        return HashSetFilter(capacity, error_rate)
    return FastScalableFilter(capacity, error_rate, tightening=_TIGHTENING)


def _checked_state(seen: Stored, wishes: Wishes, ttl: float | None) -> MutableFilter:
    (path, capacity, error_rate), kind = wishes, type(seen).__name__
    if not isinstance(seen, Filter):
        advice = ": pass --near" if kind == "SeenTexts" else ""
        raise CommandError(f"{path} holds a {kind}, which is not a filter{advice}")
    if not isinstance(seen, MutableFilter):
        raise CommandError(f"{path} is a {kind}, which cannot take more keys")
    if error_rate not in (None, seen.error_rate):
        raise unchangeable(path, f"with the error rate {seen.error_rate}", "--error-rate")
    own_ttl = seen.ttl if isinstance(seen, ExpiringBloomFilter) else None
    if ttl not in (None, own_ttl):
        made = "without --ttl" if own_ttl is None else f"with a ttl of {format_span(own_ttl)}"
        raise unchangeable(path, made, "--ttl")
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
