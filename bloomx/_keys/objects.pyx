"""Python objects as keys."""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.number cimport PyNumber_Index
from cpython.object cimport Py_TYPE
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from bloomx._keys.chunk cimport bx_double_word, bx_trailer_size, bx_types_of_tags
from bloomx._primitives cimport (
    BX_HAS_GIL, BX_MAX_PARTS, BX_MISSING, BX_MISSING_WORD, BX_ROW, BX_TIME, BX_UUID, BX_WIDE_INT,
)

import sys

import numpy as np

from bloomx._keys.values import reduce_key


cdef extern from "Python.h":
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


bx_import_times()

cdef object NUMPY_INTEGER = np.integer, NUMPY_DURATION = np.timedelta64
cdef str TOO_LONG = "a key must be shorter than 2 GiB"


# Learnt from the first UUID, so that importing bloomx does not import uuid.
cdef object uuid_class = None
cdef size_t uuid_offset = 0


cdef bint encode_quickly(PyObject* value, Key* key, uint8_t* room) noexcept:
    cdef PyObject** parts
    cdef size_t at = 0, count, i
    cdef uint32_t size
    cdef uint64_t first_types = 0
    cdef uint8_t later_types[ROOM_BYTES]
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
        if i < 8:
            first_types |= <uint64_t>bx_types_of_tags(key.tag) << 8 * i
        else:
            later_types[i] = bx_types_of_tags(key.tag)
        size = key.size
        memcpy(room + at - 4, &size, 4)
        if key.data == <const uint8_t*>&key.word:
            memcpy(room + at, &key.word, 8)
        elif key.data != room + at:
            memcpy(room + at, key.data, size)
        at += size
    if bx_trailer_size(count) > ROOM_BYTES - at:
        return False
    memcpy(room + at, &first_types, 8)
    for i in range(8, count):
        room[at + i] = later_types[i]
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


cdef bint encode_word(PyObject* value, Key* key) noexcept:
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
        if key.data != room:
            return None
        kept = room[:key.size + (bx_trailer_size(key.parts) if key.tag == BX_ROW else 0)]
        key.data = <const uint8_t*>PyBytes_AS_STRING(<PyObject*>kept)
        return kept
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
    cdef uint8_t types[BX_MAX_PARTS]
    cdef size_t at = 0, count = 0
    cdef uint32_t size
    memset(types, 0, 8)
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
        types[count] = bx_types_of_tags(key.tag)
        count += 1
    PyByteArray_Resize(joined, at + bx_trailer_size(count))
    memcpy(PyByteArray_AS_STRING(joined) + at, types, bx_trailer_size(count))
    key.data = <const uint8_t*>PyByteArray_AS_STRING(joined)
    key.size, key.tag, key.parts = at, BX_ROW, len(parts)
    return joined  # nobody else has it
