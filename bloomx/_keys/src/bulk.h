/* Fills a whole chunk at once. Each bx_read_* takes an empty chunk. */
#pragma once

#include "_engine/src/per_tier.h"
#include "chunk.h"

BX_INLINE void bx_count_up(uint64_t *out, uint64_t first, uint64_t step, size_t count) {
    for (size_t i = 0; i < count; i++, first += step) out[i] = first;
}

BX_PER_TIER(bx_count_up, (uint64_t *out, uint64_t first, uint64_t step, size_t count),
            (out, first, step, count))

/* Integers a step apart, which all fit int64. */
static inline void bx_read_range(bx_chunk *chunk, uint64_t first, uint64_t step, size_t count) {
    BX_ON_TIER(bx_count_up, chunk->tier)(chunk->words, first, step, count);
    memset(chunk->tags, BX_INT, count);
    chunk->keys.count = count;
}

BX_INLINE void bx_fill_packed(bx_chunk *chunk, const uint8_t *data, size_t size, size_t count) {
    const uint8_t **restrict starts = chunk->data;
    for (size_t i = 0; i < count; i++, data += size) starts[i] = data;
    bx_count_up(chunk->sizes, size, 0, count);
}

BX_PER_TIER(bx_fill_packed, (bx_chunk *chunk, const uint8_t *data, size_t size, size_t count),
            (chunk, data, size, count))

/* Keys of one size, at most BX_MAX_KEY_BYTES, that lie end to end. They are not copied. */
static inline void bx_read_packed(bx_chunk *chunk, const uint8_t *data, size_t size, size_t count,
                                  uint8_t tag) {
    if (size == 8) {
        memcpy(chunk->words, data, 8 * count);
    } else {
        BX_ON_TIER(bx_fill_packed, chunk->tier)(chunk, data, size, count);
        chunk->keys.words = NULL;
        chunk->keys.packed_size = size;
    }
    memset(chunk->tags, tag, count);
    chunk->keys.count = count;
}
