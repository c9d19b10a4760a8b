/* The buffer that key readers fill. One thread owns each.
 *
 * Every bx_put_* appends one key and returns 1, or returns 0 to end the chunk before that key:
 * with `error` set if the key is bad, and without if it must wait for the next chunk.
 */
#pragma once

#include <stdlib.h>

#include "types.h"

#define BX_ARENA_BYTES (64 * 1024)
#define BX_ARENA_SLACK 512 /* readers ask for more room than a key turns out to need */

enum { BX_TYPE_ERROR = 1, BX_VALUE_ERROR, BX_MEMORY_ERROR };

typedef struct bx_chunk {
    bx_keys keys; /* points into the arrays below, or straight into the input */
    /* Where the types of rows are. Those that were not joined here are followed by their tags. */
    size_t joined;             /* the number of `parts` that they were joined from, or 0 */
    const bx_types *row_types; /* or else of all rows in the column, or NULL */
    uint32_t shingling;        /* not 0 if the keys are hashes of shingles: which ones */
    uint8_t float_type;        /* BX_FLOAT or BX_FLOAT32 if its numbers are such, or 0 */
    int error;
    const char *message;

    int tier; /* whose instructions readers may use; at first the scalar tier */
    size_t capacity;
    uint64_t *words, *sizes;
    const uint8_t **data;
    int64_t *rows; /* for a column's row numbers */
    uint8_t *tags;

    uint8_t *arena; /* for keys that the input does not hold in their encoded form */
    size_t arena_size, arena_used;

    struct bx_chunk *parts; /* one smaller chunk for each part of a row */
    size_t part_count;
    size_t rows_that_fit; /* about, or 0; the parts of any more would be read in vain */

    uint8_t *identities; /* see identity.h */
    size_t identities_size;
} bx_chunk;

static inline void bx_chunk_reset(bx_chunk *chunk) {
    chunk->keys = (bx_keys){0, chunk->words, chunk->data, chunk->sizes, chunk->tags, 0};
    chunk->joined = chunk->shingling = chunk->float_type = 0;
    chunk->row_types = NULL;
    chunk->error = 0;
    chunk->arena_used = 0;
}

static inline int bx_chunk_init(bx_chunk *chunk, size_t capacity) {
    memset(chunk, 0, sizeof *chunk);
    chunk->words = (uint64_t *)malloc(capacity * 33 + 1);
    if (!chunk->words) return 0;
    chunk->capacity = capacity;
    chunk->sizes = chunk->words + capacity;
    chunk->data = (const uint8_t **)(chunk->sizes + capacity);
    chunk->rows = (int64_t *)(chunk->data + capacity);
    chunk->tags = (uint8_t *)(chunk->rows + capacity);
    bx_chunk_reset(chunk);
    return 1;
}

/* Gives back what the chunk allocated on demand. */
static inline void bx_chunk_trim(bx_chunk *chunk) {
    for (size_t i = 0; i < chunk->part_count; i++) {
        bx_chunk_trim(chunk->parts + i);
        free(chunk->parts[i].words);
    }
    free(chunk->parts);
    free(chunk->arena);
    free(chunk->identities);
    chunk->parts = NULL;
    chunk->arena = chunk->identities = NULL;
    chunk->part_count = chunk->arena_size = chunk->identities_size = chunk->rows_that_fit = 0;
}

static inline void bx_chunk_free(bx_chunk *chunk) {
    bx_chunk_trim(chunk);
    free(chunk->words);
    chunk->words = NULL;
}

static inline int bx_fail(bx_chunk *chunk, int error, const char *message) {
    chunk->error = error;
    chunk->message = message;
    return 0;
}

static inline int bx_fail_too_long(bx_chunk *chunk) {
    return bx_fail(chunk, BX_VALUE_ERROR, "a key must be shorter than 2 GiB");
}

static inline int bx_chunk_split(bx_chunk *chunk, size_t parts, size_t capacity) {
    if (chunk->part_count == parts) return 1;
    bx_chunk_trim(chunk);
    chunk->parts = (bx_chunk *)malloc(parts * sizeof *chunk);
    while (chunk->parts && chunk->part_count < parts &&
           bx_chunk_init(chunk->parts + chunk->part_count, capacity))
        chunk->parts[chunk->part_count++].tier = chunk->tier;
    return chunk->part_count == parts ||
           bx_fail(chunk, BX_MEMORY_ERROR, "no memory for the parts of a row");
}

/* Room for a key of up to `size` bytes, to be followed by bx_put_reserved; NULL ends the chunk. */
static inline uint8_t *bx_reserve(bx_chunk *chunk, size_t size) {
    if (chunk->arena && size <= chunk->arena_size - chunk->arena_used)
        return chunk->arena + chunk->arena_used;
    if (chunk->arena_used) return NULL; /* earlier keys point into the arena */
    if (size > BX_MAX_KEY_BYTES) {
        bx_fail_too_long(chunk);
        return NULL;
    }
    size_t usual = BX_ARENA_BYTES / BX_CHUNK_KEYS * chunk->capacity + BX_ARENA_SLACK;
    free(chunk->arena);
    chunk->arena_size = size > usual ? size : usual;
    chunk->arena = (uint8_t *)malloc(chunk->arena_size);
    if (!chunk->arena) bx_fail(chunk, BX_MEMORY_ERROR, "no memory to encode a key");
    return chunk->arena;
}

BX_INLINE int bx_put_word(bx_chunk *chunk, uint64_t word, uint8_t tag) {
    size_t i = chunk->keys.count++;
    chunk->words[i] = word;
    if (!chunk->keys.words) {
        chunk->data[i] = (const uint8_t *)(chunk->words + i);
        chunk->sizes[i] = 8;
    }
    chunk->tags[i] = tag;
    return 1;
}

BX_INLINE int bx_put_missing(bx_chunk *chunk) {
    return bx_put_word(chunk, BX_MISSING_WORD, BX_MISSING);
}

/* The bytes are not copied: they must outlive the chunk's use. */
BX_INLINE int bx_put_bytes(bx_chunk *chunk, const uint8_t *data, size_t size, uint8_t tag) {
    if (size > BX_MAX_KEY_BYTES) return bx_fail_too_long(chunk);
    size_t i = chunk->keys.count++;
    if (chunk->keys.words) {
        for (size_t j = 0; j < i; j++) {
            chunk->data[j] = (const uint8_t *)(chunk->words + j);
            chunk->sizes[j] = 8;
        }
        chunk->keys.words = NULL;
    }
    chunk->data[i] = data;
    chunk->sizes[i] = size;
    chunk->tags[i] = tag;
    return 1;
}

BX_INLINE int bx_put_reserved(bx_chunk *chunk, size_t size, uint8_t tag) {
    const uint8_t *data = chunk->arena + chunk->arena_used;
    chunk->arena_used += size;
    return bx_put_bytes(chunk, data, size, tag);
}

/* Copies what the keys borrow from the input, other than their bytes, so that it may be changed. */
static inline void bx_chunk_own_keys(bx_chunk *chunk) {
    bx_keys *keys = &chunk->keys;
    if (keys->tags != chunk->tags) keys->tags = memcpy(chunk->tags, keys->tags, keys->count);
    if (keys->words && keys->words != chunk->words)
        keys->words = memcpy(chunk->words, keys->words, 8 * keys->count);
    if (!keys->words && keys->data != chunk->data) {
        keys->data = memcpy(chunk->data, keys->data, keys->count * sizeof *keys->data);
        keys->sizes = memcpy(chunk->sizes, keys->sizes, 8 * keys->count);
    }
    keys->packed_size = 0;
}

/* Turns one of the chunk's own keys into a missing value. */
BX_INLINE void bx_blank_key(bx_chunk *chunk, size_t i) {
    static const uint64_t missing = BX_MISSING_WORD;
    if (chunk->keys.words) chunk->words[i] = missing;
    else chunk->data[i] = (const uint8_t *)&missing, chunk->sizes[i] = 8;
    chunk->tags[i] = BX_MISSING;
}

/* Leaves the keys after the first `size` bytes, and any error after them, to the next chunk. */
static inline void bx_chunk_limit(bx_chunk *chunk, size_t size) {
    if (chunk->keys.words) return;
    size_t total = chunk->keys.packed_size * chunk->keys.count;
    if (!total)
        for (size_t i = 0; i < chunk->keys.count; i++) total += chunk->keys.sizes[i];
    while (chunk->keys.count > 1 && total > size) {
        total -= chunk->keys.sizes[--chunk->keys.count];
        chunk->error = 0;
    }
}

/* For any number of plain tags at once. */
BX_INLINE uint8_t bx_types_in(const bx_chunk *chunk, uint8_t tags) {
    const uint8_t types = (tags & BX_TIME) | bx_types_of(tags & ~BX_TIME);
    const uint8_t numbers = types & (BX_INT | BX_FRACTION);
    return chunk->float_type && numbers ? (types ^ numbers) | chunk->float_type : types;
}

/* Adds the types of the first `count` keys to a set, and returns their tags. */
static inline uint8_t bx_add_value_types(uint8_t *set, const bx_chunk *chunk, size_t count) {
    const bx_keys *keys = &chunk->keys;
    uint8_t tags = 0, lanes[64] = {0}; /* several vectors, so that none waits for another */
    size_t i = 0;
    for (; i + sizeof lanes <= count; i += sizeof lanes)
        for (size_t j = 0; j < sizeof lanes; j++) lanes[j] |= keys->tags[i + j];
    for (size_t j = 0; i && j < sizeof lanes; j++) tags |= lanes[j];
    for (; i < count; i++) tags |= keys->tags[i];
    if (tags & BX_TIME && tags != BX_TIME)
        for (i = tags = 0; i < count; i++) tags |= bx_plain_tag(keys->tags[i]);
    const uint8_t types = bx_types_in(chunk, tags);
    BX_ADD_TYPES(*set, types);
    return tags;
}

static inline void bx_types_add_chunk(bx_types *types, const bx_chunk *chunk) {
    const size_t count = chunk->keys.count;
    if (chunk->shingling || !(bx_add_value_types(&types->single, chunk, count) & BX_ROW)) return;
    if (chunk->row_types) bx_types_add(types, chunk->row_types);
    BX_ADD_TYPES(types->widths, bx_width_bit(chunk->joined));
    for (size_t i = 0; i < chunk->joined; i++)
        bx_add_value_types(types->parts + bx_typed_part(i), chunk->parts + i, count);
}
