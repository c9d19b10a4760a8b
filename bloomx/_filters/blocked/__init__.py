"""The blocked Bloom filter."""

import math
from collections.abc import Sequence
from typing import Self

from bloomx import _formulas
from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._files.format import Spec
from bloomx._filters.blocked.kernel import BlockArray, block_rate
from bloomx._filters.cells import SAMPLE_BYTES, BitFilter
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section

BLOCK_BITS = 512
BLOCK_WORDS = 8
MAX_BLOCKS = 2**32 - 1
MIN_ERROR_RATE = 1e-6  # where it takes 1.8 times a classic filter's memory already


def _check_geometry(num_bits: object, num_hashes: object) -> tuple[int, int]:
    bits = check_int("num_bits", num_bits, BLOCK_BITS, BLOCK_BITS * MAX_BLOCKS)
    if bits % BLOCK_BITS:
        raise ValueError(f"num_bits must be a multiple of {BLOCK_BITS}, not {bits}")
    return bits, check_int("num_hashes", num_hashes, BLOCK_WORDS, BLOCK_WORDS)


class BlockedBloomFilter(BitFilter):
    """The fastest filter: all eight bits of a key lie in one 512-bit block, a single cache line.

    It takes a little more memory than :class:`BloomFilter` (5% at a rate of 1%, 23% at 1e-4), and
    refuses rates below 1e-6.

    Parameters
    ----------
    capacity, error_rate, seed
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> f = bloomx.BlockedBloomFilter(1_000_000, error_rate=0.01)
    >>> f.update(np.arange(1_000_000))
    >>> bool(f.contains_many(np.arange(1_000_000)).all())
    True
    """

    _KIND = Kind.BlockedBloomFilter
    _WRITES_THROUGH = _IS_SHAREABLE = True

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        if error_rate < MIN_ERROR_RATE:
            raise ValueError(
                f"a BlockedBloomFilter cannot give an error_rate below {MIN_ERROR_RATE}; "
                "BloomFilter can"
            )
        num_bits, num_hashes = _formulas.blocked_size(capacity, error_rate)
        if num_bits > BLOCK_BITS * MAX_BLOCKS:
            raise ValueError(
                "this passes a BlockedBloomFilter's limit of 256 GiB; use a BloomFilter"
            )
        return num_bits, num_hashes

    @classmethod
    def from_size(
        cls, num_bits: int, num_hashes: int = BLOCK_WORDS, *, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of exactly ``num_bits``, a multiple of 512. ``num_hashes`` is always 8.

        >>> bloomx.BlockedBloomFilter.from_size(4096).nbytes
        512
        """
        return cls._from_fields(_check_geometry(num_bits, num_hashes), seed, spelling)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes = spec.fields
        return [_check_geometry(num_bits, num_hashes)[0]]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        return BlockArray(spec.seed, spec.fields[0] // BLOCK_BITS, sections[0])

    def _count_at(self, fill: float) -> float:
        if fill in (0, 1):
            return math.inf if fill else 0.0
        return math.log1p(-fill) / math.log1p(-BLOCK_WORDS / self.num_bits)  # one bit in every word

    def _estimate(self, quick: bool) -> tuple[float, float]:
        rate = block_rate(self._sections[0][: SAMPLE_BYTES if quick else None])
        return self._count_at(self._fill(quick)), rate
