from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "similarity/src/member_table.h" nogil:
    ctypedef struct bx_buffer:
        void* data
        size_t size

    ctypedef struct bx_member_table:
        uint32_t* slots

    bx_member_table bx_new_set(bx_buffer* buffer, const uint64_t* members, size_t count)
    uint32_t* bx_set_slot(bx_member_table set, uint64_t hash)
    void bx_set_prefetch(bx_member_table set, const uint64_t* hashes, size_t i, size_t count)
    void* bx_room(bx_buffer* buffer, size_t size)
    int64_t bx_drop_repeats(uint64_t* hashes, size_t count, bx_buffer* buffer)


cdef class Signer:
    # Turns sets of hashes into the rows of its output. Threads share one, each with its own rows.
    cdef readonly Py_ssize_t num_rows
    cdef bint needs_distinct

    # False if sign may be skipped for this row.
    cdef bint wants(self, size_t row) noexcept nogil
    cdef void sign(self, size_t row, const uint64_t* hashes, size_t count) noexcept nogil
    # sign, after dropping repeats in place if that matters. False if there is no memory.
    cdef bint take(
        self, size_t row, uint64_t* hashes, size_t count, bx_buffer* scratch
    ) noexcept nogil
