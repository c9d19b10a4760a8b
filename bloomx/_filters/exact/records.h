/* Keys of any size. A record is a key's size in LEB128, and then the key. Its slot has the record's
 * offset over a fingerprint of 24 bits, whose top bit is set. */
#pragma once

#include "exact.h"
#include "steps.h"

#define BX_PRINT_MASK 0xFFFFFFu

BX_INLINE uint64_t bx_print_of(uint64_t hash) { return (hash & BX_PRINT_MASK) | 0x800000u; }
BX_INLINE uint64_t bx_record_slot(uint64_t at, uint64_t hash) {
    return at << 24 | bx_print_of(hash);
}
BX_INLINE uint64_t bx_record_offset(uint64_t slot) { return slot >> 24; }

/* A word that stands for a key, and is then hashed as any word is. MurmurHash2 alone would not do,
 * as longer keys can be crafted that collide under every seed. */
BX_INLINE uint64_t bx_digest(const uint64_t *secret, const uint8_t *data, size_t size,
                             bx_steps steps) {
    uint64_t digest = size;
    for (; __builtin_expect(size > 64, 0); data += 64, size -= 64)
        digest = bx_murmur_mix(digest + steps.sum(data, 64, secret));
    return digest + steps.sum(data, size, secret);
}

BX_INLINE uint64_t bx_record_bytes(uint64_t size) {
    return size + 1 + (size >= 1 << 7) + (size >= 1 << 14) + (size >= 1 << 21) + (size >= 1 << 28);
}

/* The key of the record at an offset, or NULL if that does not lie within the records. */
BX_INLINE const uint8_t *bx_record_at(const bx_table *table, uint64_t at, uint64_t *size) {
    if (at >= table->records_size) return NULL;
    uint8_t byte = table->records[at++];
    *size = byte & 127;
    for (unsigned shift = 7; __builtin_expect(byte & 128, 0); shift += 7) {
        if (at == table->records_size || shift == 7 * BX_MOST_SIZE_BYTES) return NULL;
        byte = table->records[at++];
        *size |= (uint64_t)(byte & 127) << shift;
    }
    return *size <= table->records_size - at ? table->records + at : NULL;
}

BX_INLINE int bx_same_bytes(const uint8_t *ours, const uint8_t *theirs, size_t size) {
    if (size < 8) return bx_load_short(ours, size) == bx_load_short(theirs, size);
    if (size < 16)
        return bx_load64(ours) == bx_load64(theirs) &&
               bx_load64(ours + size - 8) == bx_load64(theirs + size - 8);
    if (!BX_IS_COVERED(size)) return !memcmp(ours, theirs, size);
    typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));
    pair differing = {0, 0};
    BX_EACH_COVERING(at, size,
                     differing |= *(const pair *)(ours + at) ^ *(const pair *)(theirs + at));
    return !(differing[0] | differing[1]);
}

BX_INLINE int bx_slot_has(const bx_table *table, uint64_t slot, const uint8_t *data, size_t size) {
    uint64_t held_size;
    const uint8_t *held = bx_record_at(table, bx_record_offset(slot), &held_size);
    return held && held_size == size && bx_same_bytes(held, data, size);
}

/* Returns its offset. */
BX_INLINE uint64_t bx_append_record(bx_table *table, const uint8_t *data, size_t size,
                                    bx_steps steps) {
    const uint64_t offset = table->records_size;
    uint8_t *out = table->records + offset;
    uint64_t left = size;
    for (; left >= 128; left >>= 7) *out++ = (uint8_t)(left | 128);
    *out++ = (uint8_t)left;
    steps.copy(out, data, size);
    table->records_size = (uint64_t)(out + size - table->records);
    return offset;
}
