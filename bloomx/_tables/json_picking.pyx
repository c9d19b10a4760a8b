"""Copies the plain values of some fields out of lines that msgspec decodes."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr, memcpy

import msgspec
import numpy as np
from msgspec import DecodeError
from msgspec.json import Decoder

cdef object unset = msgspec.UNSET
cdef object decode_string = Decoder(str).decode

cdef enum:
    GROUP = 128  # lines that are decoded in one call


@cython.final
cdef class Picker:
    """Gathers a field's cells from records, whose leaves are `msgspec.Raw`.

    A step is an attribute, the index of an item, or None for every item. The attribute `whole`,
    where a record has it, stands for all steps.
    """

    cdef readonly Py_ssize_t steps_taken  # the most, in any record
    cdef tuple steps
    cdef str whole
    cdef bint is_text, is_present
    cdef uint8_t[::1] data, present
    cdef uint32_t[::1] bounds
    cdef Py_ssize_t used

    def __init__(self, tuple steps not None, str whole, bint is_text, size_t rows, size_t size):
        self.steps, self.whole, self.is_text = steps, whole, is_text
        self.data, self.present = np.empty(size + 1, np.uint8), np.zeros(rows, np.uint8)
        self.bounds = np.zeros(rows + 1, np.uint32)

    def cells(self):
        """The data, the bounds of each row's cell in it, and which cells are not missing."""
        return bytes(self.data[:self.used]), self.bounds.base, self.present.base.view(np.bool_)

    cdef bint pick(self, record) except -1:
        """Whether the value was plain. So for the methods below."""
        self.is_present = False
        if self.whole is not None and (value := getattr(record, self.whole)) is not unset:
            return self.add_raw(value)
        return self.follow(record, 0)

    cdef bint follow(self, value, Py_ssize_t start) except -1:
        cdef Py_ssize_t at, index
        for at in range(start, len(self.steps)):
            if value is None:
                return True
            step = self.steps[at]
            if type(step) is str:
                value = getattr(value, step)
                if value is unset:
                    return False
                self.steps_taken = max(self.steps_taken, at + 1)
            elif step is None:
                for item in <list?> value:
                    if not self.follow(item, at + 1):
                        return False
                return True
            else:
                index = step + len(value) if step < 0 else step
                if not 0 <= index < len(value):
                    return True
                value = value[index]
        return self.add_raw(value)

    cdef bint add_raw(self, raw) except -1:
        cdef Py_buffer view
        cdef Py_ssize_t size
        cdef const char* text
        PyObject_GetBuffer(raw, &view, PyBUF_SIMPLE)
        try:
            text, size = <const char*> view.buf, view.len
            if size < 2 or text[0] != c'"':
                if size == 0 or text[0] in b"[{":
                    return False
                return text[0] == c"n" or (not self.is_text and self.add(text, size))
            if not memchr(text, c"\\", size):
                return self.add(text + 1, size - 2)
            if (string := attempt(decode_string, raw)) is None:
                return False
            text = PyUnicode_AsUTF8AndSize(string, &size)
            return self.add(text, size)
        finally:
            PyBuffer_Release(&view)

    cdef inline bint add(self, const char* text, Py_ssize_t size) noexcept:
        if self.used + size + 1 >= self.data.shape[0]:
            return False
        self.data[self.used] = c"\n"  # between the strings of one text
        self.used += self.is_present
        memcpy(&self.data[self.used], text, size)
        self.used, self.is_present = self.used + size, True
        return True


def pick(
    decoder,
    list pickers not None,
    bytes data not None,
    const uint32_t[:] starts not None,
    const uint32_t[:] ends not None,
):
    """Give each line's record to the pickers. Returns the rows that are not plain."""
    cdef Py_ssize_t row, rows = starts.shape[0]
    cdef Picker picker
    cdef bint is_plain
    cdef list records, others = []
    if ends.shape[0] != rows or any([len((<Picker?> one).present) != rows for one in pickers]):
        raise ValueError("the numbers of rows differ")
    for row in range(rows):
        if not starts[row] < ends[row] <= len(data):
            raise ValueError("a row is empty, or lies outside the data")
    for row in range(rows):
        if row % GROUP == 0:
            records = decoded(decoder, data, starts[row:row + GROUP], ends[row:row + GROUP])
        record = records[row % GROUP]
        is_plain = record is not None
        for picker in pickers:
            is_plain = is_plain and picker.pick(record)
        if not is_plain:
            others.append(row)
        for picker in pickers:
            if not is_plain:
                picker.used, picker.is_present = picker.bounds[row], False
            picker.bounds[row + 1], picker.present[row] = picker.used, picker.is_present
    return others


cdef list decoded(decoder, bytes data, const uint32_t[:] starts, const uint32_t[:] ends):
    """The record of each line, or None if msgspec refuses it."""
    cdef const char* text = data
    cdef Py_ssize_t row, rows = starts.shape[0]
    cdef list records
    # msgspec takes a line end for any space. But no value can hold "}", a line end and "{", so
    # such lines have at least one record each.
    for row in range(1, rows):
        if text[ends[row - 1] - 1] != c"}" or text[starts[row]] != c"{":
            break
        if not 0 < starts[row] - ends[row - 1] <= 2:  # a comment may lie between them
            break
    else:
        records = attempt(decoder.decode_lines, memoryview(data)[starts[0]:ends[rows - 1]])
        if records is not None and len(records) == rows:
            return records
    decode = decoder.decode
    return [attempt(decode, text[starts[row]:ends[row]]) for row in range(rows)]


cdef object attempt(decode, text):
    try:
        return decode(text)
    except (DecodeError, UnicodeError, RecursionError):
        return None
