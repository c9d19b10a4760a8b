/* LSH bands over flat arrays.
 *
 * A bucket is a chain of rows from the latest to the earliest: 4 bytes for each row and band, and
 * no keys, since a row's own bytes tell whether its band is equal. A link is a row number plus one,
 * and zero ends a chain. Chains are followed only downwards, so that whatever the arrays hold, a
 * search stays in bounds and ends.
 */
#pragma once

#include <stdlib.h>

#include "_engine/src/common.h"

typedef struct {
    const uint8_t *rows; /* each starts with its bands */
    size_t count, row_bytes;
    size_t num_bands, band_bits; /* a multiple of 32 for MinHash, else at most 64 */
    size_t component_bits;              /* 1 or 32 */
    int skips_blanks;                   /* a row of all ones matches nothing */
    uint64_t seed;                      /* of h_0 */
    const uint32_t *links;              /* [count][num_bands] */
    const uint32_t *heads;              /* [num_bands][num_buckets] */
    size_t num_buckets;
} bx_bands;

typedef struct {
    int64_t query, row, matches;
} bx_candidate;

typedef struct {
    bx_candidate *items;
    size_t count, room;
    int out_of_memory;
} bx_candidates;

/* Puts `count` rows from `first` on at the front of their chains, and writes their links. */
void bx_link_rows(const bx_bands *bands, size_t first, size_t count, uint32_t *heads,
                  uint32_t *links);

/* Appends, once each, the rows that share a band with `query` and at least `min_matches`
 * components. If `query` is NULL, it is the row `number`, and only earlier rows are searched. */
void bx_find_candidates(int tier, const bx_bands *bands, const uint8_t *query, int64_t number,
                        int64_t min_matches, bx_candidates *found);
