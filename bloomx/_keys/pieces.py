"""Cuts a batch into pieces that a filter can read, and from which single keys can be picked.

Filters only answer with masks. Tools also hand chosen keys to a store, a model or a report, and
some take objects that are no keys until they have converted them.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bloomx._errors import at_index, reindexing
from bloomx._keys.arrays import refuse_binary
from bloomx._keys.batches import open_batch
from bloomx._keys.builtin import all_builtin
from bloomx._keys.columns import Column, Reader
from bloomx._keys.frames import objects_in, open_frame
from bloomx._keys.libraries import is_from, library_of
from bloomx._keys.native import each_batch, native
from bloomx._types import Keys, Mask, Rows

PIECE_KEYS = 1 << 16
_SNAPSHOTS: dict[type, Callable[[Any], Any]] = {
    bytearray: bytes,
    memoryview: bytes,
    np.ndarray: np.ndarray.copy,
}
_NOTE = "at index {} of the batch"


class _Objects(NamedTuple):
    """In place of a column: Python objects that have not been encoded."""

    keys: Any

    @property
    def length(self) -> int:
        return len(self.keys)

    def window(self, start: int, count: int) -> "_Objects":
        return _Objects(self.keys[start : start + count])

    def as_array(self, start: int, count: int) -> None:
        return None

    def pick(self, rows: Rows) -> list[Any]:
        if isinstance(self.keys, np.ndarray):
            return all_builtin(list(self.keys[rows]))
        every = list(self.keys)
        return all_builtin(every if len(rows) == len(every) else [every[i] for i in rows.tolist()])


class Piece:
    """Consecutive keys of a batch."""

    def __init__(self, parts: list[Any], start: int, is_typed: bool = False) -> None:
        self._parts, self.start, self._is_typed = parts, start, is_typed
        self._starts = list(accumulate((part.length for part in parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def keys(self) -> Any:
        """The piece as a batch, for one use."""
        first, *others = self._parts
        return Reader(self._parts, len(self)) if others else getattr(first, "keys", first)

    @property
    def is_typed(self) -> bool:
        """Whether it is of an array or a library's column, whose values are all of one class."""
        return self._is_typed and not isinstance(self._parts[0], _Objects)

    def head(self, count: int) -> "Piece":
        return Piece(next(_groups(self._parts, count)), self.start)

    def values(self, rows: Rows | None = None) -> list[Any]:
        """The keys at ``rows``, which ascend, or all of them, as built-in values."""
        rows = np.arange(len(self)) if rows is None else rows
        if len(self._parts) == 1:
            return cast(list[Any], self._parts[0].pick(rows))
        shares = np.split(rows, rows.searchsorted(self._starts[1:-1]))
        picks = zip(self._parts, self._starts, shares, strict=False)
        return list(chain.from_iterable(part.pick(share - start) for part, start, share in picks))

    def as_array(self) -> NDArray[Any] | None:
        """The keys as a NumPy array without missing values, if they are stored as one."""
        arrays = [part.as_array(0, part.length) for part in self._parts]
        if any(array is None for array in arrays):
            return None
        return cast(NDArray[Any], np.concatenate(arrays) if arrays[1:] else arrays[0])

    def convert(self, function: Callable[[Any], Any], into: list[Any]) -> list[Any]:
        """Append ``function`` of each key to an empty list. An error gets the key's ``index``."""
        try:
            into.extend(map(function, self.values()))
        except (TypeError, ValueError) as error:
            at_index(error, len(into))
            raise
        return into

    def locating_errors(self) -> AbstractContextManager[None]:
        """Makes an error's ``index`` count from the start of the batch, not of this piece."""
        return reindexing(self.start.__add__, _NOTE)


def pieces(keys: Keys) -> Iterator[Piece]:
    """The batch in order, at most PIECE_KEYS keys at a time."""
    start = 0
    try:
        for batch in each_batch(keys):
            for group in chain.from_iterable(_groups(one, PIECE_KEYS) for one in _stretches(batch)):
                yield (piece := Piece(group, start, not isinstance(batch, Reader | Column)))
                start += len(piece)
    except Exception as error:
        at_index(error, start, _NOTE)
        raise


def mask_by_piece(keys: Keys, answer: Callable[[Piece], Mask]) -> Mask:
    """The answers for all pieces, shaped as a filter would shape them."""
    keys, masks = native(keys), [np.zeros(0, bool)]
    for piece in pieces(keys):
        with piece.locating_errors():
            masks.append(answer(piece))
    return np.concatenate(masks).reshape(keys.shape if isinstance(keys, np.ndarray) else -1)


def convert_all(keys: Keys, function: Callable[[Any], Any]) -> list[Any]:
    """``function`` of every key."""
    results = []
    for piece in pieces(keys):
        with piece.locating_errors():
            results += piece.convert(function, [])
    return results


def _stretches(keys: Any) -> Iterator[Iterable[Any]]:
    """The batch as series of columns. No piece spans two series, so none waits for a stream."""
    if isinstance(keys, np.ndarray):
        flat = (keys if is_from("numpy.ma", keys, "MaskedArray") else np.asarray(keys)).reshape(-1)
        if flat.dtype.hasobject and flat.dtype.kind != "T":
            refuse_binary(flat)
            yield [_Objects(flat)]
        else:
            yield open_batch(flat)
    elif isinstance(keys, str | bytes | bytearray | memoryview):
        yield open_batch(keys)  # which refuses a single key
    elif isinstance(keys, Reader | Column):
        yield from ([column] for column in open_batch(keys))
    elif (objects := objects_in(keys)) is not None:
        yield [_Objects(objects)]
    elif (reader := open_frame(keys)) is None:
        yield from ([_Objects(block)] for block in _lists(keys))
    elif library_of(keys) in ("pandas", "polars"):
        yield reader
    else:
        yield from ([column] for column in reader)


def _groups(parts: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Windows of the parts, in groups of ``size`` keys."""
    held, room = [], size
    try:
        for part in parts:
            at = 0
            while at < part.length:
                held.append(part.window(at, room))
                at, room = at + held[-1].length, room - held[-1].length
                if not room:
                    yield held
                    held, room = [], size
    except Exception:
        yield from filter(None, [held])  # the keys that came before the failure still count
        raise
    yield from filter(None, [held])


def _lists(keys: Any) -> Iterator[list[Any]]:
    iterator = iter(keys)
    if not isinstance(keys, list | tuple | range):  # it may fill one buffer again and again
        iterator = (
            _SNAPSHOTS[type(key)](key) if type(key) in _SNAPSHOTS else key for key in iterator
        )
    while True:
        block: list[Any] = []
        try:
            block.extend(islice(iterator, PIECE_KEYS))
        except Exception:
            yield block
            raise
        if not block:
            return
        yield block
