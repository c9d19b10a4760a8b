# distutils: sources = bloomx/interop/_parquet/blocks.c bloomx/interop/_parquet/values.c
# distutils: libraries = m
"""Hashes keys as a Parquet column stores them, and probes that column's filters."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from bloomx._engine.cpu cimport BX_SPLIT_BYTES, Tier, kernels
from bloomx._engine.kernel cimport Kernel, Task
from bloomx._primitives cimport bx_keys

from bloomx._engine.probes import Probes


cdef extern from "interop/_parquet/parquet.h" nogil:
    enum:
        BX_PARQUET_MAX_DECIMAL_BYTES, BX_PARQUET_UNRELATED

    ctypedef struct bx_parquet_column:
        int storage
        size_t width
        int64_t scale
        int64_t least_sure

    void bx_parquet_hash(const bx_parquet_column* column, const bx_keys* keys, uint64_t* hashes)
    void bx_parquet_probe(const Tier*, const uint8_t*, size_t, const uint64_t*, size_t, uint8_t*)
    bint bx_parquet_is_sound(const uint8_t* blocks, size_t block_count)


BLOCK_BYTES = BX_SPLIT_BYTES
MAX_DECIMAL_BYTES = BX_PARQUET_MAX_DECIMAL_BYTES
UNRELATED = BX_PARQUET_UNRELATED

# In the order of their codes in parquet.h.
_STORAGES = ("opaque", "bytes", "integer", "float", "ticks", "int96", "decimal", "fixed decimal")


cdef class ValueKernel(Kernel):
    """COUNT gives each key's hash as a value of the column, or a stand-in from parquet.h."""

    cdef bx_parquet_column column

    def __init__(self, str storage, size_t width, int64_t scale, int64_t least_sure):
        super().__init__(Probes(0))
        code = _STORAGES.index("ticks" if storage == "time of day" else storage)
        self.column = bx_parquet_column(code, width, scale, least_sure)

    cdef void locate(self, const bx_keys* keys, uint64_t* slots) noexcept nogil:
        bx_parquet_hash(&self.column, keys, slots)

    cdef size_t apply(self, Task* task) noexcept nogil:
        cdef size_t i
        for i in range(task.count):
            task.values[i] = task.slots[i]
        return task.count


def probe(const uint8_t[::1] blocks, const uint64_t[::1] hashes, uint8_t[::1] found):
    """Set ``found`` to 1 for each hash that the filter may hold."""
    cdef size_t block_count = blocks.shape[0] // BX_SPLIT_BYTES, count = hashes.shape[0]
    if not 0 < block_count < 2**30 or found.shape[0] != hashes.shape[0]:
        raise ValueError("a probe needs a filter, and room for one answer to each hash")
    if count:
        with nogil:
            bx_parquet_probe(kernels(), &blocks[0], block_count, &hashes[0], count, &found[0])


def is_sound(const uint8_t[::1] blocks):
    """Whether inserts could have made these blocks."""
    cdef size_t block_count = blocks.shape[0] // BX_SPLIT_BYTES
    return block_count > 0 and bx_parquet_is_sound(&blocks[0], block_count)
