/* A bumped ribbon filter (Dillinger, Hübschle-Schneider, Sanders and Walzer, 2022).
 *
 * A key picks some of 64 adjacent slots, and is present if they XOR to its fingerprint. Building
 * solves those equations. A level has fewer slots than keys, so hardly any slot stays empty. Where
 * the keys do not fit, two bits say that the first few of a bucket are "bumped" to the next level.
 *
 * A level is made of equal shards that no key spans, so they are solved one by one, and a lookup
 * needs no directory. Slots from `split` on are a bit wider, which gives rates between the powers
 * of two. That costs up to 0.086 bit a key, and all else 0.5%.
 */
#pragma once

#include "_engine/src/keys.h"

#define BX_RIBBON_BUCKET 128
#define BX_RIBBON_MOST_BLOCKS 1024 /* of 64 slots, in one shard */
#define BX_RIBBON_SCRATCH_WORDS (2 * 64 * (BX_RIBBON_MOST_BLOCKS + 2))
#define BX_RIBBON_SPARE_WORDS 8 /* after the last block, and as many as that has */

/* Under code i, the keys that start before cut i of their bucket are bumped. */
static const uint8_t BX_RIBBON_CUTS[4] = {0, 17, 38, BX_RIBBON_BUCKET};

typedef struct {
    uint8_t *codes;  /* two bits for each bucket */
    uint64_t *words; /* for each block, a word for each bit of its width */
    uint64_t shards, blocks; /* blocks in each shard */
    uint64_t width, split;   /* blocks before `split` have this width, and the rest one more */
    uint64_t stage;          /* a key must pass every stage, each a series of levels */
} bx_ribbon_level;

/* A level knows a key by its name, an even number. An odd entry is one that must not match. */
BX_INLINE uint64_t bx_ribbon_name(uint64_t hash) { return hash & ~(uint64_t)1; }

/* Stages after the first tell keys apart by a second hash too, of another make than the first. */
uint64_t bx_ribbon_second_hash(const uint8_t *data, size_t size, uint64_t seed);

BX_INLINE uint64_t bx_ribbon_stage_name(uint64_t hash, uint64_t second, uint64_t stage) {
    return bx_ribbon_name(bx_fmix64(second ^ bx_splitmix(bx_ribbon_name(hash), stage)));
}

/* Whether each name passes the levels of one stage. */
void bx_ribbon_test(const bx_ribbon_level *levels, size_t level_count, const uint64_t *names,
                    size_t count, uint8_t *found, int tier);

/* Whether each key passes all stages. `hashes` has the first hash of each. */
void bx_ribbon_contains(const bx_ribbon_level *levels, size_t level_count, const bx_keys *keys,
                        uint64_t seed, const uint64_t *hashes, uint8_t *found, int tier);

/* Solves the shards of these entries, which ascend and are all that those shards have. The bumped
 * ones go to `bumped` as the next level knows them, and their number is returned. */
size_t bx_ribbon_solve(const bx_ribbon_level *, const uint64_t *entries, size_t count,
                       uint64_t *bumped, uint64_t *scratch, int tier);
