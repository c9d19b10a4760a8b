"""Plain ``dedup``: a row goes if its key has come before."""

import functools
import warnings
from typing import Any

import numpy as np

from bloomx import (
    CapacityWarning,
    ExactSet,
    Filter,
    KeyTypeWarning,
    MutableFilter,
    RotatingBloomFilter,
)
from bloomx._cli.dedup import Deduplicator, Options, Selection
from bloomx._cli.hints import note_unknown_types
from bloomx._cli.key_lists import distinct_keys
from bloomx._cli.messages import warn
from bloomx._cli.reports import format_rate, format_span
from bloomx._deduplication import (
    DEFAULT_ERROR_RATE,
    can_overfill,
    compacted,
    highest_rate,
    new_filter,
    resumed,
)
from bloomx._errors import plural
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of
from bloomx._keys.key_type import notes_of
from bloomx._keys.spelling import AS_GIVEN
from bloomx._tables import Block, Layout
from bloomx._tables.recorded import found_in, layout_for, require_matching
from bloomx._types import Keys, Mask

_SAVED_CAPACITY_FOR_PIPES = 700_000  # a state is read and written whole in every run
_EXPIRING_CAPACITY = 1000  # the input says little of how many keys are alive at once
_STRICT_STATE = "'bloomx build --kind hash-set --error-rate 1e-9'"
_EXACT_STATE = "'bloomx build --error-rate 0'"


class ByKey(Deduplicator):
    _LEAST_CAPACITY, _CAPACITY_FOR_PIPES, _MOST_CAPACITY = 100_000, 4_000_000, 16_000_000

    def __init__(self, seen: Stored | None, options: Options, layout: Layout) -> None:
        super().__init__(None if seen is None else _checked_state(seen, options), options)
        self.layout, self._without_key = layout, 0
        self._is_first_run = False  # with a state that names no key
        if seen is not None:
            self._held = key_type_of(self._seen)
            self._is_first_run = not notes_of(self._held)
            self.layout = layout_for(layout, self._seen, str(options.state))
        if options.state:
            self._CAPACITY_FOR_PIPES = _SAVED_CAPACITY_FOR_PIPES
        elif options.error_rate is None:
            self._HEADROOM = 1.2  # a hash set slows down as it fills
        has_ttl = options.ttl is not None or hasattr(seen, "ttl")
        if options.no_refresh and not has_ttl:
            raise ValueError("--no-refresh needs --ttl")
        self.notes_repeats = has_ttl or isinstance(seen, RotatingBloomFilter)

    def select(self, block: Block, share_done: float | None) -> Selection:
        if self.layout.is_unrecorded:
            require_matching(block, self._held, str(self._options.state))
        if self._seen is None:
            count = distinct_keys(block) if self._options.error_rate == 0 else len(block)
            self._make(count, share_done if len(block) else None)
        is_kept = self._rows_without_key(block)
        if self._is_first_run and len(block):
            self._is_first_run = False
            note_unknown_types(block, self._seen, str(self._options.state))
        is_new = ~found_in(self._seen, block.other_readings(), len(block))
        if not is_kept.any():
            return Selection(block, self._add(block.keys) & is_new)
        has_key = ~is_kept
        is_kept[has_key] = self._add(block.keys_where(has_key)) & is_new[has_key]
        return Selection(block, is_kept)

    def state(self) -> MutableFilter:
        super().state()
        return compacted(self._seen)

    def summary(self, rows: int, kept: int) -> str:
        """No row met a higher rate than the final one (or, if keys expire, than the ceiling)."""
        self._make(0, 1)
        without = [f"{plural(self._without_key, 'row')} had no key"] if self._without_key else []
        if isinstance(self._seen, ExactSet):
            return "".join(without)
        ceiling = self._seen.error_rate if self.notes_repeats else None
        rate = ceiling or self._seen.estimated_error_rate()
        loss = min(kept * rate / (1 - rate) if rate < 1 else rows, rows)
        figure = f"{loss:,.0f}" if loss >= 10 else f"{loss:.2g}"
        return "; ".join(
            [*without, f"expected loss at most {figure} rows (new ones taken for repeats)"]
        )

    def _new(self, capacity: int) -> MutableFilter:
        options = self._options
        rate = _allowed_rate(options)
        if options.ttl:
            capacity = _EXPIRING_CAPACITY
        elif options.state and not rate:
            capacity = 1  # a guess that is too high would stay in the file
        spelling = self.layout.spelling if options.state else AS_GIVEN
        return new_filter(options.capacity or capacity, rate, options.ttl, spelling)

    def _rows_without_key(self, block: Block) -> Mask:
        bad, rows = list(block.bad_rows()), np.zeros(len(block), np.bool_)
        if block.layout.part_names and not self._options.dedup_missing:
            rows |= functools.reduce(np.logical_and, (cells.blanks() for cells in block.cells))
            rows[bad] = False
            self._without_key += int(np.count_nonzero(rows))
        rows[bad] = True
        return rows

    def _add(self, keys: Keys) -> Mask:
        """Here an overfull filter loses real rows, so the warning is an error."""
        options: dict[str, Any] = {"refresh": False} if self._options.no_refresh else {}
        with warnings.catch_warnings():
            warnings.simplefilter("error", CapacityWarning)
            warnings.simplefilter("ignore", KeyTypeWarning)  # the layout has seen to that
            try:
                is_new: Mask = self._seen.add_many(keys, **options)
            except CapacityWarning:
                raise ValueError(
                    "the state is overfull and would drop new rows, so it is left as it was; make "
                    f"one that grows with {_STRICT_STATE}"
                ) from None
        return is_new


def _allowed_rate(options: Options) -> float:
    return DEFAULT_ERROR_RATE if options.error_rate is None else options.error_rate


def _checked_state(seen: Stored, options: Options) -> MutableFilter:
    state, kind = options.state, type(seen).__name__
    if not isinstance(seen, Filter):
        raise ValueError(f"{state} holds a {kind}, which is not a filter")
    if not isinstance(seen, MutableFilter):
        raise ValueError(f"{state} is a {kind}, which cannot take more keys")
    if options.ttl not in (None, own_ttl := getattr(seen, "ttl", None)):
        made = "without --ttl" if own_ttl is None else f"with a ttl of {format_span(own_ttl)}"
        raise options.unchangeable(made, "--ttl")
    # A state with notes has been through a run, which accepted its rate.
    if options.error_rate is not None or not notes_of(key_type_of(seen)):
        rate = min(rate := highest_rate(seen), float(f"{rate:g}"))  # so that this one is accepted
        if rate > _allowed_rate(options):
            raise ValueError(
                f"{state} drops a new row with a chance of up to {format_rate(rate)}: pass "
                f"--error-rate {rate:g} to accept that, or start a new state, as from "
                + (_EXACT_STATE if options.error_rate == 0 else _STRICT_STATE)
            )
    if can_overfill(seen := resumed(seen)):
        warn(f"{state} is a {kind}, which does not grow: dedup will stop once it is overfull")
    return seen
