"""Python objects as keys, one at a time or from an iterable."""

cimport cython
cimport numpy as cnp
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.number cimport PyNumber_Index
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from bloomx._keys.chunk cimport (
    bx_chunk, bx_chunk_free, bx_chunk_init, bx_double_word, bx_put_bytes, bx_put_missing,
    bx_put_word,
)
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport (
    BX_CHUNK_KEYS, BX_HAS_GIL, BX_MAX_PARTS, BX_MISSING, BX_MISSING_WORD, BX_ROW, BX_WIDE_INT,
    bx_keys_slice, bx_load64, bx_row_family,
)

import array
import collections

import numpy as np

from bloomx._keys.builtin import all_builtin
from bloomx._keys.values import reduce_key

cnp.import_array()


cdef extern from "Python.h":
    Py_ssize_t Py_SIZE(object sequence)
    PyObject** PySequence_Fast_ITEMS(object sequence)
    object PyUnicode_AsEncodedString(object text, const char* encoding, const char* errors)


cdef extern from *:
    void __builtin_prefetch(const void* at)


cdef enum:
    COLUMN_BYTES = 1048576  # a column ends once it keeps this much alive
    OBJECTS_AHEAD = 16

cdef object NUMPY_INTEGER = np.integer, NUMPY_DURATION = np.timedelta64
cdef str TOO_LONG = "a key must be shorter than 2 GiB"
# Exact types, as a subclass may yield other keys than it counts.
cdef frozenset SIZED = frozenset({
    list, tuple, set, frozenset, dict, range, array.array, type({}.keys()), type({}.values()),
    type({}.items()), collections.Counter, collections.OrderedDict, collections.defaultdict,
    collections.deque,
})


cdef object encode(object value, Key* key):
    cdef int tag
    if encode_common(<PyObject*>value, key):
        return value
    if isinstance(value, str):
        check_size(PyUnicode_GET_LENGTH(<PyObject*>value))
        # A new object, as asking the string for its UTF-8 would make it keep a copy for good.
        return point_at(PyUnicode_AsEncodedString(value, "utf-8", "surrogatepass"), BX_TEXT, key)
    if isinstance(value, tuple):
        return encode_row(value, key)
    if value is None:
        return set_word(BX_MISSING_WORD, BX_MISSING, key)
    if isinstance(value, float):
        tag = bx_double_word(PyFloat_AS_DOUBLE(value), &key.word)
        if tag >= 0:
            return set_word(key.word, tag, key)
        return encode_integer(float.__int__(value), key)
    if isinstance(value, int) or (
        isinstance(value, NUMPY_INTEGER) and not isinstance(value, NUMPY_DURATION)
    ):
        return encode_integer(PyNumber_Index(value), key)
    if isinstance(value, (bytes, bytearray, memoryview)):
        view = memoryview(value)
        check_size(view.nbytes)
        return point_at(view.tobytes(), BX_BYTES, key)
    reduced, new_tag = reduce_key(value)
    owner = encode(reduced, key)
    if new_tag is not None:
        key.tag = new_tag
    return owner


cdef int check_size(size_t size) except -1:
    if size > BX_MAX_KEY_BYTES:
        raise ValueError(TOO_LONG)
    return 0


cdef object set_word(uint64_t word, uint8_t tag, Key* key):
    key.word = word
    key.data, key.size, key.tag = <const uint8_t*>&key.word, 8, tag


cdef object point_at(bytes data, uint8_t tag, Key* key):
    check_size(len(data))
    key.data, key.size, key.tag = <const uint8_t*>PyBytes_AS_STRING(<PyObject*>data), len(data), tag
    return data


cdef object encode_integer(object value, Key* key):
    cdef int overflow
    cdef uint64_t word = PyLong_AsLongLongAndOverflow(<PyObject*>value, &overflow)
    if not overflow:
        return set_word(word, BX_INT, key)
    bits = (~value if overflow < 0 else value).bit_length()
    if overflow > 0 and bits == 64:
        return set_word(value, BX_WIDE_INT, key)
    return point_at(value.to_bytes(8 * (bits // 64 + 1), "little", signed=True), BX_WIDE_INT, key)


cdef object encode_row(object row, Key* key):
    cdef tuple parts = tuple(row)
    if len(parts) > BX_MAX_PARTS:
        raise ValueError(f"a row has at most {<int>BX_MAX_PARTS} parts, not {len(parts)}")
    cdef bytearray joined = bytearray()
    cdef size_t at = 0
    cdef uint32_t size
    for part in parts:
        owner = None if isinstance(part, tuple) else encode(part, key)
        if isinstance(part, tuple) or key.tag == BX_ROW:
            raise TypeError("rows cannot be nested: flatten the inner tuple")
        if len(parts) == 1:
            return owner
        size = key.size
        check_size(at + 4 + size)
        PyByteArray_Resize(joined, at + 4 + size)
        memcpy(PyByteArray_AS_STRING(joined) + at, &size, 4)
        memcpy(PyByteArray_AS_STRING(joined) + at + 4, key.data, size)
        at += 4 + size
    key.data = <const uint8_t*>PyByteArray_AS_STRING(joined)
    key.size, key.tag, key.parts = at, BX_ROW, len(parts)
    return joined  # nobody else has it


@cython.final
@cython.internal
cdef class ObjectColumn(Column):
    """Encoded keys. It owns the objects that they point into, so the source may change."""

    cdef bx_chunk held
    cdef PyObject** owners
    cdef size_t owner_count
    cdef size_t owned_bytes
    cdef object sequence  # or None: what has the objects themselves, from `start` on
    cdef Py_ssize_t start

    def __cinit__(self, size_t capacity):
        self.owners = <PyObject**>PyMem_Malloc(capacity * sizeof(PyObject*))
        if self.owners == NULL or not bx_chunk_init(&self.held, capacity):
            raise MemoryError()

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.owner_count):
            Py_DECREF(<object>self.owners[i])
        PyMem_Free(self.owners)
        bx_chunk_free(&self.held)

    def _pick(self, rows):
        if self.sequence is None:
            return Column._pick(self, rows)
        return all_builtin([self.sequence[row] for row in (rows + self.start).tolist()])

    cdef inline bint has_room(self) noexcept:
        return <size_t>self.length < self.held.capacity and self.owned_bytes < COLUMN_BYTES

    cdef inline int append(self, PyObject* value) except -1:
        cdef Key key
        if encode_common(value, &key):
            self.hold(value, &key)
            return 0
        kept = <object>value  # encoding may run code that drops the source's reference
        owner = encode(kept, &key)
        self.hold(<PyObject*>owner, &key)
        if key.tag == BX_ROW:
            self.held.row_families |= bx_row_family(key.parts)
        return 0

    cdef inline void hold(self, PyObject* owner, const Key* key) noexcept:
        self.length += 1
        if key.size == 8:
            bx_put_word(&self.held, bx_load64(key.data), key.tag)
            return
        bx_put_bytes(&self.held, key.data, key.size, key.tag)
        Py_INCREF(<object>owner)
        self.owners[self.owner_count] = owner
        self.owner_count += 1
        self.owned_bytes += key.size

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        chunk.keys = bx_keys_slice(&self.held.keys, start, count)
        chunk.row_families = self.held.row_families

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        cdef int64_t row
        chunk.row_families = self.held.row_families
        for i in range(count):
            row = rows[i]
            if row < 0:
                bx_put_missing(chunk)
            elif self.held.keys.words:
                bx_put_word(chunk, self.held.words[row], self.held.tags[row])
            else:
                bx_put_bytes(chunk, self.held.data[row], self.held.sizes[row], self.held.tags[row])


@cython.internal
cdef class ObjectReader(Reader):
    """Hands out the keys before a bad one, and raises its error on the next call."""

    cdef object source, sequence
    cdef object error
    cdef Py_ssize_t position

    cdef Column next_column(self):
        cdef Py_ssize_t left = self.length - self.position
        cdef ObjectColumn column
        if self.source is not None:
            PyErr_CheckSignals()  # a compiled iterator never does
            column = ObjectColumn.__new__(
                ObjectColumn, left + 1 if 0 <= left < BX_CHUNK_KEYS else BX_CHUNK_KEYS
            )
            column.sequence, column.start = self.sequence, self.position
            try:
                if not self.fill(column):
                    self.source = None
            except BaseException as error:
                self.source, self.error = None, error
            self.position += column.length
            if column.length:
                return column
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None
        return None

    cdef int fill(self, ObjectColumn column) except -1:
        """Returns whether more keys may follow."""
        for value in self.source:
            column.append(<PyObject*>value)
            if not column.has_room():
                return True
        return False


@cython.final
@cython.internal
cdef class SequenceReader(ObjectReader):
    """Lists, tuples and dense object arrays, whose objects can be fetched ahead."""

    cdef int fill(self, ObjectColumn column) except -1:
        cdef Py_ssize_t at = self.position, length = self.length
        cdef bint is_array = cnp.PyArray_Check(self.source)
        cdef PyObject** items
        while at < length and column.has_room():
            # Asked anew for each key: encoding one can run code that resizes a list.
            if is_array:
                items = <PyObject**>cnp.PyArray_DATA(<cnp.ndarray>self.source)
            elif Py_SIZE(self.source) == length:
                items = PySequence_Fast_ITEMS(self.source)
            else:
                raise RuntimeError("the list changed size during the batch")
            if at + OBJECTS_AHEAD < length:
                __builtin_prefetch(items[at + OBJECTS_AHEAD])
                __builtin_prefetch(<char*>items[at + OBJECTS_AHEAD] + 64)
            column.append(items[at] if items[at] else <PyObject*>None)
            at += 1
        return at < length


cpdef Reader object_reader(object keys):
    """A reader over any iterable."""
    cdef ObjectReader reader
    cdef bint is_array = cnp.PyArray_Check(keys)
    if is_array:
        dense = (
            type(keys) is cnp.ndarray
            and cnp.PyArray_TYPE(keys) == cnp.NPY_OBJECT
            and cnp.PyArray_ISCARRAY_RO(keys)
        )
    else:
        dense = type(keys) is list or type(keys) is tuple
    # Without a GIL, only the container's own iterator is safe against other threads.
    if dense and BX_HAS_GIL:
        reader = SequenceReader.__new__(SequenceReader)
        reader.source = keys.view() if is_array else keys
    else:
        reader = ObjectReader.__new__(ObjectReader)
        reader.source = iter(keys.flat if is_array else keys)
    if is_array or dense:
        reader.sequence = keys.flat if is_array and keys.ndim != 1 else keys
    if is_array:
        reader.length, reader.shape = keys.size, keys.shape
    else:
        reader.length = len(keys) if type(keys) in SIZED else -1
    return reader
