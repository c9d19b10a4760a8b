cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

from bloomx._primitives cimport BX_HAS_GIL


cdef extern from "_engine/src/sync.h" nogil:
    ctypedef struct bx_lock:
        pass

    bint bx_lock_is_free(const bx_lock* lock, bint write)


cdef extern from "_engine/src/file_lock.h" nogil:
    ctypedef struct bx_file_lock:
        int descriptor


cdef struct Turn:
    uint32_t ticket
    bint write
    bint is_slice
    bint needed  # False if this thread holds the lock already


cdef class FileLock


cdef class Lockable:
    cdef bx_lock lock
    cdef FileLock file_lock  # or None. It is set once, before another thread knows this object

    # Work goes: await_chance, and then unless may_skip_lock: queue, release the GIL, enter, work,
    # leave. Nothing between queue and enter may raise.
    cdef int await_chance(self, bint write) except -1
    cdef int queue(self, Turn* turn, bint write, bint is_slice) except -1
    cdef void enter(self, const Turn* turn) noexcept nogil
    cdef void leave(self, const Turn* turn) noexcept nogil
    # All that comes before work, if the lock is free just now.
    cdef bint try_enter(self, Turn* turn, bint write) noexcept


@cython.final
cdef class FileLock(Lockable):
    cdef bx_file_lock file
    cdef tuple identity
    # In the mapped header: a byte that is not zero while the file is dirty, and a word that
    # changes when the header does.
    cdef const uint8_t* dirty
    cdef const uint8_t* version
    cdef object header
    cdef readonly str path
    cdef readonly double timeout  # seconds
    cdef int64_t trusted_until  # from then on, a writer must see that the path still leads here

    # With the lock of this object, which keeps out the other threads. Returns 0 or an errno.
    cdef int enter_file(self, bint wait) noexcept nogil
    cdef void leave_file(self) noexcept nogil
    cdef int await_file(self) except -1
    # After an attempt that failed. `since` is 0 at first, and the caller's for the whole wait.
    cdef int check_patience(self, int64_t* since) except -1


cdef inline bint may_skip_lock(Lockable lockable, bint write) noexcept:
    # True if the caller may work without the lock for as long as it keeps the GIL.
    return BX_HAS_GIL and bx_lock_is_free(&lockable.lock, write)


cdef inline bint is_shared(Lockable lockable) noexcept nogil:
    return lockable.file_lock is not None and lockable.file_lock.file.descriptor >= 0
