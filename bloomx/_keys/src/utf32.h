/* NumPy's `U` items as keys: UTF-32 without its trailing NULs, as UTF-8. Surrogates pass. */
#pragma once

#include "_engine/src/per_tier.h"
#include "chunk.h"
#include "text.h"

static inline int bx_put_utf32(bx_chunk *chunk, const uint8_t *text, size_t length, int swapped) {
    while (length >= 2 && bx_load64(text + 4 * length - 8) == 0) length -= 2;
    if (length && bx_load32(text + 4 * length - 4) == 0) length--;
    uint8_t *start = bx_reserve(chunk, 4 * length + BX_TEXT_SLACK), *out = start;
    if (!start) return 0;
    uint32_t seen = 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t point = bx_load32(text + 4 * i);
        seen |= point;
        start[i] = (uint8_t)point;
    }
    if (seen < 0x80 && !swapped) return bx_put_reserved(chunk, length, BX_TEXT);
    if (seen <= 0x10FFFF && !swapped)
        return bx_put_reserved(chunk, bx_encode_text(text, 4, length, start, chunk->tier), BX_TEXT);
    for (size_t i = 0; i < length; i++) {
        uint32_t point = bx_load32(text + 4 * i);
        if (swapped) point = __builtin_bswap32(point);
        if (point > 0x10FFFF)
            return bx_fail(chunk, BX_VALUE_ERROR, "the text holds a code point beyond U+10FFFF");
        out = bx_utf8_encode(point, out);
    }
    return bx_put_reserved(chunk, (size_t)(out - start), BX_TEXT);
}

#define BX_ASCII_GROUP 32
#define BX_LONGEST_NARROWED 512
#define BX_MOST_MISSES 3 /* groups in a row that are not ASCII: then the chunk stops trying */

/* The bytes up to the last that is not zero. It reads whole words, and has no branch to guess. */
BX_INLINE size_t bx_trimmed_length(const uint8_t *text, size_t length) {
    size_t end = 0, at = 0;
    for (; at + 8 < length; at += 8) {
        const uint64_t word = bx_load64(text + at);
        end = word ? at + 8 - (size_t)__builtin_clzll(word | 1) / 8 : end;
    }
    const uint64_t last = bx_load64(text + at) << 8 * (at + 8 - length);
    return last ? length - (size_t)__builtin_clzll(last | 1) / 8 : end;
}

/* Narrows some items in one loop, padding and all, and returns 0 unless they were ASCII. */
BX_INLINE int bx_put_ascii(bx_chunk *chunk, const uint8_t *restrict items, size_t length,
                           size_t count) {
    uint8_t *restrict room = bx_reserve(chunk, count * length + 8);
    if (!room) return 0;
    uint32_t seen = 0;
    for (size_t i = 0; i < count * length; i++) {
        seen |= bx_load32(items + 4 * i);
        room[i] = (uint8_t)bx_load32(items + 4 * i);
    }
    if (seen >= 0x80) return 0;
    bx_store64(room + count * length, 0);
    const uint8_t **restrict data = chunk->data + chunk->keys.count;
    uint64_t *restrict sizes = chunk->sizes + chunk->keys.count;
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < 4 * length; at += 64)
            bx_prefetch_stream((const void *)((uintptr_t)items + 4 * length * (count + i) + at));
        data[i] = room + i * length;
        sizes[i] = bx_trimmed_length(room + i * length, length);
    }
    memset(chunk->tags + chunk->keys.count, BX_TEXT, count);
    chunk->keys.count += count;
    chunk->arena_used += count * length;
    return 1;
}

BX_INLINE void bx_fill_utf32(bx_chunk *chunk, const uint8_t *items, size_t length, size_t count) {
    chunk->keys.words = NULL;
    for (size_t misses = length > BX_LONGEST_NARROWED ? BX_MOST_MISSES : 0; count;) {
        const size_t group = count < BX_ASCII_GROUP ? count : BX_ASCII_GROUP;
        if (misses < BX_MOST_MISSES)
            misses = bx_put_ascii(chunk, items, length, group) ? 0 : misses + 1;
        for (size_t i = 0; misses && i < group; i++)
            if (chunk->error || !bx_put_utf32(chunk, items + 4 * length * i, length, 0)) return;
        items += 4 * length * group;
        count -= group;
    }
}

BX_PER_TIER(bx_fill_utf32, (bx_chunk *chunk, const uint8_t *items, size_t length, size_t count),
            (chunk, items, length, count))

/* Fills an empty chunk with items of `length` code points (not 0) that lie end to end. */
static inline void bx_read_utf32(bx_chunk *chunk, const uint8_t *items, size_t length,
                                 size_t count) {
    BX_ON_TIER(bx_fill_utf32, chunk->tier)(chunk, items, length, count);
}
