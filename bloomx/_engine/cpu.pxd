# The instruction tier, chosen once for all extensions, and the shared kernels built for it.
from libc.stdint cimport uint8_t, uint64_t

from bloomx._primitives cimport bx_keys, bx_probes


cdef extern from "_engine/src/blocks.h" nogil:
    enum:
        BX_WIDE_BYTES, BX_SPLIT_BYTES, BX_BLOCK_LOCATE, BX_BLOCK_SET, BX_BLOCK_ADD, BX_BLOCK_TEST

    ctypedef struct Blocks "bx_blocks":
        uint8_t* start
        uint64_t count
        uint64_t seed

    ctypedef struct BlockKernels "bx_block_kernels":
        void (*run)(const Blocks*, int, const bx_keys*, uint64_t*, uint8_t*) noexcept nogil
        void (*apply)(const Blocks*, int, const uint64_t*, size_t, uint8_t*) noexcept nogil
        int (*add_one)(const Blocks*, const uint8_t*, size_t) noexcept nogil
        int (*test_one)(const Blocks*, const uint8_t*, size_t) noexcept nogil
        double (*rate)(const Blocks*) noexcept nogil

    size_t bx_slot_unit(size_t block_bytes)


cdef extern from "_engine/src/kernels.h" nogil:
    enum:
        BX_AVX2, BX_SET_BITS, BX_ADD_BITS, BX_TEST_CELLS

    ctypedef struct Target "bx_target":
        int action
        uint8_t* cells
        size_t size
        unsigned shift
        uint8_t* flags

    # _engine/src/kernels.h describes each.
    ctypedef struct Tier "bx_kernels":
        int tier
        const char* name
        void (*hash)(const bx_keys*, const bx_probes*, size_t, size_t, uint64_t*) noexcept nogil
        void (*hash_into)(
            const bx_keys*, const bx_probes*, size_t, size_t, uint64_t*, const Target*
        ) noexcept nogil
        size_t (*keep)(const uint64_t*, const uint8_t*, size_t, uint64_t*) noexcept nogil
        size_t (*keep_range)(const uint64_t*, size_t, uint64_t, uint64_t, uint64_t*) noexcept nogil
        void (*set_bits)(uint8_t*, size_t, const uint64_t*, size_t) noexcept nogil
        void (*add_bits)(uint8_t*, size_t, const uint64_t*, size_t, size_t, uint8_t*) noexcept nogil
        void (*test_cells)(
            const uint8_t*, size_t, unsigned, const uint64_t*, size_t, uint8_t*
        ) noexcept nogil
        uint64_t (*count_cells)(const uint8_t*, const uint8_t*, size_t, unsigned) noexcept nogil
        BlockKernels wide, split


cdef const Tier* kernels() noexcept nogil
