/* The Floom filter's masks: bit j is set if one of a key's positions lies in region j. */
#pragma once

#include "_engine/src/per_tier.h"

/* The region max(0, (position * regions - 1) / num_bits), without a division. Taking a half for the
 * one keeps the quotient at least 2^-45 from a whole number, which rounding cannot bridge. */
BX_INLINE void find_masks(const uint64_t *restrict slots, size_t count, size_t width,
                          uint64_t num_bits, unsigned regions, uint64_t *restrict masks) {
    const double ratio = (double)regions / (double)num_bits, half = 0.5 / (double)num_bits;
    uint64_t bit = 1;
    __asm__("" : "+r"(bit)); /* GCC vectorizes no shift of a constant by a 64-bit amount */
    memset(masks, 0, count * sizeof *masks);
    for (size_t j = 0; j < width; j++, slots += count)
        for (size_t i = 0; i < count; i++)
            masks[i] |= bit << (int64_t)((double)(int64_t)slots[i] * ratio - half);
}

BX_PER_TIER(find_masks,
            (const uint64_t *slots, size_t count, size_t width, uint64_t num_bits, unsigned regions,
             uint64_t *masks),
            (slots, count, width, num_bits, regions, masks))

/* Position j of key i is slots[j * count + i]. */
static inline void bx_floom_masks(int tier, const uint64_t *slots, size_t count, size_t width,
                                  uint64_t num_bits, unsigned regions, uint64_t *masks) {
    if (count < 8) tier = BX_SCALAR;
    BX_ON_TIER(find_masks, tier)(slots, count, width, num_bits, regions, masks);
}
