/* XXH64, for Parquet, Spark SQL and the ribbon. It is inline so that fixed sizes unroll. */
#pragma once

#include "_engine/src/common.h"

static const uint64_t XXH_P1 = 0x9E3779B185EBCA87u, XXH_P2 = 0xC2B2AE3D27D4EB4Fu,
                      XXH_P3 = 0x165667B19E3779F9u, XXH_P4 = 0x85EBCA77C2B2AE63u,
                      XXH_P5 = 0x27D4EB2F165667C5u;

BX_INLINE uint64_t xxh_rotate(uint64_t x, int by) { return x << by | x >> (64 - by); }

BX_INLINE uint64_t xxh_absorb(uint64_t sum, uint64_t word) {
    return xxh_rotate(sum + word * XXH_P2, 31) * XXH_P1;
}

BX_INLINE uint64_t bx_xxh64(const uint8_t *data, size_t size, uint64_t seed) {
    uint64_t hash = seed + XXH_P5;
    size_t at = 0;
    if (size >= 32) {
        uint64_t sums[4] = {seed + XXH_P1 + XXH_P2, seed + XXH_P2, seed, seed - XXH_P1};
        for (; at + 32 <= size; at += 32)
            for (int i = 0; i < 4; i++) sums[i] = xxh_absorb(sums[i], bx_load64(data + at + 8 * i));
        hash = xxh_rotate(sums[0], 1) + xxh_rotate(sums[1], 7) + xxh_rotate(sums[2], 12) +
               xxh_rotate(sums[3], 18);
        for (int i = 0; i < 4; i++) hash = (hash ^ xxh_absorb(0, sums[i])) * XXH_P1 + XXH_P4;
    }
    hash += size;
    for (; at + 8 <= size; at += 8)
        hash = xxh_rotate(hash ^ xxh_absorb(0, bx_load64(data + at)), 27) * XXH_P1 + XXH_P4;
    if (at + 4 <= size) {
        hash = xxh_rotate(hash ^ bx_load32(data + at) * XXH_P1, 23) * XXH_P2 + XXH_P3;
        at += 4;
    }
    for (; at < size; at++) hash = xxh_rotate(hash ^ data[at] * XXH_P5, 11) * XXH_P1;
    hash = (hash ^ hash >> 33) * XXH_P2;
    hash = (hash ^ hash >> 29) * XXH_P3;
    return hash ^ hash >> 32;
}
