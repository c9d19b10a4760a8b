import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from bloomx._engine.kernel import Kernel
from bloomx._engine.probes import Probes

@disjoint_base
class PointKernel(Kernel):
    def __init__(self, probes: Probes, points: NDArray[np.uint64]) -> None: ...

def distinct_followers(owners: NDArray[np.int32], count: int) -> NDArray[np.int32]: ...
