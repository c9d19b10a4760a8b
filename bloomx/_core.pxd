from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.kernel cimport Kernel, Op, ProbedKernel
from bloomx._engine.locking cimport Lockable
from bloomx._engine.probes cimport Probes


cdef class Driver(Lockable):
    # Runs keys through a kernel, under the lock. The kernel is swapped only under the write
    # lock, and is None in a closed filter.
    cdef Kernel kernel
    cdef public uint64_t _families
    cdef public bint _writable
    # Counts down with inserts. At zero the filter's _check_fill is called, which winds it up.
    cdef public long long _inserts_until_check

    cdef object run_batch(self, Op op, object keys, object threads, object out, object weights)
    cdef uint64_t run_key(self, Op op, object value, uint64_t weight) except? 0xFFFFFFFFFFFFFFFF


cdef class CellArray(ProbedKernel):
    # Cells of 1, 4, 8, 16 or 32 bits, lowest bits first. A probe passes if its cell is not zero.
    cdef const uint8_t[::1] section
    cdef uint8_t* cells
    cdef size_t size
    cdef unsigned cell_shift  # log2 of the bits in a cell
    # Whether hashing and cells may be joined in one step: for lookups, and for inserts too if
    # slot_limit says that they only set their cells.
    cdef bint direct

    cdef int attach(self, Probes probes, const uint8_t[::1] section, unsigned shift) except -1


cdef class BitArray(CellArray):
    # BitArray(probes, section): UPDATE, ADD and CONTAINS.
    pass


cdef class CounterArray(CellArray):
    # CounterArray(probes, section, counter_bits): every operation.
    pass
