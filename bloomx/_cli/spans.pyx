"""Stretches of a text buffer as keys, with no Python object for each."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from bloomx._keys.chunk cimport (
    BX_VALUE_ERROR,
    bx_chunk,
    bx_fail,
    bx_put_bytes,
    bx_put_integer,
    bx_put_missing,
)
from bloomx._keys.columns cimport Column
from bloomx._plain cimport BX_TEXT

cdef enum:
    MAX_DIGITS = 77  # 10**77 < 2**256
    LIMBS = 5        # four, and one for the sign
    WORD_DIGITS = 19


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == c" " or byte == c"\t"


cdef class Spans(Column):
    """Key i is the text data[starts[i]:ends[i]]. An empty one is missing, unless `keep_empty`."""

    cdef const uint8_t[::1] data
    cdef const uint8_t* text
    cdef const uint32_t[:] starts
    cdef const uint32_t[:] ends
    cdef bint keep_empty

    def __cinit__(
        self,
        const uint8_t[::1] data not None,
        const uint32_t[:] starts not None,
        const uint32_t[:] ends not None,
        bint keep_empty=False,
    ):
        cdef Py_ssize_t i
        if starts.shape[0] != ends.shape[0] or data.shape[0] >= 1 << 31:
            raise ValueError("there must be as many starts as ends, in less than 2 GiB")
        for i in range(starts.shape[0]):
            if not starts[i] <= ends[i] <= data.shape[0]:
                raise ValueError("a span lies outside the data")
        self.data, self.starts, self.ends = data, starts, ends
        self.text = &data[0] if data.shape[0] else <const uint8_t*> b""
        self.keep_empty = keep_empty
        self.length = starts.shape[0]

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i, start, size
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
                continue
            start = self.starts[rows[i]]
            size = self.ends[rows[i]] - start
            if size == 0 and not self.keep_empty:
                bx_put_missing(chunk)
            elif not bx_put_bytes(chunk, self.text + start, size, BX_TEXT):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        # Without blanks, the chunk's arrays can be filled directly.
        cdef const uint8_t* text = self.text
        cdef const uint8_t** data = chunk.data
        cdef uint64_t* sizes = chunk.sizes
        cdef size_t i
        for i in range(count):
            data[i] = text + self.starts[start + i]
            sizes[i] = self.ends[start + i] - self.starts[start + i]
            if sizes[i] == 0:
                Column.read(self, start, count, chunk)
                return
        memset(chunk.tags, BX_TEXT, count)
        chunk.keys.words, chunk.keys.count = NULL, count

    def first_padded(self):
        """The index of the first text that starts or ends with a space or a tab, or None."""
        cdef Py_ssize_t i
        cdef size_t start, end
        for i in range(self.length):
            start, end = self.starts[i], self.ends[i]
            if start < end and (is_space(self.text[start]) or is_space(self.text[end - 1])):
                return i
        return None

    def trimmed_bounds(self):
        """The starts and ends without those spaces and tabs."""
        bounds = np.empty((2, self.length), np.uint32)
        cdef uint32_t[:, ::1] out = bounds
        cdef Py_ssize_t i
        cdef size_t start, end
        for i in range(self.length):
            start, end = self.starts[i], self.ends[i]
            while start < end and is_space(self.text[start]):
                start += 1
            while start < end and is_space(self.text[end - 1]):
                end -= 1
            out[0, i], out[1, i] = start, end
        return bounds[0], bounds[1]

    def texts(self):
        """The spans as strings. Bytes that are not UTF-8 become U+FFFD."""
        cdef const char* text = <const char*> self.text
        cdef Py_ssize_t i
        return [
            text[self.starts[i]:self.ends[i]].decode("utf-8", "replace")
            for i in range(self.length)
        ]


cdef struct Digits:
    const uint8_t* first
    size_t count  # 0 for a blank
    bint negative


cdef bint find_digits(const uint8_t* at, const uint8_t* end, Digits* digits) noexcept nogil:
    """Whether the text is blank or a whole number."""
    while at < end and is_space(at[0]):
        at += 1
    while at < end and is_space((end - 1)[0]):
        end -= 1
    digits.count = 0
    if at == end:
        return True
    digits.negative = at[0] == c"-"
    at += digits.negative or at[0] == c"+"
    digits.first = at
    while at < end and c"0" <= at[0] <= c"9":
        at += 1
    digits.count = at - digits.first
    # pandas writes 17.0 in a column with gaps. 17.000 is refused: it may mean 17,000.
    if 2 <= end - at <= 3 and at[0] == c"." and at[1] == c"0" and (end - 1)[0] == c"0":
        at = end
    return at == end and 0 < digits.count <= MAX_DIGITS


cdef bint put_digits(bx_chunk* chunk, const Digits* digits) noexcept nogil:
    cdef uint64_t[LIMBS] limbs
    cdef uint64_t carry, low, high
    cdef size_t i, j, used = 1 if digits.count <= WORD_DIGITS else LIMBS - 1
    for j in range(<size_t> LIMBS):
        limbs[j] = 0
    for i in range(digits.count if used == 1 else <size_t> WORD_DIGITS):
        limbs[0] = 10 * limbs[0] + (digits.first[i] - c"0")
    for i in range(WORD_DIGITS, digits.count):
        carry = digits.first[i] - c"0"
        for j in range(used):
            low = 10 * <uint64_t> <uint32_t> limbs[j] + carry
            high = 10 * (limbs[j] >> 32) + (low >> 32)
            limbs[j] = high << 32 | <uint32_t> low
            carry = high >> 32
    return bx_put_integer(chunk, digits.negative, limbs, used + 1, False)


cdef class IntegerSpans(Spans):
    """The same, with each text read as a whole number."""

    cdef inline bint digits_of(self, size_t row, Digits* digits) noexcept nogil:
        return find_digits(self.text + self.starts[row], self.text + self.ends[row], digits)

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef Digits digits
        cdef size_t i
        for i in range(count):
            if rows[i] >= 0 and not self.digits_of(rows[i], &digits):
                bx_fail(chunk, BX_VALUE_ERROR, "the text is not a whole number")
                return
            if rows[i] < 0 or digits.count == 0:
                bx_put_missing(chunk)
            elif not put_digits(chunk, &digits):
                return

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        Column.read(self, start, count, chunk)

    def first_invalid(self):
        """The index of the first text that is no whole number, or None."""
        cdef Digits digits
        cdef Py_ssize_t i
        for i in range(self.length):
            if not self.digits_of(i, &digits):
                return i
        return None
