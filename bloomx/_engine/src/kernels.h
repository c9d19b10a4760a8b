/* The hot loops, built once for each instruction tier. The scalar tier defines the results, and
 * every other tier must equal it. No kernel allocates, locks or knows Python.
 *
 * `size` is the bytes of the whole filter, and decides whether prefetching pays.
 */
#pragma once

#include "blocks.h"
#include "schemes.h"

enum { BX_SCALAR, BX_NEON, BX_AVX2, BX_AVX512, BX_TIERS };

enum { BX_SET_BITS, BX_ADD_BITS, BX_TEST_CELLS };

/* What to do with each probe, and where. */
typedef struct {
    int action;
    uint8_t *cells;
    size_t size;
    unsigned shift; /* for BX_TEST_CELLS */
    uint8_t *flags; /* one for each key that is added, or for each probe that is tested */
} bx_target;

typedef struct {
    int tier;
    const char *name;

    /* The default scheme. Probe first+j of key i goes to out[j * keys->count + i]. */
    void (*hash)(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                 uint64_t *out);
    /* `hash`, and then the kernel below that the action names. A tier may interleave the two, to
     * compute while it waits for memory. */
    void (*hash_into)(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                      uint64_t *slots, const bx_target *target);
    /* Both copy some values to `kept`, which may be `values`, and return how many: those whose
     * flag is 1, and those from `low` up to but without `high`. */
    size_t (*keep)(const uint64_t *values, const uint8_t *flags, size_t count, uint64_t *kept);
    size_t (*keep_range)(const uint64_t *values, size_t count, uint64_t low, uint64_t high,
                         uint64_t *kept);

    void (*set_bits)(uint8_t *bits, size_t size, const uint64_t *positions, size_t count);
    /* Sets the `width` bits of each key in turn, and tells whether one of them was clear. */
    void (*add_bits)(uint8_t *bits, size_t size, const uint64_t *positions, size_t count,
                     size_t width, uint8_t *fresh);
    /* Which cells of 2^shift bits are not zero. */
    void (*test_cells)(const uint8_t *cells, size_t size, unsigned shift, const uint64_t *positions,
                       size_t count, uint8_t *passed);
    /* How many cells are not zero in one array or the other; `size` is a multiple of 8. */
    uint64_t (*count_cells)(const uint8_t *first, const uint8_t *second, size_t size,
                            unsigned shift);

    bx_block_kernels wide, split;
} bx_kernels;

/* The kernels of a tier, or NULL if this processor cannot run them. */
const bx_kernels *bx_tier_kernels(int tier);
