"""The ways in which ``dedup`` decides what it has seen before, and its handling of a state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bloomx._files.place import Place
from bloomx._files.stored import Stored
from bloomx._tables import Block, Layout
from bloomx._types import Mask


class Options(NamedTuple):
    """What a state has decided already may be left out."""

    state: Place | None
    capacity: int | None
    error_rate: float | None
    ttl: float | None
    no_refresh: bool
    dedup_missing: bool
    near: float | None
    paragraphs: bool
    min_overlap: float | None
    shingle: Any

    def unchangeable(self, made: str, flag: str) -> ValueError:
        return ValueError(
            f"{self.state} was made {made}, which cannot be changed: leave out {flag}, or start a "
            "new state"
        )


class Selection(NamedTuple):
    written: Block  # the rows as they are to be written
    is_kept: Mask
    reasons: Mapping[str, NDArray[Any]] = {}  # columns for --dropped; under 0 or NaN is none


class Deduplicator:
    """It makes its filter only once the first rows show how large the input is."""

    layout: Layout  # how the inputs are to be read
    notes_repeats = False  # whether its state changes even if no row is kept
    _HEADROOM = 1.02
    _LEAST_CAPACITY: int
    _CAPACITY_FOR_PIPES: int
    _MOST_CAPACITY: int

    def __init__(self, seen: Any, options: Options) -> None:
        self._seen, self._options = seen, options

    def select(self, block: Block, share_done: float | None) -> Selection:
        raise NotImplementedError

    def summary(self, rows: int, kept: int) -> str:
        """What to add to the totals."""
        return ""

    def state(self) -> Stored:
        self._make(0, 1)
        return self._seen  # type: ignore[no-any-return]

    def _new(self, capacity: int) -> Stored:
        raise NotImplementedError

    def _make(self, first_count: int, share_done: float | None) -> None:
        """Growing costs time, so it should hold the whole input; but that may be mostly repeats."""
        if self._seen is None:
            wanted = self._HEADROOM * first_count
            guess = wanted / share_done if share_done else self._CAPACITY_FOR_PIPES
            guess = min(max(guess, self._LEAST_CAPACITY), self._MOST_CAPACITY)
            self._seen = self._new(self._options.capacity or int(guess))
