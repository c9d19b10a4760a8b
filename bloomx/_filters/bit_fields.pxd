# The helpers of _filters/src/packed.h.
from libc.stdint cimport uint8_t, uint64_t


cdef extern from "_filters/src/packed.h" nogil:
    enum:
        BX_FIELD_BITS

    uint64_t bx_field_starts(unsigned width, unsigned count)
    uint64_t bx_add_fields(uint64_t a, uint64_t b, uint64_t tops, unsigned width)
    uint64_t bx_low_bits(unsigned count)
    uint64_t bx_field(const uint8_t* array, uint64_t bit, unsigned width)
    void bx_flip(uint8_t* array, uint64_t bit, uint64_t difference)
    uint64_t bx_second_choice(uint64_t hash, uint64_t places, uint64_t range)


cdef inline uint64_t packed_size(uint64_t bits) noexcept nogil:
    return (bits + 63) // 64 * 8 + 8
