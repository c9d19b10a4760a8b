/* One key against an array of cells, under the default scheme, without any set-up. */
#pragma once

#include "murmur2.h"
#include "cells.h"
#include "schemes.h"

#define BX_SHORT_WORDS 8

/* A key whose words are mixed once for all probes, if it is short. */
typedef struct {
    const uint8_t *data;
    size_t size, words;
    uint64_t start, mixed[BX_SHORT_WORDS];
} bx_mixed_key;

BX_INLINE void bx_mix_key(bx_mixed_key *key, const uint8_t *data, size_t size) {
    key->data = data;
    key->size = size;
    key->words = (size + 7) / 8;
    key->start = bx_padded_start(size);
    if (!size || key->words > BX_SHORT_WORDS) return;
    for (size_t i = 0; i + 1 < key->words; i++)
        key->mixed[i] = bx_murmur_mix(bx_load64(data + 8 * i));
    key->mixed[key->words - 1] = bx_murmur_mix(bx_padded_last(data, size));
}

BX_INLINE uint64_t bx_mixed_position(const bx_mixed_key *key, const bx_probes *probes,
                                     size_t probe) {
    uint64_t hash = probes->seeds[probe];
    if (key->words > BX_SHORT_WORDS) {
        hash = bx_hash_bytes(key->data, key->size, hash);
    } else {
        hash ^= key->start;
        for (size_t i = 0; i < key->words; i++) hash = bx_murmur_step(hash, key->mixed[i]);
        hash = bx_murmur_finish(hash);
    }
    return bx_scale(hash, probes->range) + probe * probes->step;
}

BX_INLINE int bx_add_sized(uint8_t *bits, const bx_probes probes, const uint8_t *data,
                           size_t size) {
    bx_mixed_key key;
    uint64_t clear = 0;
    bx_mix_key(&key, data, size);
    for (size_t probe = 0; probe < probes.count; probe++)
        clear |= bx_set_bit(bits, bx_mixed_position(&key, &probes, probe));
    return clear != 0;
}

/* Probes go in threes: one test rejects most absent keys, so it is predicted well, and the three
 * cache misses overlap. */
BX_INLINE int bx_test_sized(const uint8_t *cells, unsigned shift, const bx_probes probes,
                            const uint8_t *data, size_t size) {
    bx_mixed_key key;
    int passed = 1;
    bx_mix_key(&key, data, size);
    for (size_t probe = 0; probe < probes.count; probe++) {
        passed &= bx_cell(cells, shift, bx_mixed_position(&key, &probes, probe)) != 0;
        if (probe % 4 == 2 && !passed) return 0;
    }
    return passed;
}

/* A constant size gives 8-byte keys straight-line code. */
BX_INLINE int bx_add_key(uint8_t *bits, const bx_probes *probes, const uint8_t *data, size_t size) {
    return size == 8 ? bx_add_sized(bits, *probes, data, 8)
                     : bx_add_sized(bits, *probes, data, size);
}

BX_INLINE int bx_test_key(const uint8_t *cells, unsigned shift, const bx_probes *probes,
                          const uint8_t *data, size_t size) {
    return size == 8 ? bx_test_sized(cells, shift, *probes, data, 8)
                     : bx_test_sized(cells, shift, *probes, data, size);
}
