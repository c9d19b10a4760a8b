/* What exact.c, which takes keys to their tables, shares with upkeep.c, which walks whole ones. */
#pragma once

#include "probing.h"

#define BX_PADDED_KEYS (BX_CHUNK_KEYS + 8) /* a tier's `keep` may write a vector too many */

typedef struct {
    uint64_t hashes[BX_PADDED_KEYS], slots[BX_PADDED_KEYS], places[BX_PADDED_KEYS];
    uint8_t chosen[BX_CHUNK_KEYS], answers[BX_CHUNK_KEYS];
    /* The keys of one class, which bx_table_run leaves alone. */
    uint64_t values[BX_PADDED_KEYS], sizes[BX_PADDED_KEYS], rows[BX_PADDED_KEYS];
    uint8_t classes[BX_CHUNK_KEYS], flags[BX_CHUNK_KEYS];
} bx_scratch;

_Static_assert(sizeof(bx_scratch) <= BX_EXACT_SCRATCH_BYTES, "the scratch is too large");

/* As bx_exact_run, for keys of one class, which fit. Those of a word table are `words`. */
void bx_table_run(bx_exact *set, size_t class, const bx_keys *keys, int adds, uint8_t *flags,
                  bx_scratch *scratch);
void bx_table_hash(const bx_exact *set, uint64_t seed, const bx_keys *keys, uint64_t *hashes);
/* Adds hashes to the front. `slots` has room for as many. */
void bx_table_front(const bx_exact *set, const bx_table *table, const uint64_t *hashes,
                    size_t count, uint64_t *slots);
/* Stores a slot for each hash, in a record table that lacks their keys. Returns the distances. */
uint64_t bx_table_place(const bx_table *table, const uint64_t *hashes, size_t count,
                        uint64_t *slots);
/* Takes random seeds until all keys are within reach. It needs no memory, so it cannot fail. */
void bx_table_reseed(bx_exact *set, size_t class);
