"""The growing filter that dedup remembers its rows in."""

import math

from bloomx import sizing
from bloomx._files.format import Spec
from bloomx._filters.chains.scalable import ScalableBloomFilter, _Stage

# At 1e-9 the smallest stage needs over 30 probes a key, and each misses the cache. Size hardly
# depends on their number near that optimum: this share of them costs about a sixth more memory.
_SHARE_OF_PROBES = 0.55
_LEAST_PROBES = 8
# The first stage usually takes all keys, so it gets more of the error rate than by default.
_TIGHTENING = 0.7


class SeenKeys(ScalableBloomFilter):
    """A scalable filter that trades memory for speed. It is saved as an ordinary one."""

    @classmethod
    def empty(cls, capacity: int, error_rate: float) -> "SeenKeys":
        return cls(capacity, error_rate, tightening=_TIGHTENING)

    @classmethod
    def taking_over(cls, loaded: ScalableBloomFilter) -> "SeenKeys":
        return cls._from_parts(loaded._spec, loaded._sections, loaded._families)

    def _create(self, spec: Spec) -> None:
        *ratios, capacity, num_bits, num_hashes = spec.fields
        first = _with_fewer_probes(_Stage(capacity, num_bits, num_hashes))
        super()._create(spec._replace(fields=(*ratios, *first)))

    def _next_stage(self, index: int, last: _Stage) -> _Stage:
        return _with_fewer_probes(super()._next_stage(index, last))


def _with_fewer_probes(stage: _Stage) -> _Stage:
    """A stage of the same capacity and no higher error rate."""
    probes = max(math.ceil(_SHARE_OF_PROBES * stage.num_hashes), _LEAST_PROBES)
    rate = sizing.partitioned_error_rate(stage.num_bits, stage.num_hashes, stage.capacity)
    if probes >= stage.num_hashes or not rate:
        return stage
    fill = rate ** (1 / probes)
    slice_bits = math.floor(-1 / math.expm1(math.log1p(-fill) / stage.capacity)) + 1
    return _Stage(stage.capacity, probes * slice_bits, probes)
