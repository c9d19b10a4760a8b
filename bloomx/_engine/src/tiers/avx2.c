/* AVX2: four 8-byte keys to a vector, and a wide block in two. A 64-bit product takes three
 * of 32 bits and there are no masked byte loads, so longer keys are hashed one by one. */
#include "portable.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET BX_TARGET_AVX2
#define INLINE TARGET BX_INLINE

INLINE __m256i spread(uint64_t value) { return _mm256_set1_epi64x((long long)value); }
INLINE __m256i load(const void *at) { return _mm256_loadu_si256((const __m256i *)at); }
INLINE void store(void *at, __m256i value) { _mm256_storeu_si256((__m256i *)at, value); }
INLINE __m256i high(__m256i x) { return _mm256_srli_epi64(x, 32); }
INLINE __m256i fold(__m256i x) { return x ^ _mm256_srli_epi64(x, 47); }

/* The whole product of the low halves, and in the high half those of each half with the other. */
INLINE __m256i times_c(__m256i x) {
    const __m256i cross = _mm256_mullo_epi32(x, spread(BX_MURMUR_C >> 32 | BX_MURMUR_C << 32));
    const __m256i low = _mm256_mul_epu32(x, spread(BX_MURMUR_C));
    return _mm256_add_epi64(_mm256_add_epi64(low, cross & spread(~(uint64_t)UINT32_MAX)),
                            _mm256_slli_epi64(cross, 32));
}

/* The top 64 of the 96 bits of a product with a range below 2^32. */
INLINE __m256i scale_top(__m256i hash, __m256i range) {
    return _mm256_add_epi64(_mm256_mul_epu32(high(hash), range),
                            high(_mm256_mul_epu32(hash, range)));
}

INLINE __m256i place(const bx_probes *probes, size_t probe, __m256i hash) {
    if (!probes->range) return hash;
    __m256i top = scale_top(hash, spread(probes->range)), position = high(top);
    if (probes->range >> 32) {
        __m256i upper = spread(probes->range >> 32);
        __m256i middle = _mm256_add_epi64(_mm256_mul_epu32(hash, upper), top & spread(0xFFFFFFFFu));
        position = _mm256_add_epi64(_mm256_add_epi64(position, high(middle)),
                                    _mm256_mul_epu32(high(hash), upper));
    }
    return probes->step ? _mm256_add_epi64(position, spread(probe * probes->step)) : position;
}

/* Two vectors, so that one's multiplications fill the other's waits. */
typedef struct {
    __m256i low, high;
} group;

INLINE group mix_group(const uint64_t *words) {
    return (group){times_c(fold(times_c(load(words)))), times_c(fold(times_c(load(words + 4))))};
}

INLINE void store_finished(uint64_t *out, group hashes, const bx_probes *probes, size_t probe) {
    __m256i first = fold(times_c(fold(hashes.low))), second = fold(times_c(fold(hashes.high)));
    store(out, place(probes, probe, first));
    store(out + 4, place(probes, probe, second));
}

INLINE void store_probes(uint64_t *out, group mixed, const bx_probes *probes, size_t probe) {
    const __m256i seed = spread(probes->seeds[probe] ^ bx_padded_start(8));
    store_finished(out, (group){times_c(mixed.low ^ seed), times_c(mixed.high ^ seed)}, probes,
                   probe);
}

INLINE void finish_probes(uint64_t *hashes, const bx_probes *probes, size_t probe) {
    store_finished(hashes, (group){load(hashes), load(hashes + 4)}, probes, probe);
}

typedef __m256i vector;
#define times_low _mm256_mul_epu32

INLINE __m256i low_and_high(__m256i lows, __m256i highs) {
    return _mm256_blend_epi32(lows, highs, 0xAA);
}

#include "split_x86.h"

/* bx_hash_word in four steps of one product each. With the halves of eight keys apart, the cross
 * products and the folds take half of the instructions. */
#define SLOW_PRODUCTS

typedef struct {
    lanes32 low, high;
} halves;

INLINE halves halves_of(__m256i first, __m256i second) {
    return (halves){(lanes32)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88),
                    (lanes32)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xDD)};
}

/* These two undo halves_of. */
INLINE __m256i first_words(lanes32 low, lanes32 high) {
    return _mm256_unpacklo_epi32((__m256i)low, (__m256i)high);
}

INLINE __m256i second_words(lanes32 low, lanes32 high) {
    return _mm256_unpackhi_epi32((__m256i)low, (__m256i)high);
}

/* The low halves of `first` and `second` are those of x. */
INLINE halves halves_times_c(halves x, __m256i first, __m256i second) {
    halves product = halves_of(_mm256_mul_epu32(first, spread(BX_MURMUR_C)),
                               _mm256_mul_epu32(second, spread(BX_MURMUR_C)));
    product.high += x.low * (uint32_t)(BX_MURMUR_C >> 32) + x.high * (uint32_t)BX_MURMUR_C;
    return product;
}

INLINE halves fold_halves(halves x) { return (halves){x.low ^ x.high >> 15, x.high}; }

INLINE halves first_product(const uint64_t *words) {
    const __m256i first = load(words), second = load(words + 4);
    return halves_times_c(halves_of(first, second), first, second);
}

INLINE halves next_product(halves x, size_t step, uint64_t seed) {
    if (step % 2) x = fold_halves(x);
    else x = (halves){x.low ^ (uint32_t)seed, x.high ^ (uint32_t)(seed >> 32)};
    return halves_times_c(x, first_words(x.low, x.low), second_words(x.low, x.low));
}

INLINE __m256i to_wide_slots(__m256i hashes, uint64_t blocks) {
    return low_and_high(hashes, scale_top(hashes, spread(blocks)));
}

INLINE void store_wide_slots(uint64_t *out, halves x, uint64_t blocks) {
    x = fold_halves(x);
    store(out, to_wide_slots(first_words(x.low, x.high), blocks));
    store(out + 4, to_wide_slots(second_words(x.low, x.high), blocks));
}

/* Stores the lanes whose bit is set in `mask` side by side, then rubbish up to four lanes. */
INLINE size_t store_packed(uint64_t *out, __m256i values, unsigned mask) {
    static const uint32_t orders[16][8] = {
        {0},          {0, 1},             {2, 3},             {0, 1, 2, 3},
        {4, 5},       {0, 1, 4, 5},       {2, 3, 4, 5},       {0, 1, 2, 3, 4, 5},
        {6, 7},       {0, 1, 6, 7},       {2, 3, 6, 7},       {0, 1, 2, 3, 6, 7},
        {4, 5, 6, 7}, {0, 1, 4, 5, 6, 7}, {2, 3, 4, 5, 6, 7}, {0, 1, 2, 3, 4, 5, 6, 7}};
    store(out, _mm256_permutevar8x32_epi32(values, load(orders[mask])));
    return (size_t)__builtin_popcount(mask);
}

TARGET static size_t keep(const uint64_t *values, const uint8_t *flags, size_t count,
                          uint64_t *kept) {
    size_t i = 0, total = 0;
    for (; i + 4 <= count; i += 4) /* the product gathers four flags in its top byte */
        total += store_packed(kept + total, load(values + i),
                              bx_load32(flags + i) * 0x01020408u >> 24 & 15);
    return total + bx_portable_keep(values + i, flags + i, count - i, kept + total);
}

TARGET static size_t keep_range(const uint64_t *values, size_t count, uint64_t low, uint64_t end,
                                uint64_t *kept) {
    const uint64_t sign = (uint64_t)1 << 63; /* AVX2 compares only with a sign */
    size_t i = 0, total = 0;
    for (; i + 4 <= count; i += 4) {
        __m256i some = load(values + i);
        __m256i inside = _mm256_cmpgt_epi64(spread((end - low) ^ sign),
                                            _mm256_sub_epi64(some, spread(low ^ sign)));
        total += store_packed(kept + total, some, (unsigned)_mm256_movemask_pd((__m256d)inside));
    }
    return total + bx_portable_keep_range(values + i, count - i, low, end, kept + total);
}

INLINE void wide_slots(uint64_t *hashes, uint64_t blocks) {
    store(hashes, to_wide_slots(load(hashes), blocks));
    store(hashes + 4, to_wide_slots(load(hashes + 4), blocks));
}

/* The number of the key's bit in each word of the block's two halves. */
INLINE group wide_bits(uint32_t hash) {
    const uint32_t *salt = BX_BLOCK_SALTS;
    __m256i salts =
        _mm256_setr_epi32(salt[0], salt[4], salt[1], salt[5], salt[2], salt[6], salt[3], salt[7]);
    __m256i products = _mm256_mullo_epi32(_mm256_set1_epi32((int)hash), salts);
    return (group){_mm256_srli_epi64(products, 26) & spread(63), _mm256_srli_epi64(products, 58)};
}

INLINE int add_wide(uint8_t *block, uint32_t hash) {
    group bits = wide_bits(hash);
    __m256i first = _mm256_sllv_epi64(spread(1), bits.low),
            second = _mm256_sllv_epi64(spread(1), bits.high);
    __m256i clear = (~load(block) & first) | (~load(block + 32) & second);
    store(block, load(block) | first);
    store(block + 32, load(block + 32) | second);
    return !_mm256_testz_si256(clear, clear);
}

INLINE int test_wide(const uint8_t *block, uint32_t hash) {
    group bits = wide_bits(hash);
    __m256i both =
        _mm256_srlv_epi64(load(block), bits.low) & _mm256_srlv_epi64(load(block + 32), bits.high);
    return _mm256_testc_si256(both, spread(1));
}

#include "complete.h"

DEFINE_KEY_KERNELS(avx2)
BX_DEFINE_TIER(BX_AVX2, avx2, avx2);
#endif
