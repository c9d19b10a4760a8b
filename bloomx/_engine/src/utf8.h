/* Single characters of UTF-8. Surrogates pass. */
#pragma once

#include "common.h"

BX_INLINE int bx_continues(uint8_t byte) { return (byte & 0xC0) == 0x80; }

/* The bytes in the well-formed character at `at`, which is not ASCII; 0 if there is none. */
BX_INLINE size_t bx_utf8_decode(const uint8_t *at, size_t left, uint32_t *point) {
    if (at[0] < 0xC2 || left < 2 || !bx_continues(at[1])) return 0;
    *point = (at[0] & 0x1Fu) << 6 | (at[1] & 0x3F);
    if (at[0] < 0xE0) return 2;
    if (left < 3 || !bx_continues(at[2])) return 0;
    *point = (*point & 0x3FF) << 6 | (at[2] & 0x3F);
    if (at[0] < 0xF0) return *point >= 0x800 ? 3 : 0;
    if (at[0] > 0xF4 || left < 4 || !bx_continues(at[3])) return 0;
    *point = *point << 6 | (at[3] & 0x3F);
    return *point >= 0x10000 && *point <= 0x10FFFF ? 4 : 0;
}

BX_INLINE uint8_t *bx_utf8_encode(uint32_t point, uint8_t *out) {
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (uint8_t)((more ? 0xFF80 >> more : 0) | point >> (6 * more));
    while (more--) *out++ = 0x80 | ((point >> (6 * more)) & 0x3F);
    return out;
}
