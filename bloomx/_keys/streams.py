"""A stream is a batch, or an iterable of arrays or columns, for calls that cannot be repeated."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from bloomx._errors import at_index, index_of
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.native import Resumed, native

_WINDOW_KEYS = 1 << 20


def read_in_windows(keys: Any, take: Callable[[Column, int], int]) -> None:
    """``take`` gets some keys with their position, and says how many of them it took."""
    position = 0
    try:
        for column in _open_stream(keys):
            start = position
            while (done := position - start) < column.length:
                position += take(column.window(done, _WINDOW_KEYS), position)
    except BaseException as error:
        at_index(error, position + (index_of(error) or 0))
        raise


def _open_stream(keys: Any) -> Reader:
    keys = native(keys)
    head = (
        keys.parts[0] if isinstance(keys, Resumed) else keys if type(keys) in (list, tuple) else ()
    )
    return Reader(_columns(keys)) if head and _is_chunk(head[0]) else open_batch(keys)


def _is_chunk(item: object) -> bool:
    return hasattr(item, "__array__") and getattr(item, "ndim", 1) > 0


def _columns(chunks: Iterable[Any]) -> Iterator[Column]:
    for chunk in chunks:
        if not _is_chunk(chunk):
            raise TypeError(f"a stream of arrays cannot also hold a {type(chunk).__name__}")
        yield from open_batch(chunk)
