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

/* memcpy, with one branch that holds for most keys. */
BX_INLINE void bx_copy_key(uint8_t *to, const uint8_t *from, size_t size) {
    if (size - 8 > 24) {
        if (size) memcpy(to, from, size);
        return;
    }
    const size_t last = size - 8, second = last < 8 ? last : 8, third = last - second;
    bx_store64(to, bx_load64(from));
    bx_store64(to + second, bx_load64(from + second));
    bx_store64(to + third, bx_load64(from + third));
    bx_store64(to + last, bx_load64(from + last));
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
