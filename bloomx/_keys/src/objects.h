/* The standard library's tuples, times and UUIDs, read from their fields. Nothing here runs Python
 * code or sets an exception. A result of 0 leaves the value to values.py, which defines keys. */
#pragma once

#include <Python.h>
#include <datetime.h>
#include <structmember.h>

#include "_engine/src/common.h"

BX_INLINE int bx_import_times(void) { return (PyDateTime_IMPORT) ? 0 : -1; }

/* A tuple that yields its own items, as a named one does. */
BX_INLINE int bx_is_plain_tuple(PyObject *value) {
    return PyTuple_Check(value) && Py_TYPE(value)->tp_iter == PyTuple_Type.tp_iter;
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

BX_INLINE int bx_has_zone(PyObject *value) {
    return PyDateTime_CheckExact(value) && PyDateTime_DATE_GET_TZINFO(value) != Py_None &&
           PyDateTime_DATE_GET_TZINFO(value) != PyDateTime_TimeZone_UTC;
}

/* The nanoseconds of a datetime, date or timedelta, if they fit int64. A datetime with a zone needs
 * its utcoffset(); otherwise `offset` is NULL. */
BX_INLINE int bx_time_word(PyObject *value, PyObject *offset, uint64_t *word) {
    bx_i128 microseconds;
    if (PyDateTime_CheckExact(value) && (offset || !bx_has_zone(value))) {
        microseconds = bx_moment_microseconds(value);
        if (offset && offset != Py_None) {
            if (!PyDelta_CheckExact(offset)) return 0;
            microseconds -= bx_span_microseconds(offset);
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

/* The 16 bytes of a UUID whose number is in the slot at `offset`. */
BX_INLINE int bx_uuid_bytes(PyObject *uuid, size_t offset, uint8_t *out) {
    PyObject *number = *(PyObject **)((char *)uuid + offset);
    if (PyLong_SHIFT != 30 || !number || !PyLong_CheckExact(number)) return 0;
    /* CPython's own conversion goes byte by byte, and takes longer than all the rest of a key. */
#if PY_VERSION_HEX < 0x030C0000
    const digit *digits = ((PyLongObject *)number)->ob_digit;
    const size_t count = (size_t)Py_SIZE(number); /* huge, if the number is negative */
#else
    const _PyLongValue *value = &((PyLongObject *)number)->long_value;
    const digit *digits = value->ob_digit;
    const size_t count = value->lv_tag & 2 ? SIZE_MAX : value->lv_tag >> _PyLong_NON_SIZE_BITS;
#endif
    if (count > 5 || (count == 5 && digits[4] >> 8)) return 0;
    bx_u128 whole = 0;
    for (size_t i = 0; i < 5; i++) whole |= (bx_u128)(i < count ? digits[i] : 0) << 30 * i;
    bx_store64(out, __builtin_bswap64((uint64_t)(whole >> 64)));
    bx_store64(out + 8, __builtin_bswap64((uint64_t)whole));
    return 1;
}
