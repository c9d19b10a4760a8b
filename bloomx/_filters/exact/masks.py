"""Exact masks in one call."""

import threading
import warnings
from collections.abc import Iterator

import numpy as np

from bloomx._engine.driver import Driver
from bloomx._engine.kernel import Kernel, Op
from bloomx._errors import KeyTypeWarning, reindexing
from bloomx._filters.exact import ExactSet
from bloomx._filters.exact.kernel import ExactKernel
from bloomx._filters.exact.planning import LONG_COLUMN, with_estimate
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._threads import run_together, thread_count
from bloomx._types import Keys, Mask

_LOPSIDED = 4  # with so many members for each key, a set of the keys is the cheaper one
_SHARD_KEYS = 60_000  # distinct ones; with fewer, a thread would mostly repeat another's hashing
_WINDOW_KEYS = 1_000_000


def isin(keys: Keys, members: Keys, *, threads: int | None = None) -> Mask:
    """For each key, whether it is among the members, as a bool array. The answers are exact.

    Keys are equal as in an :class:`ExactSet`, so a missing key is found if a member is missing.

    Parameters
    ----------
    keys : array, column, table or iterable
        Each row of a table is one key. An N-d array gives a result of its shape.
    members : array, column, table, iterable or ExactSet
        To ask the same members again and again, make an :class:`ExactSet` of them once.
    threads : int, optional
        The most threads to use. By default, one for each usable CPU.

    Examples
    --------
    >>> bloomx.isin(np.array([1, 5, 7]), [7, 1.0]).tolist()
    [True, False, True]
    """
    if not isinstance(members, ExactSet):
        keys, listed = open_batch(keys), open_batch(members)
        if listed.length >= LONG_COLUMN and 0 <= _LOPSIDED * keys.length < listed.length:
            shape, length, columns = keys.shape, keys.length, list(keys)
            asked = ExactSet.from_keys(Reader(columns, length))
            keys, listed = Reader(columns, length, shape), Reader(_among(listed, asked, threads))
        members = ExactSet.from_keys(listed)
    return members.contains_many(keys, threads=threads)


def _among(reader: Reader, wanted: ExactSet, threads: int | None) -> Iterator[Column]:
    """Its keys that are wanted, and its first, so that a set of them knows what types were given."""
    done = 0
    for column in reader:
        with reindexing(done.__add__), warnings.catch_warnings(action="ignore", category=KeyTypeWarning):
            is_wanted = wanted.contains_many(column, threads=threads)
        is_wanted[:1] |= not done
        yield DictionaryColumn(column, np.flatnonzero(is_wanted))
        done += column.length


def is_first(keys: Keys, *, threads: int | None = None) -> Mask:
    """For each key, whether no equal key comes before it, as a bool array. The answers are exact.

    Keys are equal as in an :class:`ExactSet`, so all missing keys but the first are repeats.

    Parameters
    ----------
    keys, threads
        As for :func:`isin`. The result does not depend on ``threads``.

    Examples
    --------
    >>> bloomx.is_first(["a", "b", "a", None, None]).tolist()
    [True, True, False, True, False]
    """
    most = None if threads is None else thread_count(threads)
    reader, distinct = with_estimate(open_batch(keys))
    count = min(most or thread_count(None), distinct // _SHARD_KEYS) if distinct else 1
    if count < 2:
        return _Shard(distinct, 0, 1).firsts(reader)
    columns, is_new = list(reader), np.zeros(reader.length, np.bool_)
    lock, is_over = threading.Lock(), threading.Event()

    def mark_firsts(number: int) -> None:
        shard = _Shard(distinct // count, number, count)
        for start, window in _windows(columns):
            if is_over.is_set():
                return
            with reindexing(start.__add__):
                own = shard.firsts(window)
            with lock:
                is_new[start : start + window.length] |= own

    run_together(mark_firsts, count, is_over)
    return is_new.reshape(reader.shape or -1)


def _windows(columns: list[Column]) -> Iterator[tuple[int, Column]]:
    done = 0
    for column in columns:
        for start in range(0, column.length, _WINDOW_KEYS):
            yield done + start, column.window(start, _WINDOW_KEYS)
        done += column.length


class _Shard(Driver):
    """The keys so far whose hashes lie in one share. Only one thread uses it."""

    def __init__(self, capacity: int, number: int, count: int) -> None:
        self._kernel = self._tables = ExactKernel.for_shard(capacity, number, count)
        self._writable = True

    def firsts(self, keys: Keys) -> Mask:
        is_new: Mask = self._run_batch(Op.ADD, keys, 1)
        return is_new

    def _make_room(self, kernel: Kernel, /) -> None:
        self._tables.make_room()
