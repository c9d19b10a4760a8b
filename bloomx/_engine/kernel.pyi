from enum import IntEnum

from typing_extensions import disjoint_base

from bloomx._engine.probes import Probes

class Op(IntEnum):
    UPDATE = 0
    ADD = 1
    REMOVE = 2
    CONTAINS = 3
    COUNT = 4

@disjoint_base
class Kernel:
    def __init__(self, probes: Probes) -> None: ...

class HashKernel(Kernel): ...
