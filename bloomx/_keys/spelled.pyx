"""Applies a spelling to keys. Only filters that have one come here.

Text is the same key as its bytes, so both are spelled. ASCII needs no Python object.
"""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from bloomx._keys.batches cimport open_batch
from bloomx._keys.chunk cimport (
    BX_MEMORY_ERROR, bx_chunk, bx_chunk_free, bx_chunk_init, bx_chunk_limit, bx_chunk_reset,
    bx_count_parts, bx_trailer_size, bx_types_add_key, bx_types_add_row, bx_types_in,
)
from bloomx._keys.columns cimport Column, HeldColumn, Reader, chunk_exception
from bloomx._keys.spaces cimport before_spaces, past_spaces
from bloomx._primitives cimport (
    BX_BYTES, BX_CHUNK_KEYS, BX_MAX_KEY_BYTES, BX_MAX_PARTS, BX_MISSING, BX_MISSING_WORD, BX_ROW,
    BX_TEXT, BX_UUID, bx_key_data, bx_key_size, bx_load32, bx_plain_tag, bx_store64,
)

import numpy as np

from bloomx._keys.native import LazyBatch
from bloomx._keys.spelling import fold


cdef extern from "_keys/src/spelling.h" nogil:
    bint bx_copy_ascii(uint8_t* out, const uint8_t* text, size_t size, bint lowercase)
    bint bx_is_uuid(const uint8_t* data, size_t size)


cdef enum:
    STRINGS = BX_TEXT | BX_BYTES | BX_UUID
    TRIM = 1
    LOWERCASE = 2
    NORMALIZE = 4
    COLUMN_KEYS = 32_000
    COLUMN_BYTES = 1 << 20  # a column ends once it holds this much


@cython.final
@cython.internal
cdef class Speller:
    """Writes spelled keys end to end, into a buffer that may move."""

    cdef uint8_t* buffer
    cdef size_t used, size
    cdef int spelling

    def __cinit__(self, int spelling):
        self.spelling = spelling

    def __dealloc__(self):
        free(self.buffer)

    cdef inline uint8_t* reserve(self, size_t size) except NULL:
        cdef uint8_t* larger
        cdef size_t needed = self.used + size + 8
        if needed > self.size:
            larger = <uint8_t*>realloc(self.buffer, max(needed, 2 * self.size))
            if larger == NULL:
                raise MemoryError("no memory to spell a key")
            self.buffer, self.size = larger, max(needed, 2 * self.size)
        return self.buffer + self.used

    cdef inline int copy(self, const uint8_t* data, size_t size) except -1:
        memcpy(self.reserve(size), data, size)
        self.used += size
        return 0

    cdef inline int put_value(self, const uint8_t* data, size_t size, uint8_t tag) except -1:
        """Returns the tag: blank text becomes the missing value if it is trimmed."""
        cdef const uint8_t* end = data + size
        cdef bytes folded
        if not tag & STRINGS or (tag != BX_TEXT and bx_is_uuid(data, size)):
            self.copy(data, size)
            return tag
        if self.spelling & TRIM:
            data = past_spaces(data, end)
            size = before_spaces(data, end) - data
            if size == 0:
                bx_store64(self.reserve(8), BX_MISSING_WORD)
                self.used += 8
                return BX_MISSING
        cdef uint8_t* out = self.reserve(size)
        if bx_copy_ascii(out, data, size, self.spelling & LOWERCASE) or self.spelling == TRIM:
            self.used += size
        else:
            folded = fold(data[:size], self.spelling & LOWERCASE, self.spelling & NORMALIZE)
            self.copy(folded, len(folded))
        return tag

    cdef inline int put(self, Key* key, const uint8_t* part_tags) except -1:
        """Appends the key, and gives it its new size and tag."""
        cdef size_t start = self.used
        if key.tag == BX_ROW:
            self.put_row(key, part_tags)
        else:
            key.tag = self.put_value(key.data, key.size, key.tag)
            key.size = self.used - start
        if key.size > BX_MAX_KEY_BYTES:
            raise ValueError("a key must be shorter than 2 GiB")
        return 0

    cdef int put_row(self, Key* key, const uint8_t* part_tags) except -1:
        cdef uint8_t tags[BX_MAX_PARTS]
        cdef const uint8_t* at = key.data
        cdef size_t start = self.used, part_start, i
        cdef uint32_t size
        memset(tags, 0, 8)
        for i in range(key.parts):
            self.copy(at, 4)
            part_start, size = self.used, bx_load32(at)
            tags[i] = self.put_value(at + 4, size, part_tags[i])
            at += 4 + <size_t>size
            size = self.used - part_start
            memcpy(self.buffer + part_start - 4, &size, 4)
        key.size = self.used - start
        return self.copy(tags, bx_trailer_size(key.parts))


cdef tuple spell_spans(
    const uint8_t* text, size_t size, const uint32_t[:] starts, const uint32_t[:] ends, int spelling
):
    cdef Speller speller = Speller.__new__(Speller, spelling)
    if bx_copy_ascii(speller.reserve(size), text, size, spelling & LOWERCASE):  # lengths stay
        return speller.buffer[:size], np.asarray(starts), np.asarray(ends)
    bounds = np.zeros(starts.shape[0] + 1, np.uint32)
    cdef uint32_t[::1] new_ends = bounds[1:]
    cdef Py_ssize_t i
    for i in range(starts.shape[0]):
        speller.put_value(text + starts[i], ends[i] - starts[i], BX_TEXT)
        new_ends[i] = speller.used
    return speller.buffer[:speller.used], bounds[:starts.shape[0]], bounds[1:]


cdef object spell_key(Key* key, int spelling):
    if not key.tag & (STRINGS | BX_ROW):
        return None
    cdef Speller speller = Speller.__new__(Speller, spelling)
    speller.put(key, key.data + key.size)
    key.data = speller.buffer
    return speller


@cython.final
@cython.internal
cdef class SpelledColumn(HeldColumn):
    cdef Speller speller
    cdef object error  # of the key that would have come next

    cdef int fill(self, Column source, size_t start, int spelling) except -1:
        cdef bx_chunk chunk
        cdef size_t i
        self.speller, self.is_spelled = Speller.__new__(Speller, spelling), True
        if not bx_chunk_init(&chunk, min(self.held.capacity, <size_t>BX_CHUNK_KEYS)):
            raise chunk_exception(BX_MEMORY_ERROR, "no memory for a batch")
        try:
            while <size_t>self.length < self.held.capacity and self.speller.used < COLUMN_BYTES:
                bx_chunk_reset(&chunk)
                i = min(self.held.capacity - self.length, chunk.capacity)
                with nogil:
                    source.read(start + self.length, i, &chunk)
                bx_chunk_limit(&chunk, COLUMN_BYTES)
                self.append(&chunk)
        except Exception as error:
            self.error = error
        finally:
            bx_chunk_free(&chunk)
        for i in range(<size_t>self.length):
            self.held.data[i] = self.speller.buffer + self.held.rows[i]
        self.held.keys.words, self.held.keys.count = NULL, self.length
        return 0

    cdef int append(self, const bx_chunk* chunk) except -1:
        cdef uint8_t joined[BX_MAX_PARTS]
        cdef const uint8_t* part_tags = NULL
        cdef size_t i, j, start
        cdef Key key
        if chunk.shingling:
            raise TypeError("for a filter with a spelling, pass the result of shingles() as it is")
        self.held.float_type |= chunk.float_type
        for i in range(chunk.keys.count):
            key.data, key.size = bx_key_data(&chunk.keys, i), bx_key_size(&chunk.keys, i)
            key.tag, start = chunk.keys.tags[i], self.speller.used
            if key.tag == BX_ROW and chunk.joined:
                key.parts, part_tags = chunk.joined, joined
                for j in range(key.parts):
                    joined[j] = chunk.parts[j].keys.tags[i]
            elif key.tag == BX_ROW:
                key.parts, part_tags = bx_count_parts(key.data, key.size), key.data + key.size
            self.speller.put(&key, part_tags)
            if key.tag == BX_ROW and chunk.joined:  # only the parts know the width of a float
                part_tags = self.speller.buffer + start + key.size
                for j in range(key.parts):
                    joined[j] = bx_types_in(&chunk.parts[j], bx_plain_tag(part_tags[j]))
                bx_types_add_row(&self.row_types, joined, key.parts)
            elif key.tag == BX_ROW:
                bx_types_add_key(
                    &self.row_types, self.speller.buffer + start, key.size, key.tag, key.parts
                )
            self.held.rows[self.length], self.held.sizes[self.length] = start, key.size
            self.held.tags[self.length] = key.tag
            self.length += 1
        if chunk.error:
            raise chunk_exception(chunk.error, chunk.message)
        return 0


cpdef object spelled(object keys, int spelling):
    """The same batch with its text in this spelling."""
    if not spelling:
        return keys
    cdef Reader reader = keys.open(spelling) if isinstance(keys, LazyBatch) else open_batch(keys)
    return Reader(_spelled_columns(reader, spelling), reader.length, reader.shape)


def _spelled_columns(Reader reader, int spelling):
    cdef Column source
    cdef SpelledColumn column
    cdef Py_ssize_t done
    for source in reader:
        if source.is_spelled:
            yield source
            continue
        done = 0
        while done < source.length:
            column = SpelledColumn.__new__(
                SpelledColumn, min(source.length - done, <Py_ssize_t>COLUMN_KEYS)
            )
            column.fill(source, done, spelling)
            done += column.length
            error, column.error = column.error, None
            if column.length:
                yield column
            if error is not None:
                raise error
