"""A Bloom filter that forgets: a window over the latest adds."""

import itertools
from collections.abc import Sequence

from bloomx import sizing
from bloomx._arguments import check_capacity, check_error_rate, check_int, check_seed
from bloomx._core import BitArray
from bloomx._engine.probes import Probes
from bloomx._files.format import Kind, Spec
from bloomx._filters.cells import check_geometry, classic_geometry
from bloomx._filters.chains import StagedFilter, share_set
from bloomx._filters.chains.kernel import MAX_STAGES, RotatingStages
from bloomx._types import Section

# Beyond what any rate needs. It keeps a file from making every add copy a huge filter.
_MAX_BITS_PER_ADD = 4096


def _check_generations(generations: object) -> int:
    return check_int("generations", generations, 2, MAX_STAGES)


class RotatingBloomFilter(StagedFilter):
    """A Bloom filter of fixed size for an endless stream: it forgets the oldest keys.

    It always remembers the last ``capacity`` adds, repeats included. An add refreshes a key; a
    lookup does not. The newest of its ``generations`` takes ``capacity / (generations - 1)``
    adds, and then the oldest is dropped. More generations forget more promptly, but a lookup
    asks them all. ``error_rate`` is a ceiling for all of them together.

    >>> f = bloomx.RotatingBloomFilter(1000, 1e-6)
    >>> f.update(range(5500))
    >>> bool(f.contains_many(range(4500, 5500)).all()), 0 in f
    (True, False)
    """

    _KIND = Kind.RotatingBloomFilter

    def __init__(
        self, capacity: int, error_rate: float = 0.01, *, seed: int = 0, generations: int = 2
    ) -> None:
        capacity, error_rate = check_capacity(capacity), check_error_rate(error_rate)
        generations = _check_generations(generations)
        adds = -(-capacity // (generations - 1))
        fields = (*classic_geometry(adds, error_rate / generations), generations, adds)
        self._create(Spec(self._KIND, check_seed(seed), fields, capacity, error_rate))

    @property
    def generations(self) -> int:
        """The number of generations."""
        return self._spec.fields[2]

    @property
    def num_bits(self) -> int:
        """The bits in all generations together."""
        return self._spec.fields[0] * self.generations

    @property
    def num_hashes(self) -> int:
        """The number of bits that each add sets."""
        return self._spec.fields[1]

    def rotate(self) -> None:
        """Drop the oldest generation now and start a new one, to expire keys by your own clock.

        A key survives ``generations - 1`` rotations after its last add. A full generation still
        rotates by itself, so let ``capacity`` cover the most adds that the time span can bring.

        >>> f = bloomx.RotatingBloomFilter.from_keys(["a"])
        >>> f.rotate(); "a" in f
        True
        >>> f.rotate(); "a" in f
        False
        """
        with self._writing():
            self._build_kernel(self._spec, self._sections).rotate()

    @classmethod
    def _layout(cls, spec: Spec) -> tuple[Sequence[int], int]:
        num_bits, num_hashes, generations, adds = spec.fields
        check_geometry(num_bits, num_hashes)
        if num_bits > _MAX_BITS_PER_ADD * check_capacity(adds):
            raise ValueError("the generations are too large for the adds that they take")
        return [num_bits] * _check_generations(generations), adds

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> RotatingStages:
        num_bits, num_hashes, _, adds = spec.fields
        probes = Probes(spec.seed, num_hashes, num_bits)
        return RotatingStages([BitArray(probes, bits) for bits in sections[1:]], sections[0], adds)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        num_bits, num_hashes, _, _ = self._spec.fields

        def count_at(fill: float) -> float:
            return sizing.estimated_count(num_bits, num_hashes, round(fill * num_bits))

        # Each generation adds only what the one before it lacks, as keys often recur.
        generations = self._sections[1:]
        fills = [share_set(bits, bits, num_bits, quick) for bits in generations]
        count, rate = count_at(fills[0]), fills[0] ** num_hashes
        for (older, newer), pair in zip(
            itertools.pairwise(fills), itertools.pairwise(generations), strict=True
        ):
            either = share_set(*pair, num_bits, quick)
            count += count_at(newer) if either == 1 else count_at(either) - count_at(older)
            rate += newer**num_hashes - max(older + newer - either, 0.0) ** num_hashes
        return count, min(rate, 1.0)
