/* Compares the sets that share a band, as they come, so that no candidate is ever stored.
 *
 * Two things keep a large bucket from costing the square of its size. Its members are in order of
 * how many hashes no other set has, and a walk ends where those alone rule out a match. And a walk
 * that only wants clusters jumps over the members whose cluster is settled.
 */
#pragma once

#include "member_table.h"

/* The buckets of one band that have two or more members, end to end. */
typedef struct {
    const uint32_t *members;
    const uint32_t *firsts; /* for each member, where its bucket starts */
    uint32_t *skips;        /* a later place, with only settled members before it */
    size_t length;
} bx_band;

typedef struct {
    const bx_band *bands;
    size_t num_bands;
    const uint32_t *places; /* [row][band]: its place among the members plus one, or zero */
    const uint8_t *digests; /* each row's band keys, 8 bytes, and a byte for each component */
    size_t digest_bytes, min_matches;
    const uint64_t *hashes; /* set i lies from offsets[i] to offsets[i + 1], without repeats */
    const int64_t *offsets;
    const uint32_t *lone; /* at least so many of a set's hashes are in no other */
    double threshold;
} bx_buckets;

typedef struct {
    int64_t row, other;
    double score;
} bx_pair;

typedef struct {
    bx_pair *items;
    size_t count, room;
} bx_pairs;

/* These three work on the rows from `first` to `end`, and return 0 if there is no memory. */

/* Appends each matching pair, for just one of its two rows. */
int bx_list_pairs(int tier, const bx_buckets *, size_t first, size_t end, bx_pairs *);
/* Joins them to their matches in a forest whose roots are each tree's lowest row. */
int bx_join_components(int tier, const bx_buckets *, size_t first, size_t end, int64_t *parents);
/* Each that has no leader yet, which is -1, becomes its own and that of its matches without one. */
int bx_claim_matches(int tier, const bx_buckets *, size_t first, size_t end, int64_t *leaders);

/* Marks hashes in a table of two bits for each of `slots`: met, and met again. */
void bx_mark_hashes(const uint64_t *hashes, size_t count, uint8_t *marks, uint64_t slots);
size_t bx_count_lone(const uint64_t *hashes, size_t count, const uint8_t *marks, uint64_t slots);
