"""A Bloom filter that forgets: a window over the latest adds."""

import itertools
from collections.abc import Sequence

from bloomx import _formulas
from bloomx._arguments import check_capacity, check_int
from bloomx._core import BitArray
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._files.geometry import Figure, field
from bloomx._filters.cells import check_geometry, classic_geometry, share_in_use
from bloomx._filters.chains import ChainFilter
from bloomx._filters.chains.kernel import MAX_LINKS, RotatingChain
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._types import Section

# Beyond what any rate needs. It keeps a file from making every add copy a huge filter.
_MAX_BITS_PER_ADD = 4096


def _check_generations(generations: object) -> int:
    return check_int("generations", generations, 2, MAX_LINKS)


class RotatingBloomFilter(ChainFilter):
    """A Bloom filter of fixed size for an endless stream: it forgets the oldest keys.

    It counts adds. To keep keys for a span of time, use an :class:`ExpiringBloomFilter`.

    Parameters
    ----------
    capacity : int
        The last so many adds are always remembered, repeats included. An add refreshes a key; a
        lookup does not.
    error_rate, seed
        As for :class:`BloomFilter`. The ceiling holds for all generations together.
    generations : int
        The newest takes ``capacity / (generations - 1)`` adds, and then the oldest is dropped.
        More generations forget more promptly, but a lookup asks them all.

    Examples
    --------
    >>> f = bloomx.RotatingBloomFilter(1000, 1e-6)
    >>> f.update(range(5500))
    >>> bool(f.contains_many(range(4500, 5500)).all()), 0 in f
    (True, False)
    """

    _KIND = Kind.RotatingBloomFilter
    _COUNTS_REPEATS = True

    generations = field(2, "The number of generations.")
    num_bits = Figure(lambda fields: fields[0] * fields[2], "The bits in all generations together.")
    num_hashes = field(1, "The number of bits that each add sets.")

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        generations: int = 2,
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(capacity, error_rate, seed, spelling, generations=generations)
        )

    @classmethod
    def _fields_for(cls, capacity: int, error_rate: float, generations: int = 2) -> tuple[int, ...]:
        generations = _check_generations(generations)
        adds = -(-capacity // (generations - 1))
        return (*classic_geometry(adds, error_rate / generations), generations, adds)

    def rotate(self) -> None:
        """Drop the oldest generation now and start a new one, as at the end of a job.

        A key survives ``generations - 1`` rotations after its last add, but a full generation
        rotates by itself. So to expire keys by the clock, use an :class:`ExpiringBloomFilter`.

        >>> f = bloomx.RotatingBloomFilter.from_keys(["a"])
        >>> f.rotate(); "a" in f
        True
        >>> f.rotate(); "a" in f
        False
        """
        with self._writing():
            self._build_kernel(self._spec, self._sections).rotate()

    @classmethod
    def _links(cls, spec: Spec) -> tuple[Sequence[int], int]:
        num_bits, num_hashes, generations, adds = spec.fields
        check_geometry(num_bits, num_hashes)
        if num_bits > _MAX_BITS_PER_ADD * check_capacity(adds):
            raise ValueError("the generations are too large for the adds that they take")
        return [num_bits] * _check_generations(generations), adds

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> RotatingChain:
        num_bits, num_hashes, _, adds = spec.fields
        probes = Probes(spec.seed, num_hashes, num_bits)
        return RotatingChain([BitArray(probes, bits) for bits in sections[1:]], sections[0], adds)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        num_bits, num_hashes, _, _ = self._spec.fields

        def count_at(fill: float) -> float:
            return _formulas.estimated_count(num_bits, num_hashes, round(fill * num_bits))

        # Each generation adds only what the one before it lacks, as keys often recur.
        generations = self._sections[1:]
        fills = [share_in_use(bits, bits, num_bits, quick) for bits in generations]
        count, rate = count_at(fills[0]), fills[0] ** num_hashes
        for (older, newer), pair in zip(
            itertools.pairwise(fills), itertools.pairwise(generations), strict=True
        ):
            either = share_in_use(*pair, num_bits, quick)
            count += count_at(newer) if either == 1 else count_at(either) - count_at(older)
            rate += newer**num_hashes - max(older + newer - either, 0.0) ** num_hashes
        return count, min(rate, 1.0)
