# distutils: sources = bloomx/murmur2.c bloomx/_engine/src/schemes.c
"""Hashing: the probes of a filter, and the plain MurmurHash2 functions."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint8_t, uint32_t

from bloomx._engine.cpu cimport kernels
from bloomx._primitives cimport BX_MAX_HASHES, BX_MURMUR2_64A, bx_splitmix

from bloomx._arguments import check_int


cdef extern from "murmur2.h" nogil:
    uint32_t bx_murmur2_32(const uint8_t* data, size_t size, uint32_t seed)
    uint64_t bx_murmur2_64a(const uint8_t* data, size_t size, uint64_t seed)


cdef extern from "_engine/src/schemes.h" nogil:
    enum:
        BX_GUAVA, BX_SPARK_V2, BX_BYTES_KEYS

    void bx_foreign_probes(const bx_keys*, const bx_probes*, size_t, size_t, uint64_t*)
    size_t bx_jvm_accepted(const bx_keys* keys, int key_type)


MAX_HASHES = BX_MAX_HASHES


cdef class Probes:
    """The rule that gives each key its hashes or positions."""

    def __cinit__(
        self,
        uint64_t seed,
        uint32_t count=1,
        uint64_t range=0,
        unsigned scheme=0,
        unsigned key_type=0,
        *,
        bint sliced=False,
    ):
        if not 1 <= count <= BX_MAX_HASHES:
            raise ValueError(f"a filter takes 1 to {MAX_HASHES} hashes, not {count}")
        if scheme > BX_SPARK_V2 or key_type > BX_BYTES_KEYS or (key_type and scheme != BX_GUAVA):
            raise ValueError("unknown scheme or key type")
        if scheme != BX_MURMUR2_64A and (sliced or range == 0):
            raise ValueError("only the default scheme gives plain hashes or slices")
        cdef uint64_t* seeds = <uint64_t*>PyMem_Malloc(8 * count)
        if seeds == NULL:
            raise MemoryError()
        cdef size_t i = 0
        while i < count:
            seeds[i] = bx_splitmix(seed, i)
            i += 1
        self.rule = bx_probes(scheme, key_type, count, seed, seeds, range, range if sliced else 0)

    def __dealloc__(self):
        PyMem_Free(<void*>self.rule.seeds)

    cdef void fill(
        self, const bx_keys* keys, size_t first, size_t count, uint64_t* out
    ) noexcept nogil:
        if self.rule.scheme == BX_MURMUR2_64A:
            kernels().hash(keys, &self.rule, first, count, out)
        else:
            bx_foreign_probes(keys, &self.rule, first, count, out)

    cdef size_t accepted(self, const bx_keys* keys) noexcept nogil:
        if self.rule.scheme < BX_GUAVA:
            return keys.count
        return bx_jvm_accepted(keys, self.rule.key_type)


cdef bytes as_bytes(object data):
    if isinstance(data, str):
        return str.encode(data, "utf-8", "surrogatepass")
    return data if type(data) is bytes else memoryview(data).tobytes()


def murmur2_32(data, seed=0):
    """murmur2_32(data, seed=0)
--

    MurmurHash2, 32-bit, of bytes or of a string's UTF-8.

    >>> bloomx.murmur2_32(b"hello", seed=0)
    3848350155
    """
    cdef bytes plain = as_bytes(data)
    return bx_murmur2_32(plain, len(plain), check_int("seed", seed, 0, 0xFFFFFFFF))


def murmur2_64a(data, seed=0):
    """murmur2_64a(data, seed=0)
--

    MurmurHash64A of bytes or of a string's UTF-8, without the padding that filters add.

    >>> hex(bloomx.murmur2_64a(b"hello", seed=0))
    '0x1e68d17c457bf117'
    """
    cdef bytes plain = as_bytes(data)
    return bx_murmur2_64a(plain, len(plain), check_int("seed", seed, 0, 0xFFFFFFFFFFFFFFFF))


def splitmix64(uint64_t seed, uint64_t index):
    """Output ``index``, from 0, of SplitMix64 started at ``seed``."""
    return bx_splitmix(seed, index)
