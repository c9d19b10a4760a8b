"""What some kinds can do beyond adding: remove, count and merge."""

from collections.abc import Sequence
from typing import Self, cast

from bloomx._engine.kernel import Op
from bloomx._files.structure import add_key_type, key_type_of
from bloomx._filters.base import Filter
from bloomx._filters.mutable import MutableFilter, schedule_check
from bloomx._types import Counts, Keys, Mask

_REMOVE, _COUNT = int(Op.REMOVE), int(Op.COUNT)  # converting the enum costs more than a key does


class SupportsRemove(MutableFilter):
    """For kinds whose kernel does REMOVE."""

    def remove(self, key: object, /) -> bool:
        """Take out a key that was added, and return whether it was taken out.

        Removing a key that was never added can remove another key.

        >>> f = bloomx.CountingBloomFilter.from_keys(["a", "b"])
        >>> f.remove("a"), "a" in f
        (True, False)
        """
        return bool(self._run_key(_REMOVE, key))

    def remove_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        """:meth:`remove` for each key in order, with the answers as a bool array.

        Parameters
        ----------
        keys, threads
            As for :meth:`update`.

        Examples
        --------
        >>> bloomx.CountingBloomFilter.from_keys(["a", "b"]).remove_many(["a", "a"]).tolist()
        [True, False]
        """
        return cast(Mask, self._run_batch(Op.REMOVE, keys, threads))


class SupportsCount(MutableFilter):
    """For kinds whose kernel does COUNT."""

    def count(self, key: object, /) -> int:
        """How often the key was added: never too low, unless a counter has reached its maximum.

        >>> bloomx.CountingBloomFilter.from_keys(["a", "a", "b"]).count("a")
        2
        """
        return self._run_key(_COUNT, key)

    def count_many(self, keys: Keys, *, threads: int | None = None) -> Counts:
        """:meth:`count` for each key, as a ``uint64`` array.

        Parameters
        ----------
        keys, threads
            As for :meth:`contains_many`.

        Examples
        --------
        >>> bloomx.CountingBloomFilter.from_keys(["a", "a", "b"]).count_many(["a", "c"]).tolist()
        [2, 0]
        """
        return cast(Counts, self._run_batch(Op.COUNT, keys, threads))


class SupportsMerge(MutableFilter):
    """For kinds that merge. Each takes it by way of SupportsPlus or SupportsOr."""

    def _merge_sections(self, other: Self) -> None:
        """Fold in a compatible filter, which may be ``self``. Both locks are held."""
        raise NotImplementedError

    def _check_merge(self, others: Sequence[Self]) -> None:
        """Raise if they would not all fit, before anything changes. The locks are held."""

    def merge(self, *others: Self) -> None:
        """Fold in filters of the same kind and, unless they are exact, scheme, seed and geometry.

        >>> a, b = bloomx.BloomFilter(100), bloomx.BloomFilter(100)
        >>> b.update(["x"])
        >>> a.merge(b)
        >>> "x" in a
        True
        """
        for other in others:
            self._require_compatible(other)
        with self._writing(*others):
            for other in others:  # again, as another thread may have resized one
                self._require_compatible(other)
            self._check_merge(others)
            for other in others:
                add_key_type(self, key_type_of(other))
                self._merge_sections(other)
            schedule_check(self)
        self._check_fill()

    def _combined(self, method: str, other: object, in_place: bool) -> Self:
        if not isinstance(other, Filter):
            return cast(Self, NotImplemented)
        self._require_compatible(other)
        result = self if in_place else self.copy()
        getattr(result, method)(other)
        return result


class SupportsPlus(SupportsMerge):
    """``+`` for kinds that count."""

    def __add__(self, other: Self) -> Self:
        return self._combined("merge", other, in_place=False)

    def __iadd__(self, other: Self) -> Self:
        return self._combined("merge", other, in_place=True)


class SupportsOr(SupportsMerge):
    """``|`` for kinds that do not count."""

    def __or__(self, other: Self) -> Self:
        return self._combined("merge", other, in_place=False)

    def __ior__(self, other: Self) -> Self:
        return self._combined("merge", other, in_place=True)
