# The buffer that readers fill; the headers in _keys/src/ have the rules.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from bloomx._primitives cimport bx_keys


cdef extern from "_keys/src/types.h" nogil:
    ctypedef struct bx_types:
        pass

    enum:
        BX_FLOAT, BX_FLOAT32

    size_t bx_trailer_size(size_t parts)
    bint bx_types_are_none(const bx_types* types)
    bint bx_types_cover(const bx_types* ours, const bx_types* theirs)
    void bx_types_add(bx_types* ours, const bx_types* theirs)
    void bx_types_add_key(bx_types*, const uint8_t* data, size_t size, uint8_t tag, size_t parts)
    void bx_types_add_row(bx_types* types, const uint8_t* part_types, size_t parts)
    bint bx_types_cover_key(const bx_types*, const uint8_t*, size_t size, uint8_t tag, size_t parts)


cdef extern from "_keys/src/arrow.h" nogil:
    enum:
        BX_TYPE_ERROR, BX_VALUE_ERROR, BX_MEMORY_ERROR

    ctypedef long long bx_i128

    ctypedef struct bx_chunk:
        bx_keys keys
        size_t joined
        const bx_types* row_types
        uint32_t shingling
        uint8_t float_type
        int error
        const char* message
        int tier
        size_t capacity
        uint64_t* words
        uint64_t* sizes
        const uint8_t** data
        int64_t* rows
        uint8_t* tags
        size_t arena_used
        bx_chunk* parts
        size_t rows_that_fit

    bint bx_chunk_init(bx_chunk* chunk, size_t capacity)
    void bx_chunk_reset(bx_chunk* chunk)
    void bx_chunk_limit(bx_chunk* chunk, size_t size)
    void bx_chunk_trim(bx_chunk* chunk)
    void bx_chunk_free(bx_chunk* chunk)
    bint bx_chunk_split(bx_chunk* chunk, size_t parts, size_t capacity)
    void bx_chunk_own_keys(bx_chunk* chunk)
    void bx_blank_key(bx_chunk* chunk, size_t i)
    uint8_t bx_types_in(const bx_chunk* chunk, uint8_t tags)
    void bx_types_add_chunk(bx_types* types, const bx_chunk* chunk)
    bint bx_fail(bx_chunk* chunk, int error, const char* message)
    bint bx_fail_damaged(bx_chunk* chunk)

    uint8_t* bx_reserve(bx_chunk* chunk, size_t size)
    bint bx_put_reserved(bx_chunk* chunk, size_t size, uint8_t tag)
    bint bx_put_word(bx_chunk* chunk, uint64_t word, uint8_t tag)
    bint bx_put_missing(bx_chunk* chunk)
    bint bx_put_bytes(bx_chunk* chunk, const uint8_t* data, size_t size, uint8_t tag)
    bint bx_put_integer(bx_chunk* chunk, bint negative, uint64_t* limbs, size_t count, uint8_t time)
    bint bx_put_double(bx_chunk* chunk, double value)
    bint bx_put_time(bx_chunk* chunk, bx_i128 ticks, uint64_t tick_ns, uint8_t tag)
    bint bx_put_ticks(
        bx_chunk* chunk, int64_t ticks, int64_t multiple, uint64_t unit_ns, int64_t divisor,
        uint8_t tag,
    )
    bint bx_put_month(bx_chunk* chunk, bx_i128 months)
    double bx_half_to_double(uint16_t half)
    int bx_double_word(double value, uint64_t* word)


cdef extern from "_keys/src/bulk.h" nogil:
    void bx_read_range(bx_chunk* chunk, uint64_t first, uint64_t step, size_t count)
    void bx_read_packed(bx_chunk*, const uint8_t* data, size_t size, size_t count, uint8_t tag)


cdef extern from "_keys/src/identity.h" nogil:
    size_t bx_count_parts(const uint8_t* row, size_t size)
    void bx_identify_rows(bx_chunk* chunk)
