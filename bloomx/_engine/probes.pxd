# Hashing: from encoded keys to hashes or positions. It knows neither input forms nor cells.
from libc.stdint cimport uint64_t

from bloomx._primitives cimport bx_keys, bx_probes


cdef class Probes:
    # Probes(seed, count=1, range=0, *, sliced=False, scheme=0, key_type=0)
    # Probe i of a key is a position below `range`, plus i * range if sliced. With a range of 0
    # it is the hash h_i itself.
    cdef bx_probes rule

    # Probes first..first+count-1 of every key: probe first+j of key i goes to
    # out[j * keys.count + i].
    cdef void fill(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* out
    ) noexcept nogil
    # How many of the leading keys the scheme can hash.
    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil
