/* Access to arrays of cells, and the loops that fetch cells ahead of their use. */
#pragma once

#include "common.h"

/* Up to this size a filter sits in the core's own cache, and prefetching only costs. */
#define BX_CACHED_BYTES (256 * 1024)
/* Up to this size its cells still come from a cache, and soon. */
#define BX_NEAR_BYTES (4 << 20)

/* Runs the statement for each i below `count`, fetching `address`, an expression of i, ahead. */
#define BX_PREFETCHED_LOOP(i, count, size, address, ...)                               \
    do {                                                                               \
        size_t done_ = 0;                                                              \
        if ((size) > BX_CACHED_BYTES) {                                                \
            for (size_t i = 0; i < (count) && i < BX_AHEAD; i++) bx_prefetch(address); \
            _Pragma("GCC unroll 4")                                                    \
            for (; done_ + BX_AHEAD < (count); done_++) {                              \
                size_t i = done_ + BX_AHEAD;                                           \
                bx_prefetch(address);                                                  \
                i = done_;                                                             \
                __VA_ARGS__;                                                           \
            }                                                                          \
        }                                                                              \
        for (size_t i = done_; i < (count); i++) __VA_ARGS__;                          \
    } while (0)

BX_INLINE uint64_t bx_cell_maximum(unsigned shift) { return UINT64_MAX >> (64 - (1 << shift)); }

/* A cell of 2^shift bits. */
BX_INLINE uint64_t bx_cell(const uint8_t *cells, unsigned shift, uint64_t position) {
    uint64_t bit = position << shift;
    return bx_load64(cells + bit / 64 * 8) >> bit % 64 & bx_cell_maximum(shift);
}

/* Returns the bit if it was clear. */
BX_INLINE uint64_t bx_set_bit(uint8_t *bits, uint64_t position) {
    uint8_t *at = bits + position / 64 * 8;
    uint64_t word = bx_load64(at), bit = (uint64_t)1 << position % 64;
    bx_store64(at, word | bit);
    return bit & ~word;
}

/* Sets a bit, whose old value is the lowest bit of the result. */
BX_INLINE uint64_t bx_test_and_set(uint8_t *bits, uint64_t position) {
    uint8_t *at = bits + position / 64 * 8;
    uint64_t word = bx_load64(at);
    bx_store64(at, word | (uint64_t)1 << position % 64);
    return word >> position % 64;
}
