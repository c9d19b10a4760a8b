#include "_engine/src/kernels.h"
#include "_engine/src/xxh64.h"
#include "equations.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define GROUP 500
#define KEYS_AHEAD 24

/* Where a key's equation lies. */
typedef struct {
    const uint64_t *words;
    uint64_t name;
    uint32_t offset, width;
} probe;

/* Finds the probe in one level, and returns whether the name is bumped from there. */
BX_INLINE size_t locate(const bx_ribbon_level *level, uint64_t name, probe *found) {
    const uint64_t start = start_of(level, name), bucket = start / BX_RIBBON_BUCKET;
    *found = (probe){words_of(level, start / 64), name, start % 64,
                     (uint32_t)width_of(level, start / 64)};
    return start % BX_RIBBON_BUCKET < BX_RIBBON_CUTS[level->codes[bucket / 4] >> 2 * (bucket % 4) & 3];
}

/* Bit j is the XOR of the picked slots' bit j, for eight columns. The slots lie in two blocks. */
typedef unsigned (*sum_of_eight)(const uint64_t *first, const uint64_t *second, uint64_t in_first,
                                 uint64_t in_second);

BX_INLINE unsigned sum_portably(const uint64_t *first, const uint64_t *second, uint64_t in_first,
                                uint64_t in_second) {
    unsigned sum = 0;
    for (int j = 0; j < 8; j++)
        sum |= (unsigned)__builtin_parityll((first[j] & in_first) ^ (second[j] & in_second)) << j;
    return sum;
}

#ifdef __x86_64__
BX_TARGET_AVX2 BX_INLINE unsigned sum_in_lanes(const uint64_t *first, const uint64_t *second,
                                               uint64_t in_first, uint64_t in_second) {
    const __m256i *a = (const __m256i *)first, *b = (const __m256i *)second;
    const __m256i in_a = _mm256_set1_epi64x((long long)in_first);
    const __m256i in_b = _mm256_set1_epi64x((long long)in_second);
    const __m256 low = (__m256)((_mm256_loadu_si256(a) & in_a) ^ (_mm256_loadu_si256(b) & in_b));
    const __m256 high =
        (__m256)((_mm256_loadu_si256(a + 1) & in_a) ^ (_mm256_loadu_si256(b + 1) & in_b));
    __m256i halves = (__m256i)_mm256_shuffle_ps(low, high, 0x88) ^
                     (__m256i)_mm256_shuffle_ps(low, high, 0xDD);
    halves ^= _mm256_slli_epi32(halves, 16);
    halves ^= _mm256_slli_epi32(halves, 8);
    halves ^= _mm256_slli_epi32(halves, 4);
    halves ^= _mm256_slli_epi32(halves, 2);
    halves ^= _mm256_slli_epi32(halves, 1);
    return (unsigned)_mm256_movemask_ps((__m256)_mm256_permute4x64_epi64(halves, 0xD8));
}
#endif

BX_INLINE uint8_t matches(probe key, sum_of_eight sum) {
    const uint64_t picks = picks_of(key.name), *second = key.words + key.width;
    const uint64_t in_first = picks << key.offset, in_second = picks >> 1 >> (63 - key.offset);
    const uint64_t columns = ((uint64_t)1 << key.width) - 1;
    uint64_t wrong = fingerprint_of(key.name) ^ sum(key.words, second, in_first, in_second);
    if (key.width > 8 && !(uint8_t)wrong)
        for (uint32_t j = 8; j < key.width; j += 8)
            wrong ^= (uint64_t)sum(key.words + j, second + j, in_first, in_second) << j;
    return !(wrong & columns);
}

BX_INLINE void prefetch_probe(const probe *key) {
    const uint64_t *last = key->words + key->width + 7;
    bx_prefetch(key->words);
    bx_prefetch(key->words + (key->width > 8 ? 7 : 8));
    bx_prefetch(last);
    if (key->width > 8) bx_prefetch(last - 7);
}

BX_INLINE void test_group(const bx_ribbon_level *levels, size_t level_count, const uint64_t *names,
                          size_t count, uint8_t *found, sum_of_eight sum) {
    probe probes[GROUP];
    uint16_t bumped[GROUP];
    size_t left = 0;
    const bx_ribbon_level first = levels[0];
    for (size_t i = 0; i < count; i++) {
        bumped[left] = (uint16_t)i;
        left += locate(&first, bx_ribbon_name(names[i]), probes + i);
    }
    for (size_t i = 0; i < count && i < KEYS_AHEAD; i++) prefetch_probe(probes + i);
    for (size_t level = 1; level < level_count && left; level++) {
        size_t again = 0;
        for (size_t i = 0; i < left; i++) {
            probe *key = probes + (bumped[again] = bumped[i]);
            again += locate(levels + level, bumped_name(key->name), key);
        }
        left = again;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + KEYS_AHEAD < count) prefetch_probe(probes + i + KEYS_AHEAD);
        found[i] = matches(probes[i], sum);
    }
}

static void test_portably(const bx_ribbon_level *levels, size_t level_count, const uint64_t *names,
                          size_t count, uint8_t *found) {
    test_group(levels, level_count, names, count, found, sum_portably);
}

#ifdef __x86_64__
BX_TARGET_AVX2 static void test_in_lanes(const bx_ribbon_level *levels, size_t level_count,
                                         const uint64_t *names, size_t count, uint8_t *found) {
    test_group(levels, level_count, names, count, found, sum_in_lanes);
}
#else
#define test_in_lanes test_portably
#endif

void bx_ribbon_test(const bx_ribbon_level *levels, size_t level_count, const uint64_t *names,
                    size_t count, uint8_t *found, int tier) {
    for (size_t done = 0; done < count; done += GROUP) {
        const size_t size = count - done < GROUP ? count - done : GROUP;
        if (tier >= BX_AVX2) test_in_lanes(levels, level_count, names + done, size, found + done);
        else test_portably(levels, level_count, names + done, size, found + done);
    }
}

uint64_t bx_ribbon_second_hash(const uint8_t *data, size_t size, uint64_t seed) {
    return bx_xxh64(data, size, seed);
}

void bx_ribbon_contains(const bx_ribbon_level *levels, size_t level_count, const bx_keys *keys,
                        uint64_t seed, const uint64_t *hashes, uint8_t *found, int tier) {
    uint64_t names[BX_CHUNK_KEYS];
    uint16_t left[BX_CHUNK_KEYS];
    uint8_t passed[BX_CHUNK_KEYS];
    memset(found, level_count > 0, keys->count);
    for (size_t first = 0, end = 0; first < level_count; first = end) {
        const uint64_t stage = levels[first].stage;
        while (end < level_count && levels[end].stage == stage) end++;
        if (stage == 0) {
            bx_ribbon_test(levels + first, end - first, hashes, keys->count, found, tier);
            continue;
        }
        size_t count = 0;
        for (size_t i = 0; i < keys->count; i++) {
            left[count] = (uint16_t)i;
            count += found[i];
        }
        if (count == 0) return;
        for (size_t i = 0; i < count; i++) {
            const uint64_t second =
                bx_ribbon_second_hash(bx_key_data(keys, left[i]), bx_key_size(keys, left[i]), seed);
            names[i] = bx_ribbon_stage_name(hashes[left[i]], second, stage);
        }
        bx_ribbon_test(levels + first, end - first, names, count, passed, tier);
        for (size_t i = 0; i < count; i++) found[left[i]] = passed[i];
    }
}
