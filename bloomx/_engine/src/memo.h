/* Remembers the answer for each code of a column, so that a key is run only where it first occurs.
 * A memo has a byte for each code, zero at first. */
#pragma once

#include "common.h"

enum { BX_ANSWER = 1, BX_KNOWN = 2 };

/* Gives each key its code's answer, and returns whether all were known. */
static inline int bx_recall(const uint8_t *restrict memo, const uint32_t *restrict codes,
                            size_t count, uint8_t *restrict flags) {
    uint64_t all = UINT64_MAX;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        uint64_t found = 0;
        for (size_t j = 0; j < 8; j++) found |= (uint64_t)memo[codes[i + j]] << 8 * j;
        all &= found;
        bx_store64(flags + i, found & 0x0101010101010101u * BX_ANSWER);
    }
    for (; i < count; i++) {
        all &= memo[codes[i]] | ~(uint64_t)0xFF;
        flags[i] = memo[codes[i]] & BX_ANSWER;
    }
    return !(~all & 0x0101010101010101u * BX_KNOWN);
}

/* Lists the places where unknown codes first occur, and returns how many. They count as known from
 * now on, so the caller must answer or forget each. */
static inline size_t bx_first_places(uint8_t *restrict memo, const uint32_t *restrict codes,
                                     size_t count, uint32_t *restrict places) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t known = memo[codes[i]];
        memo[codes[i]] = known | BX_KNOWN;
        places[found] = (uint32_t)i;
        found += !known;
    }
    return found;
}
