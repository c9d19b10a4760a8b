/* MinHash and random-hyperplane signatures. Every tier gives the same bytes: the arithmetic is on
 * integers, or else each sum is taken in one fixed order. */
#pragma once

#include "_engine/src/common.h"

#define BX_GAUSSIAN_BITS 12
#define BX_PLANE_GROUP 32
#define BX_VECTOR_GROUP 4

/* out[i] = the least (factors[i] * x + addends[i]) mod 2^32, where x is the top half of a hash. */
void bx_minhash(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                const uint32_t *addends, size_t num_hashes, uint32_t *out);

/* The same arguments, for a signature in which each member tries for only a few components.
 * docs/formats/similarity.md defines it, as FastMinHash. */
void bx_fast_minhash(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                     const uint32_t *addends, size_t num_hashes, uint32_t *out);

/* Entries 4 * quad to 4 * quad + 3 of the Gaussian vector that belongs to a hash. */
BX_INLINE void bx_gaussian_quad(uint64_t hash, size_t quad, const int32_t *quantiles,
                                int32_t *out) {
    uint64_t random = bx_splitmix(hash, quad);
    for (int i = 0; i < 4; i++)
        out[i] = quantiles[random >> (16 * i) & ((1 << BX_GAUSSIAN_BITS) - 1)];
}

/* Bit j: is the sum of entry j of the hashes' Gaussian vectors at least zero?
 * Here and below, num_hashes is a multiple of 64. */
void bx_project_set(const uint64_t *hashes, size_t count, const int32_t *quantiles,
                    size_t num_hashes, uint8_t *out);

/* Writes entry j of hash d to planes[j / BX_PLANE_GROUP][d][j % BX_PLANE_GROUP]. */
void bx_fill_planes(const uint64_t *hashes, size_t dimensions, const int32_t *quantiles,
                    size_t num_hashes, float *planes);

/* For each of `count` vectors, bit j: is its product with plane j at least zero? */
void bx_project_vectors(int tier, const float *vectors, size_t count, size_t dimensions,
                        const float *planes, size_t num_hashes, uint8_t *out);
