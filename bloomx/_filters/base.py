"""What every filter shares, and the mixins for removal, counting and merging."""

import math
import operator
from collections.abc import Callable, Sequence, Sized
from typing import Any, ClassVar, Self, cast

from bloomx._arguments import thread_count
from bloomx._engine.kernel import Op
from bloomx._errors import CapacityWarning, IncompatibleFiltersError, KeyTypeWarning, warn
from bloomx._files.stored import Stored
from bloomx._filters.inserts import Inserts, Lookups, specialize_add
from bloomx._keys.batches import open_batch
from bloomx._types import Counts, Keys, Mask

_NEVER = 2**62
TEXT_FAMILY, NUMBER_FAMILY = 1, 2


def family_names(families: int) -> list[str]:
    """The key families in a mask, in words."""
    names = {0: "text or bytes", 1: "numbers or times", 63: "rows of 63 or more parts"}
    return [names.get(bit, f"rows of {bit} parts") for bit in range(64) if families >> bit & 1]


def key_type_message(known: int, asked: int) -> str | None:
    """What to warn of, if a filter's key families and a batch's have none in common."""
    if not known or not asked or known & asked:
        return None
    return (
        f"the keys asked for are {' and '.join(family_names(asked))}, but this filter "
        f"was given only {' and '.join(family_names(known))}; "
        'convert them ("17" and 17 are different keys)'
    )


class Filter(Lookups, Stored):
    """A structure that answers "is this key present?" with "no" or "maybe"."""

    # The names of the spec's leading fields, for messages.
    _FIELDS: ClassVar[tuple[str, ...]] = ()

    def _estimate(self, quick: bool) -> tuple[float, float]:
        """The number of keys and the false-positive rate, from the contents.

        The lock is held. If ``quick``, a large filter may judge by a sample.
        """
        raise NotImplementedError

    @property
    def capacity(self) -> int | None:
        """The number of keys it was sized for, or None if it was given its geometry."""
        return self._spec.capacity

    @property
    def error_rate(self) -> float | None:
        """The ceiling on the false-positive rate at capacity, or None like :attr:`capacity`."""
        return self._spec.error_rate

    def estimated_count(self) -> float:
        """About how many keys it holds; infinite if it is too full to tell.

        Cuckoo, quotient and variable-increment filters count insertions less removals, so repeats
        count each time; the first two are exact. Every other kind counts distinct keys, even
        :class:`CountingBloomFilter` and :class:`CountMinSketch`.

        >>> round(bloomx.BloomFilter.from_keys(range(10_000)).estimated_count(), -3)
        10000.0
        """
        with self._reading():
            return self._estimate(quick=False)[0]

    def estimated_error_rate(self) -> float:
        """The chance that an absent key is reported present, as the filter stands.

        >>> round(bloomx.BloomFilter.from_keys(range(10_000), 0.01).estimated_error_rate(), 2)
        0.01
        """
        with self._reading():
            return self._estimate(quick=False)[1]

    def flush(self) -> None:
        """Make every key so far durable, if this was loaded with ``mmap_mode="r+"``.

        >>> bloomx.BloomFilter(100).save("seen.bloomx")
        >>> with bloomx.load("seen.bloomx", mmap_mode="r+") as f:
        ...     f.update(["a", "b"])
        ...     f.flush()
        """
        with self._reading():
            if self._writer:
                self._writer.flush()

    def __bool__(self) -> bool:
        with self._reading():
            return self._estimate(quick=True)[0] > 0 or self._estimate(quick=False)[0] > 0

    def _geometry(self) -> dict[str, object]:
        """What two filters of one kind must share to be combined."""
        spec = self._spec
        named = dict(zip(self._FIELDS, spec.fields, strict=False))
        return {"scheme": spec.scheme.name, "seed": spec.seed, **named}

    def _require_compatible(self, other: object) -> None:
        if not isinstance(other, Filter):
            raise TypeError(f"expected a {self._KIND.name}, not {type(other).__name__}")
        ours = {"kind": self._KIND.name, **self._geometry()}
        theirs = {"kind": other._KIND.name, **other._geometry()}
        for name, value in ours.items():
            if theirs[name] != value:
                raise IncompatibleFiltersError(
                    f"the filters differ in {name}: {value} and {theirs[name]}"
                )

    def _unknown_families(self, asked: int, /) -> None:
        if message := key_type_message(self._known_families(), asked):
            warn(message, KeyTypeWarning)

    def __repr__(self) -> str:
        name = type(self).__name__
        if not self._is_open:
            return f"<{name}, closed>"
        with self._reading():
            count, rate = self._estimate(quick=True)
        fill = f"about {count:,.0f} keys" if math.isfinite(count) else "saturated"
        if self.capacity and math.isfinite(count):
            fill += f" ({count / self.capacity:.0%} of capacity {self.capacity:,})"
        return f"<{name}, {self.nbytes:,} bytes, {fill}, error rate {rate:.2g}>"


class MutableFilter(Inserts, Filter):
    """A filter that takes keys after it is made."""

    # False for kinds that grow or expire keys instead of filling up.
    _CAN_OVERFILL: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        specialize_add(cls)

    @classmethod
    def from_keys(
        cls, keys: Keys, error_rate: float = 0.01, *, threads: int | None = None, **options: Any
    ) -> Self:
        """A filter sized for these keys and filled with them. Options go to the constructor.

        Keys of unknown number, such as a generator's, are held in memory to be counted.

        >>> f = bloomx.BloomFilter.from_keys(["a", "b"], error_rate=0.001, seed=7)
        >>> f.capacity, "a" in f
        (2, True)
        """
        if "capacity" in options:
            raise TypeError(
                "from_keys takes its capacity from the keys: to choose one, call "
                f"{cls.__name__}(capacity) and then update(keys)"
            )

        def make(capacity: int) -> Any:
            return cast(Any, cls)(capacity, error_rate, **options)

        if not isinstance(keys, Sized):  # they may come only once, so bad arguments must fail now
            make(1)
            thread_count(threads)
        return cls._holding(keys, make, threads)

    @classmethod
    def _holding(cls, keys: Keys, make: Callable[[int], Self], threads: int | None) -> Self:
        """The work of :meth:`from_keys`. ``make`` gives an empty filter of a capacity."""
        reader = open_batch(keys).counted()
        made = make(max(reader.length, 1))
        made.update(reader, threads=threads)
        return made

    def clear(self) -> None:
        """Forget every key.

        >>> f = bloomx.BloomFilter.from_keys(["a"])
        >>> f.clear()
        >>> bool(f)
        False
        """
        with self._writing():
            self._clear_sections()
            self._families = self._inserts_until_check = 0

    def _clear_sections(self) -> None:
        # One compiled loop, so that Ctrl-C cannot leave some sections empty and others not.
        list(map(operator.methodcaller("fill", 0), self._sections))

    def _mute_fill_check(self) -> None:
        self._inserts_until_check = _NEVER

    def _check_fill(self) -> None:
        advice = "use a larger capacity or a ScalableBloomFilter"
        if message := self._overfill_message(type(self).__name__, advice):
            warn(message, CapacityWarning)

    def _overfill_message(self, name: str, advice: str) -> str | None:
        """What to warn of, the first time that it is found overfull. Plans the next check."""
        capacity, ceiling = self.capacity, self.error_rate
        if capacity is None or ceiling is None or not self._CAN_OVERFILL:
            self._mute_fill_check()
            return None
        with self._reading():
            count, rate = self._estimate(quick=True)
            # The margin keeps a small filter's luck from counting as overfilling.
            most = capacity + 1.5 * math.sqrt(capacity)
            overfull = count > most and rate >= 2 * ceiling
            inserts = _NEVER if overfull else int(max(most - count, capacity / 128, 1))
            # No call between the test and the change, so no other thread runs in between.
            if self._inserts_until_check > 0:  # another thread has just checked
                return None
            self._inserts_until_check = inserts
        if not overfull:
            return None
        return (
            f"this {name} is filled beyond its capacity of {capacity:,} keys: its "
            f"false-positive rate is about {rate:.2g} instead of {ceiling:.2g}. No key is lost; "
            f"{advice}"
        )


class Removing(MutableFilter):
    """For kinds whose kernel does REMOVE."""

    def remove(self, key: object, /) -> bool:
        """Take out a key that was added, and return whether it was taken out.

        Removing a key that was never added can remove another key.

        >>> f = bloomx.CountingBloomFilter.from_keys(["a", "b"])
        >>> f.remove("a"), "a" in f
        (True, False)
        """
        return bool(self._run_key(Op.REMOVE, key))

    def remove_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        """:meth:`remove` for each key, in order.

        >>> bloomx.CountingBloomFilter.from_keys(["a", "b"]).remove_many(["a", "a"]).tolist()
        [True, False]
        """
        return cast(Mask, self._run_batch(Op.REMOVE, keys, threads))


class Counting(MutableFilter):
    """For kinds whose kernel does COUNT."""

    def count(self, key: object, /) -> int:
        """How often the key was added: never too low, unless its counters are saturated.

        >>> bloomx.CountingBloomFilter.from_keys(["a", "a", "b"]).count("a")
        2
        """
        return self._run_key(Op.COUNT, key)

    def count_many(self, keys: Keys, *, threads: int | None = None) -> Counts:
        """:meth:`count` for each key, as a ``uint64`` array.

        >>> bloomx.CountingBloomFilter.from_keys(["a", "a", "b"]).count_many(["a", "c"]).tolist()
        [2, 0]
        """
        return cast(Counts, self._run_batch(Op.COUNT, keys, threads))


class Merging(MutableFilter):
    """For kinds that merge."""

    def _merge_sections(self, other: Self) -> None:
        """Fold in a compatible filter, which may be ``self``. Both locks are held."""
        raise NotImplementedError

    def _check_merge(self, others: Sequence[Self]) -> None:
        """Raise if they would not all fit, before anything changes. The locks are held."""

    def merge(self, *others: Self) -> None:
        """Fold in filters of the same kind, scheme, seed and geometry.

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
                self._families |= other._known_families()
                self._merge_sections(other)
            if self._inserts_until_check < _NEVER // 2:
                self._inserts_until_check = 0
        self._check_fill()

    def _merged(self, other: object, in_place: bool) -> Self:
        if not isinstance(other, Filter):
            return cast(Self, NotImplemented)
        self._require_compatible(other)
        result = self if in_place else self.copy()
        result.merge(cast(Self, other))
        return result


class Uniting(Merging):
    """``|`` for kinds made of bits."""

    def __or__(self, other: Self) -> Self:
        return self._merged(other, in_place=False)

    def __ior__(self, other: Self) -> Self:
        return self._merged(other, in_place=True)


class Adding(Merging):
    """``+`` for kinds that count."""

    def __add__(self, other: Self) -> Self:
        return self._merged(other, in_place=False)

    def __iadd__(self, other: Self) -> Self:
        return self._merged(other, in_place=True)
