"""A count that threads share without a lock.

Without a GIL, ``self.count += 1`` loses counts, and a fork can leave the owner's mutex locked.
"""

cimport cython
from libc.stdint cimport uint64_t


cdef extern from "_engine/src/sync.h" nogil:
    uint64_t BX_LOAD(uint64_t* at)
    uint64_t BX_ADD(uint64_t* at, uint64_t value)


@cython.final
cdef class AtomicCount:
    cdef uint64_t count

    def __init__(self, uint64_t start=0, /):
        self.count = start

    def __reduce__(self):
        return AtomicCount, (self.value,)

    @property
    def value(self):
        return BX_LOAD(&self.count)

    def add(self, uint64_t amount, /):
        BX_ADD(&self.count, amount)
