"""Columns that only choose rows of another column: masks, dictionaries and runs."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t

from bloomx._keys.chunk cimport bx_chunk, bx_chunk_reset
from bloomx._keys.columns cimport Column, IndirectColumn

cnp.import_array()


cdef extern from "_keys/src/arrow.h" nogil:
    ctypedef struct bx_integers:
        const uint8_t* data
        size_t width
        bint is_signed

    int64_t bx_integer_at(bx_integers integers, size_t i)
    bint bx_read_codes(bx_integers, size_t start, size_t count, uint32_t entries, uint32_t* out)
    bint bx_bit(const uint8_t* bits, size_t i)
    bint bx_all_set(const uint8_t* bits, size_t start, size_t count)


cdef extern from "_keys/src/nulls.h" nogil:
    void bx_blank_nulls(bx_chunk* chunk, const uint8_t* bits, size_t first)


cdef bx_integers integers_of(cnp.ndarray array) except *:
    if not (
        array.ndim == 1
        and cnp.PyArray_ISINTEGER(array)
        and cnp.PyArray_ISNOTSWAPPED(array)
        and cnp.PyArray_IS_C_CONTIGUOUS(array)
    ):
        raise TypeError("expected a contiguous 1-d array of native integers")
    cdef bx_integers integers
    integers.data = <const uint8_t*>cnp.PyArray_DATA(array)
    integers.width = cnp.PyArray_ITEMSIZE(array)
    integers.is_signed = cnp.PyArray_ISSIGNED(array)
    return integers


def with_nulls(decode, array, /):
    """The column that ``decode`` makes of an Arrow array, with that array's nulls."""
    values, validity = decode(array), array.validity()
    return values if validity is None else ValidityColumn(values, validity, array.offset % 8)


@cython.final
cdef class ValidityColumn(IndirectColumn):
    """Value i if bit ``offset + i`` is set, and otherwise a missing value."""

    cdef cnp.ndarray owned
    cdef const uint8_t* bits
    cdef size_t offset

    def __cinit__(self, Column values, cnp.ndarray bitmap not None, size_t offset, /):
        self.owned, self.bits, self.offset = bitmap, integers_of(bitmap).data, offset
        if values.length and offset + values.length > 8 * bitmap.nbytes:
            raise ValueError("the bitmap is shorter than the column")
        self.code_count = values.code_count

    def as_array(self, Py_ssize_t start, Py_ssize_t count, /):
        if 0 <= start < start + count <= self.length:
            if bx_all_set(self.bits, self.offset + start, count):
                return self.inner.as_array(start, count)

    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] >= 0:
                rows[i] |= <int64_t>bx_bit(self.bits, self.offset + rows[i]) - 1
        return count

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        self.inner.read(start, count, chunk)
        if bx_all_set(self.bits, self.offset + start, count):
            return
        # What lies under a null may be no key, or a row that is not to count as one.
        if chunk.error or chunk.joined:
            bx_chunk_reset(chunk)
            Column.read(self, start, count, chunk)
        else:
            bx_blank_nulls(chunk, self.bits, self.offset + start)

    cdef bint read_codes(self, size_t start, size_t count, uint32_t* codes) noexcept nogil:
        cdef const uint8_t* bits = self.bits
        cdef size_t first = self.offset + start, i
        if not self.inner.read_codes(start, count, codes):
            return False
        if not bx_all_set(bits, first, count):
            for i in range(count):
                codes[i] &= -<uint32_t>bx_bit(bits, first + i)
        return True


@cython.final
cdef class DictionaryColumn(IndirectColumn):
    """The values at ``codes``, where a negative code is a missing value.

    Entries that no code names are never looked at.
    """

    cdef cnp.ndarray owned
    cdef bx_integers codes

    def __cinit__(self, values, cnp.ndarray codes not None, /):
        self.owned, self.codes, self.length = codes, integers_of(codes), len(codes)
        if self.inner.length < UINT32_MAX // 2:
            self.code_count = self.inner.length + 1

    cdef bint read_codes(self, size_t start, size_t count, uint32_t* codes) noexcept nogil:
        return bx_read_codes(self.codes, start, count, self.code_count - 1, codes)

    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil:
        cdef bx_integers codes = self.codes
        cdef int64_t entries = self.inner.length
        cdef size_t i = 0
        while i < count:
            if rows[i] >= 0:
                rows[i] = bx_integer_at(codes, rows[i])
                if rows[i] >= entries:
                    break
            i += 1
        return i


@cython.final
cdef class RunColumn(IndirectColumn):
    """Value j, repeated up to position ``ends[j]``; ``length`` positions from ``start`` on."""

    cdef cnp.ndarray owned
    cdef bx_integers ends
    cdef size_t runs
    cdef int64_t start

    def __cinit__(
        self, Column values, cnp.ndarray ends not None, int64_t start, Py_ssize_t length, /
    ):
        self.owned, self.ends, self.runs = ends, integers_of(ends), min(len(ends), values.length)
        self.start, self.length = start, length

    cdef size_t find(self, int64_t position, size_t guess) noexcept nogil:
        # The first run that ends after the position. Rows mostly come in order.
        cdef size_t middle, low = 0, high = self.runs
        if guess == 0 or bx_integer_at(self.ends, guess - 1) <= position:
            for middle in range(guess, min(guess + 2, high)):
                if bx_integer_at(self.ends, middle) > position:
                    return middle
        while low < high:
            middle = (low + high) // 2
            if bx_integer_at(self.ends, middle) > position:
                high = middle
            else:
                low = middle + 1
        return low

    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil:
        cdef size_t run = 0, i = 0
        while i < count:
            if rows[i] >= 0:
                run = self.find(self.start + rows[i], run)
                if run == self.runs:
                    break
                rows[i] = run
            i += 1
        return i
