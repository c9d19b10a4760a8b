from libc.stdint cimport uint64_t

from bloomx._engine.kernel cimport Kernel, Op
from bloomx._engine.locking cimport Lockable


cdef class Driver(Lockable):
    # Swapped only under the write lock, and None in a closed filter. Without the lock, use
    # kernel_of: where there is no GIL, it could be freed between a load and a new reference.
    cdef Kernel kernel
    cdef bint needs_time  # as the kernel does
    cdef public uint64_t _family_bits  # of the keys that went in
    cdef public bint _writable  # never in a shared filter, whose file tells
    # Counts down with inserts. At zero the filter's _check_fill is called, which winds it up.
    cdef public long long _inserts_until_check

    cdef object run_batch(self, Op op, object keys, object threads, object out, object weights)
    cdef uint64_t run_key(self, Op op, object value, uint64_t weight) except? 0xFFFFFFFFFFFFFFFF
