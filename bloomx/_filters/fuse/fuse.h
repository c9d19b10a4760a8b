/* A 3-wise binary fuse filter (Graf and Lemire, 2022) with packed cells of any width.
 *
 * A key is present if its three cells, in three consecutive segments, XOR to its fingerprint.
 * That takes 1.125 cells a key from a million keys on, and more below. To build it, "peel": a cell
 * that only one key touches can be set last to suit that key, so the key is put aside, which frees
 * other cells. The price is scratch space of 9 bytes a cell and 8 a key, and no later inserts.
 */
#pragma once

#include "_filters/src/packed.h"

typedef struct {
    uint8_t *cells;
    uint64_t segment_length; /* a power of two */
    uint64_t start_cells;    /* where a key's first cell may lie: all but two segments */
    uint64_t salt;
    unsigned width; /* of a cell: 1 to 32 bits */
    int tier;
} bx_fuse;

/* The scratch space of a construction, zero at first. */
typedef struct {
    uint8_t *loads; /* for each cell, how many keys touch it */
    uint64_t *xors; /* and the XOR of those keys */
    uint64_t *order; /* room for a cell number for each key */
    size_t peeled;
} bx_peeling;

/* What the table knows a key by. No two hashes give the same. */
BX_INLINE uint64_t bx_fuse_key(uint64_t hash, uint64_t salt) { return bx_fmix64(hash + salt); }

void bx_fuse_test(const bx_fuse *, const uint64_t *hashes, size_t count, uint8_t *found);

/* Construction has three passes, each of which may be done in pieces. Enter the distinct keys, best
 * in sorted order; 0 means a load overflowed. Peel from every cell in rising order. If that peeled
 * all keys, assign the entries of `order` in falling order. */
int bx_fuse_enter(const bx_fuse *, bx_peeling *, const uint64_t *keys, size_t count);
void bx_fuse_peel(const bx_fuse *, bx_peeling *, uint64_t start, uint64_t stop);
void bx_fuse_assign(const bx_fuse *, const bx_peeling *, size_t start, size_t stop);
