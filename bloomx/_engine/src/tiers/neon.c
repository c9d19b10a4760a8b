/* NEON. It has no 64-bit multiplication, so only the 32-bit hashes are made in vectors. */
#include "portable.h"

#if defined(__aarch64__)
#include <arm_neon.h>

/* A key's bits, as the 2 or 4 vectors of its block. */
typedef struct {
    uint8x16_t parts[4];
    int count;
} pattern;

BX_INLINE uint32x4_t salted(uint32_t hash, int half) {
    return vmulq_n_u32(vld1q_u32(BX_BLOCK_SALTS + 4 * half), hash);
}

BX_INLINE pattern wide_pattern(uint32_t hash) {
    const uint64x2_t one = vdupq_n_u64(1);
    pattern bits = {.count = 4};
    for (int half = 0; half < 2; half++) {
        uint32x4_t at = vshrq_n_u32(salted(hash, half), 26);
        int64x2_t low = vreinterpretq_s64_u64(vmovl_u32(vget_low_u32(at)));
        int64x2_t high = vreinterpretq_s64_u64(vmovl_high_u32(at));
        bits.parts[2 * half] = vreinterpretq_u8_u64(vshlq_u64(one, low));
        bits.parts[2 * half + 1] = vreinterpretq_u8_u64(vshlq_u64(one, high));
    }
    return bits;
}

BX_INLINE pattern split_pattern(uint32_t hash) {
    pattern bits = {.count = 2};
    for (int half = 0; half < 2; half++) {
        int32x4_t at = vreinterpretq_s32_u32(vshrq_n_u32(salted(hash, half), 27));
        bits.parts[half] = vreinterpretq_u8_u32(vshlq_u32(vdupq_n_u32(1), at));
    }
    return bits;
}

BX_INLINE int any_clear(const uint8_t *block, pattern bits) {
    uint8x16_t clear = vdupq_n_u8(0);
    for (int i = 0; i < bits.count; i++)
        clear = vorrq_u8(clear, vbicq_u8(bits.parts[i], vld1q_u8(block + 16 * i)));
    return vmaxvq_u32(vreinterpretq_u32_u8(clear)) != 0;
}

BX_INLINE int add_pattern(uint8_t *block, pattern bits) {
    int fresh = any_clear(block, bits);
    for (int i = 0; i < bits.count; i++)
        vst1q_u8(block + 16 * i, vorrq_u8(vld1q_u8(block + 16 * i), bits.parts[i]));
    return fresh;
}

#define add_wide(block, hash) add_pattern(block, wide_pattern(hash))
#define add_split(block, hash) add_pattern(block, split_pattern(hash))
#define test_wide(block, hash) !any_clear(block, wide_pattern(hash))
#define test_split(block, hash) !any_clear(block, split_pattern(hash))

BX_INLINE void split_slots(const uint64_t *words, uint64_t seed, uint64_t blocks, uint64_t *out) {
    for (int at = 0; at < BX_HASH_GROUP; at += 4) {
        const uint32x4_t first = vreinterpretq_u32_u64(vld1q_u64(words + at));
        const uint32x4_t second = vreinterpretq_u32_u64(vld1q_u64(words + at + 2));
        uint32x4_t block, bits;
        BX_SPLIT_HASHES(vuzp1q_u32(first, second), vuzp2q_u32(first, second), seed, block, bits);
        const uint64x2_t early = vmull_n_u32(vget_low_u32(block), (uint32_t)blocks);
        const uint64x2_t late = vmull_high_n_u32(block, (uint32_t)blocks);
        block = vuzp2q_u32(vreinterpretq_u32_u64(early), vreinterpretq_u32_u64(late));
        block = vshlq_n_u32(block, 2);
        vst1q_u64(out + at, vreinterpretq_u64_u32(vzip1q_u32(bits, block)));
        vst1q_u64(out + at + 2, vreinterpretq_u64_u32(vzip2q_u32(bits, block)));
    }
}

#include "scalar_groups.h"
#include "complete.h"

DEFINE_KEY_KERNELS(neon)
BX_DEFINE_TIER(BX_NEON, neon, neon);
#endif
