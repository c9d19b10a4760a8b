"""The ways in which ``dedup`` decides what it has seen before."""

from typing import Any, NamedTuple, Protocol

from bloomx._cli.inputs.blocks import Block
from bloomx._cli.inputs.layout import Layout
from bloomx._cli.messages import CommandError
from bloomx._files.stored import Stored
from bloomx._types import Mask


class Wishes(NamedTuple):
    """The command's options. What a state has decided already may be left out."""

    state: str | None
    capacity: int | None
    error_rate: float | None
    ttl: float | None
    no_refresh: bool
    dedup_missing: bool
    near: float | None
    paragraphs: bool
    min_overlap: float | None
    shingle: Any


class Sieve(Protocol):
    layout: Layout  # how the inputs are to be read
    notes_repeats: bool  # whether its state changes even if no row is kept

    def sift(self, block: Block, share_done: float | None) -> tuple[Block, Mask]:
        """The rows as they are to be written, and which of them are."""

    def state(self) -> Stored: ...

    def summary(self, rows: int, kept: int) -> str:
        """What to add to the totals."""


def unchangeable(state: str | None, made: str, flag: str) -> CommandError:
    return CommandError(
        f"{state} was made {made}, which cannot be changed: leave out {flag}, or start a new state"
    )


def guess_capacity(first_count: int, share_done: float | None, least: int, most: int) -> int | None:
    """Growing costs time, so it should hold the whole input; but that may be mostly repeats."""
    if share_done is None or not first_count:
        return None
    return min(max(int(1.02 * first_count / share_done), least), most)
