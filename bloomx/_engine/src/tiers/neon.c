/* NEON. It has no 64-bit multiplication, so hashing stays scalar; a block is four vectors. */
#include "portable.h"

#if defined(__aarch64__)
#include <arm_neon.h>

BX_INLINE void slot_bits(uint64_t slot, uint8x16_t bits[4]) {
    const uint64x2_t one = vdupq_n_u64(1);
    for (int half = 0; half < 2; half++) {
        uint32x4_t at =
            vshrq_n_u32(vmulq_n_u32(vld1q_u32(BX_BLOCK_SALTS + 4 * half), (uint32_t)slot), 26);
        int64x2_t low = vreinterpretq_s64_u64(vmovl_u32(vget_low_u32(at)));
        int64x2_t high = vreinterpretq_s64_u64(vmovl_high_u32(at));
        bits[2 * half] = vreinterpretq_u8_u64(vshlq_u64(one, low));
        bits[2 * half + 1] = vreinterpretq_u8_u64(vshlq_u64(one, high));
    }
}

BX_INLINE int any_clear(const uint8_t *block, const uint8x16_t bits[4]) {
    uint8x16_t clear = vdupq_n_u8(0);
    for (int i = 0; i < 4; i++)
        clear = vorrq_u8(clear, vbicq_u8(bits[i], vld1q_u8(block + 16 * i)));
    return vmaxvq_u32(vreinterpretq_u32_u8(clear)) != 0;
}

BX_INLINE int add_slot(uint8_t *blocks, uint64_t slot) {
    uint8_t *block = blocks + bx_block_offset(slot);
    uint8x16_t bits[4];
    slot_bits(slot, bits);
    int fresh = any_clear(block, bits);
    for (int i = 0; i < 4; i++)
        vst1q_u8(block + 16 * i, vorrq_u8(vld1q_u8(block + 16 * i), bits[i]));
    return fresh;
}

BX_INLINE int test_slot(const uint8_t *blocks, uint64_t slot) {
    uint8x16_t bits[4];
    slot_bits(slot, bits);
    return !any_clear(blocks + bx_block_offset(slot), bits);
}

#include "scalar_groups.h"
#include "complete.h"

BX_DEFINE_TIER(BX_NEON, neon, add_slot, test_slot);
#endif
