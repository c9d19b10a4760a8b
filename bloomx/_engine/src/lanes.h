/* Vectors of 64-bit lanes, so that one text serves AVX2 and AVX-512.
 *
 * A file defines BX_LANES_KERNEL as the name of its `*_lanes.h` and includes this, which compiles
 * it for 4 lanes and for 8. It uses C's operators, and the few operations here that they cannot
 * express. Addresses there come from 32-bit products, so larger tables take the portable loops.
 */
#pragma once

#include <immintrin.h>

#include "common.h"

#define BX_PASTE(name, lanes) name##_##lanes
#define BX_EXPAND(name, lanes) BX_PASTE(name, lanes)
#define BX_BY_LANES(name) BX_EXPAND(name, BX_LANES)

#define BX_TARGET_4 BX_TARGET_AVX2
#define BX_TARGET_8 BX_TARGET_AVX512

typedef uint64_t bx_vec_4 __attribute__((vector_size(32)));
typedef uint64_t bx_vec_8 __attribute__((vector_size(64)));
typedef int64_t bx_signed_4 __attribute__((vector_size(32)));
typedef int64_t bx_signed_8 __attribute__((vector_size(64)));

#define BX_TARGET BX_BY_LANES(BX_TARGET)
#define bx_vec BX_BY_LANES(bx_vec)
#define bx_signed BX_BY_LANES(bx_signed)
#define bx_times32 BX_BY_LANES(bx_times32)
#define bx_any_lane BX_BY_LANES(bx_any_lane)
#define bx_ones BX_BY_LANES(bx_ones)
#define bx_store_bytes BX_BY_LANES(bx_store_bytes)

typedef bx_vec_4 bx_loose_4 __attribute__((aligned(1), may_alias));
typedef bx_vec_8 bx_loose_8 __attribute__((aligned(1), may_alias));
#define bx_load_lanes(at) (*(const BX_BY_LANES(bx_loose) *)(at))
#define bx_store_lanes(at, lanes) (*(BX_BY_LANES(bx_loose) *)(at) = (lanes))

/* All ones in the lanes where a < b, as signed numbers. */
#define bx_below(a, b) ((bx_vec)((bx_signed)((bx_vec){0} + (a)) < (bx_signed)((bx_vec){0} + (b))))
/* Where `mask` is all ones a, and elsewhere b. Either may be one number for all lanes. */
#define bx_choose(mask, a, b) (((bx_vec)(mask) & (a)) | (~(bx_vec)(mask) & (b)))
/* The top 64 of the 96 bits of hash * range: bx_scale, then the fraction that it drops. */
#define bx_scale_lanes(hashes, range) \
    (bx_times32((hashes) >> 32, range) + (bx_times32(hashes, range) >> 32))
/* The low half of each lane times a number of 64 bits. */
#define bx_times64(small, factor) \
    (bx_times32(small, factor) + (bx_times32(small, (factor) >> 32) << 32))

/* The low half of each lane times the low half of `factor`. */
BX_TARGET_4 BX_INLINE bx_vec_4 bx_times32_4(bx_vec_4 x, uint64_t factor) {
    return (bx_vec_4)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x((long long)factor));
}

BX_TARGET_8 BX_INLINE bx_vec_8 bx_times32_8(bx_vec_8 x, uint64_t factor) {
    return (bx_vec_8)_mm512_mul_epu32((__m512i)x, _mm512_set1_epi64((long long)factor));
}

BX_TARGET_4 BX_INLINE int bx_any_lane_4(bx_vec_4 x) {
    return !_mm256_testz_si256((__m256i)x, (__m256i)x);
}

BX_TARGET_8 BX_INLINE int bx_any_lane_8(bx_vec_8 x) {
    return _mm512_test_epi64_mask((__m512i)x, (__m512i)x) != 0;
}

/* The number of set bits in each lane, from a table of the sixteen nibbles. */
#define BX_NIBBLE_ONES _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4)
#define BX_LOW_NIBBLES 0x0F0F0F0F0F0F0F0Fu

BX_TARGET_4 BX_INLINE bx_vec_4 bx_ones_4(bx_vec_4 x) {
    __m256i table = _mm256_broadcastsi128_si256(BX_NIBBLE_ONES);
    __m256i low = _mm256_shuffle_epi8(table, (__m256i)(x & BX_LOW_NIBBLES));
    __m256i high = _mm256_shuffle_epi8(table, (__m256i)(x >> 4 & BX_LOW_NIBBLES));
    return (bx_vec_4)_mm256_sad_epu8(low + high, _mm256_setzero_si256());
}

BX_TARGET_8 BX_INLINE bx_vec_8 bx_ones_8(bx_vec_8 x) {
    __m512i table = _mm512_broadcast_i32x4(BX_NIBBLE_ONES);
    __m512i low = _mm512_shuffle_epi8(table, (__m512i)(x & BX_LOW_NIBBLES));
    __m512i high = _mm512_shuffle_epi8(table, (__m512i)(x >> 4 & BX_LOW_NIBBLES));
    return (bx_vec_8)_mm512_sad_epu8(low + high, _mm512_setzero_si512());
}

/* One byte from each lane, whose values must be below 256. */
BX_TARGET_4 BX_INLINE void bx_store_bytes_4(uint8_t *out, bx_vec_4 x) {
    __m128i upper = _mm256_extracti128_si256((__m256i)x, 1);
    __m128i pairs = _mm256_castsi256_si128((__m256i)x) | upper << 16;
    uint32_t bytes = (uint32_t)(pairs[0] | pairs[1] << 8);
    memcpy(out, &bytes, 4);
}

BX_TARGET_8 BX_INLINE void bx_store_bytes_8(uint8_t *out, bx_vec_8 x) {
    _mm_storel_epi64((__m128i *)out, _mm512_cvtepi64_epi8((__m512i)x));
}

#define BX_LANES 4
#include BX_LANES_KERNEL
#undef BX_LANES
#define BX_LANES 8
#include BX_LANES_KERNEL
