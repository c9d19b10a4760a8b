"""The public base of every filter."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from bloomx._arguments import check_seed
from bloomx._engine.driver import Driver
from bloomx._engine.locking import Hold
from bloomx._errors import IncompatibleFiltersError, KeyTypeWarning, warn
from bloomx._files.format import Spec
from bloomx._files.geometry import geometry_of, remembered
from bloomx._files.stored import Stored
from bloomx._files.structure import key_type_of, set_key_type
from bloomx._filters.schemes import DEFAULT_SCHEME, scheme_named
from bloomx._filters.sections import check_unused_bits, section_bytes
from bloomx._keys.key_type import KeyType, mismatch, seen, union
from bloomx._keys.native import LazyBatch
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._types import Section


@remembered
def _bits_in_use(kind: "type[Filter]", spec: Spec) -> Sequence[int]:
    return tuple(kind._section_bits(spec))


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

    def _fitted(self, keys: LazyBatch, /) -> LazyBatch:
        return keys.fitted(key_type_of(self))

    def _record_types(self, bits: int, shingling: int, /) -> KeyType:
        with Hold(write=self):
            earlier = key_type_of(self)
            set_key_type(self, union(earlier, seen(bits, shingling)))
        return earlier

    def _note_asked(self, bits: int, shingling: int, earlier: KeyType | None, /) -> None:
        is_exact = Kind.ExactSet == self._KIND
        if message := mismatch(earlier or key_type_of(self), seen(bits, shingling), is_exact):
            warn(message, KeyTypeWarning)

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        fill = f"about {count:,.0f} keys" if math.isfinite(count) else "saturated"
        if self.capacity and math.isfinite(count):
            fill += f" ({count / self.capacity:.0%} of capacity {self.capacity:,})"
        return f"{self.nbytes:,} bytes, {fill}, error rate {rate:.2g}"
