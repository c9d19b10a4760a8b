"""Python objects as keys, one at a time or from an iterable."""

cimport cython
cimport numpy as cnp
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.number cimport PyNumber_Index
from cpython.object cimport Py_TYPE
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from bloomx._keys.chunk cimport (
    bx_chunk, bx_chunk_free, bx_chunk_init, bx_double_word, bx_put_bytes, bx_put_missing,
    bx_put_reserved, bx_put_word, bx_reserve,
)
from bloomx._keys.columns cimport Column
from bloomx._primitives cimport (
    BX_CHUNK_KEYS, BX_HAS_GIL, BX_MAX_PARTS, BX_MISSING, BX_MISSING_WORD, BX_ROW, BX_TIME,
    BX_UUID, BX_WIDE_INT, bx_keys_slice, bx_load64, bx_row_family,
)

import array
import collections
import sys

import numpy as np

from bloomx._keys.builtin import all_builtin
from bloomx._keys.values import reduce_key

cnp.import_array()
bx_import_times()


cdef extern from "Python.h":
    Py_ssize_t Py_SIZE(object sequence)
    PyObject** PySequence_Fast_ITEMS(object sequence)
    object PyUnicode_AsEncodedString(object text, const char* encoding, const char* errors)
    bint PyFloat_CheckExact(PyObject* value)
    bint PyUnicode_IS_COMPACT(PyObject* text)
    uint32_t PyUnicode_READ_CHAR(PyObject* text, Py_ssize_t index)


cdef extern from "_engine/src/utf8.h":
    uint8_t* bx_utf8_encode(uint32_t point, uint8_t* out)


cdef extern from "_keys/src/objects.h":
    int bx_import_times() except -1
    bint bx_is_plain_tuple(PyObject* value)
    bint bx_has_zone(PyObject* value)
    bint bx_time_word(PyObject* value, PyObject* offset, uint64_t* word)
    size_t bx_slot_offset(object descriptor)
    bint bx_uuid_bytes(PyObject* uuid, size_t offset, uint8_t* out)


cdef extern from *:
    void __builtin_prefetch(const void* at)


cdef enum:
    COLUMN_BYTES = 1048576  # a column ends once it keeps this much alive
    OBJECTS_AHEAD = 16
    ROOM_BYTES = 512  # for a key that encode_quickly makes

cdef object NUMPY_INTEGER = np.integer, NUMPY_DURATION = np.timedelta64
cdef str TOO_LONG = "a key must be shorter than 2 GiB"
# Exact types, as a subclass may yield other keys than it counts.
cdef frozenset SIZED = frozenset({
    list, tuple, set, frozenset, dict, range, array.array, type({}.keys()), type({}.values()),
    type({}.items()), collections.Counter, collections.OrderedDict, collections.defaultdict,
    collections.deque,
})


# Learnt from the first UUID, so that importing bloomx does not import uuid.
cdef object uuid_class = None
cdef size_t uuid_offset = 0


cdef inline bint encode_quickly(PyObject* value, Key* key, uint8_t* room) noexcept:
    """The usual keys beyond encode_common's, without a new object and without running code.

    A key of 8 bytes may be left in key.word, and any other is written to ROOM_BYTES of room.
    """
    cdef PyObject** parts
    cdef size_t at = 0, count, i
    cdef uint32_t size
    if not bx_is_plain_tuple(value):
        return encode_part(value, key, room, ROOM_BYTES)
    count = Py_SIZE(<object>value)
    if count < 2:
        return False
    parts = PySequence_Fast_ITEMS(<object>value)
    for i in range(count):
        at += 4
        if at > ROOM_BYTES or not (
            encode_common(parts[i], key) or encode_part(parts[i], key, room + at, ROOM_BYTES - at)
        ):
            return False
        if key.size > ROOM_BYTES - at:
            return False
        size = key.size
        memcpy(room + at - 4, &size, 4)
        if key.data == <const uint8_t*>&key.word:
            memcpy(room + at, &key.word, 8)
        elif key.data != room + at:
            memcpy(room + at, key.data, size)
        at += size
    key.data, key.size, key.tag, key.parts = room, at, BX_ROW, count
    return True


cdef inline bint encode_part(PyObject* value, Key* key, uint8_t* room, size_t size) noexcept:
    cdef uint8_t* end = room
    cdef Py_ssize_t i
    if <PyObject*>Py_TYPE(<object>value) == <PyObject*>uuid_class:
        key.data, key.size, key.tag = room, 16, BX_UUID
        return size >= 16 and bx_uuid_bytes(value, uuid_offset, room)
    if not PyUnicode_CheckExact(value):
        return encode_word(value, key)
    if not PyUnicode_IS_COMPACT(value) or <size_t>PyUnicode_GET_LENGTH(value) > size // 4:
        return False
    for i in range(PyUnicode_GET_LENGTH(value)):
        end = bx_utf8_encode(PyUnicode_READ_CHAR(value, i), end)
    key.data, key.size, key.tag = room, end - room, BX_TEXT
    return True


cdef inline bint encode_word(PyObject* value, Key* key) noexcept:
    cdef int tag = BX_TIME
    if value == <PyObject*>None:
        key.word, tag = BX_MISSING_WORD, BX_MISSING
    elif PyFloat_CheckExact(value):
        tag = bx_double_word(PyFloat_AS_DOUBLE(<object>value), &key.word)
    elif not bx_time_word(value, NULL, &key.word):
        return False
    key.data, key.size, key.tag = <const uint8_t*>&key.word, 8, tag
    return tag >= 0


cdef int learn_uuids(object value) except -1:
    global uuid_class, uuid_offset
    found = getattr(sys.modules.get("uuid"), "UUID", None)
    if BX_HAS_GIL and type(value) is found:
        uuid_offset = bx_slot_offset(getattr(found, "int", None))
        uuid_class = found if uuid_offset else None
    return 0


cdef object encode(object value, Key* key):
    cdef uint8_t room[ROOM_BYTES]
    cdef int tag
    if encode_common(<PyObject*>value, key):
        return value
    if encode_quickly(<PyObject*>value, key, room):
        return point_at(room[:key.size], key.tag, key) if key.data == room else None
    if bx_has_zone(<PyObject*>value):
        offset = value.utcoffset()
        if bx_time_word(<PyObject*>value, <PyObject*>offset, &key.word):
            return set_word(key.word, BX_TIME, key)
    if isinstance(value, str):
        check_size(PyUnicode_GET_LENGTH(<PyObject*>value))
        # A new object, as asking the string for its UTF-8 would make it keep a copy for good.
        return point_at(PyUnicode_AsEncodedString(value, "utf-8", "surrogatepass"), BX_TEXT, key)
    if isinstance(value, tuple):
        return encode_row(value, key)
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
    if key.tag == BX_UUID and uuid_class is None:
        learn_uuids(value)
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
        if encode_common(value, &key) or encode_word(value, &key):
            self.hold(value, &key)
            return 0
        cdef uint8_t* room = bx_reserve(&self.held, ROOM_BYTES)
        if room == NULL:  # this key takes the slow way, and the next a new column
            self.owned_bytes = COLUMN_BYTES
        if room == NULL or not encode_quickly(value, &key, room):
            kept = <object>value  # encoding may run code that drops the source's reference
            owner = encode(kept, &key)
            self.hold(<PyObject*>owner, &key)
        elif key.size == 8:
            self.hold(NULL, &key)
        else:
            self.length += bx_put_reserved(&self.held, key.size, key.tag)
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
