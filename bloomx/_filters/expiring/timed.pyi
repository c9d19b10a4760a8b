from bloomx._core import ProbedKernel

INSTANT_LIMIT: int
TIMES_BITS: int

class TimedKernel(ProbedKernel):
    def tick_for(self, reading: float | None, /) -> int: ...
    def follow(self, reading: float, /) -> None: ...
