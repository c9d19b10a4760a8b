"""Stretches of a text buffer as keys, with no Python object for each."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memset

import numpy as np

from bloomx._keys.chunk cimport bx_chunk, bx_put_bytes, bx_put_missing
from bloomx._keys.columns cimport Column
from bloomx._keys.spaces cimport before_spaces, past_spaces, space_at, space_before
from bloomx._keys.spelled cimport spell_spans
from bloomx._primitives cimport BX_TEXT


cdef extern from "<string.h>" nogil:
    void* memmem(const void* text, size_t size, const void* wanted, size_t wanted_size)


cdef inline const uint8_t* past_word(const uint8_t* at, const uint8_t* end) noexcept nogil:
    while at < end and not space_at(at, end):
        at += 1
    return at


cdef class Spans(Column):
    """Key i is the text data[starts[i]:ends[i]]. An empty one is missing, unless `keep_empty`."""

    cdef const uint8_t[::1] data
    cdef const uint8_t* text
    cdef const uint32_t[:] starts
    cdef const uint32_t[:] ends
    cdef bint keep_empty
    cdef readonly bint has_blanks

    def __cinit__(
        self,
        const uint8_t[::1] data not None,
        const uint32_t[:] starts not None,
        const uint32_t[:] ends not None,
        bint keep_empty=False,
    ):
        cdef Py_ssize_t i
        cdef bint is_outside = False, has_blanks = False
        if starts.shape[0] != ends.shape[0] or data.shape[0] >= 1 << 31:
            raise ValueError("there must be as many starts as ends, in less than 2 GiB")
        with nogil:
            for i in range(starts.shape[0]):
                is_outside |= (starts[i] > ends[i]) | (ends[i] > data.shape[0])
                has_blanks |= starts[i] == ends[i]
        if is_outside:
            raise ValueError("a span lies outside the data")
        self.data, self.starts, self.ends = data, starts, ends
        self.text = &data[0] if data.shape[0] else <const uint8_t*> b""
        self.keep_empty, self.has_blanks = keep_empty, has_blanks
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
        cdef Py_ssize_t found = -1
        with nogil:
            for i in range(self.length):
                start, end = self.text + self.starts[i], self.text + self.ends[i]
                if space_at(start, end) or space_before(start, end):
                    found = i
                    break
        return None if found < 0 else found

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

    def spelled(self, int spelling):
        """The data, starts and ends in a spelling that does not trim."""
        return spell_spans(self.text, self.data.shape[0], self.starts, self.ends, spelling)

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
                at = past_word(at, end)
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
