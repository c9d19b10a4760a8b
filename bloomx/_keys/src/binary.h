/* Tells binary data from text in NumPy's `S` items, whose trailing NULs may be padding or data.
 *
 * Text may be in any encoding that extends ASCII, and may have the odd control character as a
 * separator. So one item rarely proves much, and a sample of the array is judged as a whole. */
#pragma once

#include <string.h>

#include "_engine/src/utf8.h"

/* The bytes below a space, except for tabs, line ends, form feeds and a terminal's escape. */
#define BX_CONTROLS (~(0x1Fu << '\t' | 1u << 0x1B))
/* One random byte in ten is a control, so this many without one are not random. */
#define BX_TELLING_BYTES 256

BX_INLINE int bx_is_control(uint8_t byte) { return byte < 32 && (BX_CONTROLS >> byte & 1); }

static inline int bx_is_utf8(const uint8_t *data, size_t size) {
    uint32_t point;
    for (size_t i = 0, step; i < size; i += step)
        if (!(step = data[i] < 0x80 ? 1 : bx_utf8_decode(data + i, size - i, &point))) return 0;
    return 1;
}

/* Whether the bytes have both one beyond ASCII and one from 1 to 31 that is no white space. It is
 * made to be vectorised, so that it can clear many items at once. */
static inline int bx_may_be_binary(const uint8_t *data, size_t size) {
    uint8_t all = 0, low = 0;
    for (size_t i = 0; i < size; i++) all |= data[i];
    if (all < 0x80) return 0;
    for (size_t i = 0; i < size; i++)
        low |= ((uint8_t)(data[i] - 1) < 8) | ((uint8_t)(data[i] - 14) < 18);
    return low;
}

/* Whether any byte is a control or an escape. The last 16 bytes may overlap those before. */
BX_INLINE int bx_may_have_controls(const uint8_t *data, size_t size) {
    if (size < 16) {
        uint32_t found = 0;
        for (size_t i = 0; i < size; i++) found |= (data[i] < 32) & ((uint8_t)(data[i] - 9) > 4);
        return found;
    }
    uint8_t __attribute__((vector_size(16))) bytes;
    uint64_t __attribute__((vector_size(16))) found = {0, 0};
    for (size_t i = 0; i < size; i += 16) {
        memcpy(&bytes, data + (i + 16 < size ? i : size - 16), 16);
        found |= (__typeof__(found))((bytes < 32) & (bytes - 9 > 4));
    }
    return (found[0] | found[1]) != 0;
}

/* Whether an item is binary even amid text: it has a control other than NUL, and is not UTF-8. */
BX_INLINE int bx_is_binary(const uint8_t *data, size_t size) {
    if (!bx_may_have_controls(data, size)) return 0;
    for (size_t i = 0; i < size; i++)
        if (data[i] && bx_is_control(data[i])) return !bx_is_utf8(data, size);
    return 0;
}

/* Whether it has only the letters, digits and usual signs of Latin-1. */
static inline int bx_is_ordinary_latin1(const uint8_t *data, size_t size) {
    static const char signs[] = " \t\r\n!\"&'(),-./:;?@_\x80\x92\xA0\xA1\xA3\xAA\xB0\xB4\xBA\xBF";
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = data[i];
        const int is_letter = (uint8_t)((byte | 32) - 'a') < 26 || byte >= 0xC0;
        if (!is_letter && (uint8_t)(byte - '0') > 9 && !memchr(signs, byte, sizeof signs - 1))
            return 0;
    }
    return 1;
}

/* What some items of one array show. It starts as zeros, but for the array's width. */
typedef struct {
    size_t width, bytes, controls, most_padding;
    uint32_t control_set;
    int has_binary, has_garble;
} bx_sample;

BX_INLINE int bx_may_be_few_digests(const bx_sample *sample) {
    return sample->bytes < BX_TELLING_BYTES && sample->width >= 4 &&
           sample->most_padding <= 1 + sample->width / 16;
}

/* Returns whether the sample needs more. */
static inline int bx_sample_item(bx_sample *sample, const uint8_t *data, size_t size) {
    size_t controls = 0;
    sample->bytes += size;
    if (sample->width - size > sample->most_padding) sample->most_padding = sample->width - size;
    if (bx_may_have_controls(data, size)) {
        for (size_t i = 0; i < size; i++) {
            if (!bx_is_control(data[i])) continue;
            sample->control_set |= 1u << data[i];
            controls++;
        }
    }
    sample->controls += controls;
    if (controls)
        sample->has_binary |= !bx_is_utf8(data, size);
    else if (bx_may_be_few_digests(sample))
        sample->has_garble |= !bx_is_utf8(data, size) && !bx_is_ordinary_latin1(data, size);
    return sample->bytes < BX_TELLING_BYTES;
}

static inline int bx_sample_is_binary(const bx_sample *sample) {
    /* Packed small numbers are valid UTF-8, but have more controls than separators would be. */
    if (sample->has_binary || 3 * sample->controls > sample->bytes ||
        __builtin_popcount(sample->control_set) > 3)
        return 1;
    /* A few digests may have no control by chance, but they are hardly ever words. Text in a rarer
     * encoding is no words either, so this counts only where a NUL is at stake. */
    return sample->has_garble && sample->most_padding && bx_may_be_few_digests(sample);
}
