/* A quotient filter's table: a multiset of values below slots * 2^width, kept by linear probing.
 *
 * A value's high part is its home slot, and only the remainder is stored. The remainders of one
 * home form a sorted run, and runs lie in the order of their homes, so the bytes depend only on
 * the multiset. Each of the three flags of a slot has an array to itself: a walk along a cluster,
 * which would mispredict at every slot, becomes a few operations on words.
 */
#pragma once

#include "ring_bits.h"

#define BX_QUOTIENT_DAMAGED UINT64_MAX
#define BX_QUOTIENT_NO_MEMORY UINT64_MAX

typedef struct {
    bx_ring occupied;  /* some value has its home here */
    bx_ring continued; /* the remainder here is not the first of its run */
    bx_ring shifted;   /* the remainder here is not in its home */
    bx_ring remainders;
    unsigned width; /* of a remainder: 1 to BX_FIELD_BITS */
    int tier;
} bx_quotient;

/* Each of these takes the keys' hashes. The caller of add must leave one slot empty.
 * Remove returns how many keys went out. */
void bx_quotient_add(const bx_quotient *, const uint64_t *hashes, size_t count, uint8_t *fresh);
size_t bx_quotient_remove(const bx_quotient *, const uint64_t *hashes, size_t count,
                          uint8_t *removed);
void bx_quotient_test(const bx_quotient *, const uint64_t *hashes, size_t count, uint8_t *found);
void bx_quotient_count(const bx_quotient *, const uint64_t *hashes, size_t count, uint64_t *copies);

/* Whether some of these keys, picked by `turn`, lie in clusters so long that a sweep would pay. */
int bx_quotient_is_crowded(const bx_quotient *, const uint64_t *hashes, size_t count,
                           uint64_t turn);

enum { BX_QUOTIENT_ADD, BX_QUOTIENT_REMOVE, BX_QUOTIENT_LOOK };

/* Gives what the calls above give, but crosses each cluster once. `copies` may be NULL. Returns
 * how many slots it crossed, or BX_QUOTIENT_NO_MEMORY, and then it has done nothing. */
uint64_t bx_quotient_sweep(const bx_quotient *, int action, const uint64_t *hashes, size_t count,
                           uint8_t *flags, uint64_t *copies);

/* The number of values, or BX_QUOTIENT_DAMAGED if no multiset gives these bytes. */
uint64_t bx_quotient_check(const bx_quotient *);

/* Adds the values of another checked table with the same range, and returns how many. It is
 * quicker if told that the target is empty. */
uint64_t bx_quotient_absorb(const bx_quotient *target, const bx_quotient *source, int is_empty);
