"""The class of RedisBloom's filter."""

import math
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np

from bloomx._arguments import check_capacity, check_error_rate, check_int
from bloomx._engine.kernel import Kernel
from bloomx._errors import FilterFullError
from bloomx._files.format import Scheme, Spec
from bloomx._files.geometry import Figure, field
from bloomx._filters.cell_sums import count_cells
from bloomx._filters.cells import share_in_use
from bloomx._filters.mutable import MutableFilter
from bloomx._filters.sections import TALLY_BITS, section_bytes
from bloomx._keys.key_type import UNKNOWN_KEYS
from bloomx._kinds import Kind
from bloomx._memory import allocate
from bloomx._types import Keys, Mask, Section
from bloomx.interop._redis.kernel import StagesKernel
from bloomx.interop._redis.keys import as_sent, batch_as_sent
from bloomx.interop._redis.layout import Layout, Stage

_T = TypeVar("_T")

_HIGHEST_RATE = 0.25
_MAX_EXPANSION = 32768


def _counts(tallies: Section) -> list[int]:
    counts: list[int] = tallies.view("<u8").tolist()
    return counts


class RedisFilter(MutableFilter):
    """The filter of Redis's ``BF.RESERVE``, bit for bit, for :func:`upload_redis`.

    Keys are what redis-py would send: ``17`` and ``"17"`` are one key, and ``17.0`` is another.

    Parameters
    ----------
    capacity : int
        That of the first stage. When a stage is full the next one opens.
    error_rate : float
        The server's aim, and no ceiling. As there, one above 0.25 becomes 0.25.
    expansion : int
        Each stage has so many times the capacity of the one before. 0 allows no further stage.
    nonscaling : bool
        The server's ``NONSCALING``, which works as ``expansion=0`` does.

    Examples
    --------
    >>> f = bloomx.interop.RedisFilter(100, 0.01)
    >>> f.update(np.arange(1000))
    >>> "17" in f, f.num_stages
    (True, 4)
    """

    # Section 0 has each stage's number of keys. The stages follow, oldest first.
    _KIND = Kind.RedisFilter
    _SCHEMES = (Scheme.redis,)
    _CAN_OVERFILL = False

    expansion = field(0, "A stage's capacity divided by that of the stage before.")
    nonscaling = Figure(lambda fields: bool(fields[1]), "Whether it refuses keys when it is full.")
    num_stages = Figure(lambda fields: len(Layout.of(fields).stages), "The stages so far.")
    num_bits = Figure(
        lambda fields: sum(stage.num_bits for stage in Layout.of(fields).stages),
        "The bits in all stages together.",
    )

    def __init__(
        self,
        capacity: int,
        error_rate: float = 0.01,
        expansion: int = 2,
        *,
        nonscaling: bool = False,
    ) -> None:
        capacity, rate = check_capacity(capacity), min(check_error_rate(error_rate), _HIGHEST_RATE)
        expansion = check_int("expansion", expansion, 0, _MAX_EXPANSION)
        nonscaling = bool(nonscaling) or not expansion
        first = Stage.sized(capacity, rate if nonscaling else rate / 2)
        self._create(Layout(expansion, nonscaling, [first]).spec())

    def _create(self, spec: Spec) -> None:
        # Text and numbers match here, so no lookup is of the wrong type.
        self._set_contents(spec, tuple(map(allocate, self._section_sizes(spec))), UNKNOWN_KEYS)

    @classmethod
    def _section_bits(cls, spec: Spec) -> Sequence[int]:
        (layout := Layout.of(spec.fields)).check()
        if layout.spec() != spec:
            raise ValueError("its seed, capacity or error rate is not that of its stages")
        return [TALLY_BITS * len(layout.stages), *(stage.num_bits for stage in layout.stages)]

    @classmethod
    def _check_sections(cls, spec: Spec, sections: Sequence[Section]) -> None:
        super()._check_sections(spec, sections)
        stages, (tallies, *arrays) = Layout.of(spec.fields).stages, sections
        for stage, count, bits in zip(stages, _counts(tallies), arrays, strict=True):
            # A key is counted only if it sets a bit.
            if not count <= count_cells(bits, bits, 1) <= count * stage.num_hashes:
                raise ValueError(f"a stage's bits cannot be those of its {count:,} keys")

    @classmethod
    def _build_kernel(cls, spec: Spec, sections: Sequence[Section]) -> Kernel:
        stages, (tallies, *arrays) = Layout.of(spec.fields).stages, sections
        described = [
            (bits, s.num_bits, s.num_hashes) for bits, s in zip(arrays, stages, strict=True)
        ]
        return StagesKernel(described, tallies[-8:], stages[-1].capacity)

    @classmethod
    def _assembled(
        cls, layout: Layout, counts: Sequence[int], fill: Callable[[Sequence[Section]], None]
    ) -> Self:
        """The filter whose stages ``fill`` writes. ValueError if no server could have made it."""
        spec = layout.spec()
        sections = [allocate(size) for size in cls._section_sizes(spec)]
        sections[0].view("<u8")[:] = counts
        fill(sections[1:])
        cls._check_sections(spec, sections)
        return cls._from_parts(spec, sections, UNKNOWN_KEYS)

    def _contents(self) -> tuple[Layout, list[int], Sequence[Section]]:
        """With each stage's number of keys, and its bits. The caller holds the lock."""
        return Layout.of(self._spec.fields), _counts(self._sections[0]), self._sections[1:]

    def _described(self, describe: Callable[[Layout, list[int], Sequence[Section]], _T]) -> _T:
        with self._reading():
            return describe(*self._contents())

    def _make_room(self, kernel: Kernel, /) -> None:
        with self._writing():
            layout, counts, arrays = self._contents()
            if counts[-1] < layout.stages[-1].capacity:  # another thread made room
                return
            if layout.nonscaling:
                raise FilterFullError(
                    f"this RedisFilter does not scale, and has its {counts[-1]:,} keys: "
                    "use a larger capacity, or an expansion"
                )
            try:
                layout = layout.grown()
                bits = allocate(section_bytes(layout.stages[-1].num_bits))
            except ValueError as error:
                raise FilterFullError(
                    f"this RedisFilter cannot open stage {len(counts) + 1}: {error}; "
                    "use a larger capacity"
                ) from None
            tallies = np.array([*counts, 0], "<u8").view(np.uint8)
            self._set_contents(layout.spec(), [tallies, *arrays, bits], UNKNOWN_KEYS)

    def _estimate(self, quick: bool) -> tuple[float, float]:
        layout, counts, arrays = self._contents()
        total = rate = 0.0
        for stage, count, bits in zip(layout.stages, counts, arrays, strict=True):
            total += count / (1 - rate) if rate < 1 else math.inf
            rate += (1 - rate) * share_in_use(bits, bits, stage.num_bits, quick) ** stage.num_hashes
        return total, rate

    def _summary(self) -> str:
        count, rate = self._estimate(quick=True)
        stages = f"{self.num_stages} stage{'s' * (self.num_stages > 1)}"
        return f"{self.nbytes:,} bytes, about {count:,.0f} keys in {stages}, error rate {rate:.2g}"

    @classmethod
    def _size_and_fill(cls, keys: Keys, make: Callable[[int], Self], threads: int | None) -> Self:
        return super()._size_and_fill(batch_as_sent(keys), make, threads)

    # These have the docstrings of the base.

    def clear(self) -> None:
        with self._writing():
            layout = self._contents()[0]
            self._create(layout._replace(stages=layout.stages[:1]).spec())

    def __contains__(self, key: object, /) -> bool:
        return super().__contains__(as_sent(key))

    def add(self, key: object, /) -> bool:
        return super().add(as_sent(key))

    def update(self, keys: Keys, *, threads: int | None = None) -> None:
        super().update(batch_as_sent(keys), threads=threads)

    def add_many(self, keys: Keys, *, threads: int | None = None) -> Mask:
        return super().add_many(batch_as_sent(keys), threads=threads)

    def contains_many(
        self, keys: Keys, *, out: Mask | None = None, threads: int | None = None
    ) -> Mask:
        return super().contains_many(batch_as_sent(keys), out=out, threads=threads)
