/* NumPy's scalars, read from their fields, on the terms of objects.h. Subclasses are left out. */
#pragma once

#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include "encode.h"

#define BX_IS_SCALAR(value, name) Py_IS_TYPE(value, &Py##name##ArrType_Type)

BX_INLINE int bx_is_numpy_bytes(PyObject *value) { return BX_IS_SCALAR(value, String); }

BX_INLINE int bx_numpy_time_word(npy_int64 ticks, PyArray_DatetimeMetaData unit, int tag,
                                 uint64_t *word) {
    static const int64_t tick_ns[NPY_DATETIME_NUMUNITS] = {
        [NPY_FR_W] = 604800000000000, [NPY_FR_D] = 86400000000000, [NPY_FR_h] = 3600000000000,
        [NPY_FR_m] = 60000000000,     [NPY_FR_s] = 1000000000,     [NPY_FR_ms] = 1000000,
        [NPY_FR_us] = 1000,           [NPY_FR_ns] = 1,
    };
    *word = BX_MISSING_WORD;
    if (ticks == NPY_DATETIME_NAT) return BX_MISSING;
    if (unit.num != 1 || (unsigned)unit.base >= NPY_DATETIME_NUMUNITS || !tick_ns[unit.base])
        return -1;
    return __builtin_mul_overflow(ticks, tick_ns[unit.base], (int64_t *)word) ? -1 : tag;
}

/* The word and the tag of a number or a time; -1 for anything that is no such word. */
BX_INLINE int bx_numpy_word(PyObject *value, uint64_t *word) {
#define BX_INTEGER(name)                                                                 \
    if (BX_IS_SCALAR(value, name)) {                                                     \
        *word = (uint64_t)PyArrayScalar_VAL(value, name);                                \
        return *word >> 63 && PyArrayScalar_VAL(value, name) > 0 ? BX_WIDE_INT : BX_INT; \
    }
    BX_INTEGER(Long)
    if (BX_IS_SCALAR(value, Double)) return bx_double_word(PyArrayScalar_VAL(value, Double), word);
    BX_INTEGER(Int)
    BX_INTEGER(ULong)
    if (BX_IS_SCALAR(value, Float)) return bx_double_word(PyArrayScalar_VAL(value, Float), word);
    if (BX_IS_SCALAR(value, Datetime) || BX_IS_SCALAR(value, Timedelta)) {
        const PyDatetimeScalarObject *time = (const PyDatetimeScalarObject *)value; /* both alike */
        const int tag = BX_IS_SCALAR(value, Datetime) ? BX_TIME : BX_DURATION;
        return bx_numpy_time_word(time->obval, time->obmeta, tag, word);
    }
    BX_INTEGER(UInt)
    BX_INTEGER(Short)
    BX_INTEGER(UShort)
    BX_INTEGER(Byte)
    BX_INTEGER(UByte)
    BX_INTEGER(LongLong)
    BX_INTEGER(ULongLong)
    BX_INTEGER(Bool)
#undef BX_INTEGER
    if (!BX_IS_SCALAR(value, Half)) return -1;
    return bx_double_word(bx_half_to_double(PyArrayScalar_VAL(value, Half)), word);
}
