/* The kernels in plain C. Each tier inlines those that it has no better form of. */
#ifndef BLOOMX_PORTABLE_H
#define BLOOMX_PORTABLE_H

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

BX_INLINE void bx_portable_set_bits(uint8_t *bits, size_t size, const uint64_t *positions,
                                    size_t count) {
    BX_PREFETCHED_LOOP(i, count, size, bits + positions[i] / 8, bx_set_bit(bits, positions[i]));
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

BX_INLINE void bx_portable_add_bits(uint8_t *bits, size_t size, const uint64_t *positions,
                                    size_t count, size_t width, uint8_t *fresh) {
    BX_PREFETCHED_KEYS(i, at, count, width, size, bits + positions[at] / 8,
                       fresh[i] = bx_add_key_bits(bits, positions + i, count, width));
}

BX_INLINE void bx_portable_test_cells(const uint8_t *cells, size_t size, unsigned shift,
                                      const uint64_t *positions, size_t count, uint8_t *passed) {
    if (shift == 0)
        BX_PREFETCHED_LOOP(i, count, size, cells + positions[i] / 8,
                           passed[i] = bx_cell(cells, 0, positions[i]) != 0);
    else
        BX_PREFETCHED_LOOP(i, count, size, cells + (positions[i] << shift) / 8,
                           passed[i] = bx_cell(cells, shift, positions[i]) != 0);
}

BX_INLINE uint64_t bx_portable_count_cells(const uint8_t *first, const uint8_t *second, size_t size,
                                           unsigned shift) {
    const unsigned bits = 1u << shift;
    const uint64_t tops = UINT64_MAX / (UINT64_MAX >> (64 - bits)) << (bits - 1);
    uint64_t total = 0;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = bx_load64(first + at) | bx_load64(second + at);
        /* Adding all ones to a cell's lower bits carries into its top bit unless they are zero. */
        total += (uint64_t)__builtin_popcountll((((word & ~tops) + ~tops) | word) & tops);
    }
    return total;
}

BX_INLINE void bx_portable_block_slots(uint64_t *hashes, size_t count, uint64_t blocks) {
    for (size_t i = 0; i < count; i++) hashes[i] = bx_block_slot(hashes[i], blocks);
}

BX_INLINE size_t bx_block_offset(uint64_t slot) { return (slot >> 32) * 64; }

BX_INLINE double bx_portable_block_rate(const uint8_t *blocks, size_t size) {
    double total = 0;
    for (size_t at = 0; at < size; at += 64) {
        uint64_t ways = 1;
        for (size_t lane = 0; lane < 8; lane++)
            ways *= (uint64_t)__builtin_popcountll(bx_load64(blocks + at + 8 * lane));
        total += (double)(int64_t)ways;
    }
    return total * 0x1p-48 / (double)(size / 64);
}

/* Defines the kernels that are the same C on every tier, and the tier's table. A tier first
 * defines keep and keep_range, and includes stream.h. */
#define BX_DEFINE_TIER(tier, name, block_add_one, block_test_one)                                 \
    TARGET static void set_bits(uint8_t *bits, size_t size, const uint64_t *at, size_t count) {   \
        bx_portable_set_bits(bits, size, at, count);                                              \
    }                                                                                             \
    TARGET static void add_bits(uint8_t *bits, size_t size, const uint64_t *at, size_t count,     \
                                size_t width, uint8_t *fresh) {                                   \
        bx_portable_add_bits(bits, size, at, count, width, fresh);                                \
    }                                                                                             \
    TARGET static void test_cells(const uint8_t *cells, size_t size, unsigned shift,              \
                                  const uint64_t *at, size_t count, uint8_t *passed) {            \
        bx_portable_test_cells(cells, size, shift, at, count, passed);                            \
    }                                                                                             \
    TARGET static uint64_t count_cells(const uint8_t *first, const uint8_t *second, size_t size,  \
                                       unsigned shift) {                                          \
        return bx_portable_count_cells(first, second, size, shift);                               \
    }                                                                                             \
    TARGET static void block_add(uint8_t *blocks, size_t size, const uint64_t *slots,             \
                                 size_t count, uint8_t *fresh) {                                  \
        if (fresh)                                                                                \
            BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),                \
                               fresh[i] = add_slot(blocks, slots[i]));                            \
        else                                                                                      \
            BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),                \
                               add_slot(blocks, slots[i]));                                       \
    }                                                                                             \
    TARGET static void block_test(const uint8_t *blocks, size_t size, const uint64_t *slots,      \
                                  size_t count, uint8_t *found) {                                 \
        BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),                    \
                           found[i] = test_slot(blocks, slots[i]));                               \
    }                                                                                             \
    TARGET static double block_rate(const uint8_t *blocks, size_t size) {                         \
        return bx_portable_block_rate(blocks, size);                                              \
    }                                                                                             \
    TARGET static void hash_into(const bx_keys *keys, const bx_probes *probes, size_t first,      \
                                 size_t width, uint64_t *slots, const bx_target *to) {            \
        if (stream_into(keys, probes, first, width, slots, to)) return;                           \
        hash(keys, probes, first, width, slots);                                                  \
        size_t count = width * keys->count;                                                       \
        if (to->action >= BX_BLOCK_SET) block_slots(slots, count, to->size / 64);                 \
        if (to->action == BX_ADD_BITS)                                                            \
            add_bits(to->cells, to->size, slots, keys->count, width, to->flags);                  \
        else if (to->action == BX_SET_BITS)                                                       \
            set_bits(to->cells, to->size, slots, count);                                          \
        else if (to->action == BX_TEST_CELLS)                                                     \
            test_cells(to->cells, to->size, to->shift, slots, count, to->flags);                  \
        else if (to->action == BX_BLOCK_TEST)                                                     \
            block_test(to->cells, to->size, slots, count, to->flags);                             \
        else                                                                                      \
            block_add(to->cells, to->size, slots, count,                                          \
                      to->action == BX_BLOCK_ADD ? to->flags : NULL);                             \
    }                                                                                             \
    const bx_kernels bx_##name##_kernels = {                                                      \
        tier,       #name,         hash,           hash_into,   keep,        keep_range,          \
        set_bits,   add_bits,      test_cells,     count_cells, block_slots, block_add,           \
        block_test, block_add_one, block_test_one, block_rate}

#endif
