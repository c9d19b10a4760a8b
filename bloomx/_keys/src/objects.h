/* The standard library's tuples, text, numbers, times and UUIDs, read from their fields. Nothing
 * here runs Python code or sets an exception. A result of 0 leaves the value to values.py, which
 * defines keys. */
#pragma once

#include <Python.h>
#include <datetime.h>
#include <structmember.h>

#include "text.h"

BX_INLINE int bx_import_times(void) { return (PyDateTime_IMPORT) ? 0 : -1; }

/* A tuple that yields its own items, as a named one does. */
BX_INLINE int bx_is_plain_tuple(PyObject *value) {
    return PyTuple_Check(value) && Py_TYPE(value)->tp_iter == PyTuple_Type.tp_iter;
}

/* Spares text, rows and classes written in Python a comparison with each time and number. */
BX_INLINE int bx_cannot_be_word(PyObject *value) {
    const unsigned long others = Py_TPFLAGS_UNICODE_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS;
    return PyType_HasFeature(Py_TYPE(value), others | Py_TPFLAGS_HEAPTYPE);
}

BX_INLINE int64_t bx_days_since_1970(PyObject *date) {
    /* Counted from March, a leap day comes last in its year. */
    const unsigned month = (PyDateTime_GET_MONTH(date) + 9u) % 12;
    const unsigned year = PyDateTime_GET_YEAR(date) - (month >= 10);
    const unsigned days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    return (int64_t)days + PyDateTime_GET_DAY(date) - 719469;
}

BX_INLINE bx_i128 bx_span_microseconds(PyObject *span) {
    const int64_t seconds =
        PyDateTime_DELTA_GET_DAYS(span) * (int64_t)86400 + PyDateTime_DELTA_GET_SECONDS(span);
    return (bx_i128)seconds * 1000000 + PyDateTime_DELTA_GET_MICROSECONDS(span);
}

/* Of a datetime, as if it were in UTC. */
BX_INLINE bx_i128 bx_moment_microseconds(PyObject *moment) {
    const int64_t hours = bx_days_since_1970(moment) * 24 + PyDateTime_DATE_GET_HOUR(moment);
    const int64_t seconds =
        hours * 3600 + PyDateTime_DATE_GET_MINUTE(moment) * 60 + PyDateTime_DATE_GET_SECOND(moment);
    return seconds * 1000000 + PyDateTime_DATE_GET_MICROSECOND(moment);
}

BX_INLINE int bx_is_duration(PyObject *time) {
    return !PyDateTime_CheckExact(time) && PyDelta_Check(time);
}

BX_INLINE int bx_has_zone(PyObject *value) {
    return PyDateTime_CheckExact(value) && PyDateTime_DATE_GET_TZINFO(value) != Py_None &&
           PyDateTime_DATE_GET_TZINFO(value) != PyDateTime_TimeZone_UTC;
}

/* The nanoseconds of a datetime, date or timedelta, if they fit int64. A datetime with a zone needs
 * its zone's utcoffset(); otherwise `offset` is NULL. */
BX_INLINE int bx_time_word(PyObject *value, PyObject *offset, uint64_t *word) {
    bx_i128 microseconds;
    if (PyDateTime_CheckExact(value) && (offset || !bx_has_zone(value))) {
        microseconds = bx_moment_microseconds(value);
        if (offset && offset != Py_None) {
            if (!PyDelta_CheckExact(offset)) return 0;
            const bx_i128 ahead = bx_span_microseconds(offset);
            if (ahead <= -86400000000 || ahead >= 86400000000) return 0;
            microseconds -= ahead;
        }
    } else if (PyDate_CheckExact(value)) {
        microseconds = bx_days_since_1970(value) * 86400000000;
    } else if (PyDelta_CheckExact(value)) {
        microseconds = bx_span_microseconds(value);
    } else {
        return 0;
    }
    *word = (uint64_t)microseconds * 1000;
    return microseconds >= -(INT64_MAX / 1000) && microseconds <= INT64_MAX / 1000;
}

/* Where instances keep the slot that this describes, or 0. */
static inline size_t bx_slot_offset(PyObject *descriptor) {
    if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type)) return 0;
    const PyMemberDef *member = ((PyMemberDescrObject *)descriptor)->d_member;
    return member->type == T_OBJECT_EX ? (size_t)member->offset : 0;
}

/* The sign and magnitude of an int, if that is below 2^128. */
BX_INLINE int bx_split_int(PyObject *number, int *negative, bx_u128 *magnitude) {
    /* CPython's own conversion goes byte by byte, and takes longer than all the rest of a key. */
#if PY_VERSION_HEX < 0x030C0000
    const digit *digits = ((PyLongObject *)number)->ob_digit;
    const size_t count = (size_t)Py_ABS(Py_SIZE(number));
    *negative = Py_SIZE(number) < 0;
#else
    const _PyLongValue *value = &((PyLongObject *)number)->long_value;
    const digit *digits = value->ob_digit;
    const size_t count = value->lv_tag >> _PyLong_NON_SIZE_BITS;
    *negative = (value->lv_tag & 2) != 0;
#endif
    if (PyLong_SHIFT != 30 || count > 5 || (count == 5 && digits[4] >> 8)) return 0;
    *magnitude = 0;
    for (size_t i = 0; i < 5; i++) *magnitude |= (bx_u128)(i < count ? digits[i] : 0) << 30 * i;
    return 1;
}

/* The value of an int, if its magnitude is below 2^127. */
BX_INLINE int bx_int_value(PyObject *number, bx_i128 *value) {
    int negative;
    bx_u128 magnitude;
    if (!bx_split_int(number, &negative, &magnitude) || magnitude >> 127) return 0;
    *value = negative ? -(bx_i128)magnitude : (bx_i128)magnitude;
    return 1;
}

/* The value of a Decimal's text, if that is a whole number of up to 38 digits, in a usual form. */
BX_INLINE int bx_decimal_value(PyObject *text, bx_i128 *value) {
    if (!PyUnicode_IS_COMPACT_ASCII(text)) return 0;
    const char *at = PyUnicode_DATA(text), *exponent = strchr(at, '+');
    const int negative = *at == '-';
    /* With an exponent, which is all that has a plus, one digit stands before the point. */
    const long most = exponent ? strtol(exponent, NULL, 10) : 37;
    if (most > 37) return 0;
    long digits = 0;
    for (at += negative, *value = 0; digits <= most; digits++) {
        at += exponent && *at == '.';
        const int is_digit = *at >= '0' && *at <= '9';
        if (!is_digit && !exponent) break;
        *value = *value * 10 + (is_digit ? *at++ - '0' : 0);
    }
    if (*at == '.')
        for (at++; *at == '0';) at++;
    if (negative) *value = -*value;
    return exponent ? at + 1 == exponent : !*at;
}

/* The 16 bytes of a UUID whose number is in the slot at `offset`. */
BX_INLINE int bx_uuid_bytes(PyObject *uuid, size_t offset, uint8_t *out) {
    PyObject *number = *(PyObject **)((char *)uuid + offset);
    int negative;
    bx_u128 whole;
    if (!number || !PyLong_CheckExact(number) || !bx_split_int(number, &negative, &whole)) return 0;
    bx_store64(out, __builtin_bswap64((uint64_t)(whole >> 64)));
    bx_store64(out + 8, __builtin_bswap64((uint64_t)whole));
    return !negative;
}

/* A str, of any subclass, whose characters can be read. */
BX_INLINE int bx_is_text(PyObject *value) {
#if PY_VERSION_HEX < 0x030C0000
    return PyUnicode_Check(value) && PyUnicode_IS_READY(value);
#else
    return PyUnicode_Check(value);
#endif
}

/* Writes the UTF-8 of text that is not ASCII, and returns its size, or 0 if it might not fit. */
BX_INLINE size_t bx_text_bytes(PyObject *text, uint8_t *out, size_t room, int tier) {
    const size_t length = (size_t)PyUnicode_GET_LENGTH(text), width = PyUnicode_KIND(text);
    if (length * (width + (width < 4)) + BX_TEXT_SLACK > room) return 0;
    return bx_encode_text(PyUnicode_DATA(text), width, length, out, tier);
}
