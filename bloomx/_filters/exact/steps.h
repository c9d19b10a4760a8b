/* The small steps that each tier does in its own way, with the same results. */
#pragma once

#include "_engine/src/kernels.h"
#include "_filters/hash_set/hash_set.h"
#include "_keys/src/identity.h"

typedef struct {
    bx_set_match *match;
    /* Sets the slot that has the lowest of these bits, if there is any. */
    void (*put)(uint8_t *bucket, unsigned slots, uint64_t value);
    void (*copy)(uint8_t *to, const uint8_t *from, size_t size);
    /* Of up to 64 bytes, as eight words padded with zeros: the sum of bx_word_term for each. */
    uint64_t (*sum)(const uint8_t *data, size_t size, const uint64_t *secret);
    uint64_t (*bits)(const uint8_t *flags); /* of 64 flags */
} bx_steps;

/* As in NH, the universal hash of UMAC. */
BX_INLINE uint64_t bx_word_term(uint64_t word, uint64_t secret) {
    const uint32_t low = (uint32_t)word + (uint32_t)secret, high = (word >> 32) + (secret >> 32);
    return (uint64_t)low * high & -(uint64_t)(word != 0);
}

BX_INLINE uint64_t bx_last_term(const uint8_t *data, size_t size, const uint64_t *secret) {
    return size ? bx_word_term(bx_padded_last(data, size), secret[(size - 1) / 8]) : 0;
}

BX_STEP uint64_t bx_sum_1(const uint8_t *data, size_t size, const uint64_t *secret) {
    uint64_t sum = bx_last_term(data, size, secret);
    for (size_t at = 0; at + 8 < size; at += 8)
        sum += bx_word_term(bx_load64(data + at), secret[at / 8]);
    return sum;
}

BX_STEP void bx_put_1(uint8_t *bucket, unsigned slots, uint64_t value) {
    if (slots) bx_store64(bucket + 8 * __builtin_ctz(slots), value);
}

BX_STEP uint64_t bx_bits_1(const uint8_t *flags) {
    uint64_t bits = 0;
    for (size_t at = 0; at < 64; at += 8) /* the product gathers eight flags in its top byte */
        bits |= bx_load64(flags + at) * 0x0102040810204080u >> 56 << at;
    return bits;
}

#define BX_STEPS_1 (bx_steps){bx_set_match_1, bx_put_1, bx_copy_key, bx_sum_1, bx_bits_1}
#define BX_UNPACK(...) __VA_ARGS__

#ifdef __x86_64__
/* These two store the whole bucket. Later loads need then not wait to learn the store's address. */
BX_TARGET_AVX2 BX_STEP void bx_put_4(uint8_t *bucket, unsigned slots, uint64_t value) {
    const __m256i lowest = _mm256_set1_epi64x(slots & -slots),
                  all = _mm256_set1_epi64x((long long)value);
    for (unsigned half = 0; half < 2; half++) {
        const __m256i chosen = lowest == _mm256_setr_epi64x(1, 2, 4, 8) << 4 * half;
        __m256i *at = (__m256i *)bucket + half;
        _mm256_storeu_si256(at, _mm256_blendv_epi8(_mm256_loadu_si256(at), all, chosen));
    }
}

BX_TARGET_AVX512 BX_STEP void bx_put_8(uint8_t *bucket, unsigned slots, uint64_t value) {
    const __m512i held = _mm512_loadu_si512(bucket);
    _mm512_storeu_si512(bucket,
                        _mm512_mask_set1_epi64(held, (__mmask8)(slots & -slots), (long long)value));
}

BX_TARGET_AVX512 BX_STEP void bx_copy_8(uint8_t *to, const uint8_t *from, size_t size) {
    const __mmask64 mask = _bzhi_u64(UINT64_MAX, (unsigned)size);
    if (size > 64) memcpy(to, from, size);
    else _mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
}

/* GCC's own reduction adds with a sign, which may not overflow. */
BX_TARGET_AVX2 BX_INLINE uint64_t bx_sum_of_lanes(__m256i four) {
    const __m128i two =
        _mm_add_epi64(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1));
    return (uint64_t)two[0] + (uint64_t)two[1];
}

BX_TARGET_AVX2 BX_STEP uint64_t bx_sum_4(const uint8_t *data, size_t size,
                                         const uint64_t *secret) {
    const __m256i whole = _mm256_set1_epi64x(((long long)size - 1) >> 3);
    __m256i sums = _mm256_setzero_si256();
    for (int half = 0; half < 2; half++) {
        const __m256i is_whole = whole > _mm256_setr_epi64x(0, 1, 2, 3) + 4 * half;
        const __m256i words =
            _mm256_maskload_epi64((const long long *)((uintptr_t)data + 32 * half), is_whole);
        const __m256i both =
            _mm256_add_epi32(words, _mm256_loadu_si256((const __m256i *)secret + half));
        const __m256i terms = _mm256_mul_epu32(both, _mm256_srli_epi64(both, 32));
        sums = _mm256_add_epi64(sums, terms & ~(words == 0));
    }
    return bx_sum_of_lanes(sums) + bx_last_term(data, size, secret);
}

BX_TARGET_AVX512 BX_STEP uint64_t bx_sum_8(const uint8_t *data, size_t size,
                                           const uint64_t *secret) {
    const __m512i words = _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)size), data);
    const __m512i both = _mm512_add_epi32(words, _mm512_loadu_si512(secret));
    const __mmask8 counts = _mm512_test_epi64_mask(words, words);
    const __m512i terms = _mm512_maskz_mul_epu32(counts, both, _mm512_srli_epi64(both, 32));
    return bx_sum_of_lanes(
        _mm256_add_epi64(_mm512_castsi512_si256(terms), _mm512_extracti64x4_epi64(terms, 1)));
}

BX_TARGET_AVX512 BX_STEP uint64_t bx_bits_8(const uint8_t *flags) {
    const __m512i some = _mm512_loadu_si512(flags);
    return _mm512_test_epi8_mask(some, some);
}

#define BX_STEPS_4 (bx_steps){bx_set_match_4, bx_put_4, bx_copy_key, bx_sum_4, bx_bits_1}
#define BX_STEPS_8 (bx_steps){bx_set_match_8, bx_put_8, bx_copy_8, bx_sum_8, bx_bits_8}

/* Defines `name`, which calls `name_with` and gives it the steps of the tier. */
#define BX_WITH_STEPS(name, tier, parameters, arguments)                                  \
    static void name##_1 parameters { name##_with(BX_UNPACK arguments, BX_STEPS_1); }     \
    BX_TARGET_AVX2 static void name##_4 parameters {                                      \
        name##_with(BX_UNPACK arguments, BX_STEPS_4);                                     \
    }                                                                                     \
    BX_TARGET_AVX512 static void name##_8 parameters {                                    \
        name##_with(BX_UNPACK arguments, BX_STEPS_8);                                     \
    }                                                                                     \
    static inline void name parameters {                                                  \
        (tier == BX_AVX512 ? name##_8 : tier == BX_AVX2 ? name##_4 : name##_1) arguments; \
    }
#else
#define BX_WITH_STEPS(name, tier, parameters, arguments) \
    static void name parameters { name##_with(BX_UNPACK arguments, BX_STEPS_1); }
#endif
