/* Fills or changes a whole chunk at once. Each bx_read_* takes an empty chunk. */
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

#if defined(__x86_64__)
#include <immintrin.h>

/* For words, in a multiple of eight. They are copied in the same pass, without a branch. */
BX_TARGET_AVX512 static inline void bx_blank_words(bx_chunk *chunk, const uint8_t *bits,
                                                   size_t first) {
    const bx_keys keys = chunk->keys;
    const __m512i no_word = _mm512_set1_epi64((int64_t)BX_MISSING_WORD);
    const __m128i no_tag = _mm_set1_epi8((char)BX_MISSING);
    uint64_t *words = chunk->words;
    uint8_t *tags = chunk->tags;
    bits += first / 8, first %= 8;
    for (size_t i = 0; i < keys.count; i += 8, bits++) {
        const __mmask8 valid = (uint8_t)((bits[0] | bits[first != 0] << 8) >> first);
        bx_prefetch_stream(keys.words + i);
        _mm512_storeu_si512(words + i, _mm512_mask_loadu_epi64(no_word, valid, keys.words + i));
        _mm_storel_epi64((__m128i *)(tags + i), _mm_mask_loadu_epi8(no_tag, valid, keys.tags + i));
    }
    chunk->keys.words = words, chunk->keys.tags = tags;
}
#endif

/* Makes missing values of the keys whose bit is clear, from bit `first` on. */
static inline void bx_blank_nulls(bx_chunk *chunk, const uint8_t *bits, size_t first) {
    const size_t count = chunk->keys.count;
#if defined(__x86_64__)
    if (chunk->keys.words && count % 8 == 0 && chunk->tier == BX_AVX512) {
        bx_blank_words(chunk, bits, first);
        return;
    }
#endif
    bx_chunk_own_keys(chunk);
    for (size_t done = 0; done < count; done += 56) {
        const size_t bit = first + done, left = count - done < 56 ? count - done : 56;
        const size_t bytes = (bit % 8 + left + 7) / 8;
        const uint8_t *at = bits + bit / 8;
        const uint64_t valid = (bytes == 8 ? bx_load64(at) : bx_load_short(at, bytes)) >> bit % 8;
        for (uint64_t nulls = ~valid & (((uint64_t)1 << left) - 1); nulls; nulls &= nulls - 1)
            bx_blank_key(chunk, done + (size_t)__builtin_ctzll(nulls));
    }
}
