"""How RedisBloom sizes its stages, and how those numbers are kept as the fields of a spec."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bloomx._arguments import MAX_CAPACITY
from bloomx._files.format import Scheme, Spec, field_to_float, float_to_field
from bloomx._kinds import Kind
from bloomx._memory import round_up
from bloomx.interop._redis.kernel import MAX_STAGES

# As the server has them, a digit or two short of a double.
_LN2, _LN2_SQUARED = 0.693147180559945, 0.480453013918201
_STAGE_FIELDS = 4


class Stage(NamedTuple):
    capacity: int
    num_bits: int
    error_rate: float
    bits_per_key: float  # kept, because logarithms differ in their last bit between machines

    @classmethod
    def sized(cls, capacity: int, error_rate: float) -> "Stage":
        if not error_rate:
            raise ValueError("its share of the error_rate is too small for a float")
        bits_per_key = -math.log(error_rate) / _LN2_SQUARED
        num_bits = round_up(max(int(capacity * bits_per_key), 1), 64)
        return cls(capacity, num_bits, error_rate, bits_per_key)

    @property
    def num_hashes(self) -> int:
        return math.ceil(_LN2 * self.bits_per_key)

    def check(self) -> None:
        if not 0 < self.error_rate < 1 or not 1 <= self.capacity <= MAX_CAPACITY:
            raise ValueError("a stage's error rate or capacity is out of range")
        usual = self.sized(self.capacity, self.error_rate)
        if not math.isclose(self.bits_per_key, usual.bits_per_key):
            raise ValueError("a stage's bits for each key do not follow from its error rate")
        # Early servers rounded to whole bytes.
        if not self.num_bits or self.num_bits % 8 or abs(self.num_bits - usual.num_bits) > 64:
            raise ValueError("a stage's size does not follow from its capacity")


class Layout(NamedTuple):
    expansion: int
    nonscaling: bool
    stages: Sequence[Stage]

    @classmethod
    def of(cls, fields: Sequence[int]) -> "Layout":
        expansion, nonscaling, *rest = fields
        rows = zip(*(rest[i::_STAGE_FIELDS] for i in range(_STAGE_FIELDS)), strict=True)
        stages = [Stage(n, bits, field_to_float(a), field_to_float(b)) for n, bits, a, b in rows]
        return cls(expansion, bool(nonscaling), stages)

    def spec(self) -> Spec:
        fields, first = [self.expansion, int(self.nonscaling)], self.stages[0]
        for capacity, num_bits, *rates in self.stages:
            fields += capacity, num_bits, *map(float_to_field, rates)
        rate = first.error_rate * (1 if self.nonscaling else 2)
        return Spec(Kind.RedisFilter, 0, tuple(fields), first.capacity, rate, Scheme.redis)

    def check(self) -> None:
        if not 1 <= len(self.stages) <= (1 if self.nonscaling else MAX_STAGES):
            raise ValueError(f"it must have 1 to {MAX_STAGES:,} stages, or 1 if it does not scale")
        if not (0 if self.nonscaling else 1) <= self.expansion < 2**32:
            raise ValueError("its expansion is out of range")
        for stage in self.stages:
            stage.check()
        if not self.nonscaling and self.stages[0].error_rate >= 0.5:
            raise ValueError("its first stage has more than half of any error rate")

    def grown(self) -> "Layout":
        if len(self.stages) == MAX_STAGES:
            raise ValueError(f"the limit is {MAX_STAGES:,} stages")
        last = self.stages[-1]
        stage = Stage.sized(last.capacity * self.expansion, last.error_rate / 2)
        return self._replace(stages=[*self.stages, stage])
