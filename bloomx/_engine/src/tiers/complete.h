/* Completes a tier with the kernels that are the same C on all, compiled for its instructions.
 * A tier includes this last, after defining keep, keep_range and what these two need. */
#include "stream.h"
#include "block_loops.h"

TARGET static void set_bits(uint8_t *bits, size_t size, const uint64_t *positions,
                            size_t count) {
    BX_PREFETCHED_LOOP(i, count, size, bits + positions[i] / 8, bx_set_bit(bits, positions[i]));
}

TARGET static void add_bits(uint8_t *bits, size_t size, const uint64_t *positions,
                            size_t count, size_t width, uint8_t *fresh) {
    const size_t ahead = BX_AHEAD / width + 1;
    for (size_t i = 0, next = size > BX_CACHED_BYTES ? 0 : count; i < count; i++) {
        for (; next <= i + ahead && next < count; next++)
            for (size_t at = next; at < width * count; at += count)
                bx_prefetch(bits + positions[at] / 8);
        fresh[i] = bx_add_key_bits(bits, positions + i, count, width);
    }
}

TARGET static void test_cells(const uint8_t *cells, size_t size, unsigned shift,
                              const uint64_t *positions, size_t count, uint8_t *passed) {
    if (shift == 0)
        BX_PREFETCHED_LOOP(i, count, size, cells + positions[i] / 8,
                           passed[i] = bx_cell(cells, 0, positions[i]) != 0);
    else
        BX_PREFETCHED_LOOP(i, count, size, cells + (positions[i] << shift) / 8,
                           passed[i] = bx_cell(cells, shift, positions[i]) != 0);
}

/* Adds two vectors of bits to `sum`, column by column, and gives the carries. */
#define CARRY(sum, a, b)                                                     \
    ({                                                                       \
        const words odd_ = sum ^ (a), carries_ = (sum & (a)) | (odd_ & (b)); \
        sum = odd_ ^ (b);                                                    \
        carries_;                                                            \
    })

/* `size` is a multiple of 256. Of each eight vectors, only one of carries is left to count. */
TARGET static uint64_t count_ones(const uint8_t *bits, size_t size) {
    typedef uint64_t words __attribute__((vector_size(32), aligned(1), may_alias));
    words ones = {0}, twos = {0}, fours = {0};
    uint64_t total = 0;
    for (const words *at = (const words *)bits; at < (const words *)(bits + size); at += 8) {
        words pairs[4], quads[2];
        for (int i = 0; i < 4; i++) pairs[i] = CARRY(ones, at[2 * i], at[2 * i + 1]);
        for (int i = 0; i < 2; i++) quads[i] = CARRY(twos, pairs[2 * i], pairs[2 * i + 1]);
        const words eights = CARRY(fours, quads[0], quads[1]);
        for (int i = 0; i < 4; i++) total += 8 * (uint64_t)__builtin_popcountll(eights[i]);
    }
    for (int i = 0; i < 4; i++)
        total += (uint64_t)(__builtin_popcountll(ones[i]) + 2 * __builtin_popcountll(twos[i]) +
                            4 * __builtin_popcountll(fours[i]));
    return total;
}

TARGET static uint64_t count_cells(const uint8_t *first, const uint8_t *second, size_t size,
                                   unsigned shift) {
    const unsigned bits = 1u << shift;
    const uint64_t tops = UINT64_MAX / (UINT64_MAX >> (64 - bits)) << (bits - 1);
    uint64_t total = 0;
    size_t at = 0;
    if (shift == 0 && first == second) { /* what each look for overfilling asks */
        at = size - size % 256;
        total = count_ones(first, at);
    }
    for (; at < size; at += 8) {
        uint64_t word = bx_load64(first + at) | bx_load64(second + at);
        /* Adding all ones to a cell's lower bits carries into its top bit unless they are zero. */
        total += (uint64_t)__builtin_popcountll((((word & ~tops) + ~tops) | word) & tops);
    }
    return total;
}

TARGET static void hash_into(const bx_keys *keys, const bx_probes *probes, size_t first,
                             size_t width, uint64_t *slots, const bx_target *to) {
    if (stream_into(keys, probes, first, width, slots, to)) return;
    hash(keys, probes, first, width, slots);
    size_t count = width * keys->count;
    if (to->action == BX_ADD_BITS)
        add_bits(to->cells, to->size, slots, keys->count, width, to->flags);
    else if (to->action == BX_SET_BITS)
        set_bits(to->cells, to->size, slots, count);
    else
        test_cells(to->cells, to->size, to->shift, slots, count, to->flags);
}

/* `single` names the tier whose kernels serve single keys. */
#define BX_DEFINE_TIER(tier, name, single)                                                \
    const bx_kernels bx_##name##_kernels = {                                              \
        tier, #name, hash, hash_into, keep, keep_range, set_bits, add_bits, test_cells,   \
        count_cells, BLOCK_KERNELS(wide, single), BLOCK_KERNELS(split, single)}
