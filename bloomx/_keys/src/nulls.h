/* Writes missing values over a chunk. Apart from bulk.h, as immintrin.h is slow to compile. */
#pragma once

#include "_engine/src/kernels.h"
#include "chunk.h"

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
