/* Keys of any size. A record is a key's size in LEB128, and then the key. Its slot has the record's
 * offset over a fingerprint of 24 bits, whose top bit is set. */
#pragma once

#include "exact.h"

#define BX_PRINT_MASK 0xFFFFFFu

BX_INLINE uint64_t bx_print_of(uint64_t hash) { return (hash & BX_PRINT_MASK) | 0x800000u; }
BX_INLINE uint64_t bx_record_slot(uint64_t at, uint64_t hash) { return at << 24 | bx_print_of(hash); }
BX_INLINE uint64_t bx_record_offset(uint64_t slot) { return slot >> 24; }

BX_INLINE uint64_t bx_fold(uint64_t a, uint64_t b) {
    const bx_u128 product = (bx_u128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

typedef struct {
    uint64_t words[4];
} bx_secret;

BX_INLINE bx_secret bx_secret_of(uint64_t seed) {
    return (bx_secret){
        {bx_splitmix(seed, 0), bx_splitmix(seed, 1), bx_splitmix(seed, 2), bx_splitmix(seed, 3)}};
}

/* Not MurmurHash2, for which keys can be crafted that collide under every seed. Here both sides of
 * each product have a secret. Keys of 8 to 32 bytes take one branch, by loads that overlap. */
BX_INLINE uint64_t bx_hash_record(const uint8_t *data, size_t size, const bx_secret *secret) {
    const uint64_t *with = secret->words;
    uint64_t left = with[2], right = with[3];
    if (size < 8) {
        left = bx_fold(bx_load_short(data, size) ^ with[0], left);
    } else {
        size_t last = size - 8;
        if (size > 32) {
            for (const uint8_t *at = data; at < data + size - 32; at += 32) {
                left = bx_fold(bx_load64(at) ^ with[0], bx_load64(at + 8) ^ left);
                right = bx_fold(bx_load64(at + 16) ^ with[1], bx_load64(at + 24) ^ right);
            }
            data += size - 32, last = 24;
        }
        const size_t second = last < 8 ? last : 8;
        left = bx_fold(bx_load64(data) ^ with[0], bx_load64(data + second) ^ left);
        right = bx_fold(bx_load64(data + last - second) ^ with[1], bx_load64(data + last) ^ right);
    }
    return bx_fold(left ^ size, right ^ with[0]);
}

BX_INLINE int bx_same_bytes(const uint8_t *a, const uint8_t *b, size_t size) {
    if (size < 8) return bx_load_short(a, size) == bx_load_short(b, size);
    if (size > 32) return !memcmp(a, b, size);
    const size_t last = size - 8, second = last < 8 ? last : 8, third = last - second;
#define BX_DIFFER(at) (bx_load64(a + (at)) ^ bx_load64(b + (at)))
    return !(BX_DIFFER(0) | BX_DIFFER(second) | BX_DIFFER(third) | BX_DIFFER(last));
#undef BX_DIFFER
}

BX_INLINE uint64_t bx_record_bytes(uint64_t size) {
    return size + 1 + (size >= 1 << 7) + (size >= 1 << 14) + (size >= 1 << 21) + (size >= 1 << 28);
}

/* The key of the record at an offset, or NULL if that does not lie within the records. */
BX_INLINE const uint8_t *bx_record_at(const bx_table *table, uint64_t at, uint64_t *size) {
    if (at >= table->records_size) return NULL;
    uint8_t byte = table->records[at++];
    *size = byte & 127;
    for (unsigned shift = 7; byte & 128; shift += 7) {
        if (at == table->records_size || shift == 7 * BX_MOST_SIZE_BYTES) return NULL;
        byte = table->records[at++];
        *size |= (uint64_t)(byte & 127) << shift;
    }
    return *size <= table->records_size - at ? table->records + at : NULL;
}

BX_INLINE int bx_slot_has(const bx_table *table, uint64_t slot, const uint8_t *data, size_t size) {
    uint64_t held_size;
    const uint8_t *held = bx_record_at(table, bx_record_offset(slot), &held_size);
    return held && held_size == size && bx_same_bytes(held, data, size);
}

/* Returns its offset. */
BX_INLINE uint64_t bx_append_record(bx_table *table, const uint8_t *data, size_t size) {
    const uint64_t offset = table->records_size;
    uint8_t *out = table->records + offset;
    uint64_t left = size;
    for (; left >= 128; left >>= 7) *out++ = (uint8_t)(left | 128);
    *out++ = (uint8_t)left;
    bx_copy_key(out, data, size);
    table->records_size = (uint64_t)(out + size - table->records);
    return offset;
}
