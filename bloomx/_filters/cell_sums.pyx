"""Passes over whole arrays of cells: counting those in use, adding counters, and folding."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t, uint64_t

from bloomx._engine.cpu cimport kernels
from bloomx._engine.kernel cimport section_start
from bloomx._filters.bit_fields cimport bx_add_fields, bx_field_starts
from bloomx._primitives cimport bx_load64, bx_store64


cdef extern from "_engine/src/cells.h" nogil:
    ctypedef unsigned long long bx_u128

    uint64_t bx_cell(const uint8_t* cells, unsigned shift, uint64_t position)
    uint64_t bx_set_bit(uint8_t* bits, uint64_t position)
    int __builtin_ctzll(uint64_t word)


cdef enum:
    WORDS_AT_ONCE = 100_000  # between looks for Ctrl-C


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
    cdef unsigned width = 1 << CELL_BITS.index(cell_bits)
    cdef uint64_t tops = bx_field_starts(width, 64 // width) << width - 1, a, b
    with nogil:
        for i in range(size // 8):
            a, b = bx_load64(ours + 8 * i), bx_load64(theirs + 8 * i)
            bx_store64(ours + 8 * i, bx_add_fields(a, b, tops, width))


def cells_to_bits(uint8_t[::1] bits, const uint8_t[::1] cells not None, int cell_bits):
    """Set bit i for each cell i that is not zero."""
    cdef unsigned shift = CELL_BITS.index(cell_bits)
    cdef size_t count = (cells.shape[0] // 8 * 64) >> shift, i
    cdef uint8_t* target = section_start(bits, (count + 7) // 8)
    cdef const uint8_t* source = section_start(cells, 0)
    cdef uint64_t pair
    with nogil:
        if shift == 2:  # the usual width, whose words each give two bytes
            for i in range(count // 16):
                pair = nonzero_nibbles(bx_load64(source + 8 * i))
                target[2 * i] |= <uint8_t>pair
                target[2 * i + 1] |= <uint8_t>(pair >> 32)
        else:
            for i in range(count):
                target[i // 8] |= (bx_cell(source, shift, i) != 0) << (i % 8)


cdef inline uint64_t nonzero_nibbles(uint64_t word) noexcept nogil:
    """A bit for each, in the lowest byte of its half of the word."""
    word = (word | word >> 1 | word >> 2 | word >> 3) & 0x1111111111111111ULL
    word = (word | word >> 3) & 0x0303030303030303ULL
    word = (word | word >> 6) & 0x000F000F000F000FULL
    return word | word >> 12


cdef struct Fold:
    uint8_t* target
    uint64_t size
    uint64_t cells
    size_t cell_words  # 0 for cells of one bit
    bint wraps


def fold_cells(
    uint8_t[::1] target not None,
    uint64_t size,
    const uint8_t[::1] source,
    uint64_t cells,
    size_t cell_bits,
    bint wraps,
):
    """OR each of ``cells`` bits or blocks into where its hashes fall among ``size`` of them.

    ``wraps`` is for schemes that take a hash's remainder, where the others scale it.
    """
    if not 0 < size <= cells <= <uint64_t>1 << 44 or cell_bits not in (1, 256, 512):
        raise ValueError("these cells cannot be folded")
    cdef size_t words = (cells * cell_bits + 63) // 64, start = 0, i
    cdef const uint8_t* ours = section_start(source, 8 * words)
    cdef uint8_t* theirs = section_start(target, (size * cell_bits + 63) // 64 * 8)
    cdef Fold fold = Fold(theirs, size, cells, cell_bits // 64, wraps)
    while start < words:
        with nogil:
            for i in range(start, min(start + WORDS_AT_ONCE, words)):
                fold_word(fold, i, bx_load64(ours + 8 * i))
        start += WORDS_AT_ONCE
        PyErr_CheckSignals()


cdef inline void fold_word(Fold fold, size_t index, uint64_t word) noexcept nogil:
    cdef uint64_t cell, first, last
    cdef bx_u128 scaled
    while word:
        cell = index // fold.cell_words if fold.cell_words else 64 * index + __builtin_ctzll(word)
        if cell >= fold.cells:
            return
        scaled = <bx_u128>cell * fold.size
        first = cell % fold.size if fold.wraps else <uint64_t>(scaled // fold.cells)
        last = first + (not fold.wraps and scaled + fold.size > <bx_u128>(first + 1) * fold.cells)
        if fold.cell_words:
            or_word(fold.target, first * fold.cell_words + index % fold.cell_words, word)
            or_word(fold.target, last * fold.cell_words + index % fold.cell_words, word)
            return
        bx_set_bit(fold.target, first)
        bx_set_bit(fold.target, last)
        word &= word - 1


cdef inline void or_word(uint8_t* words, size_t index, uint64_t bits) noexcept nogil:
    bx_store64(words + 8 * index, bx_load64(words + 8 * index) | bits)
