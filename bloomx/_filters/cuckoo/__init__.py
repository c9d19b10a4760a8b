"""The cuckoo filter."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self, cast

from bloomx._arguments import check_int, check_one_hash_rate
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._errors import FilterFullError
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._filters.cuckoo.kernel import CuckooKernel
from bloomx._filters.mixins import SupportsCount, SupportsRemove
from bloomx._filters.sections import TALLY_BITS, read_tally
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import round_up
from bloomx._types import Keys, Section

_BUCKET_SLOTS = 4
_LOAD = 0.94
_WIDTHS = range(8, 33)  # shorter fingerprints offer too few other buckets to fill a large table
# What from_keys tries, in capacity for each insertion. Beyond it a counting filter is smaller.
_HEADROOMS = (1, 1.25, 2.5, 4)
_TOO_OFTEN = (
    "this key was repeated too often: its copies fill both its buckets, and a CuckooFilter holds "
    "one key at most 8 times. Drop the repeats, or use a CountingBloomFilter"
)


def _check_geometry(num_buckets: object, fingerprint_bits: object) -> tuple[int, int]:
    return (
        check_int("num_buckets", num_buckets, 1, 2**48),
        check_int("fingerprint_bits", fingerprint_bits, _WIDTHS[0], _WIDTHS[-1]),
    )


def _rate(count: int, num_buckets: int, fingerprint_bits: int) -> float:
    """The chance that one of ``count`` keys has an absent key's fingerprint and buckets."""
    alike = min(2 / num_buckets, 1) / ((1 << fingerprint_bits) - 1) + 2**-64
    return -math.expm1(count * math.log1p(-alike))


def _passes(keys: Keys) -> Iterator[Reader]:
    """Any number of readers of the keys. Those that come only once are held in memory."""
    reader = open_batch(keys)
    if reader.length >= 0 and reader is not keys:
        while True:
            yield reader
            reader = open_batch(keys)
    columns = list(reader)
    while True:
        yield Reader(columns, sum(column.length for column in columns))


class CuckooFilter(SupportsRemove, SupportsCount):
    """A table of short fingerprints: removal and fast lookups in about a Bloom filter's memory.

    It is a multiset: ``add`` always inserts, and a key that was added twice must be removed twice.
    It holds ``capacity`` distinct keys, but one key at most 8 times, and many repeated keys crowd
    it early: if each key comes twice, about 90% of ``capacity`` fits; if four times, half.
    A key that does not fit raises :class:`FilterFullError` and changes nothing.
    :meth:`from_keys` makes room for repeats, by up to four times the capacity.

    Parameters
    ----------
    capacity, error_rate, seed
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> f = bloomx.CuckooFilter(1000)
    >>> f.update(["a", "b"])
    >>> f.remove("a"), "a" in f, "b" in f
    (True, False, True)
    """

    _KIND = Kind.CuckooFilter
    _PACKED_SECTIONS = 1
    _COUNTS_REPEATS = True

    num_buckets = field(0, "The number of buckets, of four slots each.")
    fingerprint_bits = field(1, "The bits in each slot.")

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        check_one_hash_rate("CuckooFilter", capacity, error_rate)
        # Small tables fill unevenly, and need the spare slots.
        slots = (capacity + 2 * math.sqrt(capacity) + 32) / _LOAD
        num_buckets = round_up(math.ceil(slots / _BUCKET_SLOTS), 2)
        widths = [bits for bits in _WIDTHS if _rate(capacity, num_buckets, bits) <= error_rate]
        if not widths:
            raise ValueError(
                f"a CuckooFilter of {capacity:,} keys cannot give an error_rate below "
                f"{_rate(capacity, num_buckets, _WIDTHS[-1]):.2g}; CountingBloomFilter can"
            )
        return num_buckets, widths[0]

    @classmethod
    def from_size(
        cls, num_buckets: int, fingerprint_bits: int, *, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of any number of four-slot buckets, with fingerprints of 8 to 32 bits.

        >>> bloomx.CuckooFilter.from_size(10_007, 12).num_buckets
        10007
        """
        return cls._from_fields(_check_geometry(num_buckets, fingerprint_bits), seed, spelling)

    @classmethod
    def _size_and_fill(cls, keys: Keys, make: Callable[[int], Self], threads: int | None) -> Self:
        passes, refused_at = _passes(keys), None
        for headroom in _HEADROOMS:
            reader = next(passes)
            made = make(max(math.ceil(headroom * reader.length), 1))
            try:
                made.update(reader, threads=threads)
                break
            except FilterFullError as error:
                # Keys that share a fingerprint part in another table; a ninth copy fails again.
                is_ninth_copy = error.index == refused_at and error.args == (_TOO_OFTEN,)
                if is_ninth_copy or headroom == _HEADROOMS[-1]:
                    raise
                refused_at = error.index
            made.close()  # so that two tables are never held at once
        return made

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_buckets, fingerprint_bits = spec.fields
        _check_geometry(num_buckets, fingerprint_bits)
        return [_BUCKET_SLOTS * num_buckets * fingerprint_bits, TALLY_BITS]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        if cls._build_kernel(spec, sections).used_slots() != read_tally(sections[1]):
            raise ValueError("the number of keys is not the number of slots in use")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> CuckooKernel:
        return CuckooKernel(Probes(spec.seed), sections[0], sections[1], *spec.fields)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        count = read_tally(self._sections[1])
        return float(count), _rate(count, self.num_buckets, self.fingerprint_bits)

    def _check_fill(self) -> None:
        # Only the spare slots of a small table can double its rate. One key's repeats do not count.
        if self.capacity:
            early = 2 * self.capacity + 2 * _BUCKET_SLOTS - 1 - int(self.estimated_count())
            if early > 0:
                self._inserts_until_check = max(self._inserts_until_check, early)
                return
        super()._check_fill()

    def _make_room(self, kernel: Kernel, /) -> None:
        count, slots = int(self.estimated_count()), _BUCKET_SLOTS * self.num_buckets
        if cast(CuckooKernel, kernel).refused_a_repeat:
            raise FilterFullError(_TOO_OFTEN)
        if count < max(self.capacity or 0, slots // 2):
            raise FilterFullError(
                f"this CuckooFilter has no room for the key after {count:,} insertions into "
                f"{slots:,} slots: repeated keys crowd its buckets. Drop the repeats, or use a "
                "CountingBloomFilter"
            )
        raise FilterFullError(
            f"this CuckooFilter is full: {count:,} insertions take {count / slots:.0%} of its "
            "slots. Remove keys, or make one with a larger capacity"
        )
