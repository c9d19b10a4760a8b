# The contract between key readers and the driver.
from libc.stdint cimport int64_t, uint32_t

from bloomx._keys.chunk cimport bx_chunk, bx_types


cdef enum:
    MOST_JOINED = 512


cdef class Column:
    # Keys with random access. A column keeps its memory alive and never changes, so any number
    # of threads may read it, each into a chunk of its own.
    cdef readonly Py_ssize_t length
    cdef object convert  # or None: from a key's number to a value of the column's type
    cdef public bint is_spelled  # by its maker, as the filter that it is for would do
    cdef size_t code_count  # non-zero if the keys have codes, which are below it

    # Both calls fill an empty chunk with the first of `count` keys (1 to chunk.capacity): at
    # least one, unless they set chunk.error for the key after the last that they gave.
    # take: the keys at `rows`, which it may overwrite. A negative row is a missing value, so a
    # mask, a dictionary or a run-end encoding just rewrites rows and hands them on.
    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil
    # read: consecutive keys. It calls take, unless a column knows a faster way.
    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil
    # The codes of consecutive keys, or False. Equal codes mean equal keys, and 0 a missing value.
    cdef bint read_codes(self, size_t start, size_t count, uint32_t* codes) noexcept nogil


cdef class IndirectColumn(Column):
    # A column that only chooses rows of another.
    cdef Column inner

    # Rewrites rows as those of `inner`, and returns how many come before the first damaged one.
    cdef size_t translate(self, int64_t* rows, size_t count) noexcept nogil


cdef class HeldColumn(Column):
    # HeldColumn(capacity): keys that a subclass has encoded beforehand. The bytes of a row are
    # followed by the tags of its parts.
    cdef bx_chunk held
    cdef bx_types row_types


cdef class RowColumn(Column):
    # RowColumn(parts): row i is made of key i of each of two or more columns.
    cdef tuple owned
    cdef void** parts
    cdef size_t part_count

    # take if there are rows, otherwise read.
    cdef void join(
        self, const int64_t* rows, size_t start, size_t count, bx_chunk* chunk
    ) noexcept nogil


cdef class JoinedColumn(Column):
    # JoinedColumn(first, reader, wanted): `first` and the reader's next columns, end to end, up
    # to about `wanted` keys. It can only be read.
    cdef list parts
    cdef object error
    cdef void* columns[MOST_JOINED]
    cdef size_t starts[MOST_JOINED + 1]


cdef class Reader:
    # Reader(columns, length=-1, shape=None): one pass over a batch, as a series of columns.
    cdef readonly Py_ssize_t length  # -1 while unknown
    cdef readonly object shape       # of an N-d array, else None
    cdef Column only
    cdef object columns

    # The next column, or None at the end. It may run user code, so no lock is held.
    cdef Column next_column(self)


cdef Reader single_reader(Column column, object shape)
# The exception for a chunk's error and message.
cdef object chunk_exception(int error, const char* message)
