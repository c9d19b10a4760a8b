/* A cuckoo filter's table: any number of buckets of four packed fingerprints, where 0 is a vacancy.
 *
 * A bucket is searched as one word, without branches. Room is made by a breadth-first search that
 * moves nothing until it has found a vacancy, so a failed insert has nothing to undo, and the
 * bytes depend on nothing but the sequence of operations. It fills about 97% of the slots.
 */
#pragma once

#include "_filters/src/packed.h"

typedef struct {
    uint8_t *slots;
    uint64_t buckets;
    unsigned width; /* of a fingerprint: 8 to 32 bits */
    int tier;
} bx_cuckoo;

/* Each of these takes the keys' hashes. Add and remove return how many keys went in or out; add
 * stops at the first that does not fit. */
size_t bx_cuckoo_add(const bx_cuckoo *, const uint64_t *hashes, size_t count, uint8_t *fresh);
size_t bx_cuckoo_remove(const bx_cuckoo *, const uint64_t *hashes, size_t count, uint8_t *removed);
void bx_cuckoo_test(const bx_cuckoo *, const uint64_t *hashes, size_t count, uint8_t *found);
void bx_cuckoo_count(const bx_cuckoo *, const uint64_t *hashes, size_t count, uint64_t *copies);

/* Whether copies of the key fill both its buckets. */
int bx_cuckoo_crowded(const bx_cuckoo *, uint64_t hash);
uint64_t bx_cuckoo_used(const bx_cuckoo *);
