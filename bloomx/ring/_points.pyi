import numpy as np
from numpy.typing import NDArray

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes

class PointKernel(Kernel):
    def __init__(self, probes: Probes, points: NDArray[np.uint64]) -> None: ...

def distinct_followers(owners: NDArray[np.int32], count: int) -> NDArray[np.int32]: ...
