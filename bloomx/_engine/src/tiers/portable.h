/* What the tiers share: plain C for the ends of their vector loops, or in place of them. */
#pragma once

#include "murmur2.h"
#include "_engine/src/cells.h"
#include "_engine/src/kernels.h"

static const uint32_t BX_BLOCK_SALTS[8] = {0x47B6137Bu, 0x44974D91u, 0x8824AD5Bu, 0xA2B7289Du,
                                           0x705495C7u, 0x2DF1424Bu, 0x9EFC4947u, 0x5C6BFB31u};

/* Keys are hashed this many at a time. */
#define BX_HASH_GROUP 8
#define BX_EACH_OF_GROUP(g) _Pragma("GCC unroll 8") for (size_t g = 0; g < BX_HASH_GROUP; g++)

/* bx_absorb_one under `count` seeds; the results lie `stride` apart. */
void bx_absorb(const uint8_t *data, size_t size, const uint64_t *seeds, size_t count, uint64_t *out,
               size_t stride);
/* The hash kernel for keys from `start` up to `end`. */
void bx_hash_singly(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                    uint64_t *out, size_t start, size_t end);

BX_INLINE size_t bx_portable_keep(const uint64_t *values, const uint8_t *flags, size_t count,
                                  uint64_t *kept) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        kept[total] = values[i];
        total += flags[i];
    }
    return total;
}

BX_INLINE size_t bx_portable_keep_range(const uint64_t *values, size_t count, uint64_t low,
                                        uint64_t high, uint64_t *kept) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        kept[total] = value;
        total += value - low < high - low;
    }
    return total;
}

/* Sets one key's bits, whose positions lie `stride` apart, and returns whether one was clear. */
BX_INLINE uint8_t bx_add_key_bits(uint8_t *bits, const uint64_t *positions, size_t stride,
                                  size_t width) {
    uint64_t all = 1;
#define BX_NEXT_BIT                               \
    all &= bx_test_and_set(bits, *positions);     \
    positions += stride;                          \
    __attribute__((fallthrough))
    for (; width > 8; width--, positions += stride) all &= bx_test_and_set(bits, *positions);
    switch (width) { /* a loop would cost as much as its body */
    case 8: BX_NEXT_BIT;
    case 7: BX_NEXT_BIT;
    case 6: BX_NEXT_BIT;
    case 5: BX_NEXT_BIT;
    case 4: BX_NEXT_BIT;
    case 3: BX_NEXT_BIT;
    case 2: BX_NEXT_BIT;
    default: return !(all & bx_test_and_set(bits, *positions));
    }
}
