from libc.stdint cimport uint64_t

from bloomx._core cimport ProbedKernel


cdef extern from "_engine/src/sync.h" nogil:
    uint64_t BX_LOAD(uint64_t* at)
    void BX_STORE(uint64_t* at, uint64_t value)


cdef class TimedKernel(ProbedKernel):
    cdef double ttl
    cdef unsigned grain  # a tick has 2^grain instants
    cdef uint64_t* latest  # the tick of the latest insert
    cdef uint64_t* shifts  # in instants, in any order; 0 is a vacancy
    cdef size_t shift_count
    cdef uint64_t lookup_tick
    # True if the insert under way must stop at once, so that its filter calls `follow`.
    cdef bint halted
    cdef uint64_t scatter_limit  # the slot_limit at other times, as scatter cannot stop
    # Without room for shifts: a value of `latest`, and the instant from which it was seen to stand.
    cdef uint64_t standing_tick, standing_since

    cdef int attach(self, times, double ttl, unsigned grain) except -1

    # The tick of the lookups under way.
    cdef inline uint64_t now(self) noexcept nogil:
        return max(BX_LOAD(&self.lookup_tick), BX_LOAD(self.latest))
