# Hashing: from encoded keys to hashes or positions. It knows neither input forms nor cells.
from libc.stdint cimport uint32_t, uint64_t

from bloomx._plain cimport bx_keys


cdef extern from "schemes.h" nogil:
    enum:
        BX_MAX_HASHES
        BX_MURMUR2_64A

    ctypedef struct bx_probes:
        int scheme
        int key_type
        uint32_t count
        uint64_t seed
        const uint64_t* seeds
        uint64_t range
        uint64_t step


cdef class Probes:
    # Probes(seed, count=1, range=0, *, sliced=False, scheme=0, key_type=0)
    # Probe i of a key is a position below `range`, plus i * range if sliced. With a range of 0
    # it is the hash h_i itself.
    cdef bx_probes spec

    # Probes first..first+count-1 of every key: probe first+j of key i goes to
    # out[j * keys.count + i].
    cdef void fill(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* out
    ) noexcept nogil
    # How many of the leading keys the scheme can hash.
    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil
