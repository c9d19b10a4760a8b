from collections.abc import Sequence

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._types import Section

class QuotientKernel(Kernel):
    def __init__(
        self, probes: Probes, sections: Sequence[Section], slots: int, width: int
    ) -> None: ...
    def is_sound(self) -> bool: ...
    def absorb(self, source: QuotientKernel) -> None: ...
