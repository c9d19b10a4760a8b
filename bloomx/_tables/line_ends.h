/* Finds the ends of lines. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define BX_SHORT_LINE 128

/* Writes the places of `byte`, which the text has `count` times. */
static inline void bx_find_line_ends(const uint8_t *text, size_t size, uint8_t byte, size_t count,
                                     uint32_t *ends) {
    size_t at = 0, found = 0;
#ifdef __SSE2__
    /* A call for each short line would cost more than its bytes. */
    for (; size < count * BX_SHORT_LINE && at + 64 <= size && found + 68 <= count; at += 64) {
        uint64_t hits = 0;
        for (unsigned part = 0; part < 4; part++) {
            const __m128i bytes = _mm_loadu_si128((const __m128i *)(text + at) + part);
            const __m128i equal = _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)byte));
            hits |= (uint64_t)_mm_movemask_epi8(equal) << 16 * part;
        }
        do { /* four at a time, wanted or not, so that the branch is predictable */
            for (unsigned i = 0; i < 4; i++) {
                ends[found] = (uint32_t)at + __builtin_ctzll(hits | 1ull << 63);
                found += hits != 0;
                hits &= hits - 1;
            }
        } while (hits);
    }
#endif
    for (; found < count; found++, at++)
        ends[found] = at = (const uint8_t *)memchr(text + at, byte, size - at) - text;
}
