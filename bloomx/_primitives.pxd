# The inline C that all layers share, declared to Cython.
from libc.stdint cimport uint8_t, uint32_t, uint64_t


cdef extern from "_engine/src/common.h" nogil:
    enum:
        BX_AHEAD

    uint64_t bx_load64(const void* at)
    uint32_t bx_load32(const void* at)
    void bx_store64(void* at, uint64_t value)
    uint64_t bx_scale(uint64_t hash, uint64_t range)
    void bx_prefetch(const void* at)
    uint64_t bx_splitmix(uint64_t seed, uint64_t index)


cdef extern from "_engine/src/keys.h" nogil:
    enum:
        BX_CHUNK_KEYS, BX_MAX_KEY_BYTES, BX_MAX_PARTS, BX_MISSING, BX_TEXT, BX_BYTES, BX_UUID
        BX_INT, BX_WIDE_INT, BX_FRACTION, BX_TIME, BX_ROW, BX_DURATION, BX_FAR

    const uint64_t BX_MISSING_WORD

    ctypedef struct bx_keys:
        size_t count
        const uint64_t* words
        const uint8_t* const* data
        const uint64_t* sizes
        const uint8_t* tags
        size_t packed_size

    uint8_t bx_plain_tag(uint8_t tag)
    const uint8_t* bx_key_data(const bx_keys* keys, size_t i)
    size_t bx_key_size(const bx_keys* keys, size_t i)
    bx_keys bx_keys_slice(const bx_keys* keys, size_t start, size_t count)


cdef extern from "_engine/src/schemes.h" nogil:
    enum:
        BX_MAX_HASHES, BX_MURMUR2_64A

    ctypedef struct bx_probes:
        int scheme
        int key_type
        uint32_t count
        uint64_t seed
        const uint64_t* seeds
        uint64_t range
        uint64_t step


cdef extern from "murmur2.h" nogil:
    # h_i of one key, where seed is bx_splitmix(the filter's seed, i).
    uint64_t bx_hash_word(uint64_t word, uint64_t seed)
    uint64_t bx_hash_bytes(const uint8_t* data, size_t size, uint64_t seed)


cdef extern from *:
    """
    #ifdef Py_GIL_DISABLED
    #define BX_HAS_GIL 0
    #else
    #define BX_HAS_GIL 1
    #endif
    """
    const bint BX_HAS_GIL
