from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.kernel cimport Kernel
from bloomx._engine.probes cimport Probes
from bloomx._primitives cimport bx_keys


cdef class ProbedKernel(Kernel):
    # A kind whose lookup needs every probe to pass. Its run answers CONTAINS in rounds, and
    # hashes later probes only for the keys that are left.
    cdef void test(self, const uint64_t* slots, size_t count, uint8_t* passed) noexcept nogil
    # One round: Probes.fill, then test.
    cdef void probe(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* slots, uint8_t* passed
    ) noexcept nogil


cdef class CellArray(ProbedKernel):
    # Cells of 1, 4, 8, 16 or 32 bits, lowest bits first. A probe passes if its cell is not zero.
    cdef uint8_t* cells
    cdef size_t size
    cdef unsigned cell_shift  # log2 of the bits in a cell
    # Whether hashing and cells may be joined in one step: for lookups, and for inserts too if
    # slot_limit says that they only set their cells.
    cdef bint direct

    cdef int attach(self, Probes probes, section, unsigned shift) except -1


cdef class BitArray(CellArray):
    # BitArray(probes, section): UPDATE, ADD and CONTAINS.
    pass


cdef class CounterArray(CellArray):
    # CounterArray(probes, section, counter_bits): every operation.
    pass
