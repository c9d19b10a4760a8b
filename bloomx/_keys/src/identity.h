/* Exact equality: two keys are equal if they have one class and the same bytes. */
#pragma once

#include "chunk.h"

/* These numbers are in files. The keys of the classes before BX_CLASS_STRING have 8 bytes. */
enum {
    BX_CLASS_MISSING,
    BX_CLASS_INT,
    BX_CLASS_UNSIGNED, /* from 2^63 to 2^64 - 1 */
    BX_CLASS_FRACTION,
    BX_CLASS_TIME,
    BX_CLASS_DURATION,
    BX_CLASS_STRING,
    BX_CLASS_ROW,
    BX_CLASS_LONG_INT,
    BX_CLASS_FAR_TIME,
    BX_CLASS_FAR_DURATION,
    BX_CLASSES
};

/* Without a table or a branch, so that a loop over tags vectorises. A long integer's tag alone
 * gives BX_CLASS_UNSIGNED. */
BX_INLINE uint8_t bx_class_of_tag(uint8_t tag) {
#define BX_IF(test, class) (uint8_t)(-(uint8_t)(test) & BX_CLASS_##class)
    return BX_IF(tag == BX_INT, INT) | BX_IF(tag == BX_WIDE_INT, UNSIGNED) |
           BX_IF(tag == BX_FRACTION, FRACTION) | BX_IF(tag == BX_TIME, TIME) |
           BX_IF(tag == BX_DURATION, DURATION) | BX_IF(tag == BX_ROW, ROW) |
           BX_IF((tag & (BX_TEXT | BX_BYTES | BX_UUID)) != 0, STRING) |
           BX_IF(tag == (BX_TIME | BX_FAR), FAR_TIME) |
           BX_IF(tag == (BX_DURATION | BX_FAR), FAR_DURATION);
#undef BX_IF
}

BX_INLINE uint8_t bx_class_of(uint8_t tag, size_t size) {
    if (tag == BX_INT) return BX_CLASS_INT;
    if (tag == BX_TEXT) return BX_CLASS_STRING;
    return tag == BX_WIDE_INT && size != 8 ? BX_CLASS_LONG_INT : bx_class_of_tag(tag);
}

static inline size_t bx_count_parts(const uint8_t *row, size_t size) {
    size_t count = 0;
    for (size_t at = 0; at < size; at += 4 + (size_t)bx_load32(row + at)) count++;
    return count;
}

/* Does `step` for the offsets of four pieces of 16 bytes that cover a key of 16 to 64. They overlap
 * as much as they must, so that no branch depends on the size. */
#define BX_IS_COVERED(size) ((size) - 16 <= 48)
#define BX_EACH_COVERING(at, size, step)                                                \
    _Pragma("GCC unroll 4") for (size_t piece = 0; piece < 4; piece++) {                \
        const size_t last_ = (size) - 16, inward_ = piece < 2 ? 0 : last_ < 16 ? last_ : 16; \
        const size_t at = piece % 2 ? last_ - inward_ : inward_;                        \
        step;                                                                           \
    }

BX_STEP void bx_copy_key(uint8_t *to, const uint8_t *from, size_t size) {
    if (BX_IS_COVERED(size)) {
        BX_EACH_COVERING(at, size, memcpy(to + at, from + at, 16));
    } else if (size) {
        memcpy(to, from, size);
    }
}

/* Lengthens each row by a byte for each part, which has the class of its tag.
 * Without memory, the chunk ends with an error. */
static inline void bx_identify_rows(bx_chunk *chunk) {
    const bx_keys keys = chunk->keys;
    const size_t joined = chunk->joined;
    if (keys.words || !memchr(keys.tags, BX_ROW, keys.count)) return;
    size_t total = 0;
    for (size_t i = 0; i < keys.count; i++) total += keys.sizes[i];
    total += total / 4; /* each part has four bytes for its size */
    if (total > chunk->identities_size || !chunk->identities) {
        free(chunk->identities);
        chunk->identities = (uint8_t *)malloc((chunk->identities_size = total) + 1);
        if (!chunk->identities) {
            chunk->keys.count = 0;
            bx_fail(chunk, BX_MEMORY_ERROR, "no memory to encode a row");
            return;
        }
    }
    bx_chunk_own_keys(chunk);
    const uint8_t **data = chunk->data;
    uint64_t *sizes = chunk->sizes;
    uint8_t *out = chunk->identities;
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.tags[i] != BX_ROW) continue;
        const uint8_t *row = data[i];
        const size_t size = sizes[i], parts = joined ? joined : bx_count_parts(row, size);
        bx_copy_key(out, row, size);
        for (size_t part = 0; !joined && part < parts; part++)
            out[size + part] = bx_class_of_tag(row[size + part]);
        data[i] = out;
        out += sizes[i] = size + parts;
    }
    for (size_t part = 0; part < joined; part++) {
        const uint8_t *tags = chunk->parts[part].keys.tags;
        uint8_t classes[BX_CHUNK_KEYS];
        for (size_t i = 0; i < keys.count; i++) classes[i] = bx_class_of_tag(tags[i]);
        for (size_t i = 0; i < keys.count; i++)
            if (keys.tags[i] == BX_ROW) ((uint8_t *)data[i])[sizes[i] - joined + part] = classes[i];
    }
}
