from libc.stdint cimport uint32_t

from bloomx._primitives cimport BX_HAS_GIL


cdef extern from "_engine/src/sync.h" nogil:
    ctypedef struct bx_lock:
        pass

    bint bx_lock_is_free(const bx_lock* lock, bint write)


cdef struct Turn:
    uint32_t ticket
    bint write
    bint is_slice
    bint needed  # False if this thread holds the lock already


cdef class Lockable:
    cdef bx_lock lock

    # Work goes: await_chance, and then unless may_skip_lock: queue, release the GIL, enter, work,
    # leave. Nothing between queue and enter may raise.
    cdef int await_chance(self, bint write) except -1
    cdef int queue(self, Turn* turn, bint write, bint is_slice) except -1
    cdef void enter(self, const Turn* turn) noexcept nogil
    cdef void leave(self, const Turn* turn) noexcept nogil


cdef inline bint may_skip_lock(Lockable lockable, bint write) noexcept:
    # True if the caller may work without the lock for as long as it keeps the GIL.
    return BX_HAS_GIL and bx_lock_is_free(&lockable.lock, write)
