/* bx_hash_bytes for a group of short Python strings. The four products of each one's last word are
 * left to vectors, which also shortens what a wrong guess of a token's length holds up. */
#pragma once

#include <Python.h>

#include "murmur2.h"
#include "_engine/src/per_tier.h"

enum { BX_GROUP_TOKENS = 64, BX_TOKENS_AHEAD = 32, BX_SHORT_TOKEN = 1 << 16 };

BX_INLINE void bx_fetch_token(const PyObject *token) {
    __builtin_prefetch(token), __builtin_prefetch((const char *)token + 64);
}

/* The size of ASCII text or bytes, which lie behind their object's header, or else 0. */
BX_INLINE size_t bx_inline_bytes(PyObject *token, const uint8_t **data) {
    if (__builtin_expect(PyUnicode_CheckExact(token) && PyUnicode_IS_COMPACT_ASCII(token), 1))
        return *data = (const uint8_t *)((PyASCIIObject *)token + 1), PyUnicode_GET_LENGTH(token);
    if (!PyBytes_CheckExact(token)) return 0;
    return *data = (const uint8_t *)PyBytes_AS_STRING(token), PyBytes_GET_SIZE(token);
}

BX_INLINE void hash_tokens(PyObject *const *tokens, PyObject *const *coming, size_t count,
                           uint64_t seed, uint64_t *restrict out, uint64_t *restrict skipped) {
    uint64_t lasts[BX_GROUP_TOKENS];
    for (size_t i = 0; i < count; i++) {
        bx_fetch_token(coming[i]);
        const uint8_t *data = NULL;
        const size_t size = bx_inline_bytes(tokens[i], &data);
        if (__builtin_expect(size - 1 >= BX_SHORT_TOKEN, 0)) {
            *skipped |= (uint64_t)1 << i, out[i] = lasts[i] = 0;
            continue;
        }
        const uint8_t *last = data + size - 8; /* within the header, if the token is shorter */
        lasts[i] = bx_load64(last) >> 8 * (-size & 7);
        uint64_t hash = seed ^ bx_padded_start(size);
        for (; data < last; data += 8) hash = bx_murmur_step(hash, bx_murmur_mix(bx_load64(data)));
        out[i] = hash;
    }
    for (size_t i = 0; i < count; i++) lasts[i] = bx_murmur_mix(lasts[i]);
    for (size_t i = 0; i < count; i++) out[i] = bx_murmur_finish(bx_murmur_step(out[i], lasts[i]));
}

BX_PER_TIER(hash_tokens,
            (PyObject *const *tokens, PyObject *const *coming, size_t count, uint64_t seed,
             uint64_t *out, uint64_t *skipped),
            (tokens, coming, count, seed, out, skipped))

/* Hashes up to a group of tokens, which `more` follow. Returns a bit for each that it skipped. */
BX_INLINE uint64_t bx_hash_tokens(int tier, PyObject *const *tokens, size_t count, size_t more,
                                  uint64_t seed, uint64_t *out) {
    PyObject *const *coming = tokens + (more < BX_TOKENS_AHEAD ? more : BX_TOKENS_AHEAD);
    if (!PyUnicode_CheckExact(*tokens) && !PyBytes_CheckExact(*tokens)) { /* nor the rest, then */
        for (size_t i = 0; i < count; i++) bx_prefetch(coming[i]);
        return UINT64_MAX >> (64 - count);
    }
    uint64_t skipped = 0;
    BX_ON_TIER(hash_tokens, tier)(tokens, coming, count, seed, out, &skipped);
    return skipped;
}
