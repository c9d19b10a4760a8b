"""The filters that keep all eight bits of a key in one block."""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

from bloomx import _formulas
from bloomx._arguments import check_int
from bloomx._engine.kernel import Kernel
from bloomx._files.format import Spec
from bloomx._filters.blocked.kernel import BlockArray, block_rate
from bloomx._filters.cells import SAMPLE_BYTES
from bloomx._filters.folding import FoldingFilter
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section

BLOCK_WORDS = 8


class BlockFilter(FoldingFilter):
    """A key has one bit in each of the eight words of a block of ``_PICKED_BITS``."""

    _WRITES_THROUGH = _IS_SHAREABLE = True
    _MAX_BLOCKS: ClassVar[int]
    _MIN_ERROR_RATE: ClassVar[float]

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, spelling: Rules = ()
    ) -> None:
        self._create(self._sized_spec(capacity, error_rate, seed, spelling))

    @staticmethod
    def _size_for(capacity: int, error_rate: float) -> _formulas.Size:
        raise NotImplementedError

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float) -> tuple[int, ...]:
        name, most_bits = cls._KIND.name, cls._PICKED_BITS * cls._MAX_BLOCKS
        if error_rate < cls._MIN_ERROR_RATE:
            raise ValueError(
                f"a {name} cannot give an error_rate below {cls._MIN_ERROR_RATE}; BloomFilter can"
            )
        if (size := cls._size_for(capacity, error_rate)).num_bits > most_bits:
            raise ValueError(
                f"this passes a {name}'s limit of {most_bits / 2**33:.0f} GiB; use a BloomFilter"
            )
        return tuple(size)

    @classmethod
    def _checked_fields(cls, num_bits: object, num_hashes: object) -> tuple[int, int]:
        bits = check_int("num_bits", num_bits, cls._PICKED_BITS, cls._PICKED_BITS * cls._MAX_BLOCKS)
        if bits % cls._PICKED_BITS:
            raise ValueError(f"num_bits must be a multiple of {cls._PICKED_BITS}, not {bits}")
        return bits, check_int("num_hashes", num_hashes, BLOCK_WORDS, BLOCK_WORDS)

    @classmethod
    def from_size(
        cls, num_bits: int, num_hashes: int = BLOCK_WORDS, *, seed: int = 0, spelling: Rules = ()
    ) -> Self:
        """An empty filter of exactly ``num_bits``, in whole blocks. ``num_hashes`` is always 8.

        >>> bloomx.BlockedBloomFilter.from_size(4096).nbytes
        512
        """
        return cls._from_fields(cls._checked_fields(num_bits, num_hashes), seed, spelling)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        num_bits, num_hashes = spec.fields
        return [cls._checked_fields(num_bits, num_hashes)[0]]

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        bits = cls._PICKED_BITS
        return BlockArray(spec.seed, bits // 8, spec.fields[0] // bits, sections[0])

    def _count_at(self, fill: float) -> float:
        if fill in (0, 1):
            return math.inf if fill else 0.0
        return math.log1p(-fill) / math.log1p(-BLOCK_WORDS / self.num_bits)  # one bit in every word

    def _quick_count(self) -> float:
        return self._count_at(self._fill(True))

    def _estimate(self, quick: bool) -> tuple[float, float]:
        size = min(self.num_bits // 8, SAMPLE_BYTES) if quick else self.num_bits // 8
        rate = block_rate(self._sections[0][:size], self._PICKED_BITS // 8)
        return self._count_at(self._fill(quick)), rate


class SplitBlockBloomFilter(BlockFilter):
    """The fastest filter: all eight bits of a key lie in one block of 256 bits.

    It takes more memory than :class:`BloomFilter` (10% at a rate of 1%, 37% at 1e-4), and refuses
    sizes above 8 GiB and rates below 1e-6 (1.2e-5 for a billion keys).

    Parameters
    ----------
    capacity, error_rate, seed
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> f = bloomx.SplitBlockBloomFilter(1_000_000, error_rate=0.01)
    >>> f.update(np.arange(1_000_000))
    >>> bool(f.contains_many(np.arange(1_000_000)).all())
    True
    """

    _KIND = Kind.SplitBlockBloomFilter
    _PICKED_BITS = 256
    _MAX_BLOCKS = 2**28  # beyond, a 32-bit hash would fill them unevenly
    _MIN_ERROR_RATE = 1e-6

    @staticmethod
    def _size_for(capacity: int, error_rate: float) -> _formulas.Size:
        return _formulas.split_block_size(capacity, error_rate)

    def _rate_with(self, num_bits: int, count: float) -> float:
        return _formulas.split_block_error_rate(num_bits, BLOCK_WORDS, count)


class BlockedBloomFilter(BlockFilter):
    """A fast filter: all eight bits of a key lie in one 512-bit block, a single cache line.

    It takes a little more memory than :class:`BloomFilter` (5% at a rate of 1%, 23% at 1e-4), and
    refuses rates below 1e-6.

    Parameters
    ----------
    capacity, error_rate, seed
        As for :class:`BloomFilter`.

    Examples
    --------
    >>> f = bloomx.BlockedBloomFilter.from_keys(["ant", "bee"], error_rate=1e-6)
    >>> "ant" in f, "cow" in f
    (True, False)
    """

    _KIND = Kind.BlockedBloomFilter
    _PICKED_BITS = 512
    _MAX_BLOCKS = 2**32 - 1
    _MIN_ERROR_RATE = 1e-6  # where it takes 1.8 times a classic filter's memory already

    @staticmethod
    def _size_for(capacity: int, error_rate: float) -> _formulas.Size:
        return _formulas.blocked_size(capacity, error_rate)

    def _rate_with(self, num_bits: int, count: float) -> float:
        return _formulas.blocked_error_rate(num_bits, BLOCK_WORDS, count)
