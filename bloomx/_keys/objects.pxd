from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint64_t

from bloomx._primitives cimport BX_BYTES, BX_INT, BX_MAX_KEY_BYTES, BX_TEXT


cdef extern from "Python.h":
    bint PyLong_CheckExact(PyObject* value)
    bint PyUnicode_CheckExact(PyObject* value)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject* text)
    bint PyBytes_CheckExact(PyObject* value)
    long long PyLong_AsLongLongAndOverflow(PyObject* value, int* overflow)
    void* PyUnicode_DATA(PyObject* text)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject* text)
    char* PyBytes_AS_STRING(PyObject* data)
    Py_ssize_t PyBytes_GET_SIZE(PyObject* data)
    Py_ssize_t Py_SIZE(object sequence)
    PyObject** PySequence_Fast_ITEMS(object sequence)


cdef enum:
    ROOM_BYTES = 512


cdef struct Key:
    const uint8_t* data  # &word for a number
    size_t size
    uint64_t word
    size_t parts  # of a row, whose data is followed by their tags: see _keys/src/types.h
    uint8_t tag


cdef inline bint encode_common(PyObject* value, Key* key) noexcept:
    # Small ints, ASCII text and bytes, which need no new object and cannot fail.
    cdef int overflow
    if PyLong_CheckExact(value):
        key.word = PyLong_AsLongLongAndOverflow(value, &overflow)
        key.data, key.size, key.tag = <const uint8_t*>&key.word, 8, BX_INT
        return not overflow
    if PyUnicode_CheckExact(value) and PyUnicode_IS_COMPACT_ASCII(value):
        key.data = <const uint8_t*>PyUnicode_DATA(value)
        key.size, key.tag = PyUnicode_GET_LENGTH(value), BX_TEXT
    elif PyBytes_CheckExact(value):
        key.data = <const uint8_t*>PyBytes_AS_STRING(value)
        key.size, key.tag = PyBytes_GET_SIZE(value), BX_BYTES
    else:
        return False
    return key.size <= BX_MAX_KEY_BYTES


# These two take the other usual keys, without a new object and without running code.
# None, and the numbers and times of Python and NumPy that are left in key.word:
cdef bint encode_word(PyObject* value, Key* key) noexcept
# Other text and bytes, wide ints, UUIDs and short rows. The key lies in ROOM_BYTES of room, in
# key.word, or in an object that the value keeps alive.
cdef bint encode_in_room(PyObject* value, Key* key, uint8_t* room) noexcept
# These two return the immutable object that keeps key.data alive.
# A key that the calls above have declined:
cdef object encode_slowly(object value, Key* key)
# Any key:
cdef object encode(object value, Key* key)
