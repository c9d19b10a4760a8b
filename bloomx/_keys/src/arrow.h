/* The Arrow C interface, and the bytes of its values as keys.
 *
 * Arrow promises no alignment, so every load is a memcpy. Offsets, views and indexes are checked
 * before they are followed: libraries hand on what they read from a file without validating it.
 */
#pragma once

#include "encode.h"

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

static inline int bx_fail_damaged(bx_chunk *chunk) {
    return bx_fail(chunk, BX_VALUE_ERROR, "the column is damaged: it points outside its values");
}

BX_INLINE int bx_bit(const uint8_t *bits, size_t i) { return bits[i / 8] >> (i % 8) & 1; }

/* Whether every bit in the bytes that hold these bits is set. */
static inline int bx_all_set(const uint8_t *bits, size_t start, size_t count) {
    uint8_t all = 0xFF;
    for (size_t i = start / 8; i <= (start + count - 1) / 8; i++) all &= bits[i];
    return all == 0xFF;
}

typedef struct {
    const uint8_t *data;
    size_t width;
    int is_signed;
} bx_integers;

BX_INLINE int64_t bx_integer_at(bx_integers integers, size_t i) {
    const uint8_t *at = integers.data + i * integers.width;
    if (integers.width == 8) return (int64_t)bx_load64(at);
    int64_t value = integers.width == 4   ? bx_load32(at)
                    : integers.width == 2 ? (uint32_t)(at[0] | at[1] << 8)
                                          : at[0];
    int64_t sign = (int64_t)integers.is_signed << (8 * integers.width - 1);
    return (value ^ sign) - sign;
}

BX_INLINE int bx_widen_codes(bx_integers codes, size_t width, size_t start, size_t count,
                             uint32_t entries, uint32_t *restrict out) {
    uint32_t beyond = 0;
    codes.width = width;
    for (size_t i = 0; i < count; i++) {
        const int64_t wide = bx_integer_at(codes, start + i);
        /* Narrow codes stay in lanes of 32 bits, which every tier can compare. */
        const int32_t code = (int32_t)wide;
        beyond |= (code >= (int32_t)entries) | (width == 8 && code != wide) |
                  (width == 4 && !codes.is_signed && code < 0);
        out[i] = code < 0 ? 0 : (uint32_t)code + 1;
    }
    return !beyond;
}

/* Each index plus one, or 0 for a negative one. Returns 0 if one lies beyond the entries. */
static inline int bx_read_codes(bx_integers codes, size_t start, size_t count, uint32_t entries,
                                uint32_t *out) {
    return codes.width == 1   ? bx_widen_codes(codes, 1, start, count, entries, out)
           : codes.width == 2 ? bx_widen_codes(codes, 2, start, count, entries, out)
           : codes.width == 4 ? bx_widen_codes(codes, 4, start, count, entries, out)
                              : bx_widen_codes(codes, 8, start, count, entries, out);
}

/* Strings and binaries: either offsets into `data`, or views into `buffers`. */
typedef struct {
    const uint8_t *slots;
    size_t slot_size; /* 4 or 8 for offsets, 16 for views */
    const uint8_t *data;
    uint64_t data_size;
    const uint8_t *const *buffers;
    const uint8_t *buffer_sizes;
    uint64_t buffer_count;
    uint8_t tag;
} bx_strings;

/* Finds string i, or returns 0 if its slot is damaged. */
BX_INLINE int bx_find_string(const bx_strings *strings, size_t slot_size, size_t i,
                             const uint8_t **data, uint64_t *size) {
    const uint8_t *slot = strings->slots + i * slot_size;
    if (slot_size < 16) {
        uint64_t start = slot_size == 4 ? bx_load32(slot) : bx_load64(slot);
        uint64_t end = slot_size == 4 ? bx_load32(slot + 4) : bx_load64(slot + 8);
        if (start > end || end > strings->data_size) return 0;
        *data = strings->data + start;
        *size = end - start;
        return 1;
    }
    uint64_t length = *size = bx_load32(slot);
    if (length <= 12) {
        *data = slot + 4;
        return 1;
    }
    uint64_t buffer = bx_load32(slot + 8), start = bx_load32(slot + 12);
    if (buffer >= strings->buffer_count ||
        start + length > bx_load64(strings->buffer_sizes + 8 * buffer))
        return 0;
    *data = strings->buffers[buffer] + start;
    return 1;
}

BX_INLINE int bx_put_string(bx_chunk *chunk, const bx_strings *strings, size_t i) {
    const uint8_t *data;
    uint64_t size;
    if (!bx_find_string(strings, strings->slot_size, i, &data, &size))
        return bx_fail_damaged(chunk);
    return bx_put_bytes(chunk, data, size, strings->tag);
}

BX_INLINE size_t bx_find_strings(bx_strings strings, size_t slot_size, size_t start, size_t count,
                                 const uint8_t **restrict data, uint64_t *restrict sizes) {
    size_t i = 0;
    for (; i < count; i++) {
        bx_prefetch_stream(strings.slots + (start + i) * slot_size);
        if (!bx_find_string(&strings, slot_size, start + i, data + i, sizes + i)) break;
        if (sizes[i] > BX_MAX_KEY_BYTES) break;
    }
    return i;
}

/* Fills an empty chunk with consecutive strings. */
static inline void bx_read_strings(bx_chunk *chunk, const bx_strings *strings, size_t start,
                                   size_t count) {
    const uint8_t **data = chunk->data;
    uint64_t *sizes = chunk->sizes;
    size_t found = strings->slot_size == 4 ? bx_find_strings(*strings, 4, start, count, data, sizes)
                   : strings->slot_size == 8
                       ? bx_find_strings(*strings, 8, start, count, data, sizes)
                       : bx_find_strings(*strings, 16, start, count, data, sizes);
    memset(chunk->tags, strings->tag, found);
    chunk->keys.words = NULL;
    chunk->keys.count = found;
    if (found < count) bx_put_string(chunk, strings, start + found); /* to say what is wrong */
}

/* The four bytes that eight hexadecimal digits spell. A letter has bit 6 set. */
BX_INLINE uint64_t bx_unhex(uint64_t digits) {
    uint64_t x = (digits & 0x0F0F0F0F0F0F0F0F) + 9 * (digits >> 6 & 0x0101010101010101);
    x = (x << 4 | x >> 8) & 0x00FF00FF00FF00FF;
    x = (x | x >> 8) & 0x0000FFFF0000FFFF;
    return (uint32_t)(x | x >> 16);
}

/* The 16 bytes of a UUID given as 32 hexadecimal digits and 4 hyphens. */
static inline int bx_put_uuid_text(bx_chunk *chunk, const uint8_t *text, size_t size) {
    if (size != 36) return bx_fail(chunk, BX_VALUE_ERROR, "a UUID's text has 36 characters");
    uint8_t *room = bx_reserve(chunk, 16);
    if (!room) return 0;
    const uint64_t second = bx_load32(text + 9) | (uint64_t)bx_load32(text + 14) << 32;
    const uint64_t third = bx_load32(text + 19) | (uint64_t)bx_load32(text + 24) << 32;
    const uint64_t halves[2] = {bx_unhex(bx_load64(text)) | bx_unhex(second) << 32,
                                bx_unhex(third) | bx_unhex(bx_load64(text + 28)) << 32};
    memcpy(room, halves, 16);
    return bx_put_reserved(chunk, 16, BX_UUID);
}

/* Months (4 bytes); days and milliseconds (8); or months, days and nanoseconds (16). */
static inline int bx_put_interval(bx_chunk *chunk, const uint8_t *at, size_t width) {
    if (width != 8 && bx_load32(at))
        return bx_fail(chunk, BX_VALUE_ERROR,
                       "a duration in months or years has no fixed length: convert it to days");
    bx_i128 days = width == 4 ? 0 : (int32_t)bx_load32(width == 8 ? at : at + 4);
    int64_t nanoseconds = width == 4   ? 0
                          : width == 8 ? (int32_t)bx_load32(at + 4) * (int64_t)1000000
                                       : (int64_t)bx_load64(at + 8);
    return bx_put_time(chunk, days * 86400000000000 + nanoseconds, 1, BX_DURATION);
}

/* Each 19 digits of a negative scale add at most one limb to the four of a 256-bit decimal. */
#define BX_MIN_SCALE (-19 * 16)
#define BX_DECIMAL_LIMBS (4 + 16 + 1)

BX_INLINE uint64_t bx_power_of_ten(int64_t digits) {
    uint64_t power = 1;
    while (digits--) power *= 10;
    return power;
}

static inline int bx_fail_fraction(bx_chunk *chunk) {
    return bx_fail(chunk, BX_TYPE_ERROR,
                   "a decimal with a fraction is no key: convert it to text, to a float, or to "
                   "a whole number of a smaller unit");
}

/* Fills an empty chunk as bx_put_decimal would, for as long as signed integers of 16 bytes fit one
 * word and are multiples of 10 to the power of `scale`, from 0 to 18. */
static inline void bx_read_small_decimals(bx_chunk *chunk, const uint8_t *at, int64_t scale,
                                          size_t count) {
    /* An exact division is a shift, and a product with the odd part's inverse modulo 2^64. */
    const int64_t power = (int64_t)bx_power_of_ten(scale);
    const uint64_t odd = (uint64_t)power >> scale;
    uint64_t inverse = odd, *words = chunk->words;
    for (int round = 0; round < 5; round++) inverse *= 2 - odd * inverse;
    size_t i = 0;
    for (; i < count; i++, at += 16) {
        bx_i128 number;
        memcpy(&number, at, 16);
        words[i] = (uint64_t)((int64_t)number >> scale) * inverse;
        if ((bx_i128)(int64_t)words[i] * power != number) break;
    }
    memset(chunk->tags, BX_INT, i);
    chunk->keys.count = i;
}

/* An integer of 4, 8, 16 or 32 bytes, divided by 10 to the power of `scale`. */
static inline int bx_put_decimal(bx_chunk *chunk, const uint8_t *at, size_t width, int is_signed,
                                 int64_t scale) {
    uint64_t limbs[BX_DECIMAL_LIMBS];
    size_t count = (width + 7) / 8;
    int negative = is_signed && at[width - 1] >> 7;
    uint64_t carry = (uint64_t)negative;
    for (size_t i = 0; i < count; i++) {
        uint64_t limb = width == 4 ? (uint64_t)(int32_t)bx_load32(at) : bx_load64(at + 8 * i);
        limbs[i] = (negative ? ~limb : limb) + carry;
        carry &= limbs[i] == 0;
    }
    while (count && limbs[count - 1] == 0) count--;
    if (count == 0) return bx_put_word(chunk, 0, BX_INT);
    /* A number other than zero leaves a remainder within five rounds, whatever the scale. */
    for (; scale > 0; scale -= scale < 19 ? scale : 19) {
        uint64_t divisor = bx_power_of_ten(scale < 19 ? scale : 19), rest = 0;
        for (size_t i = count; i--;) {
            bx_u128 part = (bx_u128)rest << 64 | limbs[i];
            limbs[i] = rest ? (uint64_t)(part / divisor) : limbs[i] / divisor;
            rest = (uint64_t)part - limbs[i] * divisor;
        }
        if (rest) return bx_fail_fraction(chunk);
    }
    for (; scale < 0; scale += 19) {
        uint64_t factor = bx_power_of_ten(scale > -19 ? -scale : 19), high = 0;
        for (size_t i = 0; i < count; i++) {
            bx_u128 product = (bx_u128)limbs[i] * factor + high;
            limbs[i] = (uint64_t)product;
            high = (uint64_t)(product >> 64);
        }
        limbs[count++] = high;
    }
    limbs[count++] = 0;
    return bx_put_integer(chunk, negative, limbs, count, 0);
}
