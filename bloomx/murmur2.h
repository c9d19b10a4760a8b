/* MurmurHash2 (Austin Appleby's algorithm): the plain functions, and their steps
 * for kernels to inline. */
#pragma once

#include "_engine/src/common.h"

#define BX_MURMUR_C 0xC6A4A7935BD1E995u
#define BX_MURMUR32_C 0x5BD1E995u

/* The steps of the 32-bit form, for a uint32_t or a vector of them. */
#define BX_FOLDED(x, by) ({ const __auto_type x_##by = (x); x_##by ^ x_##by >> by; })
#define BX_MURMUR32_MIX(word) (BX_FOLDED((word) * BX_MURMUR32_C, 24) * BX_MURMUR32_C)
#define BX_MURMUR32_FINISH(hash) BX_FOLDED(BX_FOLDED(hash, 13) * BX_MURMUR32_C, 15)

uint32_t bx_murmur2_32(const uint8_t *data, size_t size, uint32_t seed);
uint64_t bx_murmur2_64a(const uint8_t *data, size_t size, uint64_t seed);

/* The part of a word's work that no seed enters, and so is done once for all probes. */
BX_INLINE uint64_t bx_murmur_mix(uint64_t word) {
    word *= BX_MURMUR_C;
    return (word ^ (word >> 47)) * BX_MURMUR_C;
}

BX_INLINE uint64_t bx_murmur_step(uint64_t hash, uint64_t mixed) {
    return (hash ^ mixed) * BX_MURMUR_C;
}

BX_INLINE uint64_t bx_murmur_finish(uint64_t hash) {
    hash = (hash ^ (hash >> 47)) * BX_MURMUR_C;
    return hash ^ (hash >> 47);
}

/* A filter hashes a key padded with z zero bytes to whole words, under the seed XOR z, because
 * 64A mixes a short tail weakly. This is what the padding and the length add to the seed. */
BX_INLINE uint64_t bx_padded_start(size_t size) {
    uint64_t zeros = -size & 7;
    return zeros ^ ((size + zeros) * BX_MURMUR_C);
}

/* The last word of a padded key that is not empty. */
BX_INLINE uint64_t bx_padded_last(const uint8_t *data, size_t size) {
    if (size < 8) return bx_load_short(data, size);
    return bx_load64(data + size - 8) >> (8 * (-size & 7));
}

BX_INLINE uint64_t bx_hash_word(uint64_t word, uint64_t seed) {
    return bx_murmur_finish(bx_murmur_step(seed ^ bx_padded_start(8), bx_murmur_mix(word)));
}

/* A padded key's hash, short of bx_murmur_finish. */
BX_INLINE uint64_t bx_absorb_one(const uint8_t *data, size_t size, uint64_t seed) {
    uint64_t hash = seed ^ bx_padded_start(size);
    for (size_t at = 0; at + 8 < size; at += 8)
        hash = bx_murmur_step(hash, bx_murmur_mix(bx_load64(data + at)));
    return size ? bx_murmur_step(hash, bx_murmur_mix(bx_padded_last(data, size))) : hash;
}

BX_INLINE uint64_t bx_hash_bytes(const uint8_t *data, size_t size, uint64_t seed) {
    return bx_murmur_finish(bx_absorb_one(data, size, seed));
}
