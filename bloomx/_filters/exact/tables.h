/* Keys of one class, and their table. Those of a word table are `words`. */
#pragma once

#include "probing.h"

typedef struct {
    uint64_t values[BX_PADDED_KEYS], sizes[BX_PADDED_KEYS], places[BX_PADDED_KEYS];
    uint8_t flags[BX_CHUNK_KEYS];
} bx_subset;

typedef struct {
    bx_subset own; /* for the caller of bx_table_run */
    bx_subset sifted;
    bx_rounds rounds;
    uint64_t hashes[BX_PADDED_KEYS], slots[BX_PADDED_KEYS];
    uint8_t chosen[BX_CHUNK_KEYS], classes[BX_CHUNK_KEYS];
} bx_scratch;

_Static_assert(sizeof(bx_scratch) <= BX_EXACT_SCRATCH_BYTES, "the scratch is too large");

/* The chosen keys, and their places. */
bx_keys bx_choose_keys(const bx_exact *set, const bx_keys *keys, const uint8_t *chosen,
                       bx_subset *to);

BX_INLINE void bx_scatter_flags(const bx_subset *subset, size_t count, uint8_t *flags) {
    for (size_t i = 0; i < count; i++) flags[subset->places[i]] = subset->flags[i];
}

/* As bx_exact_run, for keys that fit. */
void bx_table_run(bx_exact *set, size_t class, const bx_keys *keys, int adds, uint8_t *flags,
                  bx_scratch *scratch);
void bx_table_hash(const bx_exact *set, const bx_seed *seed, const bx_keys *keys, uint64_t *hashes);
/* Sets or tests keys in the front. Words are hashed anew, and records need their `hashes`. */
void bx_table_front(const bx_exact *set, const bx_table *table, int action, const bx_keys *keys,
                    const uint64_t *hashes, uint64_t *slots, uint8_t *flags);
/* Stores a slot for each hash, in a record table that lacks their keys. Returns the distances. */
uint64_t bx_table_place(const bx_exact *set, const bx_table *table, size_t count, bx_scratch *s);
/* Takes random seeds until all keys are within reach. It needs no memory, so it cannot fail. It
 * leaves `own` alone. */
void bx_table_reseed(bx_exact *set, size_t class, bx_scratch *scratch);
