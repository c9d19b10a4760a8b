/* The filter of grams, through which most of the data goes and no further. */
#pragma once

#include "_engine/src/kernels.h"

/* A Bloom filter that has both bits of a key in one word. The hash's high bits pick the word. */
typedef struct {
    uint32_t *words;
    unsigned shift;
} bx_word_filter;

#define BX_BIT_MIXER 0x9E3779B1u

BX_INLINE void bx_word_put(bx_word_filter filter, uint32_t hash) {
    const uint32_t bits = hash * BX_BIT_MIXER;
    filter.words[hash >> filter.shift] |= 1u << (bits >> 27) | 1u << (bits >> 22 & 31);
}

BX_INLINE uint32_t bx_word_holds(bx_word_filter filter, uint32_t hash) {
    const uint32_t bits = hash * BX_BIT_MIXER, word = filter.words[hash >> filter.shift];
    return word >> (bits >> 27) & word >> (bits >> 22 & 31) & 1;
}

/* Runs of `width` bytes, which are tested at every `stride`th offset. Both are from 1 to 8. */
typedef struct {
    size_t width, stride;
    uint32_t factors[2];
    bx_word_filter filter;
} bx_grams;

/* It reads eight bytes, whatever the width. */
BX_INLINE uint32_t bx_gram_hash(const bx_grams *grams, const uint8_t *at) {
    const uint64_t gram = bx_load64(at) & UINT64_MAX >> (64 - 8 * grams->width);
    return (uint32_t)gram * grams->factors[0] + (uint32_t)(gram >> 32) * grams->factors[1];
}

#if defined(__x86_64__)
#include <immintrin.h>

/* Tests `count` times eight grams, and reads up to 16 bytes from the last but one. */
BX_TARGET_AVX2 static inline void bx_test_grams_avx2(const bx_grams *grams, const uint8_t *at,
                                                     size_t count, uint8_t *passed) {
    /* A load has two grams. This order puts their low halves first, and zeros beyond the width. */
    const size_t stride = grams->stride;
    const __m128i place = _mm_setr_epi8(0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 6, 7);
    const int second = 0x01010101 * (int)stride;
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_or_si128(_mm_add_epi8(place, _mm_setr_epi32(0, second, 0, second)),
                     _mm_cmpgt_epi8(place, _mm_set1_epi8((char)(grams->width - 1)))));
    const __m256i low_factor = _mm256_set1_epi32((int)grams->factors[0]);
    const __m256i high_factor = _mm256_set1_epi32((int)grams->factors[1]);
    const __m256i shift = _mm256_set1_epi32((int)grams->filter.shift), top = _mm256_set1_epi32(31);
    const int *words = (const int *)grams->filter.words;
    for (size_t i = 0; i < count; i++, at += 8 * stride) {
        __m256i pairs[2];
        for (size_t j = 0; j < 2; j++)
            pairs[j] = _mm256_shuffle_epi8(
                _mm256_loadu2_m128i((const void *)(at + (2 * j + 4) * stride),
                                    (const void *)(at + 2 * j * stride)),
                order);
        const __m256i hash = _mm256_add_epi32(
            _mm256_mullo_epi32(_mm256_unpacklo_epi64(pairs[0], pairs[1]), low_factor),
            _mm256_mullo_epi32(_mm256_unpackhi_epi64(pairs[0], pairs[1]), high_factor));
        const __m256i word = _mm256_i32gather_epi32(words, _mm256_srlv_epi32(hash, shift), 4);
        const __m256i bits = _mm256_mullo_epi32(hash, _mm256_set1_epi32((int)BX_BIT_MIXER));
        const __m256i both = _mm256_and_si256(
            _mm256_srlv_epi32(word, _mm256_srli_epi32(bits, 27)),
            _mm256_srlv_epi32(word, _mm256_and_si256(_mm256_srli_epi32(bits, 22), top)));
        passed[i] = (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(both, 31)));
    }
}
#endif

/* Bit i of `passed`, which starts as zeros, tells whether the filter holds gram i. Each of the
 * `count` grams has at least eight of the `size` bytes ahead. */
BX_INLINE void bx_test_grams(int tier, const bx_grams *grams, const uint8_t *data, size_t size,
                             size_t count, uint64_t *restrict passed) {
    size_t done = 0;
#if defined(__x86_64__)
    if (tier >= BX_AVX2 && count >= 8) {
        done = count / 8 * 8;
        if ((done - 2) * grams->stride + 16 > size) done -= 8;
        bx_test_grams_avx2(grams, data, done / 8, (uint8_t *)passed);
    }
#else
    (void)tier, (void)size;
#endif
    for (size_t end; done < count; done = end) {
        end = (done | 63) < count ? (done | 63) + 1 : count;
        uint64_t bits = 0;
        for (size_t i = end; i-- > done;) {
            const uint32_t hash = bx_gram_hash(grams, data + i * grams->stride);
            bits = 2 * bits + bx_word_holds(grams->filter, hash);
        }
        passed[done / 64] |= bits << done % 64;
    }
}
