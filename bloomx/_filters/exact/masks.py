"""Exact masks in one call."""

import threading
from collections.abc import Iterator
from typing import cast

import numpy as np

from bloomx._engine.driver import Driver
from bloomx._engine.kernel import Kernel, Op
from bloomx._errors import KeyTypeWarning, reindexing, warn
from bloomx._filters.exact import ExactSet
from bloomx._filters.exact.kernel import ExactKernel
from bloomx._filters.exact.planning import LONG_COLUMN, Survey, surveyed
from bloomx._keys.arrow_indirect import DictionaryColumn
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.key_type import KeyType, mismatch, seen
from bloomx._threads import run_together, thread_count
from bloomx._types import Keys, Mask

_LOPSIDED = 4  # with so many members for each key, a set of the keys is the cheaper one
_SHARD_KEYS = 60_000  # distinct ones; with fewer, a thread would mostly repeat another's hashing
_WINDOW_KEYS = 1_000_000
_HEADROOM = 1.4  # an estimate of distinct keys is low if some come more often than others
_ROOMY = range(300, LONG_COLUMN)  # members; spare room costs little, and saves a second bucket
_ADD, _UPDATE = int(Op.ADD), int(Op.UPDATE)  # converting the enum costs more than a key does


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
    if isinstance(members, ExactSet):
        return members.contains_many(keys, threads=threads)
    asked, listed = open_batch(keys), open_batch(members)
    if listed.length < LONG_COLUMN or not 0 <= _LOPSIDED * asked.length < listed.length:
        return _Keys.of(listed).contains_many(asked, threads=threads)
    columns = list(asked)
    found = _among(listed, _Keys.of(Reader(columns, asked.length), warns=False), threads)
    return found.contains_many(Reader(columns, asked.length, asked.shape), threads=threads)


def _among(reader: Reader, wanted: "_Keys", threads: int | None) -> "_Keys":
    """Its keys that are wanted, and a few that show its types."""
    found, done = _Keys.of(Reader([])), 0
    for column in reader:
        with reindexing(done.__add__):
            is_wanted = wanted.contains_many(cast(Keys, column), threads=threads)
        is_wanted[: 0 if done else 1000] = True
        found.update(DictionaryColumn(column, np.flatnonzero(is_wanted)))
        done += column.length
    return found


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
    reader, survey = surveyed(open_batch(keys))
    count = 1 if survey.span else survey.distinct // _SHARD_KEYS
    if count < 2 or (count := min(count, most or thread_count(None))) < 2:
        return _Keys(survey, reader.length, (0, 1)).firsts(reader)
    columns, is_new = list(reader), np.zeros(reader.length, np.bool_)
    lock, is_over = threading.Lock(), threading.Event()

    def mark_firsts(number: int) -> None:
        shard = _Keys(survey, reader.length, (number, count))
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


class _Keys(Driver):
    """A set for one call, which one thread fills. As a ``shard`` of several it cannot be asked."""

    _warns = False

    def __init__(self, survey: Survey, length: int, shard: tuple[int, int] | None = None) -> None:
        capacity = min(int(_HEADROOM * survey.distinct), length) if survey.distinct else 0
        if length in _ROOMY and not shard:
            capacity = 2 * length
        self._tables = tables = ExactKernel(0, capacity // shard[1] if shard else capacity)
        if shard:
            tables.only_add(*shard)
        if survey.span:
            tables.use_bits(survey.span)
        self._kernel, self._writable = tables, True

    @classmethod
    def of(cls, reader: Reader, warns: bool = True) -> "_Keys":
        reader, survey = surveyed(reader)
        made = cls(survey, reader.length)
        made.update(reader)
        made._warns = warns
        return made

    def update(self, keys: Keys | Column) -> None:
        self._run_batch(_UPDATE, keys, 1)

    def firsts(self, keys: Keys | Column) -> Mask:
        is_new: Mask = self._run_batch(_ADD, keys, 1)
        return is_new

    def _make_room(self, kernel: Kernel, /) -> None:
        self._tables.make_room()

    def _record_types(self, bits: int, shingling: int, /) -> KeyType:
        self._type_bits |= bits
        return seen(self._type_bits, 0)

    def _note_asked(self, bits: int, shingling: int, earlier: KeyType | None, /) -> None:
        if self._warns and (message := mismatch(seen(self._type_bits, 0), seen(bits, 0), True)):
            warn(message, KeyTypeWarning)
