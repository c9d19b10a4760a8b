from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint64_t

from bloomx._keys.columns cimport Reader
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


cdef struct Key:
    const uint8_t* data  # &word for a number
    size_t size
    uint64_t word
    size_t parts  # of a row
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


# Encodes any key, and returns the immutable object that keeps key.data alive.
cdef object encode(object value, Key* key)
# A reader over any iterable. It encodes a chunk at a time, with the GIL.
cpdef Reader object_reader(object keys)
