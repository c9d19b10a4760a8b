"""The base of the filters that take keys, and their watch on overfilling.

A look takes a sample of the cells, so the driver counts down to the first insert that could have
overfilled the filter. Once found overfull, or muted, a filter is not looked at again.
"""

import math
import operator
from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from bloomx._arguments import check_capacity, check_error_rate, check_seed
from bloomx._errors import CapacityWarning, warn
from bloomx._files.format import Spec
from bloomx._files.geometry import remembered
from bloomx._files.structure import is_shared, key_type_of, set_key_type
from bloomx._filters.base import Filter
from bloomx._filters.inserts import give_inserts
from bloomx._filters.schemes import DEFAULT_SCHEME, scheme_named
from bloomx._keys.batches import open_batch
from bloomx._keys.key_type import emptied
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules, Spelling
from bloomx._threads import thread_count
from bloomx._types import Keys, Mask

_NEVER = 2**62


def _work_out_spec(
    kind: "type[MutableFilter]",
    capacity: int,
    error_rate: float,
    seed: int,
    spelling: Rules,
    **options: Any,
) -> Spec:
    capacity, error_rate = check_capacity(capacity), check_error_rate(error_rate)
    scheme = scheme_named(options.pop("scheme", DEFAULT_SCHEME), kind._SCHEMES)
    fields = kind._fields_for(capacity, error_rate, **options)
    return Spec(
        kind._KIND, check_seed(seed), fields, capacity, error_rate, scheme, Spelling.named(spelling)
    )


_remembered_spec = remembered(_work_out_spec)


class MutableFilter(Filter):
    """The base of the kinds that take keys after they are made: all but ribbon and fuse filters.

    >>> isinstance(bloomx.BloomFilter(100), bloomx.MutableFilter)
    True
    """

    _CAN_OVERFILL: ClassVar[bool] = True  # not if it grows or expires keys instead
    _COUNTS_REPEATS: ClassVar[bool] = False  # whether a repeated key uses up capacity each time

    if TYPE_CHECKING:  # compiled, in inserts.pyx

        def add(self, key: object, /) -> bool: ...
        def update(self, keys: Keys, *, threads: int | None = None) -> None: ...
        def add_many(self, keys: Keys, *, threads: int | None = None) -> Mask: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        give_inserts(cls)

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        """The geometry that meets these. It takes the kind's own options too, with defaults."""
        raise NotImplementedError

    @classmethod
    def _sized_spec(
        cls, capacity: int, error_rate: float, seed: int = 0, spelling: Rules = (), **options: Any
    ) -> Spec:
        try:
            return _remembered_spec(cls, capacity, error_rate, seed, spelling, **options)
        except (TypeError, ValueError):  # perhaps only that an argument cannot be hashed
            pass
        return _work_out_spec(cls, capacity, error_rate, seed, spelling, **options)

    @classmethod
    def from_keys(
        cls, keys: Keys, error_rate: float = 0.01, *, threads: int | None = None, **options: Any
    ) -> Self:
        """A filter sized for these keys and filled with them.

        Parameters
        ----------
        keys : array, column, table or iterable
            Keys of unknown number, such as a generator's, are held in memory to be counted.
        error_rate, **options
            For the constructor.
        threads : int, optional
            As for :meth:`update`.

        Examples
        --------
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
        spelling = Spelling.named(options.get("spelling", ())) if options else 0
        return cls._size_and_fill(spelled(keys, spelling), make, threads)

    @classmethod
    def _size_and_fill(cls, keys: Keys, make: Callable[[int], Self], threads: int | None) -> Self:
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
            key_type = key_type_of(self)
            self._clear_sections()
            set_key_type(self, emptied(key_type))
            self._inserts_until_check = 0

    def _clear_sections(self) -> None:
        # One compiled loop, so that Ctrl-C cannot leave some sections empty and others not.
        list(map(operator.methodcaller("fill", 0), self._sections))

    def _quick_count(self) -> float:
        return self._estimate(quick=True)[0]

    def _check_fill(self) -> None:
        advice = "use a larger capacity or a ScalableBloomFilter"
        if message := check_overfill(self, type(self).__name__, advice):
            warn(message, CapacityWarning)

    def _describe_overfill(self, rate: float, advice: str) -> str:
        return (
            f"is filled beyond its capacity of {self.capacity:,} keys: its false-positive rate is "
            f"about {rate:.2g} instead of {self.error_rate:.2g}. No key is lost; {advice}"
        )


give_inserts(MutableFilter)


def can_overfill(filter: MutableFilter) -> bool:
    """Not if it grows or rotates instead."""
    return filter._CAN_OVERFILL


def mute_overfill(filter: MutableFilter) -> None:
    filter._inserts_until_check = _NEVER


def schedule_check(filter: MutableFilter, *, unmute: bool = False) -> None:
    """Make the next check a real look, as keys have come without being counted."""
    if unmute or filter._inserts_until_check < _NEVER // 2:
        filter._inserts_until_check = 0


def plan_next_check(filter: MutableFilter, room: float = 0) -> bool:
    """After ``room`` inserts, but not too soon. False if another thread has just planned it."""
    return filter._wind_up(int(max(room, (filter.capacity or 0) / 128, 1)))


def check_overfill(
    filter: MutableFilter, name: str, advice: str, planned: int | None = None
) -> str | None:
    """What to warn of, the first time that it is found overfull. Plans the next check.

    ``planned`` is the number of keys that it has room for, if that is not its capacity.
    """
    capacity, ceiling = planned or filter.capacity, filter.error_rate
    if capacity is None or ceiling is None or not can_overfill(filter):
        mute_overfill(filter)
        return None
    with filter._reading():
        count = filter._quick_count()
        # The margin keeps a small filter's luck from counting as overfilling.
        most = capacity + 1.5 * math.sqrt(capacity)
        rate = filter._estimate(quick=True)[1] if count > most else 0.0
        overfull = rate >= 2 * ceiling
        # Other processes add to a shared filter too, which no count here shows.
        room = 0 if is_shared(filter) else most - count
        if not plan_next_check(filter, _NEVER if overfull else room):
            return None
    return f"this {name} {filter._describe_overfill(rate, advice)}" if overfull else None
