"""Lists, object arrays and other iterables as columns of encoded keys."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.stdint cimport uint8_t

from bloomx._keys.chunk cimport (
    bx_put_bytes, bx_put_reserved, bx_put_word, bx_reserve, bx_trailer_size, bx_types_add_key,
)
from bloomx._keys.columns cimport Column, HeldColumn
from bloomx._keys.objects cimport (
    ROOM_BYTES, Key, Py_SIZE, PySequence_Fast_ITEMS, encode_common, encode_in_room, encode_slowly,
    encode_word,
)
from bloomx._primitives cimport BX_CHUNK_KEYS, BX_HAS_GIL, BX_ROW, bx_load64

import array
import collections

from bloomx._keys.builtin import all_builtin

cnp.import_array()


cdef extern from *:
    void __builtin_prefetch(const void* at)


cdef enum:
    COLUMN_BYTES = 1048576  # a column ends once it keeps this much alive
    OBJECTS_AHEAD = 16

cdef str RESIZED = "the list changed size during the batch"
# Exact types, as a subclass may yield other keys than it counts.
cdef frozenset SIZED = frozenset({
    list, tuple, set, frozenset, dict, range, array.array, type({}.keys()), type({}.values()),
    type({}.items()), collections.Counter, collections.OrderedDict, collections.defaultdict,
    collections.deque,
})


cdef inline bint is_word(const Key* key) noexcept:
    return key.size == 8 and key.tag != BX_ROW


@cython.final
@cython.internal
cdef class ObjectColumn(HeldColumn):
    """Encoded keys. It owns the objects that they point into, so the source may change."""

    cdef PyObject** owners
    cdef size_t owner_count
    cdef size_t owned_bytes
    cdef object sequence  # or None: what has the objects themselves, from `start` on
    cdef Py_ssize_t start

    def __cinit__(self, size_t capacity):
        self.owners = <PyObject**>PyMem_Malloc(capacity * sizeof(PyObject*))
        if self.owners == NULL:
            raise MemoryError()

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.owner_count):
            Py_DECREF(<object>self.owners[i])
        PyMem_Free(self.owners)

    def _pick(self, rows):
        if self.sequence is None:
            return Column._pick(self, rows)
        return all_builtin([self.sequence[row] for row in (rows + self.start).tolist()])

    cdef inline bint has_room(self) noexcept:
        return <size_t>self.length < self.held.capacity and self.owned_bytes < COLUMN_BYTES

    cdef inline int append(self, PyObject* value) except -1:
        cdef Key key
        if encode_common(value, &key) or encode_word(value, &key):
            self.hold(value, &key)
            return 0
        cdef uint8_t* room = bx_reserve(&self.held, ROOM_BYTES)
        if room == NULL:  # this key takes the slow way, and the next a new column
            self.owned_bytes = COLUMN_BYTES
        if room == NULL or not encode_in_room(value, &key, room):
            kept = <object>value  # encoding may run code that drops the source's reference
            owner = encode_slowly(kept, &key)
            self.hold(<PyObject*>owner, &key)
        elif is_word(&key) or key.data != room:
            self.hold(value, &key)
        else:
            self.length += bx_put_reserved(&self.held, key.size, key.tag)
            self.held.arena_used += bx_trailer_size(key.parts) if key.tag == BX_ROW else 0
        if key.tag == BX_ROW:
            bx_types_add_key(&self.row_types, key.data, key.size, key.tag, key.parts)
        return 0

    cdef inline void hold(self, PyObject* owner, const Key* key) noexcept:
        self.length += 1
        if is_word(key):
            bx_put_word(&self.held, bx_load64(key.data), key.tag)
            return
        bx_put_bytes(&self.held, key.data, key.size, key.tag)
        Py_INCREF(<object>owner)
        self.owners[self.owner_count] = owner
        self.owner_count += 1
        self.owned_bytes += key.size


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
            if not BX_HAS_GIL and type(self.sequence) is list and len(self.sequence) != self.length:
                raise RuntimeError(RESIZED)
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
                raise RuntimeError(RESIZED)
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
