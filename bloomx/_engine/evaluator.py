"""Runs a kernel over keys for code that is no filter, such as to hash, place or sign them."""

from typing import cast

from bloomx._engine.driver import Driver
from bloomx._engine.kernel import HashKernel, Kernel, Op
from bloomx._engine.probes import Probes
from bloomx._keys.columns import Column
from bloomx._keys.key_type import KeyType, seen
from bloomx._types import Counts, Keys

_COUNT = int(Op.COUNT)  # fetching and converting the enum would cost more than one key does


class Evaluator(Driver):
    """Gives the number that a kernel answers to COUNT for each key."""

    _asked = _shingling = 0

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._has_other_types = kernel, True

    @property
    def key_type(self) -> KeyType:
        """Of the keys so far."""
        return seen(self._asked, self._shingling)

    def value(self, key: object) -> int:
        return self._run_key(_COUNT, key)

    def values(
        self, keys: Keys | Column, threads: int | None = None, out: Counts | None = None
    ) -> Counts:
        return cast(Counts, self._run_batch(_COUNT, keys, threads, out))

    def _note_asked(self, bits: int, shingling: int, earlier: None, /) -> None:
        self._asked, self._shingling = self._asked | bits, shingling or self._shingling


def hasher(seed: int = 0) -> Evaluator:
    """Gives h_0 of each key under a filter's seed."""
    return Evaluator(HashKernel(Probes(seed)))


def hash_keys(keys: Keys, seed: int = 0, *, threads: int | None = None) -> Counts:
    return hasher(seed).values(keys, threads)
