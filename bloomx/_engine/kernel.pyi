from enum import IntEnum

from bloomx._engine.probes import Probes

class Op(IntEnum):
    UPDATE = 0
    ADD = 1
    REMOVE = 2
    CONTAINS = 3
    COUNT = 4
    ADD_ABSENT = 5

class Kernel:
    def __init__(self, probes: Probes) -> None: ...

class HashKernel(Kernel): ...
