"""One batch against thousands of filters. stripes.h and size_classes.py have the design."""

import numpy as np
from numpy.typing import NDArray

from bloomx._engine.evaluator import hasher
from bloomx._errors import KeyTypeWarning, warn
from bloomx._files.structure import add_key_type, key_type_of
from bloomx._filters.index.base import SetIndex
from bloomx._filters.index.view import View
from bloomx._keys.key_type import KeyType, mismatch
from bloomx._keys.mappings import index_keys
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._threads import thread_count
from bloomx._types import Keys


class FilterIndex(SetIndex):
    """Many named sets of keys, of any sizes, which tells the sets that may hold a batch.

    Parameters
    ----------
    error_rate : float
        The ceiling for each pair of an absent key and a set. A batch of n keys names a set that
        holds none of them with a chance of up to n times this, so keep it far below 1 / n.
    seed, spelling
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> index = bloomx.FilterIndex()
    >>> index.add("monday", [1, 2, 3])
    >>> index.add("tuesday", range(3, 1000))
    >>> index.candidates([2, -5])
    ['monday']
    """

    _KIND = Kind.FilterIndex

    def __init__(self, error_rate: float = 1e-6, *, seed: int = 0, spelling: Rules = ()) -> None:
        self._start(error_rate, seed, spelling, {})

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the sets, in the order in which they were added."""
        return self._view().names

    def add(self, name: str, keys: Keys, *, threads: int | None = None) -> None:
        """Add a set under a new name. If the call fails, nothing is added.

        The keys are read once, and may repeat. A set cannot grow later: remove it and add it anew.

        >>> index = bloomx.FilterIndex()
        >>> index.add("pets", ["cat", "dog"])
        >>> index.names
        ('pets',)
        """
        with self._writing():  # the keys may come only once, so refuse before them
            self._require_new(name)
        new = self._new_set(index_keys(keys), threads)
        with self._writing():
            self._require_new(name)
            add_key_type(self, new.key_type)
            self._size_classes.put(str.__str__(name), new.column)

    def remove(self, name: str) -> None:
        """Take a set out. An unknown name is a KeyError.

        >>> index = bloomx.FilterIndex()
        >>> index.add("pets", ["cat", "dog"])
        >>> index.remove("pets")
        >>> len(index)
        0
        """
        with self._writing():
            self._size_classes.remove(name)

    def candidates(self, keys: Keys, threads: int | None = None) -> list[str]:
        """The names of the sets that may hold any of the keys, in the order of :attr:`names`.

        A batch that is too large for the error rate to rule out much gives a CapacityWarning.

        >>> index = bloomx.FilterIndex()
        >>> index.add("even", [0, 2, 4])
        >>> index.add("odd", [1, 3, 5])
        >>> index.candidates(np.array([3, 7]))
        ['odd']
        """
        view, hashing = self._view(), hasher(self._seed)
        keys = self._as_stored(index_keys(keys))
        names = self._candidates(view, lambda sorter: sorter.gather(keys, hashing), threads)
        self._note_types(hashing.key_type)
        return names

    def matches(
        self, keys: Keys, threads: int | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Two arrays with an item for each key that may be in a set, sorted by key and then set.

        The first has positions in the flattened batch, and the second positions in :attr:`names`.

        >>> index = bloomx.FilterIndex()
        >>> index.add("even", [0, 2, 4])
        >>> index.add("small", [0, 1])
        >>> keys, sets = index.matches([7, 0, 1])
        >>> keys.tolist(), sets.tolist()
        ([1, 1, 2], [0, 1, 1])
        """
        view, hashing = self._view(), hasher(self._seed)
        hashes = hashing.values(self._as_stored(index_keys(keys)), threads).ravel()
        self._note_types(hashing.key_type)
        return view.matches(hashes, thread_count(threads))

    def _view(self) -> View:
        with self._reading():
            return self._size_classes.view()

    def _require_new(self, name: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a set's name must be a str, not {type(name).__name__}")
        if name in self._size_classes:
            raise ValueError(f"the index has a set named {name!r} already: remove that first")

    def _note_types(self, asked: KeyType) -> None:
        if message := mismatch(key_type_of(self), asked):
            warn(message, KeyTypeWarning)

    def _summary(self) -> str:
        return f"{len(self):,} sets, {self.nbytes:,} bytes, error rate {self.error_rate:.2g}"
