"""The two public bases of every filter."""

import math
import operator
from collections.abc import Callable, Sequence, Sized
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from bloomx._arguments import check_capacity, check_error_rate, check_seed
from bloomx._engine.driver import Driver
from bloomx._engine.locking import Hold
from bloomx._errors import CapacityWarning, IncompatibleFiltersError, KeyTypeWarning, warn
from bloomx._files.format import Spec
from bloomx._files.geometry import geometry_of, remembered
from bloomx._files.stored import Stored, key_type_of, set_key_type
from bloomx._filters.inserts import give_inserts
from bloomx._filters.overfill import check_overfill
from bloomx._filters.schemes import DEFAULT_SCHEME, scheme_named
from bloomx._filters.sections import check_unused_bits, section_bytes
from bloomx._keys.batches import open_batch
from bloomx._keys.key_type import KeyType, emptied, mismatch, seen, union
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules, Spelling
from bloomx._threads import thread_count
from bloomx._types import Keys, Mask, Section


@remembered
def _bits_in_use(kind: "type[Filter]", spec: Spec) -> Sequence[int]:
    return tuple(kind._section_bits(spec))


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


class Filter(Stored, Driver):
    """The base of every kind, for annotations and ``isinstance``. It answers "no" or "maybe".

    >>> isinstance(bloomx.BinaryFuseFilter.from_keys(["a"]), bloomx.Filter)
    True
    """

    # So many sections, from the first, end in a spare word, which lets a kernel load any field.
    _PACKED_SECTIONS: ClassVar[int] = 0

    def __init__(self, *args: Any, **options: Any) -> None:
        raise TypeError(f"{type(self).__name__} is only a base: make a kind, such as BloomFilter")

    @classmethod
    def _from_fields(
        cls, fields: tuple[int, ...], seed: int, spelling: Rules, scheme: str = DEFAULT_SCHEME
    ) -> Self:
        """An empty filter of exactly this geometry."""
        hashing, rules = scheme_named(scheme, cls._SCHEMES), Spelling.named(spelling)
        return cls._from_spec(Spec(cls._KIND, check_seed(seed), fields, None, None, hashing, rules))

    @classmethod
    def _sized_spec(cls, capacity: int, error_rate: float) -> Spec:
        """What is decided for so many keys, before anything is allocated."""
        raise NotImplementedError

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        """The bits in use in each section. A spec that is not valid raises ValueError, quickly."""
        raise NotImplementedError

    @classmethod
    @remembered
    def _section_sizes(cls, spec: Spec) -> Sequence[int]:
        numbered = enumerate(_bits_in_use(cls, spec))
        return tuple(section_bytes(bits) + 8 * (i < cls._PACKED_SECTIONS) for i, bits in numbered)

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        check_unused_bits(sections, _bits_in_use(cls, spec))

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
        """Make every key so far durable, if this is shared or was loaded with ``mmap_mode="r+"``.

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

    def _compatibility(self) -> dict[str, object]:
        """What two filters must share to be combined."""
        spec, geometry = self._spec, geometry_of(type(self), self._spec)
        hashing = {"kind": spec.kind.name, "scheme": spec.scheme.name, "seed": spec.seed}
        return {**hashing, "spelling": "+".join(spec.spelling.rules) or "none", **geometry}

    def _require_compatible(self, other: object) -> None:
        if not isinstance(other, Filter):
            raise TypeError(f"expected a {self._KIND.name}, not {type(other).__name__}")
        theirs = other._compatibility()
        for name, value in self._compatibility().items():
            if theirs[name] != value:
                raise IncompatibleFiltersError(
                    f"the filters differ in {name}: {value} and {theirs[name]}"
                )

    def _record_types(self, bits: int, shingling: int, /) -> KeyType:
        with Hold(write=self):
            earlier = key_type_of(self)
            set_key_type(self, union(earlier, seen(bits, shingling)))
        return earlier

    def _note_asked(self, bits: int, shingling: int, earlier: KeyType | None, /) -> None:
        if message := mismatch(earlier or key_type_of(self), seen(bits, shingling)):
            warn(message, KeyTypeWarning)

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        fill = f"about {count:,.0f} keys" if math.isfinite(count) else "saturated"
        if self.capacity and math.isfinite(count):
            fill += f" ({count / self.capacity:.0%} of capacity {self.capacity:,})"
        return f"{self.nbytes:,} bytes, {fill}, error rate {rate:.2g}"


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
