from typing import final

from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._filters.expiring.kernel import StampArray
from bloomx._filters.expiring.timed import TimedKernel
from bloomx._types import Section

CENSUS_BITS: int
GRAIN: int

@final
class TimedSet(TimedKernel):
    def __init__(
        self,
        probes: Probes,
        sections: tuple[Section, ...],
        buckets: int,
        limit: int,
        ttl: float,
        cells: StampArray | None,
    ) -> None: ...
    @property
    def cells(self) -> StampArray | None: ...
    @property
    def is_full(self) -> bool: ...
    def is_stale(self) -> bool: ...
    def needs_cells(self) -> bool: ...
    def count_live(self, tick: int, /) -> int: ...
    def is_sound(self) -> bool: ...
    def take_over(self, owner: object, spec: Spec, sections: tuple[Section, ...]) -> None: ...
