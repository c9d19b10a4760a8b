"""The binary fuse filter."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bloomx._arguments import check_error_rate, check_int, check_one_hash_rate, check_seed
from bloomx._engine.evaluator import hasher
from bloomx._engine.probes import Probes, splitmix64
from bloomx._files.format import Spec
from bloomx._files.geometry import field
from bloomx._filters.base import Filter
from bloomx._filters.fuse.kernel import FuseKernel, distinct_keys
from bloomx._keys.spelled import spelled
from bloomx._keys.spelling import Rules, Spelling
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._types import Keys, Section

_MAX_WIDTH = 32
_MAX_SEGMENT_BITS = 18
_ATTEMPTS_PER_SIZE = 4


def _segments(count: int) -> tuple[int, int]:
    """The length of a segment, and how many a key may start in, by Graf and Lemire's fit."""
    if count < 2:
        return 4, 1
    length = 1 << min(_MAX_SEGMENT_BITS, math.floor(math.log(count, 3.33) + 2.25))
    cells = round(count * max(1.125, 0.875 + 0.25 * math.log(1e6, count)))
    return length, max(1, -(-cells // length) - 2)


def _width(error_rate: float) -> int:
    width = 1 - math.frexp(error_rate)[1]  # the least with 2**-width <= error_rate
    if width > _MAX_WIDTH:
        raise ValueError(
            f"a BinaryFuseFilter cannot give an error_rate below {2**-_MAX_WIDTH:.3g}; "
            "BloomFilter can"
        )
    return width


def _cell_count(spec: Spec) -> int:
    segment_length, start_segments = spec.fields[:2]
    return (start_segments + 2) * segment_length


class BinaryFuseFilter(Filter):
    """A small filter with quick lookups, for a set that is known in advance and never changes.

    From a million keys on it takes 13% more than ``ceil(log2(1 / error_rate))`` bits a key, where
    a Bloom filter takes 44% more. Make one with :meth:`from_keys`.

    >>> f = bloomx.BinaryFuseFilter.from_keys(["a", "b"], error_rate=0.001)
    >>> f.contains_many(["a", "c"]).tolist()
    [True, False]
    """

    _KIND = Kind.BinaryFuseFilter
    _PACKED_SECTIONS = 1

    fingerprint_bits = field(
        2, "The bits in each cell. The false-positive rate is ``2**-fingerprint_bits``."
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        raise TypeError(
            "a BinaryFuseFilter needs all its keys at once: call BinaryFuseFilter.from_keys(keys)"
        )

    @classmethod
    def from_keys(
        cls,
        keys: Keys,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        threads: int | None = None,
        spelling: Rules = (),
    ) -> Self:
        """The filter of these keys, whatever their order and repeats.

        ``capacity`` is the number of distinct keys. Building takes about 27 bytes a key.

        Parameters
        ----------
        keys, threads
            As for :meth:`contains_many`.
        error_rate, seed, spelling
            As for :class:`BloomFilter`.

        Examples
        --------
        >>> bloomx.BinaryFuseFilter.from_keys(["a", "b", "a"]).capacity
        2
        """
        error_rate, seed = check_error_rate(error_rate), check_seed(seed)
        width = _width(error_rate)
        hashing, rules = hasher(seed), Spelling.named(spelling)
        hashes = hashing.values(spelled(keys, rules), threads).ravel()
        room = np.empty_like(hashes)
        for attempt in itertools.count():
            salt = splitmix64(seed, attempt + 1)
            salted = distinct_keys(hashes, salt, room)
            count = len(salted)
            check_one_hash_rate("BinaryFuseFilter", count, error_rate)
            # The fit is too tight at some sizes, so more attempts alone would not be enough.
            segment_length, start_segments = _segments(count)
            start_segments += attempt // _ATTEMPTS_PER_SIZE
            fields = segment_length, start_segments, width, salt, count
            spec = Spec(cls._KIND, seed, fields, max(count, 1), error_rate, spelling=rules)
            sections = [allocate(size) for size in cls._section_sizes(spec)]
            if cls._build_kernel(spec, sections).solve(salted):
                break
        return cls._from_parts(spec, sections, hashing.key_type)

    @classmethod
    def _sized_spec(cls, capacity: int, error_rate: float) -> Spec:
        check_one_hash_rate(cls.__name__, capacity, error_rate)
        fields = *_segments(capacity), _width(error_rate), 0, capacity
        return Spec(cls._KIND, 0, fields, capacity, error_rate)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        segment_length, start_segments, fingerprint_bits, _, count = spec.fields
        if segment_length.bit_count() != 1 or not 4 <= segment_length <= 1 << _MAX_SEGMENT_BITS:
            raise ValueError(f"{segment_length} is not a length that a segment can have")
        check_int("start_segments", start_segments, 1, 2**32)
        check_int("fingerprint_bits", fingerprint_bits, 1, _MAX_WIDTH)
        check_int("the number of keys", count, 0, _cell_count(spec))
        return [_cell_count(spec) * fingerprint_bits]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        if spec.fields[4] == 0 and sections[0].any():
            raise ValueError("a filter of no keys has cells that are not zero")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> FuseKernel:
        return FuseKernel(Probes(spec.seed), sections[0], *spec.fields)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        count = self._spec.fields[4]
        return float(count), 2.0**-self.fingerprint_bits if count else 0.0
