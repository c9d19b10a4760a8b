"""Finds the reader for a batch."""

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from bloomx._keys.arrays cimport array_column, refuse_binary
from bloomx._keys.chunk cimport bx_chunk, bx_put_missing, bx_put_word, bx_read_range
from bloomx._keys.columns cimport Column, single_reader
from bloomx._keys.iterables cimport object_reader
from bloomx._keys.objects cimport Key, encode_common
from bloomx._primitives cimport BX_INT

from itertools import chain

from bloomx._keys.frames import open_frame, opener_of
from bloomx._keys.native import Batches, Resumed, native

cnp.import_array()

cdef object WIDEST = 1 << 62  # a range within this has a length that fits too


cpdef Reader open_batch(object keys):
    """A reader for any batch."""
    if cnp.PyArray_Check(keys):
        return array_reader(keys)
    if (type(keys) is list or type(keys) is tuple) and starts_with_key(keys):
        return object_reader(keys)
    if type(keys) is range and max(abs(keys.start), abs(keys.stop), abs(keys.step)) < WIDEST:
        return single_reader(RangeColumn(keys), None)
    if isinstance(keys, Reader):
        return keys
    if isinstance(keys, Column):
        return single_reader(keys, None)
    if isinstance(keys, (str, bytes, bytearray, memoryview)):
        raise TypeError(
            f"a bare {type(keys).__name__} is one key, not a batch: put it in a list, or use the "
            "call for a single key"
        )
    if (opener := opener_of(type(keys))) is not None:
        return opener(keys)
    keys = native(keys)
    if cnp.PyArray_Check(keys):
        return array_reader(keys)
    if isinstance(keys, Reader):
        return keys
    if isinstance(keys, Batches):
        return Reader(chain.from_iterable(map(open_batch, keys.each())))
    if isinstance(keys, Resumed):  # part by part, as a chain of them would slow every key
        head, rest = keys.parts
        return Reader(chain(object_reader(head), object_reader(rest)))
    reader = open_frame(keys)
    return object_reader(keys) if reader is None else reader


cdef bint starts_with_key(object keys) except -1:
    """A short cut for the usual lists, which are not lists of arrays or tables."""
    cdef Key key
    first = keys[0] if keys else None
    return first is None or type(first) in (tuple, float) or encode_common(<PyObject*>first, &key)


cdef Reader array_reader(cnp.ndarray array):
    cdef int type_number = cnp.PyArray_TYPE(array)
    if type_number == cnp.NPY_OBJECT or (
        type_number == cnp.NPY_VOID
        and any([field[0].kind == "O" for field in (array.dtype.fields or {}).values()])
    ):
        refuse_binary(array)
        return object_reader(array)
    return single_reader(array_column(array), None if array.ndim == 1 else (<object>array).shape)


@cython.final
@cython.internal
cdef class RangeColumn(Column):
    cdef uint64_t first, step

    def __cinit__(self, keys):
        self.first, self.step, self.length = <int64_t>keys.start, <int64_t>keys.step, len(keys)

    cdef void take(self, int64_t* rows, size_t count, bx_chunk* chunk) noexcept nogil:
        cdef size_t i
        for i in range(count):
            if rows[i] < 0:
                bx_put_missing(chunk)
            else:
                bx_put_word(chunk, self.first + <uint64_t>rows[i] * self.step, BX_INT)

    cdef void read(self, size_t start, size_t count, bx_chunk* chunk) noexcept nogil:
        bx_read_range(chunk, self.first + start * self.step, self.step, count)
