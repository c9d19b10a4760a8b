/* An Aho-Corasick automaton, which runs only from the offsets that a sieve marks. It never steps
 * back in the data, so its time is linear in the bytes and the matches, whatever the sieve lets by.
 */
#pragma once

#include "sieve.h"

/* A state stands for a prefix of a signature, and state 0 for the empty one. */
typedef struct {
    uint32_t depth;
    uint32_t fallback; /* the state of its longest proper suffix that has one */
    uint32_t ending;   /* 1 + the longest signature that it ends with, or 0 */
} bx_state;

typedef struct {
    uint32_t from, to;
    uint8_t byte;
} bx_edge;

typedef struct {
    const bx_signature *signatures;
    size_t count, num_states;
    bx_state *states;
    /* Most states lead only to the next, by their byte in `labels`, so eight steps go at once. */
    uint8_t *labels, *flags;
    bx_edge *edges; /* a hash table of all other steps */
    size_t num_slots;
    uint64_t seed;
    uint32_t *shorter; /* for each signature, 1 + the longest other one that it ends with, or 0 */
} bx_automaton;

typedef struct {
    int64_t start; /* negative if it is in an earlier chunk */
    size_t signature;
} bx_match;

/* A scan in progress. Its owner frees `matches`. */
typedef struct {
    const uint8_t *data;
    size_t size, at;
    int goes_on;
    uint32_t state;
    bx_match *matches;
    size_t count, room;
} bx_scan;

/* Makes room in an automaton of zeros for distinct signatures that ascend in length, outlive it,
 * and have `bytes` bytes in all, under 2^32. Returns 0 if there is no memory. */
int bx_plan_automaton(bx_automaton *, const bx_signature *, size_t count, size_t bytes,
                      uint64_t seed);
void bx_add_signature(bx_automaton *, size_t index);
/* Once all are added, each signature goes through this for each depth that it has, the least depths
 * first. `state` is 0 for depth 1, and then what the signature's last call returned. */
uint32_t bx_link_state(bx_automaton *, size_t index, size_t depth, uint32_t state);
void bx_free_automaton(bx_automaton *);

/* Goes on up to the offset `stop`, or until there are `enough` matches. Returns 0 if there is no
 * memory for them. */
int bx_advance(int tier, const bx_automaton *, const bx_sieve *, bx_scan *, size_t stop,
               size_t enough);
/* By start, and then by length. */
void bx_sort_matches(bx_match *, size_t count);
