/* The loops over one table. Each takes its tier's `match`, and stays in bounds whatever the table
 * holds. They add the distance of each key that they place to `distances`, as a set of bits. */
#pragma once

#include "records.h"

enum { BX_PROBE_AHEAD = 64, BX_RECORD_AHEAD = 32 };

BX_INLINE bx_blocks bx_front_of(const bx_table *table) {
    const bx_hash_set set = table->set;
    return (bx_blocks){set.slots + 64 * set.buckets, set.buckets / BX_EXACT_GROUP, 0};
}

BX_INLINE uint64_t bx_front_slot(uint64_t hash, uint64_t blocks) {
    return bx_split_slot((uint32_t)(hash >> 32), (uint32_t)hash, (uint32_t)blocks);
}

/* One key at a time: its slot, or else the vacancy where it belongs, or else NULL. A word's hash is not
 * zero, and its data is not read. */
BX_INLINE uint8_t *bx_table_find(const bx_table *table, int is_word, uint64_t hash,
                                 const uint8_t *data, size_t size, uint64_t reach,
                                 uint64_t *distances, bx_set_match *match) {
    uint64_t bucket = bx_scale(hash, table->set.buckets);
    for (uint64_t distance = 0; distance <= reach; *distances |= ++distance) {
        uint8_t *slots = table->set.slots + 64 * bucket;
        unsigned found = is_word ? match(slots, hash, UINT64_MAX)
                                 : match(slots, bx_print_of(hash), BX_PRINT_MASK);
        for (; found; found &= found - 1) {
            uint8_t *slot = slots + 8 * __builtin_ctz(found);
            if (is_word || bx_slot_has(table, bx_load64(slot), data, size)) return slot;
        }
        const unsigned vacant = match(slots, 0, UINT64_MAX);
        if (vacant) return slots + 8 * __builtin_ctz(vacant);
        bucket = bx_set_next(table->set, bucket);
    }
    return NULL;
}

typedef enum {
    BX_FIND_WORDS,  /* flags those that are found */
    BX_ADD_WORDS,   /* flags those that are new */
    BX_FIND_PRINTS, /* gives each the first slot with its fingerprint, or 0 */
    BX_PLACE_SLOTS, /* stores the slot that it is given for each */
} bx_probe_action;

/* Returns whether the key must go on to the next bucket. No branch depends on the table. */
BX_INLINE unsigned bx_probe_bucket(uint8_t *bucket, bx_probe_action action, uint64_t hash,
                                   uint8_t *flag, uint64_t *slot, bx_set_match *match) {
    const unsigned is_full = bx_load64(bucket + 56) != 0;
    if (action == BX_FIND_PRINTS) {
        const unsigned found = match(bucket, bx_print_of(hash), BX_PRINT_MASK);
        *slot = bx_load64(bucket + 8 * __builtin_ctz(found | 0x80)) & -(uint64_t)(found != 0);
        return is_full & !found;
    }
    const unsigned is_absent = action == BX_PLACE_SLOTS || !match(bucket, hash, UINT64_MAX);
    if (action == BX_FIND_WORDS) {
        *flag = !is_absent;
        return is_full & is_absent;
    }
    /* A store to a bucket would hold up its next load, so a repeat is stored elsewhere. */
    uint64_t elsewhere;
    const uintptr_t is_new = is_absent & !is_full, unused = (uintptr_t)&elsewhere;
    const uintptr_t vacancy = (uintptr_t)bucket + 8 * __builtin_ctz(match(bucket, 0, UINT64_MAX) | 0x80);
    bx_store64((void *)(unused ^ ((unused ^ vacancy) & -is_new)), action == BX_ADD_WORDS ? hash : *slot);
    if (action == BX_ADD_WORDS) *flag = (uint8_t)is_new;
    return is_full & is_absent;
}

/* A chunk in rounds: all keys try their homes, then those that must the next buckets, and so on.
 * Equal keys keep their order. For words, no hash is zero. */
BX_INLINE void bx_probe_all(bx_hash_set set, bx_probe_action action, const uint64_t *hashes,
                            size_t count, uint8_t *flags, uint64_t *slots, uint64_t *distances,
                            bx_set_match *match) {
    uint16_t waiting[BX_CHUNK_KEYS + 1];
    size_t left = 0;
    for (size_t i = 0; i < BX_PROBE_AHEAD && i < count; i++) bx_set_fetch(set, hashes[i], 1);
    for (size_t i = 0; i < count; i++) {
        if (i + BX_PROBE_AHEAD < count) bx_set_fetch(set, hashes[i + BX_PROBE_AHEAD], 1);
        uint8_t *bucket = set.slots + 64 * bx_scale(hashes[i], set.buckets);
        waiting[left] = (uint16_t)i;
        left += bx_probe_bucket(bucket, action, hashes[i], flags + i, slots + i, match);
    }
    const int writes = action == BX_ADD_WORDS || action == BX_PLACE_SLOTS;
    for (uint64_t distance = 1; left && distance < set.buckets; distance++) {
        if (!writes && distance > BX_EXACT_REACH) break;
        const size_t total = left;
        for (size_t at = 0; at < total; at++)
            bx_prefetch(set.slots + 64 * (bx_scale(hashes[waiting[at]], set.buckets) + distance));
        left = 0;
        for (size_t at = 0; at < total; at++) {
            const size_t i = waiting[left] = waiting[at];
            uint64_t number = bx_scale(hashes[i], set.buckets) + distance;
            number -= number < set.buckets ? 0 : set.buckets;
            left += bx_probe_bucket(set.slots + 64 * number, action, hashes[i], flags + i,
                                    slots + i, match);
        }
        if (writes) *distances |= distance;
    }
}

/* Flags the keys that are found. Hash i is that of the key at places[i], or else at i. */
BX_INLINE void bx_find_records(const bx_table *shared, const uint64_t *hashes, const bx_keys *keys,
                               const uint64_t *places, size_t count, uint8_t *flags,
                               uint64_t *slots, bx_set_match *match) {
    const bx_table table = *shared; /* which no flag can alias */
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes;
    uint16_t likely[BX_CHUNK_KEYS + 1];
    uint64_t distances = 0;
    size_t total = 0;
    bx_probe_all(table.set, BX_FIND_PRINTS, hashes, count, flags, slots, &distances, match);
    memset(flags, 0, count);
    for (size_t i = 0; i < count; i++) {
        likely[total] = (uint16_t)i;
        total += slots[i] != 0;
    }
    for (size_t next = 0; next < total + BX_RECORD_AHEAD; next++) {
        if (next < total) {
            const size_t i = likely[next];
            const uintptr_t record = (uintptr_t)table.records + bx_record_offset(slots[i]);
            bx_prefetch((const void *)record);
            bx_prefetch((const void *)(record + sizes[places ? places[i] : i]));
        }
        if (next < BX_RECORD_AHEAD) continue;
        const size_t i = likely[next - BX_RECORD_AHEAD], key = places ? places[i] : i;
        if (__builtin_expect(bx_slot_has(&table, slots[i], data[key], sizes[key]), 1)) {
            flags[i] = 1;
            continue;
        }
        const uint8_t *slot = bx_table_find(&table, 0, hashes[i], data[key], sizes[key],
                                            BX_EXACT_REACH, &distances, match);
        flags[i] = slot && bx_load64(slot);
    }
}

/* Whether the key was new. There must be room. */
BX_INLINE int bx_add_record(bx_table *table, uint64_t hash, const uint8_t *data, size_t size,
                            uint64_t *distances, bx_set_match *match) {
    uint8_t *slot = bx_table_find(table, 0, hash, data, size, table->set.buckets, distances, match);
    if (!slot || bx_load64(slot)) return 0;
    bx_store64(slot, bx_record_slot(bx_append_record(table, data, size), hash));
    return 1;
}

/* As bx_find_records, but it adds the others and flags those that were new. */
BX_INLINE void bx_add_records(bx_table *shared, const uint64_t *hashes, const bx_keys *keys,
                              const uint64_t *places, size_t count, uint8_t *flags, uint64_t *slots,
                              uint64_t *distances, bx_set_match *match) {
    uint16_t absent[BX_CHUNK_KEYS + 1];
    uint64_t reached = 0;
    size_t total = 0;
    bx_find_records(shared, hashes, keys, places, count, flags, slots, match);
    for (size_t i = 0; i < count; i++) {
        absent[total] = (uint16_t)i;
        total += !flags[i];
    }
    memset(flags, 0, count);
    bx_table table = *shared;
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes;
    for (size_t at = 0; at < total; at++) {
        const size_t i = absent[at], key = places ? places[i] : i;
        flags[i] = (uint8_t)bx_add_record(&table, hashes[i], data[key], sizes[key], &reached, match);
    }
    shared->records_size = table.records_size;
    *distances |= reached;
}
