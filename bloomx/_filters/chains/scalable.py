"""The scalable Bloom filter of Almeida et al."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self, cast

import numpy as np

from bloomx import _formulas
from bloomx._arguments import check_fraction, check_number
from bloomx._core import BitArray
from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import splitmix64
from bloomx._errors import FilterFullError, IncompatibleFiltersError, plural
from bloomx._files.format import Spec, field_to_float, float_to_field
from bloomx._files.geometry import Figure
from bloomx._files.structure import key_type_of
from bloomx._filters.cells import share_in_use
from bloomx._filters.chains import ChainFilter
from bloomx._filters.chains.kernel import MAX_LINKS, GrowingChain
from bloomx._filters.partitioned import check_slices, partitioned_geometry, sliced_bits
from bloomx._filters.sections import read_tally, section_bytes
from bloomx._keys.spelling import Rules
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._types import Section

_MAX_GROWTH = 64
_RATIO_FIELDS = 2  # growth and tightening; the stages follow
# At 1e-9 the smallest stage needs over 30 probes a key, and each misses the cache. Size hardly
# depends on their number near that optimum: this share of them costs about a sixth more memory.
_SHARE_OF_PROBES = 0.55
_LEAST_PROBES = 8


class _Stage(NamedTuple):
    capacity: int
    num_bits: int
    num_hashes: int


def _check_growth(growth: float) -> float:
    check_number("growth", growth)
    if growth < 1 or not growth <= _MAX_GROWTH:
        raise ValueError(f"growth must be from 1 to {_MAX_GROWTH}, not {growth!r}")
    return float(growth)


def _stages(fields: Sequence[int]) -> list[_Stage]:
    columns = (fields[_RATIO_FIELDS + i :: 3] for i in range(3))
    return [_Stage(*row) for row in zip(*columns, strict=True)]


def _stage_bits(spec: Spec, index: int, stage: _Stage, section: Section) -> BitArray:
    return sliced_bits(splitmix64(spec.seed, index), stage.num_bits, stage.num_hashes, section)


class ScalableBloomFilter(ChainFilter):
    """A Bloom filter that grows, for when the number of keys is unknown.

    Parameters
    ----------
    capacity : int
        That of the first stage. When a stage is full the next one opens; repeats take no room.
        A lookup asks every stage, so a good first guess makes it faster and smaller.
    error_rate, seed
        As for :class:`BloomFilter`. The ceiling holds for all stages together.
    growth, tightening : float
        Each stage has so many times the capacity, and the error rate, of the one before.

    Examples
    --------
    >>> f = bloomx.ScalableBloomFilter(100)
    >>> f.update(range(10_000))
    >>> f.num_stages, 9_999 in f, f.estimated_error_rate() < 0.01
    (7, True, True)
    """

    _KIND = Kind.ScalableBloomFilter
    # The policy that gives a stage its bits and hashes. Files hold those, so any can follow any.
    _stage_geometry = staticmethod(partitioned_geometry)

    growth = Figure(
        lambda fields: field_to_float(fields[0]),
        "A stage's capacity divided by that of the stage before.",
    )
    tightening = Figure(
        lambda fields: field_to_float(fields[1]),
        "A stage's error rate divided by that of the stage before.",
    )
    num_stages = Figure(lambda fields: len(_stages(fields)), "The number of stages so far.")
    num_bits = Figure(
        lambda fields: sum(stage.num_bits for stage in _stages(fields)),
        "The bits in all stages together.",
    )

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        *,
        seed: int = 0,
        growth: float = 2,
        tightening: float = 0.9,
        spelling: Rules = (),
    ) -> None:
        self._create(
            self._sized_spec(
                capacity, error_rate, seed, spelling, growth=growth, tightening=tightening
            )
        )

    @classmethod
    def _fields_for(
        cls, capacity: int, error_rate: float, growth: float = 2, tightening: float = 0.9
    ) -> tuple[int, ...]:
        growth, tightening = _check_growth(growth), check_fraction("tightening", tightening)
        first = cls._size_stage(0, capacity, error_rate, tightening)
        return (float_to_field(growth), float_to_field(tightening), *first)

    @classmethod
    def _size_stage(cls, index: int, capacity: int, error_rate: float, tightening: float) -> _Stage:
        share = error_rate * (1 - tightening) * tightening**index  # all shares sum to error_rate
        if not share:
            raise ValueError("its share of the error_rate is too small for a float")
        # A stage counts only the keys that set a new bit, which raises its rate r to about r/(1-r).
        return _Stage(capacity, *cls._stage_geometry(capacity, share / (1 + share)))

    @classmethod
    def _links(cls, spec: Spec) -> tuple[Sequence[int], int]:
        stages = _stages(spec.fields)
        if not 1 <= len(stages) <= MAX_LINKS:
            raise ValueError(f"the number of stages must be from 1 to {MAX_LINKS}")
        if spec.error_rate is None or spec.capacity != stages[0].capacity:
            raise ValueError("it needs an error rate, and the capacity of its first stage")
        _check_growth(field_to_float(spec.fields[0]))
        check_fraction("tightening", field_to_float(spec.fields[1]))
        for stage in stages:
            check_slices(stage.num_bits, stage.num_hashes)
            if not 1 <= stage.capacity <= stage.num_bits:  # or the next stage could be huge
                raise ValueError("a stage's capacity does not suit its size")
        return [stage.num_bits for stage in stages], stages[-1].capacity

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        stages = _stages(spec.fields)
        arrays = [_stage_bits(spec, i, stage, sections[1 + i]) for i, stage in enumerate(stages)]
        return GrowingChain(arrays, sections[0], stages[-1].capacity)

    def _make_room(self, kernel: Kernel, /) -> None:
        with self._writing():
            spec, (counter, *older) = self._spec, self._sections
            last = _Stage(*spec.fields[-3:])
            if read_tally(self._sections[0]) < last.capacity:  # another thread made room
                return
            try:
                stage = self._next_stage(len(older), last)
                bits = allocate(section_bytes(stage.num_bits))
            except ValueError as error:
                raise FilterFullError(
                    f"this ScalableBloomFilter cannot open stage {len(older) + 1}: {error}; "
                    "use a larger capacity, growth or tightening"
                ) from None
            counter, array = allocate(len(counter)), _stage_bits(spec, len(older), stage, bits)
            grown = cast(GrowingChain, self._kernel).grown(array, counter, stage.capacity)
            spec = spec._replace(fields=(*spec.fields, *stage))
            self._set_contents(spec, [counter, *older, bits], key_type_of(self), kernel=grown)

    def _next_stage(self, index: int, last: _Stage) -> _Stage:
        if index == MAX_LINKS:
            raise ValueError(f"the limit is {MAX_LINKS} stages")
        assert self.error_rate is not None
        capacity = math.ceil(last.capacity * self.growth)
        return self._size_stage(index, capacity, self.error_rate, self.tightening)

    def _clear_sections(self) -> None:
        self._create(self._spec._replace(fields=self._spec.fields[: _RATIO_FIELDS + 3]))

    def _estimate(self, quick: bool) -> tuple[float, float]:
        stages = _stages(self._spec.fields)
        inserts = [stage.capacity for stage in stages[:-1]] + [read_tally(self._sections[0])]
        count = rate = 0.0
        for stage, inserted, bits in zip(stages, inserts, self._sections[1:], strict=True):
            # The false positives of older stages never got here.
            count += inserted / (1 - rate) if rate < 1 else math.inf
            rate += (1 - rate) * share_in_use(bits, bits, stage.num_bits, quick) ** stage.num_hashes
        return count, rate

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        stages = plural(self.num_stages, "stage")
        return f"{self.nbytes:,} bytes, about {count:,.0f} keys in {stages}, error rate {rate:.2g}"


def merge_first_stages(ours: ScalableBloomFilter, theirs: ScalableBloomFilter) -> None:
    """Only while all their keys fit that stage, as a fuller one would break the error rate."""
    with ours._writing(theirs):
        too_many = IncompatibleFiltersError(
            f"together they hold more than their capacity of {ours.capacity:,}"
        )
        if max(ours.num_stages, theirs.num_stages) > 1:
            raise too_many
        if ours._spec != theirs._spec:
            raise IncompatibleFiltersError("their filters differ in size or seed")
        (stage,), (tally, bits) = _stages(ours._spec.fields), ours._sections
        both = bits | theirs._sections[1]
        empty = 1 - share_in_use(both, both, stage.num_bits, False)
        count = -stage.num_bits / stage.num_hashes * math.log(empty) if empty else math.inf
        count = min(count, read_tally(tally) + read_tally(theirs._sections[0]))
        if count > stage.capacity:
            raise too_many
        bits[:], tally.view(np.uint64)[0] = both, math.ceil(count)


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
    """Trades memory for speed. It is saved as an ordinary scalable filter."""

    @staticmethod
    def _stage_geometry(capacity: int, error_rate: float) -> tuple[int, int]:
        return fewer_probes(capacity, error_rate, _LEAST_PROBES, _SHARE_OF_PROBES)

    @classmethod
    def taking_over(cls, loaded: ScalableBloomFilter) -> Self:
        return cls._from_parts(loaded._spec, loaded._sections, key_type_of(loaded))
