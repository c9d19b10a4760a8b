"""Makes, loads and describes filters of any kind."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, cast

import bloomx
from bloomx._cli.messages import CommandError
from bloomx._errors import FormatError
from bloomx._files.format import Spec
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter, MutableFilter
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._types import Keys

KINDS = {
    "bloom": "BloomFilter",
    "blocked": "BlockedBloomFilter",
    "counting": "CountingBloomFilter",
    "partitioned": "PartitionedBloomFilter",
    "scalable": "ScalableBloomFilter",
    "variable-increment": "VariableIncrementBloomFilter",
    "deletable": "DeletableBloomFilter",
    "floom": "FloomFilter",
    "cuckoo": "CuckooFilter",
    "quotient": "QuotientFilter",
    "rotating": "RotatingBloomFilter",
    "fuse": "BinaryFuseFilter",
}
# In these a repeated key uses up capacity each time.
COUNTS_REPEATS = frozenset({"counting", "variable-increment", "cuckoo", "quotient", "rotating"})
# This one is made from all its keys at once, and has no capacity to choose.
FUSE = "fuse"
# Down to this rate the fastest kind takes less than a tenth more memory than the classic one.
LEAST_BLOCKED_RATE = 0.001


def default_kind(error_rate: float) -> str:
    return "blocked" if error_rate >= LEAST_BLOCKED_RATE else "bloom"


def kind_class(kind: str) -> Any:
    return getattr(bloomx, KINDS[kind])


def empty_filter(kind: str, capacity: int, error_rate: float, seed: int = 0) -> MutableFilter:
    made: MutableFilter = kind_class(kind)(capacity, error_rate, seed=seed)
    return made


def fuse_filter(batches: Iterable[Keys], error_rate: float, **options: Any) -> Filter:
    columns = (column for keys in batches for column in open_batch(keys))
    made: Filter = kind_class(FUSE).from_keys(Reader(columns), error_rate, **options)
    return made


def planned_filter(kind: str, capacity: int, error_rate: float) -> Filter:
    """A filter that knows its geometry but has no memory, so it may be of any size."""

    def keep_spec(self: Stored, spec: Spec) -> None:
        self._spec = spec

    planned: Filter = type("Plan", (kind_class(kind),), {"_create": keep_spec})(
        capacity, error_rate
    )
    return planned


def load(path: str, mmap_mode: Literal["r"] | None = None) -> Stored:
    try:
        if Path(path).is_fifo():  # as in `bloomx check <(zcat big.bloomx.gz)`
            return cast(Stored, bloomx.from_bytes(Path(path).read_bytes()))
        return cast(Stored, bloomx.load(path, mmap_mode))
    except FormatError as error:
        raise CommandError(str(error) if path in str(error) else f"{path}: {error}") from error


def load_filter(path: str, mmap_mode: Literal["r"] | None = None) -> Filter:
    loaded = load(path, mmap_mode)
    if not isinstance(loaded, Filter):
        raise CommandError(f"{path} holds a {type(loaded).__name__}, which is not a filter")
    return loaded


def geometry(stored: Stored) -> dict[str, int | float]:
    """The numbers that a kind has as public properties, beyond those that every kind has."""
    kind = type(stored)
    names = [name for name in dir(kind) if not name.startswith("_") and not hasattr(Filter, name)]
    getters = {name: getattr(getattr(kind, name), "fget", None) for name in names}
    return {
        name: getter(stored)
        for name, getter in getters.items()
        if getter and getter.__annotations__.get("return") in (int, float)
    }
