/* Single characters of UTF-8. Surrogates pass. */
#pragma once

#include "common.h"

BX_INLINE int bx_continues(uint8_t byte) { return (byte & 0xC0) == 0x80; }

/* The bytes in the well-formed character at `at`, which is not ASCII; 0 if there is none. */
BX_INLINE size_t bx_utf8_decode(const uint8_t *at, size_t left, uint32_t *point) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t size = at[0] >= 0xF0 ? 4 : at[0] >= 0xE0 ? 3 : 2;
    if (at[0] < 0xC2 || at[0] > 0xF4 || size > left) return 0;
    *point = at[0] & (0x7F >> size);
    for (size_t i = 1; i < size; i++) {
        if (!bx_continues(at[i])) return 0;
        *point = *point << 6 | (at[i] & 0x3F);
    }
    return *point >= lowest[size] && *point <= 0x10FFFF ? size : 0;
}

BX_INLINE uint8_t *bx_utf8_encode(uint32_t point, uint8_t *out) {
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (uint8_t)((more ? 0xFF80 >> more : 0) | point >> (6 * more));
    while (more--) *out++ = 0x80 | ((point >> (6 * more)) & 0x3F);
    return out;
}
