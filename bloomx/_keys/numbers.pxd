# _keys/src/numbers.h, apart from chunk.pxd as its vectors are slow to compile.
from libc.stdint cimport int64_t, uint8_t

from bloomx._keys.chunk cimport bx_chunk


cdef extern from "_keys/src/numbers.h" nogil:
    ctypedef struct bx_ticks:
        size_t width
        int64_t tick_ns
        bint has_nat
        uint8_t tag

    void bx_read_floats(bx_chunk* chunk, const uint8_t* values, size_t width, size_t count)
    void bx_read_times(bx_chunk* chunk, const uint8_t* values, bx_ticks ticks, size_t count)
