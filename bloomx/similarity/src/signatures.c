#include "signatures.h"

#include "_engine/src/per_tier.h"

/* Members are taken eight at a time, so that coefficients and minima are loaded once for all. */
BX_INLINE void minhash(const uint64_t *hashes, size_t count, const uint32_t *factors,
                       const uint32_t *addends, size_t num_hashes, uint32_t *restrict out) {
    enum { GROUP = 8 };
    const uint8_t *top_halves = (const uint8_t *)hashes + 4;
    memset(out, 0xFF, 4 * num_hashes);
    for (size_t first = 0; first < count; first += GROUP) {
        uint32_t x[GROUP];
        for (size_t j = 0; j < GROUP; j++) /* a short group repeats its first member */
            x[j] = bx_load32(top_halves + 8 * (first + j < count ? first + j : first));
        for (size_t i = 0; i < num_hashes; i++) {
            uint32_t least = out[i];
            for (size_t j = 0; j < GROUP; j++) {
                uint32_t value = factors[i] * x[j] + addends[i];
                least = value < least ? value : least;
            }
            out[i] = least;
        }
    }
}

#define PER_TIER_SIGNER(name)                                                   \
    BX_PER_TIER(name,                                                           \
                (const uint64_t *hashes, size_t count, const uint32_t *factors, \
                 const uint32_t *addends, size_t num_hashes, uint32_t *out),    \
                (hashes, count, factors, addends, num_hashes, out))

PER_TIER_SIGNER(minhash)

void bx_minhash(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                const uint32_t *addends, size_t num_hashes, uint32_t *out) {
    BX_ON_TIER(minhash, tier)(hashes, count, factors, addends, num_hashes, out);
}

#define UNSET UINT32_MAX

/* A round costs a member about as much as so many components of plain MinHash do. */
enum { COMPONENTS_PER_ROUND = 128 };

BX_INLINE void offer(uint32_t *out, size_t num_hashes, uint64_t draw, uint32_t value) {
    uint32_t *component = out + ((uint32_t)draw * (uint64_t)num_hashes >> 32);
    *component = value < *component ? value : *component;
}

BX_INLINE size_t count_unset(const uint32_t *out, size_t num_hashes) {
    uint32_t unset = 0;
    for (size_t i = 0; i < num_hashes; i++) unset += out[i] == UNSET;
    return unset;
}

/* Plain MinHash for those of up to COMPONENTS_PER_ROUND components that no member drew. */
BX_INLINE void fill_unset(const uint64_t *hashes, size_t count, const uint32_t *factors,
                          const uint32_t *addends, size_t num_hashes, uint32_t *restrict out) {
    enum { MOST = COMPONENTS_PER_ROUND, LANES = 16 };
    uint32_t places[MOST], own_factors[MOST], own_addends[MOST], least[MOST];
    size_t unset = count_unset(out, num_hashes);
    if (!unset) return;
    if ((num_hashes - unset) * count < 16 * num_hashes) { /* too few to spare for picking to pay */
        minhash(hashes, count, factors, addends, num_hashes, least);
        for (size_t i = 0; i < num_hashes; i++)
            out[i] = out[i] == UNSET ? 3u << 30 | least[i] >> 2 : out[i];
        return;
    }
    unset = 0;
    for (size_t i = 0; i < num_hashes; i++) places[unset] = (uint32_t)i, unset += out[i] == UNSET;
    const size_t padded = (unset + LANES - 1) / LANES * LANES;
    for (size_t i = 0; i < padded; i++) {
        const size_t place = places[i < unset ? i : 0];
        own_factors[i] = factors[place], own_addends[i] = addends[place];
    }
    minhash(hashes, count, own_factors, own_addends, padded, least);
    for (size_t i = 0; i < unset; i++) out[places[i]] = 3u << 30 | least[i] >> 2;
}

/* Values grow from round to round, so a round is needed only while a component has none. */
BX_INLINE void fast_minhash(const uint64_t *hashes, size_t count, const uint32_t *factors,
                            const uint32_t *addends, size_t num_hashes, uint32_t *restrict out) {
    memset(out, 0xFF, 4 * num_hashes);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) offer(out, num_hashes, hashes[i], hashes[i] >> 33);
    for (size_t round = 1; round * COMPONENTS_PER_ROUND < num_hashes; round++) {
        if (count > num_hashes / 8 && !count_unset(out, num_hashes)) return;
        for (size_t i = 0; i < count; i++) {
            const uint64_t draw = bx_splitmix(hashes[i], round);
            offer(out, num_hashes, draw, (uint32_t)((128 + round) << 24 | draw >> 40));
        }
    }
    for (size_t i = 0; i < num_hashes; i += COMPONENTS_PER_ROUND) {
        const size_t left = num_hashes - i;
        const size_t some = left < COMPONENTS_PER_ROUND ? left : COMPONENTS_PER_ROUND;
        fill_unset(hashes, count, factors + i, addends + i, some, out + i);
    }
}

PER_TIER_SIGNER(fast_minhash)

void bx_fast_minhash(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                     const uint32_t *addends, size_t num_hashes, uint32_t *out) {
    BX_ON_TIER(fast_minhash, tier)(hashes, count, factors, addends, num_hashes, out);
}

void bx_project_set(const uint64_t *hashes, size_t count, const int32_t *quantiles,
                    size_t num_hashes, uint8_t *out) {
    for (size_t byte = 0; byte < num_hashes / 8; byte++) {
        int64_t sums[8] = {0};
        for (size_t i = 0; i < count; i++) {
            int32_t entries[8];
            bx_gaussian_quad(hashes[i], 2 * byte, quantiles, entries);
            bx_gaussian_quad(hashes[i], 2 * byte + 1, quantiles, entries + 4);
            for (int j = 0; j < 8; j++) sums[j] += entries[j];
        }
        out[byte] = 0;
        for (int j = 0; j < 8; j++) out[byte] |= (uint8_t)((sums[j] >= 0) << j);
    }
}

void bx_fill_planes(const uint64_t *hashes, size_t dimensions, const int32_t *quantiles,
                    size_t num_hashes, float *planes) {
    for (size_t first = 0; first < num_hashes; first += BX_PLANE_GROUP)
        for (size_t d = 0; d < dimensions; d++)
            for (size_t j = first; j < first + BX_PLANE_GROUP; j += 4) {
                int32_t entries[4];
                bx_gaussian_quad(hashes[d], j / 4, quantiles, entries);
                for (int i = 0; i < 4; i++) *planes++ = (float)entries[i];
            }
}

/* One group of planes against one group of vectors, whose sums stay in registers. The lanes are
 * planes, so each sum runs through the dimensions in order, whatever the width of a register. */
BX_INLINE void project_tile(const float *const *vectors, size_t dimensions, const float *planes,
                            uint32_t *bits) {
    float sums[BX_VECTOR_GROUP][BX_PLANE_GROUP] = {{0}};
    for (size_t d = 0; d < dimensions; d++, planes += BX_PLANE_GROUP)
        for (int j = 0; j < BX_PLANE_GROUP; j++)
            for (int v = 0; v < BX_VECTOR_GROUP; v++) sums[v][j] += vectors[v][d] * planes[j];
    for (int v = 0; v < BX_VECTOR_GROUP; v++) {
        uint32_t signs = 0;
        for (int j = 0; j < BX_PLANE_GROUP; j++) signs |= (uint32_t)(sums[v][j] >= 0) << j;
        bits[v] = signs;
    }
}

BX_PER_TIER(project_tile,
            (const float *const *vectors, size_t dimensions, const float *planes, uint32_t *bits),
            (vectors, dimensions, planes, bits))

void bx_project_vectors(int tier, const float *vectors, size_t count, size_t dimensions,
                        const float *planes, size_t num_hashes, uint8_t *out) {
    for (size_t plane = 0; plane < num_hashes; plane += BX_PLANE_GROUP)
        for (size_t first = 0; first < count; first += BX_VECTOR_GROUP) {
            const float *group[BX_VECTOR_GROUP];
            uint32_t bits[BX_VECTOR_GROUP];
            for (size_t v = 0; v < BX_VECTOR_GROUP; v++)
                group[v] = vectors + (first + v < count ? first + v : first) * dimensions;
            BX_ON_TIER(project_tile, tier)(group, dimensions, planes + plane * dimensions, bits);
            for (size_t v = 0; v < BX_VECTOR_GROUP && first + v < count; v++)
                memcpy(out + ((first + v) * num_hashes + plane) / 8, bits + v, sizeof *bits);
        }
}
