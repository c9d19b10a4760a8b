/* Joins the keys of a chunk's parts into rows: for each part, its size in four bytes and then its
 * bytes. It goes part by part, so that each loop meets one type of key. */
#pragma once

#include "bulk.h"

#define BX_ROWS_BYTES (128 * 1024) /* in a chunk, unless its first row has more */

static inline void bx_copy_words(uint8_t **restrict ends, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t *out = ends[i];
        if (i % 8 == 0) bx_prefetch_stream(words + i);
        bx_store64(out, 8);
        bx_store64(out + 4, words[i]);
        ends[i] = out + 12;
    }
}

static inline void bx_copy_part(uint8_t **restrict ends, const bx_keys *part, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t size = (uint32_t)part->sizes[i];
        memcpy(ends[i], &size, 4);
        if (size) memcpy(ends[i] + 4, part->data[i], size);
        ends[i] += 4 + size;
    }
}

#if defined(__x86_64__)
#include <immintrin.h>

/* A masked copy needs no branch on a text's size, which memcpy would guess wrong. */
BX_TARGET_AVX512 static inline void bx_copy_texts(uint8_t **restrict ends, const bx_keys *part,
                                                  size_t count) {
    const uint8_t *const *data = part->data;
    const uint64_t *sizes = part->sizes;
    for (size_t i = 0; i < count; i++) {
        const uint32_t size = (uint32_t)sizes[i];
        uint8_t *out = ends[i];
        bx_prefetch_stream(data[i]);
        memcpy(out, &size, 4);
        if (size <= 64) {
            const __mmask64 mask = _bzhi_u64(UINT64_MAX, size);
            _mm512_mask_storeu_epi8(out + 4, mask, _mm512_maskz_loadu_epi8(mask, data[i]));
        } else {
            memcpy(out + 4, data[i], size);
        }
        ends[i] = out + 4 + size;
    }
}
#else
#define bx_copy_texts bx_copy_part
#endif

/* Parts that are all words make rows of one size. Returns how many were joined. */
static inline size_t bx_join_words(bx_chunk *chunk, size_t count) {
    const size_t size = 12 * chunk->part_count;
    uint8_t *room = bx_reserve(chunk, count * size);
    if (!room) return 0;
    for (size_t part = 0; part < chunk->part_count; part += 2) {
        /* Two parts fill three whole words. */
        const int is_pair = part + 1 < chunk->part_count;
        const uint64_t *first = chunk->parts[part].keys.words;
        const uint64_t *second = chunk->parts[part + is_pair].keys.words;
        uint8_t *out = room + 12 * part;
        for (size_t i = 0; i < count; i++, out += size) {
            const uint64_t word = first[i];
            if (i % 8 == 0) bx_prefetch_stream(first + i), bx_prefetch_stream(second + i);
            bx_store64(out, 8 | word << 32);
            if (is_pair) {
                bx_store64(out + 8, word >> 32 | (uint64_t)8 << 32);
                bx_store64(out + 16, second[i]);
            } else {
                bx_store64(out + 4, word);
            }
        }
    }
    chunk->arena_used = count * size;
    bx_read_packed(chunk, room, size, count, BX_ROW);
    return count;
}

/* Returns how many rows fitted. */
static inline size_t bx_join_any(bx_chunk *chunk, size_t count) {
    uint64_t *restrict sizes = chunk->sizes;
    size_t fixed = 0, total = 0, fit = count;
    for (size_t part = 0; part < chunk->part_count; part++)
        fixed += chunk->parts[part].keys.words ? 12 : 4;
    bx_count_up(sizes, fixed, 0, count);
    for (size_t part = 0; part < chunk->part_count; part++) {
        const bx_keys keys = chunk->parts[part].keys;
        for (size_t i = 0; !keys.words && i < count; i++) sizes[i] += keys.sizes[i];
    }
    for (size_t i = 0; i < count; i++) total += sizes[i];
    while (fit > 1 && total > BX_ROWS_BYTES) total -= sizes[--fit];
    chunk->rows_that_fit = fit * BX_ROWS_BYTES / total + 1;
    uint8_t *room = bx_reserve(chunk, total);
    if (!room) return 0;
    uint8_t **restrict ends = (uint8_t **)chunk->words; /* which rows do not need */
    const uint8_t **restrict data = chunk->data;
    for (size_t i = 0; i < fit; room += sizes[i++]) data[i] = ends[i] = room;
    for (size_t part = 0; part < chunk->part_count; part++) {
        const bx_keys keys = chunk->parts[part].keys;
        if (keys.words) bx_copy_words(ends, keys.words, fit);
        else if (chunk->tier == BX_AVX512) bx_copy_texts(ends, &keys, fit);
        else bx_copy_part(ends, &keys, fit);
    }
    memset(chunk->tags, BX_ROW, fit);
    chunk->arena_used = total;
    chunk->keys.words = NULL;
    return chunk->keys.count = fit;
}

/* Fills an empty chunk with as many of `count` rows as its parts have given. */
static inline void bx_join_parts(bx_chunk *chunk, size_t count) {
    int error = 0, all_words = 1;
    const char *message = NULL;
    for (size_t i = 0; i < chunk->part_count && count; i++) {
        const bx_chunk *part = chunk->parts + i;
        if (part->keys.count < count)
            count = part->keys.count, error = part->error, message = part->message;
        all_words &= part->keys.words != NULL;
    }
    for (size_t i = 0; i < chunk->part_count && count; i++) {
        const uint8_t *tags = chunk->parts[i].keys.tags, *row = memchr(tags, BX_ROW, count);
        if (row) {
            count = (size_t)(row - tags), error = BX_TYPE_ERROR;
            message = "rows cannot be nested: flatten the inner one";
        }
    }
    chunk->rows_that_fit = 0;
    const size_t joined = count ? (all_words ? bx_join_words : bx_join_any)(chunk, count) : 0;
    if (joined) chunk->joined = chunk->part_count;
    if (joined == count && error) bx_fail(chunk, error, message);
}
