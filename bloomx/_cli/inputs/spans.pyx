"""Stretches of a text buffer as keys, with no Python object for each."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memset

import numpy as np

from bloomx._keys.chunk cimport (
    BX_VALUE_ERROR, bx_chunk, bx_fail, bx_put_bytes, bx_put_integer, bx_put_missing,
)
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport BX_TEXT


cdef extern from "<string.h>" nogil:
    void* memmem(const void* text, size_t size, const void* wanted, size_t wanted_size)


cdef enum:
    MAX_DIGITS = 77  # 10**77 < 2**256
    LIMBS = 5        # four, and one for the sign
    WORD_DIGITS = 19


cdef inline size_t space_at(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """The bytes in the Unicode white space character that starts here, or 0."""
    cdef uint32_t code
    if at == end or c" " < at[0] < 0xC2:
        return 0
    if at[0] <= c" ":
        return at[0] == c" " or c"\t" <= at[0] <= c"\r"
    if at[0] == 0xC2:
        return 2 * (end - at >= 2 and (at[1] == 0x85 or at[1] == 0xA0))
    if end - at < 3 or not 0xE1 <= at[0] <= 0xE3 or at[1] >> 6 != 2 or at[2] >> 6 != 2:
        return 0
    code = (at[0] & 15) << 12 | (at[1] & 63) << 6 | at[2] & 63
    return 3 * (
        0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
    )


cdef inline size_t space_before(const uint8_t* start, const uint8_t* end) noexcept nogil:
    """The same for the character that ends here."""
    cdef size_t size
    if start == end or c" " < (end - 1)[0] < 0x80:
        return 0
    for size in range(1, <size_t>min(end - start, 3) + 1):
        if space_at(end - size, end) == size:
            return size
    return 0


cdef inline const uint8_t* past_spaces(const uint8_t* at, const uint8_t* end) noexcept nogil:
    while space_at(at, end):
        at += space_at(at, end)
    return at


cdef inline const uint8_t* before_spaces(const uint8_t* start, const uint8_t* end) noexcept nogil:
    while space_before(start, end):
        end -= space_before(start, end)
    return end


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
        """The index of the first text that starts or ends with white space, or None."""
        cdef Py_ssize_t i
        cdef const uint8_t* start
        cdef const uint8_t* end
        for i in range(self.length):
            start, end = self.text + self.starts[i], self.text + self.ends[i]
            if space_at(start, end) or space_before(start, end):
                return i
        return None

    def trimmed_bounds(self):
        """The starts and ends without that white space."""
        bounds = np.empty((2, self.length), np.uint32)
        cdef uint32_t[:, ::1] out = bounds
        cdef Py_ssize_t i
        cdef const uint8_t* start
        for i in range(self.length):
            start = past_spaces(self.text + self.starts[i], self.text + self.ends[i])
            out[0, i] = start - self.text
            out[1, i] = before_spaces(start, self.text + self.ends[i]) - self.text
        return bounds[0], bounds[1]

    def bounds_within_blanks(self):
        """The starts and ends without spaces and tabs only."""
        bounds = np.empty((2, self.length), np.uint32)
        cdef uint32_t[:, ::1] out = bounds
        cdef Py_ssize_t i
        cdef size_t start, end
        for i in range(self.length):
            start, end = self.starts[i], self.ends[i]
            while start < end and self.text[start] in (c" ", c"\t"):
                start += 1
            while start < end and self.text[end - 1] in (c" ", c"\t"):
                end -= 1
            out[0, i], out[1, i] = start, end
        return bounds[0], bounds[1]

    def word_bounds(self, size_t number):
        """The starts and ends of each text's word of this number, from 1: empty if it has fewer."""
        bounds = np.empty((2, self.length), np.uint32)
        cdef uint32_t[:, ::1] out = bounds
        cdef Py_ssize_t i
        cdef size_t _
        cdef const uint8_t* start
        cdef const uint8_t* at
        cdef const uint8_t* end
        for i in range(self.length):
            start = at = self.text + self.starts[i]
            end = self.text + self.ends[i]
            for _ in range(number):
                start = at = past_spaces(at, end)
                if at == end:
                    break
                while at < end and not space_at(at, end):
                    at += 1
            out[0, i], out[1, i] = start - self.text, at - self.text
        return bounds[0], bounds[1]

    def ends_before(self, bytes mark not None):
        """The ends, moved back before the first mark and the white space in front of it."""
        ends = np.empty(self.length, np.uint32)
        cdef uint32_t[::1] out = ends
        cdef Py_ssize_t i
        cdef const uint8_t* start
        cdef const uint8_t* found
        for i in range(self.length):
            start = self.text + self.starts[i]
            found = <const uint8_t*> memmem(
                start, self.ends[i] - self.starts[i], <const char*> mark, len(mark)
            )
            out[i] = before_spaces(start, found) - self.text if found else self.ends[i]
        return ends

    @property
    def nbytes(self):
        cdef Py_ssize_t i
        cdef size_t total = 0
        for i in range(self.length):
            total += self.ends[i] - self.starts[i]
        return total

    def lines(self):
        """The lines of all texts, and where among them each text's start and the last one's end."""
        cdef int64_t[::1] firsts = np.empty(self.length + 1, np.int64)
        cdef uint32_t[:, ::1] out = np.empty((self.length + 1000, 2), np.uint32)
        cdef Py_ssize_t i, count = 0
        cdef size_t start, end
        cdef const uint8_t* found
        for i in range(self.length):
            firsts[i], start, end = count, self.starts[i], self.ends[i]
            while start <= end:
                if count == out.shape[0]:
                    out = np.concatenate([out.base, out.base])
                found = <const uint8_t*> memchr(self.text + start, c"\n", end - start)
                out[count, 0], out[count, 1] = start, <size_t>(found - self.text) if found else end
                start, count = out[count, 1] + 1, count + 1
        firsts[self.length] = count
        return Spans(self.data, out[:count, 0], out[:count, 1]), firsts.base

    def values(self):
        """The spans as bytes."""
        cdef const char* text = <const char*> self.text
        cdef Py_ssize_t i
        return [text[self.starts[i]:self.ends[i]] for i in range(self.length)]

    def texts(self):
        """The spans as strings to show. Bytes that are not UTF-8 become U+FFFD."""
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
    at = past_spaces(at, end)
    end = before_spaces(at, end)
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
