/* The bytes of numbers and times. Results are as for the bx_put_* of chunk.h. */
#pragma once

#include "chunk.h"

/* A whole number of any size, given as sign and magnitude. `limbs` is overwritten, and its
 * last element must be zero to leave room for the sign. `time` is a time's tag, or 0. */
static inline int bx_put_integer(bx_chunk *chunk, int negative, uint64_t *limbs, size_t count,
                                 uint8_t time) {
    uint64_t carry = 1;
    for (size_t i = 0; negative && i < count; i++) {
        limbs[i] = ~limbs[i] + carry;
        carry &= limbs[i] == 0;
    }
    while (count > 1 && limbs[count - 1] == (uint64_t)((int64_t)limbs[count - 2] >> 63)) count--;
    uint8_t tag = count > 1 ? time | BX_WIDE_INT : time ? time : BX_INT;
    if (count == 1 || (count == 2 && limbs[1] == 0)) return bx_put_word(chunk, limbs[0], tag);
    uint8_t *room = bx_reserve(chunk, 8 * count);
    if (!room) return 0;
    memcpy(room, limbs, 8 * count);
    return bx_put_reserved(chunk, 8 * count, tag);
}

static inline int bx_put_huge_double(bx_chunk *chunk, uint64_t bits) {
    uint64_t limbs[18] = {0};
    unsigned shift = (unsigned)((bits >> 52) & 0x7FF) - 1075;
    bx_u128 digits = (bx_u128)((bits & 0xFFFFFFFFFFFFFu) | (uint64_t)1 << 52) << (shift % 64);
    limbs[shift / 64] = (uint64_t)digits;
    limbs[shift / 64 + 1] = (uint64_t)(digits >> 64);
    return bx_put_integer(chunk, (int)(bits >> 63), limbs, shift / 64 + 3, 0);
}

/* The word and the tag of a double; -1 for a whole number beyond int64. */
BX_INLINE int bx_double_word(double value, uint64_t *word) {
    uint64_t bits = *word = bx_load64(&value);
    if (value >= -0x1p63 && value < 0x1p63) {
        int64_t whole = (int64_t)value;
        int is_whole = (double)whole == value;
        *word = is_whole ? (uint64_t)whole : bits;
        return is_whole ? BX_INT : BX_FRACTION;
    }
    if (value == value) return __builtin_isinf(value) ? BX_FRACTION : -1;
    *word = BX_MISSING_WORD;
    return BX_MISSING;
}

BX_INLINE int bx_put_double(bx_chunk *chunk, double value) {
    uint64_t word;
    int tag = bx_double_word(value, &word);
    return tag < 0 ? bx_put_huge_double(chunk, word) : bx_put_word(chunk, word, (uint8_t)tag);
}

BX_INLINE double bx_half_to_double(uint16_t half) {
    unsigned exponent = (half >> 10) & 31, digits = half & 1023;
    double size = exponent == 31  ? (digits ? __builtin_nan("") : __builtin_inf())
                  : exponent == 0 ? digits * 0x1p-24
                                  : (digits + 1024) * 0x1p-25 * (double)(1u << exponent);
    return half >> 15 ? -size : size;
}

/* `ticks` of `tick_ns` nanoseconds each. The product may need three words. */
BX_INLINE int bx_put_time(bx_chunk *chunk, bx_i128 ticks, uint64_t tick_ns, uint8_t tag) {
    int64_t small;
    if (ticks == (int64_t)ticks &&
        !__builtin_mul_overflow((int64_t)ticks, (int64_t)tick_ns, &small))
        return bx_put_word(chunk, (uint64_t)small, tag);
    bx_u128 size = ticks < 0 ? -(bx_u128)ticks : (bx_u128)ticks;
    bx_u128 low = (bx_u128)(uint64_t)size * tick_ns;
    bx_u128 high = (size >> 64) * tick_ns + (low >> 64);
    uint64_t limbs[4] = {(uint64_t)low, (uint64_t)high, (uint64_t)(high >> 64), 0};
    return bx_put_integer(chunk, ticks < 0, limbs, 4, tag);
}

/* Midnight on the first day of the month that lies `months` after January 1970. */
static inline int bx_put_month(bx_chunk *chunk, bx_i128 months) {
    /* Counted from March 2000, leap days come last in a year and in a cycle of 400 years. */
    bx_i128 since = months - 362, cycle = since / 4800 - (since % 4800 < 0);
    int within = (int)(since - cycle * 4800), year = within / 12, month = within % 12;
    int day = year * 365 + year / 4 - year / 100 + (153 * month + 2) / 5;
    return bx_put_time(chunk, cycle * 146097 + day + 11017, 86400000000000u, BX_TIME);
}

/* A length of time: `ticks` times `multiple` units of `unit_ns` / `divisor` nanoseconds. */
BX_INLINE int bx_put_ticks(bx_chunk *chunk, int64_t ticks, int64_t multiple, uint64_t unit_ns,
                           int64_t divisor, uint8_t tag) {
    bx_i128 units = (bx_i128)ticks * multiple;
    if (divisor == 1) return bx_put_time(chunk, units, unit_ns, tag);
    if (units % divisor)
        return bx_fail(chunk, BX_VALUE_ERROR,
                       "a time with a fraction of a nanosecond is no key: round it to 'ns'");
    return bx_put_time(chunk, units / divisor, unit_ns, tag);
}
