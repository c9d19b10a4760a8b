"""Makes and loads filters of any kind."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import bloomx
from bloomx._cli.messages import CommandError
from bloomx._errors import FormatError
from bloomx._files.remote import is_url
from bloomx._files.stored import Stored
from bloomx._filters.base import Filter, MutableFilter
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._kinds import Kind
from bloomx._types import Keys

if TYPE_CHECKING:
    from bloomx.interop import ParquetIndex

KINDS: dict[str, Any] = {kind.option: kind.cls for kind in Kind if kind.option}
# Down to this rate the fastest kind takes less than a tenth more memory than the classic one.
LEAST_BLOCKED_RATE = 0.001


def default_kind(error_rate: float) -> str:
    return "blocked" if error_rate >= LEAST_BLOCKED_RATE else "bloom"


def is_static(kind: str) -> bool:
    """Whether it is made from all its keys at once, and has no capacity to choose."""
    return not issubclass(KINDS[kind], MutableFilter)


def kind_options(kind: str, ttl: float | None) -> dict[str, Any]:
    """What its constructor needs besides. Any ttl gives the same size and speed."""
    if ttl and kind != "expiring":
        raise CommandError(f"the keys of a {kind} filter do not expire: use --kind expiring")
    return {"ttl": ttl or 86_400} if kind == "expiring" else {}


def as_stream(batches: Iterable[Keys]) -> Reader:
    return Reader(column for keys in batches for column in open_batch(keys))


def static_filter(kind: str, batches: Iterable[Keys], error_rate: float, **options: Any) -> Filter:
    return cast(Filter, KINDS[kind].from_keys(as_stream(batches), error_rate, **options))


def load(path: str, mmap_mode: Literal["r"] | None = None) -> Stored:
    """``mmap_mode`` counts only for a file that can be mapped."""
    try:
        if is_url(path):
            return cast(Stored, bloomx.load(path))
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


def load_parquet_index(path: str, mmap_mode: Literal["r"] | None = None) -> "ParquetIndex":
    loaded = load(path, mmap_mode)
    if not isinstance(loaded, bloomx.interop.ParquetIndex):
        raise CommandError(f"{path} holds a {type(loaded).__name__}, and no index of Parquet files")
    return loaded
