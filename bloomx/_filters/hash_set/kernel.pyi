from typing import final

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._files.format import Spec
from bloomx._types import Section

@final
class HashSetKernel(Kernel):
    def __init__(
        self, probes: Probes, slots: Section, tally: Section, buckets: int, limit: int
    ) -> None: ...
    def is_sound(self) -> bool: ...
    def take_over(self, owner: object, spec: Spec, sections: tuple[Section, ...]) -> None: ...
