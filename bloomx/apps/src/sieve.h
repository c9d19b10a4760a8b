/* Filters that mark the offsets at which a signature may start. They never miss one. */
#pragma once

#include "grams.h"

enum { BX_SIEVE_BLOCK = 4096, BX_MOST_GROUPS = 4, BX_MOST_COMPARED = 16 };

typedef struct {
    const uint8_t *data;
    size_t size;
} bx_signature;

/* Signatures of like length, which are known by their first `window` bytes. */
typedef struct {
    size_t window;
    bx_grams grams;   /* the last `stride` of each window */
    uint8_t *reaches; /* by the hash of a window: the shortest signature's length, or 0 */
    unsigned reach_shift;
    bx_word_filter ends; /* the window and the bytes that end at its reach */
} bx_group;

typedef struct {
    uint64_t factors[3];
    const bx_signature *compared; /* a few short ones, for which no filter pays */
    size_t num_compared, num_groups;
    bx_group groups[BX_MOST_GROUPS];
} bx_sieve;

/* Makes room in a sieve of zeros for signatures that ascend in length, and outlive it. The filters
 * get at least `bits` bits a key. Returns 0 if there is no memory. */
int bx_plan_sieve(bx_sieve *, const bx_signature *, size_t count, uint64_t seed, size_t bits);
/* Every signature goes through the first of these before any goes through the second. */
void bx_sieve_start(bx_sieve *, const bx_signature *);
void bx_sieve_end(bx_sieve *, const bx_signature *);
void bx_free_sieve(bx_sieve *);

/* Sets marks[i] to 1 or 0 for the first `count` offsets, at most a block, of `size` bytes. If the
 * data `goes_on`, a signature may end beyond them. */
void bx_mark_starts(int tier, const bx_sieve *, const uint8_t *data, size_t size, size_t count,
                    int goes_on, uint8_t *marks);
