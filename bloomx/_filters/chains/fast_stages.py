"""A scalable filter that trades memory for speed. It is saved as an ordinary one."""

import math
from typing import Self

from bloomx import _formulas
from bloomx._files.structure import key_type_of
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.partitioned import partitioned_geometry

# At 1e-9 the smallest stage needs over 30 probes a key, and each misses the cache. Size hardly
# depends on their number near that optimum: this share of them costs about a sixth more memory.
_SHARE_OF_PROBES = 0.55
_LEAST_PROBES = 8


def fewer_probes(capacity: int, error_rate: float, least: int, share: float) -> tuple[int, int]:
    """Bits and hashes with no higher a rate than the smallest geometry has."""
    num_bits, num_hashes = partitioned_geometry(capacity, error_rate)
    probes = max(math.ceil(share * num_hashes), least)
    rate = _formulas.partitioned_error_rate(num_bits, num_hashes, capacity)
    if probes >= num_hashes or not rate:
        return num_bits, num_hashes
    fill = rate ** (1 / probes)
    return probes * (math.floor(-1 / math.expm1(math.log1p(-fill) / capacity)) + 1), probes


class FastScalableFilter(ScalableBloomFilter):
    @staticmethod
    def _stage_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
        return fewer_probes(capacity, error_rate, _LEAST_PROBES, _SHARE_OF_PROBES)

    @classmethod
    def taking_over(cls, loaded: ScalableBloomFilter) -> Self:
        return cls._from_parts(loaded._spec, loaded._sections, key_type_of(loaded))
