from libc.stdint cimport uint32_t, uint64_t

from bloomx._engine.kernel cimport Kernel, Op
from bloomx._engine.locking cimport Lockable
from bloomx._keys.chunk cimport bx_types


cdef class Driver(Lockable):
    # Swapped only under the write lock, and None in a closed filter. Without the lock, use
    # kernel_of: where there is no GIL, it could be freed between a load and a new reference.
    cdef Kernel kernel
    cdef bint needs_time  # as the kernel does
    cdef public int _spelling
    cdef bx_types given  # of the keys that went in. It changes under the write lock
    cdef bx_types excused  # of single keys that were asked for, and need no second notice
    cdef uint32_t shingling  # the latest that went in, or 0
    cdef public bint _has_other_types  # than `given`, as in a file that others write to
    cdef uint64_t file_version  # for which `given` is known to be in a shared file's header
    cdef public bint _writable  # never in a shared filter, whose file tells
    # Counts down with inserts. At zero the filter's _check_fill is called, which winds it up.
    cdef public long long _inserts_until_check

    cdef object run_batch(self, Op op, object keys, object threads, object out, object weights)
    cdef uint64_t run_key(self, Op op, object value, uint64_t weight) except? 0xFFFFFFFFFFFFFFFF
