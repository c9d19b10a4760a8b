"""A growing set of whole 64-bit hashes."""

import math
from collections.abc import Sequence

from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import FilterFullError
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._filters.hash_set.kernel import HashSetKernel
from bloomx._filters.mutable import MutableFilter
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import MAX_BYTES, allocate
from bloomx._types import Section

_BUCKET_BYTES = 64
_MOST_BUCKETS = MAX_BYTES // _BUCKET_BYTES - 1  # the tally takes the last
_KEYS_PER_BUCKET = 7  # of its 8 slots: in a fuller table a key would touch many lines
_DOUBLES_UP_TO = (16 << 20) // _BUCKET_BYTES  # from there on it grows by a quarter


def _most_keys(error_rate: float) -> int:
    """An absent key matches each with a chance of 2^-64, and the hash 1 with twice that."""
    return max(math.floor(error_rate * 2**64) - 1, 0)


class HashSetFilter(MutableFilter):
    """A table of each key's whole 64-bit hash: for tiny error rates and unknown numbers of keys.

    With n keys its rate is n / 2**64. It grows by itself, and once it is large takes 9 to 12 bytes
    a key. A key touches a few adjacent cache lines, where a Bloom filter at 1e-9 touches thirty.

    Parameters
    ----------
    capacity : int
        The number of distinct keys to make room for at first.
    error_rate : float
        It changes neither size nor speed. The key that would take the rate beyond it raises
        :class:`FilterFullError`; at 1e-9 that comes after 18 billion keys.
    seed : int
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> f = bloomx.HashSetFilter(100, error_rate=1e-9)
    >>> int(f.add_many(np.arange(20_000) // 2).sum())
    10000
    >>> f.estimated_count(), f.estimated_error_rate() < 1e-15
    (10000.0, True)
    """

    _KIND = Kind.HashSetFilter
    _CAN_OVERFILL = False

    num_buckets = field(0, "The number of buckets so far. Each has room for eight hashes.")

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        if capacity > _most_keys(error_rate):
            raise ValueError(
                f"at a capacity of {capacity:,}, a HashSetFilter cannot give an error_rate below "
                f"{1.05 * (capacity + 1) / 2**64:.2g}; BloomFilter can"  # rounded up
            )
        buckets = -(-capacity // _KEYS_PER_BUCKET)
        if buckets > _MOST_BUCKETS:
            raise ValueError(f"{capacity:,} keys pass the limit of 1 TiB for one filter")
        return (buckets,)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        (buckets,) = spec.fields
        check_int("num_buckets", buckets, 1, _MOST_BUCKETS)
        if spec.capacity is None or spec.error_rate is None:
            raise ValueError("it needs a capacity and an error rate")
        (at_first,) = cls._fields_for(spec.capacity, spec.error_rate)
        if buckets < at_first:  # clear() goes back to that
            raise ValueError("it has too few buckets for its capacity")
        return [8 * _BUCKET_BYTES * buckets, TALLY_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        if not cls._build_kernel(spec, sections).is_sound():
            raise ValueError("its hashes are out of place, or disagree with their number")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> HashSetKernel:
        assert spec.error_rate is not None
        (buckets,), (slots, tally) = spec.fields, sections
        limit = min(buckets * _KEYS_PER_BUCKET, _most_keys(spec.error_rate))
        return HashSetKernel(Probes(spec.seed), slots, tally, buckets, limit)

    def _make_room(self, kernel: Kernel, /) -> None:
        with self._writing():
            if self._kernel is not kernel:  # another thread made room
                return
            assert self.error_rate is not None
            held, buckets = read_tally(self._sections[1]), self.num_buckets
            if held >= _most_keys(self.error_rate) or buckets == _MOST_BUCKETS:
                raise FilterFullError(
                    f"this HashSetFilter is full with {held:,} keys: more would pass its "
                    "error_rate or 1 TiB. A ScalableBloomFilter can give lower rates"
                )
            buckets += buckets if buckets < _DOUBLES_UP_TO else buckets // 4
            spec = self._spec._replace(fields=(min(buckets, _MOST_BUCKETS),))
            sections = tuple(map(allocate, self._section_sizes(spec)))
            self._build_kernel(spec, sections).take_over(self, spec, sections)

    def _clear_sections(self) -> None:
        assert self.capacity is not None and self.error_rate is not None
        self._create(self._spec._replace(fields=self._fields_for(self.capacity, self.error_rate)))

    def _estimate(self, quick: bool) -> tuple[float, float]:
        held = read_tally(self._sections[1])
        return float(held), held / 2**64

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        return f"{self.nbytes:,} bytes, {count:,.0f} keys, error rate {rate:.2g}"
