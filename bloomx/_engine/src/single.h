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

BX_INLINE uint64_t bx_mixed_hash(const bx_mixed_key *key, const bx_probes *probes, size_t probe) {
    uint64_t hash = probes->seeds[probe];
    if (key->words > BX_SHORT_WORDS) {
        hash = bx_hash_bytes(key->data, key->size, hash);
    } else {
        hash ^= key->start;
        for (size_t i = 0; i < key->words; i++) hash = bx_murmur_step(hash, key->mixed[i]);
        hash = bx_murmur_finish(hash);
    }
    return hash;
}

BX_INLINE uint64_t bx_mixed_position(const bx_mixed_key *key, const bx_probes *probes,
                                     size_t probe) {
    return bx_scale(bx_mixed_hash(key, probes, probe), probes->range) + probe * probes->step;
}

BX_INLINE void bx_key_positions(const bx_probes *given, const uint8_t *data, size_t size,
                                uint64_t *out) {
    const bx_probes probes = *given;
    bx_mixed_key key;
    bx_mix_key(&key, data, size);
    for (size_t probe = 0; probe < probes.count; probe++)
        out[probe] = bx_mixed_position(&key, &probes, probe);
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

/* A lookup's probes go in rounds, whose cache misses overlap. Three reject most absent keys, so the
 * test after them is predicted well. Far from the cache, a second wait costs more than 5 probes. */
BX_INLINE size_t bx_first_round(size_t size) { return size > BX_NEAR_BYTES ? 8 : 3; }

#define BX_EACH_PROBE_UNTIL(j, count, first, is_settled)                              \
    for (size_t j = 0, end_ = (first); j < (count) && !(is_settled); end_ += 4)       \
        for (const size_t stop_ = end_ < (count) ? end_ : (count); j < stop_; j++)

BX_INLINE int bx_test_sized(const uint8_t *cells, unsigned shift, const bx_probes probes,
                            const uint8_t *data, size_t size) {
    const uint64_t cell_count = probes.range + (probes.count - 1) * probes.step;
    bx_mixed_key key;
    int passed = 1;
    bx_mix_key(&key, data, size);
    BX_EACH_PROBE_UNTIL(probe, probes.count, bx_first_round((cell_count << shift) / 8), !passed)
        passed &= bx_cell(cells, shift, bx_mixed_position(&key, &probes, probe)) != 0;
    return passed;
}

/* Tells the compiler how many words a short key has, which gives its hashes straight-line code. */
#define BX_BY_WORDS(size, call)           \
    if (size == 8) return call;           \
    if ((size + 7) / 8 == 3) return call; \
    if ((size + 7) / 8 == 2) return call; \
    if ((size + 7) / 8 == 1) return call; \
    if ((size + 7) / 8 == 4) return call; \
    return call;

BX_INLINE int bx_add_key(uint8_t *bits, const bx_probes *probes, const uint8_t *data, size_t size) {
    BX_BY_WORDS(size, bx_add_sized(bits, *probes, data, size))
}

BX_INLINE int bx_test_key(const uint8_t *cells, unsigned shift, const bx_probes *probes,
                          const uint8_t *data, size_t size) {
    BX_BY_WORDS(size, bx_test_sized(cells, shift, *probes, data, size))
}
