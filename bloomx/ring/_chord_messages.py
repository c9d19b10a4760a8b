"""All that Chord nodes say to each other. Each request has one reply."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias


class Entry(NamedTuple):
    key_id: int
    value: Any


Entries: TypeAlias = dict[bytes, Entry]  # by the key's bytes, as keys may share an id


class Neighbours(NamedTuple):
    predecessor: int
    successors: tuple[int, ...]


class Directions(NamedTuple):
    """The nodes that the sender knows, in the order in which to try them."""

    before: list[int]  # strictly between the sender and the target
    after: list[int]  # clockwise from the target, ending with the sender


@dataclass(frozen=True)
class AskNeighbours:
    """Reply: Neighbours. It also serves as a ping."""


@dataclass(frozen=True)
class AskDirections:
    """Reply: Directions."""

    target: int


@dataclass(frozen=True)
class Notify:
    """This node may be your predecessor."""

    node: int


@dataclass(frozen=True)
class Stabilize:
    """Check your successors now. Reply: your live predecessor."""


@dataclass(frozen=True)
class Replicate:
    """Copy the values that you own to your successors now."""


@dataclass(frozen=True)
class Store:
    entries: Entries


@dataclass(frozen=True)
class Fetch:
    """Reply: your Entries with ids in (start, end]."""

    start: int
    end: int


@dataclass(frozen=True)
class Discard:
    """Enough other nodes hold these keys."""

    keys: tuple[bytes, ...]


@dataclass(frozen=True)
class Put:
    """You own this key: keep it, and copy it to your successors."""

    key: bytes
    entry: Entry


@dataclass(frozen=True)
class Get:
    """Reply: the key's Entry, or None."""

    key: bytes
