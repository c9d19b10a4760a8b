/* The probe rule of Parquet's split-block Bloom filter. */
#include "parquet.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

static const uint32_t SALTS[8] = {0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D,
                                  0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31};

BX_INLINE const uint8_t *block_of(const uint8_t *blocks, size_t block_count, uint64_t hash) {
    return blocks + BX_PARQUET_BLOCK_BYTES * ((hash >> 32) * block_count >> 32);
}

BX_INLINE int holds(const uint8_t *block, uint32_t hash) {
    uint32_t all = 1;
    for (int i = 0; i < 8; i++) all &= bx_load32(block + 4 * i) >> (hash * SALTS[i] >> 27);
    return (int)all;
}

BX_INLINE void probe_with(int (*test)(const uint8_t *, uint32_t), const uint8_t *blocks,
                          size_t block_count, const uint64_t *hashes, size_t count,
                          uint8_t *found) {
    for (size_t i = 0; i < count && i < BX_AHEAD; i++)
        bx_prefetch(block_of(blocks, block_count, hashes[i]));
    for (size_t i = 0; i < count; i++) {
        if (i + BX_AHEAD < count) bx_prefetch(block_of(blocks, block_count, hashes[i + BX_AHEAD]));
        uint64_t hash = hashes[i];
        found[i] |= hash > BX_PARQUET_NEVER
                        ? test(block_of(blocks, block_count, hash), (uint32_t)hash)
                        : hash != BX_PARQUET_NEVER;
    }
}

#if defined(__x86_64__)
BX_TARGET_AVX2 static inline int holds_avx2(const uint8_t *block, uint32_t hash) {
    __m256i salts = _mm256_loadu_si256((const __m256i *)SALTS);
    __m256i bits = _mm256_srli_epi32(_mm256_mullo_epi32(_mm256_set1_epi32((int)hash), salts), 27);
    return _mm256_testc_si256(_mm256_loadu_si256((const __m256i *)block),
                              _mm256_sllv_epi32(_mm256_set1_epi32(1), bits));
}

BX_TARGET_AVX2 static void probe_avx2(const uint8_t *blocks, size_t block_count,
                                      const uint64_t *hashes, size_t count, uint8_t *found) {
    probe_with(holds_avx2, blocks, block_count, hashes, count, found);
}
#endif

void bx_parquet_probe(const uint8_t *blocks, size_t block_count, const uint64_t *hashes,
                      size_t count, uint8_t *found, int use_avx2) {
#if defined(__x86_64__)
    if (use_avx2) {
        probe_avx2(blocks, block_count, hashes, count, found);
        return;
    }
#endif
    (void)use_avx2;
    probe_with(holds, blocks, block_count, hashes, count, found);
}

int bx_parquet_is_sound(const uint8_t *blocks, size_t block_count) {
    unsigned mixed = 0;
    for (size_t at = 0; at < block_count; at++) {
        unsigned empty = 0;
        for (int i = 0; i < 8; i++)
            empty += bx_load32(blocks + BX_PARQUET_BLOCK_BYTES * at + 4 * i) == 0;
        mixed |= empty % 8;
    }
    return !mixed;
}
