"""Passes over whole arrays of cells: counting those in use, and adding counters."""

from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport section_start
from bloomx._primitives cimport bx_load64, bx_store64


cdef extern from "_engine/src/cells.h" nogil:
    uint64_t bx_cell(const uint8_t* cells, unsigned shift, uint64_t position)


cdef tuple CELL_BITS = (1, 2, 4, 8, 16, 32, 64)


def count_cells(const uint8_t[::1] first not None, const uint8_t[::1] second, int cell_bits):
    """How many cells are not zero in one array or the other."""
    cdef size_t size = first.shape[0] // 8 * 8
    cdef const uint8_t* ours = section_start(first, size)
    cdef const uint8_t* theirs = section_start(second, size)
    cdef unsigned shift = CELL_BITS.index(cell_bits)
    cdef uint64_t total
    if size <= 1 << 18:  # taking the GIL back could cost far more
        return kernels().count_cells(ours, theirs, size, shift)
    with nogil:
        total = kernels().count_cells(ours, theirs, size, shift)
    return total


def add_cells(uint8_t[::1] target not None, const uint8_t[::1] source, int cell_bits):
    """Add each counter of ``source`` to ``target``'s, stopping at the maximum."""
    cdef size_t size = target.shape[0] // 8 * 8, i
    cdef uint8_t* ours = section_start(target, size)
    cdef const uint8_t* theirs = section_start(source, size)
    cdef unsigned top = (1 << CELL_BITS.index(cell_bits)) - 1
    cdef uint64_t tops = int(("1" + "0" * top) * (64 // cell_bits), 2)
    cdef uint64_t a, b, lower, carries
    with nogil:
        for i in range(size // 8):
            a, b = bx_load64(ours + 8 * i), bx_load64(theirs + 8 * i)
            # All cells of a word at once: without their top bits, no sum reaches its neighbour.
            lower = (a & ~tops) + (b & ~tops)
            carries = ((a & b) | ((a | b) & lower)) & tops
            bx_store64(
                ours + 8 * i, (lower ^ ((a ^ b) & tops)) | carries | (carries - (carries >> top))
            )


def cells_to_bits(uint8_t[::1] bits, const uint8_t[::1] cells not None, int cell_bits):
    """Set bit i for each cell i that is not zero."""
    cdef unsigned shift = CELL_BITS.index(cell_bits)
    cdef size_t count = (cells.shape[0] // 8 * 64) >> shift, i
    cdef uint8_t* target = section_start(bits, (count + 7) // 8)
    cdef const uint8_t* source = section_start(cells, 0)
    with nogil:
        for i in range(count):
            target[i // 8] |= (bx_cell(source, shift, i) != 0) << (i % 8)
