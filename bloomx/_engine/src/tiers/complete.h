/* Completes a tier with the kernels that are the same C on all, compiled for its instructions.
 * A tier includes this last, after defining keep, keep_range and what stream.h needs. */
#include "stream.h"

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

TARGET static uint64_t count_cells(const uint8_t *first, const uint8_t *second, size_t size,
                                   unsigned shift) {
    const unsigned bits = 1u << shift;
    const uint64_t tops = UINT64_MAX / (UINT64_MAX >> (64 - bits)) << (bits - 1);
    uint64_t total = 0;
    if (shift == 0 && first == second) { /* what each look for overfilling asks */
        _Pragma("GCC unroll 4") for (size_t at = 0; at < size; at += 8)
            total += (uint64_t)__builtin_popcountll(bx_load64(first + at));
        return total;
    }
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = bx_load64(first + at) | bx_load64(second + at);
        /* Adding all ones to a cell's lower bits carries into its top bit unless they are zero. */
        total += (uint64_t)__builtin_popcountll((((word & ~tops) + ~tops) | word) & tops);
    }
    return total;
}

TARGET static double block_rate(const uint8_t *blocks, size_t size) {
    double total = 0;
    for (size_t at = 0; at < size; at += 64) {
        uint64_t ways = 1;
        for (size_t word = 0; word < 8; word++)
            ways *= (uint64_t)__builtin_popcountll(bx_load64(blocks + at + 8 * word));
        total += (double)(int64_t)ways;
    }
    return total * 0x1p-48 / (double)(size / 64);
}

TARGET static void block_add(uint8_t *blocks, size_t size, const uint64_t *slots,
                             size_t count, uint8_t *fresh) {
    if (fresh)
        BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),
                           fresh[i] = add_slot(blocks, slots[i]));
    else
        BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),
                           add_slot(blocks, slots[i]));
}

TARGET static void block_test(const uint8_t *blocks, size_t size, const uint64_t *slots,
                              size_t count, uint8_t *found) {
    BX_PREFETCHED_LOOP(i, count, size, blocks + bx_block_offset(slots[i]),
                       found[i] = test_slot(blocks, slots[i]));
}

TARGET static void hash_into(const bx_keys *keys, const bx_probes *probes, size_t first,
                             size_t width, uint64_t *slots, const bx_target *to) {
    if (stream_into(keys, probes, first, width, slots, to)) return;
    hash(keys, probes, first, width, slots);
    size_t count = width * keys->count;
    if (to->action >= BX_BLOCK_SET) block_slots(slots, count, to->size / 64);
    if (to->action == BX_ADD_BITS)
        add_bits(to->cells, to->size, slots, keys->count, width, to->flags);
    else if (to->action == BX_SET_BITS)
        set_bits(to->cells, to->size, slots, count);
    else if (to->action == BX_TEST_CELLS)
        test_cells(to->cells, to->size, to->shift, slots, count, to->flags);
    else if (to->action == BX_BLOCK_TEST)
        block_test(to->cells, to->size, slots, count, to->flags);
    else
        block_add(to->cells, to->size, slots, count,
                  to->action == BX_BLOCK_ADD ? to->flags : NULL);
}

#define BX_DEFINE_TIER(tier, name, block_add_one, block_test_one)                              \
    const bx_kernels bx_##name##_kernels = {                                                   \
        tier,       #name,         hash,           hash_into,   keep,        keep_range,       \
        set_bits,   add_bits,      test_cells,     count_cells, block_slots, block_add,        \
        block_test, block_add_one, block_test_one, block_rate}
