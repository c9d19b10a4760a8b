/* Small helpers that every kernel shares. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "targets.h"

#if !defined(__SIZEOF_INT128__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "bloomx needs GCC or Clang and a 64-bit little-endian processor"
#endif

#define BX_INLINE static inline __attribute__((always_inline))
/* For a function that is called through a pointer, which the checked build cannot inline. */
#ifdef __SANITIZE_ADDRESS__
#define BX_STEP static inline
#else
#define BX_STEP BX_INLINE
#endif

/* How many memory accesses a kernel announces ahead of the one it makes. */
#define BX_AHEAD 96

typedef unsigned __int128 bx_u128;
typedef __int128 bx_i128;

BX_INLINE uint64_t bx_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, 8);
    return value;
}

BX_INLINE uint32_t bx_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, 4);
    return value;
}

BX_INLINE void bx_store64(void *at, uint64_t value) { memcpy(at, &value, 8); }

/* The 0 to 7 bytes at `at` as a little-endian number. Reads nothing beyond them. */
BX_INLINE uint64_t bx_load_short(const uint8_t *at, size_t size) {
    if (size >= 4) return bx_load32(at) | (uint64_t)bx_load32(at + size - 4) << (8 * (size - 4));
    if (size == 0) return 0;
    return at[0] | (uint64_t)at[size / 2] << (8 * (size / 2)) |
           (uint64_t)at[size - 1] << (8 * (size - 1));
}

/* Maps a hash onto 0..range-1 by its high bits. */
BX_INLINE uint64_t bx_scale(uint64_t hash, uint64_t range) {
    return (uint64_t)(((bx_u128)hash * range) >> 64);
}

BX_INLINE void bx_prefetch(const void *at) { __builtin_prefetch(at, 0, 2); }

/* For input read in order: the processor's own prefetching stops at the end of each page. */
BX_INLINE void bx_prefetch_stream(const void *at) {
    bx_prefetch((const void *)((uintptr_t)at + 2048));
}

/* Output `index` (from 0) of SplitMix64 started at `seed`. */
BX_INLINE uint64_t bx_splitmix(uint64_t seed, uint64_t index) {
    uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15u;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9u;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBu;
    return z ^ (z >> 31);
}

/* MurmurHash3's 64-bit finaliser. */
BX_INLINE uint64_t bx_fmix64(uint64_t x) {
    x = (x ^ (x >> 33)) * 0xFF51AFD7ED558CCDu;
    x = (x ^ (x >> 33)) * 0xC4CEB9FE1A85EC53u;
    return x ^ (x >> 33);
}
