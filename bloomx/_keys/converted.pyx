"""Text as the integers, floats, times or UUIDs that it spells."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN, floor, isfinite
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy

from bloomx._keys.chunk cimport (
    bx_chunk, bx_chunk_free, bx_chunk_init, bx_chunk_reset, bx_i128, bx_put_bytes, bx_put_double,
    bx_put_integer, bx_put_missing, bx_put_reserved, bx_put_time, bx_put_word, bx_reserve,
)
from bloomx._keys.columns cimport Column, HeldColumn, chunk_exception
from bloomx._keys.spaces cimport before_spaces, past_spaces
from bloomx._primitives cimport (
    BX_CHUNK_KEYS, BX_FRACTION, BX_INT, BX_MISSING, BX_TIME, BX_UUID, bx_key_data, bx_key_size,
    bx_keys,
)

from datetime import datetime

import numpy as np


cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow_error)
    void PyErr_Clear()


cdef extern from "_keys/src/objects.h":
    int bx_import_times() except -1
    bx_i128 bx_moment_microseconds(PyObject* moment)
    bx_i128 bx_span_microseconds(PyObject* span)


cdef extern from "<strings.h>" nogil:
    int strncasecmp(const char* ours, const char* theirs, size_t size)


cdef enum:
    MAX_DIGITS = 77  # 10**77 < 2**256
    LIMBS = 5        # four, and one for the sign
    WORD_DIGITS = 19
    LONGEST_FLOAT = 400
    WIDEST_KEY = 144  # the largest double, as an integer

bx_import_times()
cdef object from_iso = datetime.fromisoformat

cdef uint8_t HEX_VALUES[256]
for _byte in range(256):
    HEX_VALUES[_byte] = int(chr(_byte), 16) if chr(_byte) in "0123456789abcdefABCDEF" else 16


cdef struct Text:
    const uint8_t* start
    const uint8_t* end


cdef inline bint is_word(Text text, const char* word, size_t size) noexcept:
    return text.start + size == text.end and not strncasecmp(<char*>text.start, word, size)


cdef inline bint put_digits(bx_chunk* chunk, Text text) noexcept:
    """This and the other put_* return whether the text has that form."""
    cdef bint negative = text.start[0] == c"-"
    cdef const uint8_t* first = text.start + (negative or text.start[0] == c"+")
    cdef const uint8_t* at = first
    cdef uint64_t[LIMBS] limbs
    cdef uint64_t word = 0, carry, low, high
    while at < text.end and c"0" <= at[0] <= c"9":
        word = 10 * word + (at[0] - c"0")
        at += 1
    cdef size_t count = at - first, i, j
    # pandas writes 17.0 in a column with gaps. 17.000 is refused: it may mean 17,000.
    if 2 <= text.end - at <= 3 and at[0] == c"." and at[1] == c"0" and (text.end - 1)[0] == c"0":
        at = text.end
    if at != text.end or not 0 < count <= MAX_DIGITS:
        return False
    if count < WORD_DIGITS:
        return bx_put_word(chunk, -word if negative else word, BX_INT)
    for j in range(<size_t>LIMBS):
        limbs[j] = 0
    for i in range(count):
        carry = first[i] - c"0"
        for j in range(<size_t>(LIMBS - 1)):
            low = 10 * <uint64_t><uint32_t>limbs[j] + carry
            high = 10 * (limbs[j] >> 32) + (low >> 32)
            limbs[j] = high << 32 | <uint32_t>low
            carry = high >> 32
    return bx_put_integer(chunk, negative, limbs, LIMBS, 0)


cdef bint read_float(Text text, double* value) noexcept:
    cdef char copy[LONGEST_FLOAT + 1]
    cdef char* end
    cdef size_t size = text.end - text.start
    if size > LONGEST_FLOAT:
        return False
    if is_word(text, "true", 4) or is_word(text, "false", 5):
        value[0] = size == 4
        return True
    memcpy(copy, text.start, size)
    copy[size] = 0
    value[0] = PyOS_string_to_double(copy, &end, NULL)
    if end == copy:
        PyErr_Clear()
    return <size_t>(end - copy) == size


cdef bint put_whole(bx_chunk* chunk, Text text) noexcept:
    """What else a column of whole numbers is written as: booleans, NaN, and large floats."""
    cdef double value
    cdef size_t size = text.end - text.start
    cdef const uint8_t* capital = <const uint8_t*>memchr(text.start, c"E", size)
    if not read_float(text, &value) or (value == value and value != floor(value)):
        return False
    if memchr(text.start, c".", size) or c"0" <= (text.end - 1)[0] <= c"9":
        # "E+" is how a spreadsheet shows a number whose last digits it has lost.
        if not (capital[1] != c"+" if capital else memchr(text.start, c"e", size) != NULL):
            return False
    return (value != value or isfinite(value)) and bx_put_double(chunk, value)


cdef bint put_uuid(bx_chunk* chunk, Text text) noexcept:
    cdef uint8_t* room = bx_reserve(chunk, 16)
    cdef size_t count = 0
    cdef uint8_t seen = 0
    if text.end - text.start > 9 and is_word(Text(text.start, text.start + 9), "urn:uuid:", 9):
        text.start += 9
    if text.start[0] == c"{" and (text.end - 1)[0] == c"}":
        text.start, text.end = text.start + 1, text.end - 1
    while count < 16 and text.end - text.start >= 2:
        seen |= HEX_VALUES[text.start[0]] | HEX_VALUES[text.start[1]]
        room[count] = HEX_VALUES[text.start[0]] << 4 | HEX_VALUES[text.start[1]]
        text.start, count = text.start + 2, count + 1
        text.start += count in (4, 6, 8, 10) and text.start < text.end and text.start[0] == c"-"
    if count < 16 or seen >= 16 or text.start != text.end:
        return False
    return bx_put_reserved(chunk, 16, BX_UUID)


cdef bint put_time(bx_chunk* chunk, Text text) except -1:
    try:
        moment = from_iso(text.start[:text.end - text.start].decode("ascii").upper())
    except ValueError:
        return False
    offset = moment.utcoffset()
    cdef bx_i128 microseconds = bx_moment_microseconds(<PyObject*>moment)
    if offset is not None:
        microseconds -= bx_span_microseconds(<PyObject*>offset)
    return bx_put_time(chunk, 1000 * microseconds + beyond_microseconds(text), 1, BX_TIME)


cdef int64_t beyond_microseconds(Text text) noexcept:
    """The seventh to ninth digits of a fraction of a second, which datetime drops."""
    cdef const uint8_t* at = text.start + min(text.end - text.start, 14)
    cdef int64_t digits = 0
    cdef size_t _
    while at < text.end and at[0] not in (c".", c","):
        at += 1
    at += at < text.end
    for _ in range(9):
        digits *= 10
        if at < text.end and c"0" <= at[0] <= c"9":
            digits, at = digits + at[0] - c"0", at + 1
    return digits % 1000


@cython.final
cdef class ConvertedColumn(HeldColumn):
    """Blank text is a missing value. Text that does not convert stays as it is."""

    cdef readonly object failed  # which rows did not, or None if all did
    cdef readonly object floats  # if floats were asked for: each row as the nearest double, or NaN
    cdef Column texts  # which its keys may point into

    def _pick(self, rows):
        values = Column._pick(self, rows)
        for place, row in enumerate(rows.tolist()):
            if self.held.tags[row] == BX_FRACTION:
                values[place] = float(self.floats[row])
            elif self.held.tags[row] & BX_TIME:
                values[place] = as_time(values[place], self.texts.pick(rows[place : place + 1])[0])
        return values

    def rounded(self, const double[::1] floats, uint8_t float_type, const uint8_t[::1] is_kept):
        """A column with these floats in place of its own, except in the rows that are kept."""
        if not len(floats) == len(is_kept) == self.length:
            raise ValueError("there must be a float for each row")
        cdef ConvertedColumn column = ConvertedColumn.__new__(ConvertedColumn, self.length + 1)
        cdef const bx_keys* keys = &self.held.keys
        cdef Py_ssize_t row
        column.texts, column.length, column.floats = self, self.length, np.asarray(floats)
        column.held.float_type = float_type
        if not bx_reserve(&column.held, WIDEST_KEY * self.length):
            raise MemoryError()
        for row in range(self.length):
            if is_kept[row]:
                bx_put_bytes(
                    &column.held, bx_key_data(keys, row), bx_key_size(keys, row), keys.tags[row]
                )
            else:
                bx_put_double(&column.held, floats[row])
        return column

    cdef inline bint append(self, Text text, int part_type, bint only_digits) except -1:
        if part_type == BX_UUID:
            return put_uuid(&self.held, text)
        if part_type == BX_TIME:
            return put_time(&self.held, text)
        return put_digits(&self.held, text) or (not only_digits and put_whole(&self.held, text))


cdef object as_time(bytes key, text):
    nanoseconds = int.from_bytes(key, "little", signed=True)
    moment = from_iso((text if isinstance(text, str) else text.decode()).strip().upper())
    if moment.tzinfo is not None:  # no built-in value has both a zone and nanoseconds
        return nanoseconds if nanoseconds % 1000 else moment
    if len(key) == 8 and nanoseconds != -(1 << <object>63):  # which NumPy takes for NaT
        return np.datetime64(nanoseconds, "ns")
    return nanoseconds if nanoseconds % 1000 else np.datetime64(nanoseconds // 1000, "us")


def convert(Column texts not None, int part_type, bint only_digits=False):
    """``texts`` must hold its own bytes. Whole numbers in plain digits stay exact among floats."""
    cdef ConvertedColumn column = ConvertedColumn.__new__(ConvertedColumn, texts.length + 1)
    cdef bx_chunk* held = &column.held
    cdef bx_chunk chunk
    cdef uint8_t[::1] failed = None
    cdef double[::1] floats = None
    cdef const uint8_t* data
    cdef size_t row = 0, size, i
    cdef Text text
    cdef bint is_done
    column.texts, column.length = texts, texts.length
    if part_type == BX_FRACTION:
        floats = column.floats = np.full(texts.length, np.nan)
    if not bx_reserve(held, WIDEST_KEY * texts.length) or not bx_chunk_init(&chunk, BX_CHUNK_KEYS):
        raise MemoryError()
    try:
        while row < <size_t>texts.length:
            bx_chunk_reset(&chunk)
            texts.read(row, min(texts.length - row, chunk.capacity), &chunk)
            if chunk.error:
                raise chunk_exception(chunk.error, chunk.message)
            for i in range(chunk.keys.count):
                data, size = bx_key_data(&chunk.keys, i), bx_key_size(&chunk.keys, i)
                text.start = past_spaces(data, data + size)
                text.end = before_spaces(text.start, data + size)
                if chunk.keys.tags[i] == BX_MISSING or text.start == text.end:
                    is_done = bx_put_missing(held)
                elif part_type == BX_FRACTION:
                    is_done = read_float(text, &floats[row]) and (
                        put_digits(held, text) or bx_put_double(held, floats[row])
                    )
                else:
                    is_done = column.append(text, part_type, only_digits)
                if not is_done:
                    if floats is not None:
                        floats[row] = NAN
                    if failed is None:
                        column.failed = np.zeros(texts.length, np.bool_)
                        failed = column.failed.view(np.uint8)
                    failed[row] = bx_put_bytes(held, data, size, chunk.keys.tags[i])
                row += 1
    finally:
        bx_chunk_free(&chunk)
    return column
