/* Encoded keys: all that hashing and the kernels know of the input. */
#pragma once

#include "common.h"

/* Not a power of two, so that the rows of a chunk's positions fall in different cache sets. */
#define BX_CHUNK_KEYS 1000
#define BX_MAX_KEY_BYTES 0x7FFFFFFF
#define BX_MAX_PARTS 4096
#define BX_MISSING_WORD 0x7FF8000000000000u

/* What a key was before encoding. Hashing ignores it; warnings, foreign schemes and exact
 * sets do not. */
enum {
    BX_MISSING = 0,
    BX_TEXT = 1,
    BX_BYTES = 2,
    BX_UUID = 4,
    BX_INT = 8,       /* a whole number that fits int64 */
    BX_WIDE_INT = 16, /* any other whole number */
    BX_FRACTION = 32, /* any other float */
    BX_TIME = 64,
    BX_ROW = 128,
    /* Beside BX_TIME, two bits have meanings of their own. */
    BX_DURATION = BX_TIME | 32,
    BX_FAR = BX_WIDE_INT, /* its nanoseconds do not fit int64 */
};

BX_INLINE uint8_t bx_plain_tag(uint8_t tag) { return tag & BX_TIME ? BX_TIME : tag; }

typedef struct {
    size_t count;
    const uint64_t *words; /* the keys, if each has 8 bytes; otherwise NULL, and these hold: */
    const uint8_t *const *data;
    const uint64_t *sizes;
    const uint8_t *tags;
    size_t packed_size; /* a hint, or 0: all have this size, and lie end to end from data[0] */
} bx_keys;

BX_INLINE const uint8_t *bx_key_data(const bx_keys *keys, size_t i) {
    return keys->words ? (const uint8_t *)(keys->words + i) : keys->data[i];
}

BX_INLINE size_t bx_key_size(const bx_keys *keys, size_t i) {
    return keys->words ? 8 : keys->sizes[i];
}

BX_INLINE bx_keys bx_keys_slice(const bx_keys *keys, size_t start, size_t count) {
    bx_keys part = {count, NULL, NULL, NULL, keys->tags ? keys->tags + start : NULL,
                    keys->packed_size};
    if (keys->words) {
        part.words = keys->words + start;
    } else {
        part.data = keys->data + start;
        part.sizes = keys->sizes + start;
    }
    return part;
}
