"""A filter in front of a database or cache."""

import sys
from collections.abc import Callable, Iterable, Mapping, Set, Sized
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bloomx._arguments import check_int
from bloomx._engine.locking import Hold
from bloomx._errors import FilterFullError, at_index, index_of
from bloomx._filters.base import Filter
from bloomx._filters.mutable import MutableFilter
from bloomx._keys.builtin import builtin
from bloomx._keys.native import native
from bloomx._keys.pieces import Piece, mask_by_piece, pieces
from bloomx._types import Keys, Mask, Rows
from bloomx.apps._atomic import AtomicCount
from bloomx.apps._lock import Lock

Fetch: TypeAlias = Callable[[list[Any]], Mapping[Any, Any] | Iterable[tuple[Any, Any]]]
Insert: TypeAlias = Callable[[list[tuple[Any, Any]]], object]


class GuardStats(NamedTuple):
    """What became of the keys that a :class:`StoreGuard` was asked about.

    >>> bloomx.apps.GuardStats(skipped=90, found=9, false_positives=1).skipped
    90
    """

    skipped: int  # the filter said "no", so the store was spared
    found: int  # the store had the key
    false_positives: int  # the store was asked in vain


class StoreGuard:
    """Spares a store the questions whose answer is "no". Every "maybe" goes to the store.

    ``filter`` must hold every key of the store. ``fetch`` takes a list of distinct keys and
    returns those that the store has, as a mapping or as (key, value) pairs. ``insert`` takes a
    list of (key, value) pairs; without it the guard only looks up. Neither is given more than
    ``batch_size`` keys at once.

    >>> store = {"a": 1}
    >>> seen = bloomx.BloomFilter(1000)
    >>> seen.update(store)
    >>> def fetch(keys):
    ...     return {key: store[key] for key in keys if key in store}
    >>> guard = bloomx.apps.StoreGuard(seen, fetch, store.update)
    >>> guard.add("a", 2), guard.add("b", 3), guard.get("b"), "c" in guard
    (False, True, 3, False)
    >>> guard.stats
    GuardStats(skipped=2, found=2, false_positives=0)
    """

    def __init__(
        self, filter: Filter, fetch: Fetch, insert: Insert | None = None, *, batch_size: int = 500
    ) -> None:
        if not isinstance(filter, Filter):
            raise TypeError(f"filter must be a bloomx filter, not {type(filter).__name__}")
        if not callable(fetch) or not (insert is None or callable(insert)):
            raise TypeError("fetch and insert must be functions that take a list")
        self._filter, self._fetch, self._insert = filter, fetch, insert
        self._batch_size = check_int("batch_size", batch_size, 1, 2**31)
        self._skipped, self._found, self._false_positives = (AtomicCount() for _ in range(3))
        self._inserting = Lock()

    @property
    def stats(self) -> GuardStats:
        """Counts of keys so far, over lookups and inserts."""
        return GuardStats(self._skipped.value, self._found.value, self._false_positives.value)

    def __contains__(self, key: object, /) -> bool:
        if key in self._filter:
            return bool(self._ask_one(key))
        self._skipped.add(1)
        return False

    def get(self, key: object, /, default: Any = None) -> Any:
        """The store's value for the key, or ``default``.

        >>> guard = bloomx.apps.StoreGuard(bloomx.BloomFilter(10), lambda keys: {})
        >>> guard.get("a", 0)
        0
        """
        if key in self._filter:
            return next(iter(self._ask_one(key).values()), default)
        self._skipped.add(1)
        return default

    def contains_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        """Whether the store has each key. The answers are exact.

        >>> guard = bloomx.apps.StoreGuard(bloomx.BloomFilter.from_keys([1]), lambda _: {1: "a"})
        >>> guard.contains_many(np.arange(3)).tolist()
        [False, True, False]
        """
        return mask_by_piece(keys, lambda piece: self._stored(piece, threads))

    def get_many(self, keys: Keys, default: Any = None, *, threads: int | None = None) -> list[Any]:
        """:meth:`get` for each key, as a flat list.

        >>> guard = bloomx.apps.StoreGuard(bloomx.BloomFilter.from_keys([1]), lambda _: {1: "a"})
        >>> guard.get_many([0, 1])
        [None, 'a']
        """
        results: list[Any] = []
        for piece in pieces(keys):
            with piece.locating_errors():
                rows, values = self._look_up(piece, threads)
            results += [default] * len(piece)
            for row, value in zip((rows + piece.start).tolist(), values, strict=True):
                results[row] = value
        return results

    def add(self, key: object, value: Any = None, /) -> bool:
        """Insert the pair unless the store has the key, and return whether it was inserted.

        >>> rows = []
        >>> guard = bloomx.apps.StoreGuard(bloomx.BloomFilter(10), lambda _: rows, rows.extend)
        >>> guard.add("a", 1), guard.add("a", 2), rows
        (True, False, [('a', 1)])
        """
        write = self._writer()
        with Hold(write=self._inserting, calls_out=True):
            if key in self:
                return False
            write([(builtin(key), _storable(value))])
            return True

    def add_many(
        self, keys: Keys, values: Iterable[Any] | None = None, *, threads: int | None = None
    ) -> Mask:
        """:meth:`add` for each key and its value, in order.

        >>> guard = bloomx.apps.StoreGuard(bloomx.BloomFilter(10), lambda _: {}, print)
        >>> guard.add_many(["a", "b", "a"], [1, 2, 3]).tolist()
        [('a', 1), ('b', 2)]
        [True, True, False]
        """
        write = self._writer()
        if isinstance(values, str | bytes | Mapping | Set) or hasattr(values, "columns"):
            raise TypeError(
                f"values must list a value for each key, not be a {type(values).__name__}: "
                "pass a column, or a list of rows"
            )
        keys = native(keys)
        if isinstance(keys, np.ndarray) and keys.ndim != 1 and values is not None:
            raise ValueError("keys that come with values must be one-dimensional")
        if isinstance(keys, Sized) and isinstance(values, Sized) and len(keys) != len(values):
            raise ValueError(f"there are {len(keys):,} keys but {len(values):,} values")
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
            values = values.tolist()  # faster than one by one
        remaining = iter(() if values is None else values)

        def add_rows(piece: Piece, absent: Rows, given: list[Any]) -> Mask:
            first_rows: dict[Any, int] = {}
            for key, row in zip(piece.values(absent), absent.tolist(), strict=True):
                first_rows.setdefault(key, row)
            rows = list(first_rows.values())
            try:
                write([(key, _storable(given[row])) for key, row in first_rows.items()])
            except FilterFullError as error:
                at_index(error, rows[error.index])
                raise
            return _mask_of(rows, len(piece))

        def add_piece(piece: Piece) -> Mask:
            given = [None] * len(piece) if values is None else list(islice(remaining, len(piece)))
            if len(given) < len(piece):
                raise ValueError("there are more keys than values")
            with Hold(write=self._inserting, calls_out=True):
                try:
                    absent = np.flatnonzero(~self._stored(piece, threads))
                except (TypeError, ValueError) as error:
                    if good := index_of(error):  # the keys before a bad one go in
                        head = piece.head(good)
                        add_rows(head, np.flatnonzero(~self._stored(head, threads)), given)
                    raise
                return add_rows(piece, absent, given)

        added = mask_by_piece(keys, add_piece)
        if list(islice(remaining, 1)):
            raise ValueError("there are more values than keys")
        return added

    def _writer(self) -> Insert:
        known, insert = self._filter, self._insert
        if insert is None or not isinstance(known, MutableFilter):
            raise TypeError("to add keys, a guard needs an insert function and a mutable filter")

        def write(pairs: list[tuple[Any, Any]]) -> None:
            for at in range(0, len(pairs), self._batch_size):
                some = pairs[at : at + self._batch_size]
                # The filter goes first: a row that it does not know yet would be denied.
                try:
                    known.update([key for key, _ in some])
                except FilterFullError as error:
                    if error.index:
                        insert(some[: error.index])
                    at_index(error, at + error.index)
                    raise
                insert(some)

        return write

    def _ask(self, keys: list[Any]) -> dict[Any, Any]:
        answer = self._fetch(keys)
        try:
            stored = dict(answer)
        except (TypeError, ValueError) as error:
            raise TypeError(f"fetch must give a mapping or (key, value) pairs: {error}") from error
        # A store that hands keys back in another form would seem not to have them.
        if stray := stored.keys() - keys:
            raise ValueError(
                f"fetch returned the key {stray.pop()!r}, which is not among those it was given, "
                f"such as {keys[0]!r}: convert the store's keys back"
            )
        return stored

    def _ask_one(self, key: object) -> dict[Any, Any]:
        stored = self._ask([builtin(key)])
        if stored:
            self._found.add(1)
        else:
            self._false_positives.add(1)
        return stored

    def _look_up(self, piece: Piece, threads: int | None) -> tuple[Rows, list[Any]]:
        """The rows of the piece that the store has, and their values."""
        maybe = np.flatnonzero(self._filter.contains_many(piece.keys, threads=threads))
        asked = piece.values(maybe)
        distinct, stored = list(dict.fromkeys(asked)), {}
        for at in range(0, len(distinct), self._batch_size):
            stored.update(self._ask(distinct[at : at + self._batch_size]))
        rows = maybe[np.fromiter(map(stored.__contains__, asked), bool, len(asked))]
        self._skipped.add(len(piece) - len(maybe))
        self._found.add(len(rows))
        self._false_positives.add(len(maybe) - len(rows))
        return rows, [stored[key] for key in asked if key in stored]

    def _stored(self, piece: Piece, threads: int | None) -> Mask:
        return _mask_of(self._look_up(piece, threads)[0], len(piece))


def _storable(value: Any) -> Any:
    """sqlite3 would store a NumPy number as a blob."""
    if isinstance(value, np.generic):
        return value.item() if value.dtype.kind in "biuf" else value
    pyarrow = sys.modules.get("pyarrow")
    return value.as_py() if pyarrow and isinstance(value, pyarrow.Scalar) else value


def _mask_of(rows: Rows | list[int], length: int) -> Mask:
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask
