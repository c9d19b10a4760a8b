from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes
from bloomx._types import Counts, Section

def distinct_keys(hashes: Counts, salt: int, room: Counts) -> Counts: ...

class FuseKernel(Kernel):
    def __init__(
        self,
        probes: Probes,
        section: Section,
        segment_length: int,
        start_segments: int,
        width: int,
        salt: int,
        key_count: int,
    ) -> None: ...
    def solve(self, keys: Counts) -> bool: ...
