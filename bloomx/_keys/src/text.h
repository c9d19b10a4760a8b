/* Code points of one, two or four bytes each, as UTF-8. Surrogates pass. */
#pragma once

#include "_engine/src/kernels.h"
#include "_engine/src/utf8.h"

#define BX_TEXT_SLACK 16 /* the bytes that may be written after the text */

/* Four characters, in vectors of the size that AVX2 and NEON share. */
typedef uint32_t bx_points __attribute__((vector_size(16)));
typedef int32_t bx_signed_points __attribute__((vector_size(16))); /* quicker to compare */

#if defined(__x86_64__)
#include <immintrin.h>
#define BX_TARGET_TEXT BX_TARGET_AVX2
#define bx_pick_bytes(from, which) ((bx_points)_mm_shuffle_epi8((__m128i)(from), (__m128i)(which)))
#elif defined(__aarch64__)
#include <arm_neon.h>
#define BX_TARGET_TEXT
#define bx_pick_bytes(from, which) ((bx_points)vqtbl1q_u8((uint8x16_t)(from), (uint8x16_t)(which)))
#endif

/* The bytes to keep of four characters, by two bits for the further bytes of each. */
static bx_points bx_kept_bytes[256];

/* An extension calls this once, before it encodes text. */
static inline void bx_prepare_text(void) {
    for (unsigned sizes = 0; sizes < 256; sizes++) {
        uint8_t *kept = (uint8_t *)(bx_kept_bytes + sizes);
        for (uint8_t byte = 0; byte < 16; byte++)
            if (byte % 4u <= (sizes >> byte / 4 * 2 & 3)) *kept++ = byte;
    }
}

#ifdef BX_TARGET_TEXT
/* Encodes four characters and keeps the first `count`, with no branch on their sizes. */
BX_TARGET_TEXT BX_INLINE uint8_t *bx_encode_four(const uint8_t *text, size_t width, size_t count,
                                                 uint8_t *out) {
    typedef uint64_t halves __attribute__((vector_size(16)));
    bx_points point = {bx_load32(text)};
    if (width == 1) {
        point = bx_pick_bytes(point, ((bx_points){0, 1, 2, 3} | 0xFFFFFF00));
    } else if (width == 2) {
        const bx_points places = {0x100, 0x302, 0x504, 0x706};
        point = bx_pick_bytes((halves){bx_load64(text)}, places | 0xFFFF0000);
    } else {
        memcpy(&point, text, 16);
    }
    /* Each further byte pushes the later ones up. A comparison gives all ones where it holds. */
    bx_points form = point, further = {0}, later = {0};
    for (int more = 1; more <= (width == 4 ? 3 : (int)width); more++) {
        const int32_t most = more == 1 ? 0x7F : (2 << 5 * more) - 1;
        const bx_points needs = (bx_points)((bx_signed_points)point > most);
        later = (later | 0x80 | (point >> 6 * (more - 1) & 0x3F)) << 8;
        form ^= needs & (form ^ (later | (0xFF80u >> more & 0xFF) | point >> 6 * more));
        further -= needs;
    }
    /* One product gathers the four counts, and another adds them up. */
    const uint32_t counts = bx_pick_bytes(further, (bx_points){0x0C080400})[0];
    form = bx_pick_bytes(form, bx_kept_bytes[counts * 0x01041040 >> 24]);
    memcpy(out, &form, 16);
    return out + count + (counts * 0x01010101 >> 8 * (count - 1) & 0xFF);
}

BX_TARGET_TEXT BX_INLINE uint8_t *bx_encode_fours(const uint8_t *text, size_t width, size_t length,
                                                  uint8_t *out) {
    size_t at = (length - 1) % 4 + 1; /* the short group comes first, so that all are read whole */
    out = bx_encode_four(text, width, at, out);
    for (; at < length; at += 4) out = bx_encode_four(text + at * width, width, 4, out);
    return out;
}

BX_TARGET_TEXT static inline uint8_t *bx_encode_vectors(const uint8_t *text, size_t width,
                                                        size_t length, uint8_t *out) {
    if (width == 1) return bx_encode_fours(text, 1, length, out);
    if (width == 2) return bx_encode_fours(text, 2, length, out);
    return bx_encode_fours(text, 4, length, out);
}
#endif

/* Returns the size. No code point may lie beyond U+10FFFF. */
BX_INLINE size_t bx_encode_text(const uint8_t *text, size_t width, size_t length, uint8_t *out,
                                int tier) {
#ifdef BX_TARGET_TEXT
    if (tier != BX_SCALAR && length >= 4)
        return (size_t)(bx_encode_vectors(text, width, length, out) - out);
#endif
    uint8_t *end = out;
    for (const uint8_t *at = text; at < text + width * length; at += width) {
        const uint32_t point = width == 1 ? *at : (uint32_t)bx_load_short(at, width);
        end = bx_utf8_encode(point, end);
    }
    return (size_t)(end - out);
}
