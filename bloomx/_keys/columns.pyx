"""Columns and readers: the form in which every batch reaches the driver."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from bloomx._keys.chunk cimport (
    BX_MEMORY_ERROR, BX_TYPE_ERROR, bx_blank_key, bx_chunk_free, bx_chunk_init, bx_chunk_own_keys,
    bx_chunk_reset, bx_chunk_split, bx_fail, bx_fail_damaged, bx_put_bytes, bx_put_missing,
    bx_put_word,
)
from bloomx._primitives cimport (
    BX_CHUNK_KEYS, BX_INT, BX_MAX_PARTS, BX_MISSING, BX_TEXT, BX_UUID, BX_WIDE_INT, bx_key_data,
    bx_key_size, bx_keys, bx_keys_slice, bx_load64,
)

import numpy as np


cdef extern from "_keys/src/rows.h" nogil:
    void bx_join_parts(bx_chunk* chunk, size_t count)


cdef object chunk_exception(int error, const char* message):
    if error == BX_MEMORY_ERROR:
        return MemoryError(message.decode())
    return (TypeError if error == BX_TYPE_ERROR else ValueError)(message.decode())


cdef class Column:
    """Keys with random access."""

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        bx_fail(chunk, BX_TYPE_ERROR, "this column has no keys")

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef int64_t* rows = chunk.rows
        cdef size_t i
        for i in range(count):
            rows[i] = start + i
        self.take(rows, count, chunk)

    cdef bint read_codes(self, size_t start, size_t count, uint32_t* codes) noexcept nogil:
        return False

    def window(self, Py_ssize_t start, Py_ssize_t count, /):
        """Up to ``count`` keys from ``start`` on."""
        if not (0 <= start <= self.length and count >= 0):
            raise ValueError("the window lies outside the column")
        if start == 0 and count >= self.length:
            return self
        return WindowColumn(self, start, min(count, self.length - start))

    def typed(self, convert, /):
        """For its reader to say what the numbers of a new column stand for."""
        self.convert = convert
        return self

    def pick(self, rows, /):
        """The keys at an array of rows, as built-in values. A negative row gives None."""
        cdef const Py_ssize_t[:] chosen = rows
        cdef Py_ssize_t i, lowest = 0
        for i in range(len(chosen)):
            if chosen[i] >= self.length:
                raise IndexError("a row lies beyond the column")
            lowest = min(lowest, chosen[i])
        if lowest < 0:
            found = iter(self.pick(rows[rows >= 0]))
            return [None if chosen[i] < 0 else next(found) for i in range(len(chosen))]
        if self.convert is None:
            return self._pick(rows)
        return [value if value is None else self.convert(value) for value in self._pick(rows)]

    def _pick(self, rows):
        """A column that has the values themselves gives those instead."""
        return visit(self, rows, decode_keys)

    def as_array(self, Py_ssize_t start, Py_ssize_t count, /):
        """Those keys as a view of a NumPy array, if they are stored so and none is missing."""

    def number_type(self):
        """float, bool or Decimal, if its values are those: their keys look like integers."""

    def encoded(self):
        """Each key's bytes and tag."""
        return visit(self, None, copy_keys)


ctypedef int (*Visitor)(const bx_keys* keys, list found) except -1


cdef list visit(Column column, object rows, Visitor visitor):
    """What the visitor collects from the keys at some rows, or at all."""
    cdef const int64_t[::1] chosen = None if rows is None else np.ascontiguousarray(rows, np.int64)
    cdef size_t total = column.length if rows is None else len(chosen), done = 0, count
    cdef bx_chunk chunk
    cdef list found = []
    if not bx_chunk_init(&chunk, max(<size_t>1, min(total, <size_t>BX_CHUNK_KEYS))):
        raise MemoryError()
    try:
        while done < total:
            bx_chunk_reset(&chunk)
            count = min(total - done, chunk.capacity)
            if rows is None:
                column.read(done, count, &chunk)
            else:
                memcpy(chunk.rows, &chosen[done], count * sizeof(int64_t))
                column.take(chunk.rows, count, &chunk)
            if chunk.error:
                raise chunk_exception(chunk.error, chunk.message)
            visitor(&chunk.keys, found)
            done += chunk.keys.count
    finally:
        bx_chunk_free(&chunk)
    return found


cdef int copy_keys(const bx_keys* keys, list found) except -1:
    cdef size_t i
    for i in range(keys.count):
        found.append((bx_key_data(keys, i)[:bx_key_size(keys, i)], keys.tags[i]))


cdef int decode_keys(const bx_keys* keys, list found) except -1:
    cdef size_t i
    for i in range(keys.count):
        found.append(decode(bx_key_data(keys, i), bx_key_size(keys, i), keys.tags[i]))


cdef object decode(const uint8_t* data, size_t size, uint8_t tag):
    """A value that is this key. Columns of floats, times and rows have better ones."""
    if tag == BX_MISSING:
        return None
    if tag == BX_INT:
        return <int64_t>bx_load64(data)
    if tag == BX_WIDE_INT:
        return int.from_bytes(data[:size], "little", signed=size > 8)
    if tag == BX_UUID and size == 16:  # a spelling may have trimmed it
        from uuid import UUID
        return UUID(bytes=data[:size])
    try:
        return data[:size].decode("utf-8", "surrogatepass") if tag == BX_TEXT else data[:size]
    except UnicodeDecodeError:
        return data[:size]


cdef class IndirectColumn(Column):
    def __cinit__(self, Column inner not None, *_):
        self.inner, self.length, self.is_spelled = inner, inner.length, inner.is_spelled

    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil:
        return count

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        count = self.translate(rows, count)
        if count:  # a damaged row fails once it comes first
            self.inner.take(rows, count, chunk)
        else:
            bx_fail_damaged(chunk)

    def number_type(self):
        return self.inner.number_type()

    def _pick(self, rows):
        cdef int64_t[::1] chosen = np.array(rows, np.int64)
        if len(rows) and self.translate(&chosen[0], len(rows)) < <size_t>len(rows):
            return Column._pick(self, rows)  # to raise the error
        return self.inner.pick(chosen.base)


@cython.final
@cython.internal
cdef class WindowColumn(IndirectColumn):
    cdef size_t start

    def __cinit__(self, inner, size_t start, Py_ssize_t length, /):
        self.start, self.length, self.code_count = start, length, self.inner.code_count

    def as_array(self, Py_ssize_t start, Py_ssize_t count, /):
        return self.inner.as_array(self.start + start, count)

    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] >= 0:
                rows[i] += self.start
        return count

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        self.inner.read(self.start + start, count, chunk)

    cdef bint read_codes(self, size_t start, size_t count, uint32_t* codes) noexcept nogil:
        return self.inner.read_codes(self.start + start, count, codes)


cdef class HeldColumn(Column):
    def __cinit__(self, size_t capacity, *_):
        if not bx_chunk_init(&self.held, capacity):
            raise MemoryError()

    def __dealloc__(self):
        bx_chunk_free(&self.held)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        chunk.keys = bx_keys_slice(&self.held.keys, start, count)
        chunk.row_types, chunk.float_type = &self.row_types, self.held.float_type

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        cdef int64_t row
        chunk.row_types, chunk.float_type = &self.row_types, self.held.float_type
        for i in range(count):
            row = rows[i]
            if row < 0:
                bx_put_missing(chunk)
            elif self.held.keys.words:
                bx_put_word(chunk, self.held.words[row], self.held.tags[row])
            else:
                bx_put_bytes(chunk, self.held.data[row], self.held.sizes[row], self.held.tags[row])


cdef class RowColumn(Column):
    """Keys of several parts, each written as its length in four bytes and then its bytes."""

    def __cinit__(self, parts):
        self.owned = tuple(parts)
        if not 2 <= len(self.owned) <= BX_MAX_PARTS:
            raise ValueError(f"a row has 2 to {<int>BX_MAX_PARTS} parts, not {len(self.owned)}")
        self.parts = <void**>PyMem_Malloc(len(self.owned) * sizeof(void*))
        if self.parts == NULL:
            raise MemoryError()
        self.length = self.owned[0].length
        for part in self.owned:
            if isinstance(part, RowColumn):
                raise TypeError("rows cannot be nested: flatten the inner one")
            if (<Column?>part).length != self.length:
                raise ValueError("the parts of a row have different lengths")
            self.parts[self.part_count] = <void*>part
            self.part_count += 1

    def __dealloc__(self):
        PyMem_Free(self.parts)

    def _pick(self, rows):
        return list(zip(*[part.pick(rows) for part in self.owned]))

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        self.join(rows, 0, count, chunk)
        for i in range(chunk.keys.count):
            if rows[i] < 0:
                bx_chunk_own_keys(chunk)
                bx_blank_key(chunk, i)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        self.join(NULL, start, count, chunk)

    cdef void join(
        self, const int64_t* rows, size_t start, size_t count, bx_chunk* chunk
    ) noexcept nogil:
        # The parts share one chunk's worth of memory, so wide rows come in short chunks.
        cdef size_t group = max(<size_t>1, 2 * chunk.capacity // self.part_count), i
        if not bx_chunk_split(chunk, self.part_count, group):
            return
        cdef size_t asked = min(count, group, chunk.rows_that_fit or group)
        cdef bx_chunk* part
        count = asked
        for i in range(self.part_count):
            part = &chunk.parts[i]
            bx_chunk_reset(part)
            if rows:
                memcpy(part.rows, rows, count * sizeof(int64_t))
                (<Column>self.parts[i]).take(part.rows, count, part)
            else:
                (<Column>self.parts[i]).read(start, count, part)
            count = part.keys.count
            if count == 0:
                break
        bx_join_parts(chunk, asked)


cdef class JoinedColumn(Column):
    """Consecutive columns of a batch as one."""

    def __cinit__(self, Column first not None, Reader reader not None, Py_ssize_t wanted):
        cdef Column column = first
        self.parts = []
        while column is not None:
            self.columns[len(self.parts)] = <void*>column
            self.parts.append(column)
            self.length += column.length
            self.starts[len(self.parts)] = self.length
            if self.length >= wanted or len(self.parts) == MOST_JOINED:
                break
            try:
                column = reader.next_column()
            except BaseException as error:
                self.error, column = error, None

    def raise_what_followed(self):
        """The error that the reader gave after these keys, if any."""
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t part = 0
        while self.starts[part + 1] <= start:
            part += 1
        count = min(count, self.starts[part + 1] - start)
        (<Column>self.columns[part]).read(start - self.starts[part], count, chunk)


cdef class Reader:
    """One pass over a batch, as a series of columns."""

    def __init__(self, columns, Py_ssize_t length=-1, shape=None):
        self.columns = iter(columns)
        self.length = length
        self.shape = shape

    cdef Column next_column(self):
        if self.columns is not None:
            return next(self.columns, None)
        column, self.only = self.only, None
        return column

    def __iter__(self):
        return self

    def __next__(self):
        if (column := self.next_column()) is None:
            raise StopIteration
        return column

    def counted(self):
        """The same keys with a known length, held in memory if that takes a pass."""
        if self.length >= 0:
            return self
        columns = list(self)
        return Reader(columns, sum([column.length for column in columns]))


cdef Reader single_reader(Column column, object shape):
    cdef Reader reader = Reader.__new__(Reader)
    reader.only = column
    reader.length = column.length
    reader.shape = shape
    return reader
