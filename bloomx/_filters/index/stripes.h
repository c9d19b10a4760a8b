/* Partitioned Bloom filters of one size, side by side: a row has one bit of each.
 *
 * The AND of a key's rows tells which filters may hold it, so a cache line answers for 512.
 */
#pragma once

#include "_engine/src/common.h"

#define BX_STRIPE_WORDS 8 /* in the widest row */
#define BX_STRIPE_KEYS 500 /* that are sifted at once */

typedef struct {
    uint8_t *bits; /* row after row, and then a spare word */
    uint64_t slice, slices; /* the rows in a slice, and one slice for each hash */
    uint64_t width;         /* under 32, or a multiple of it */
} bx_stripe;

/* Some adjacent columns of a stripe. */
typedef struct {
    const uint8_t *bits;
    uint64_t width, first, count;
} bx_columns;

/* The keys that some wanted column may hold, and for each the words that say which. */
typedef struct {
    uint16_t keys[BX_STRIPE_KEYS];
    uint64_t columns[BX_STRIPE_KEYS * BX_STRIPE_WORDS];
} bx_stripe_hits;

BX_INLINE size_t bx_stripe_words(const bx_stripe *stripe) { return (stripe->width + 63) / 64; }

/* Adds keys to a stripe of one column. */
void bx_stripe_add(const bx_stripe *, const uint64_t *hashes, size_t count);

/* Returns the number of hits. */
size_t bx_stripe_sift(const bx_stripe *, const uint64_t *wanted, const uint64_t *hashes,
                      size_t count, bx_stripe_hits *);

/* Writes rows of these columns in turn, from a row that starts on a byte. */
void bx_stripe_join(const bx_stripe *, const bx_columns *parts, size_t part_count, uint64_t row,
                    uint64_t end);
