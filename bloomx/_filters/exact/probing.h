/* The loops over one table. They stay in bounds whatever it holds, and add the distance of each key
 * that they place to `distances`, as a set of bits. */
#pragma once

#include "records.h"

enum { BX_PROBE_AHEAD = 96, BX_RECORD_AHEAD = 48 };

#define BX_PADDED_KEYS (BX_CHUNK_KEYS + 8) /* a tier's `keep` may write a vector too many */

extern const uint64_t bx_counting[BX_CHUNK_KEYS]; /* from 0, for `keep` to turn flags into places */

typedef struct {
    const bx_kernels *kernels;
    uint64_t waiting[BX_PADDED_KEYS];
    uint32_t buckets[BX_CHUNK_KEYS + BX_PROBE_AHEAD];
    uint8_t matches[BX_CHUNK_KEYS], vacancies[BX_CHUNK_KEYS], goes_on[BX_CHUNK_KEYS];
} bx_rounds;

/* One key at a time: its slot, or else the vacancy where it belongs, or else NULL. A word's hash is
 * not zero, and its data is not read. */
BX_INLINE uint8_t *bx_table_find(const bx_table *table, int is_word, uint64_t hash,
                                 const uint8_t *data, size_t size, uint64_t reach,
                                 uint64_t *distances, bx_steps steps) {
    uint64_t bucket = bx_scale(hash, table->set.buckets);
    for (uint64_t distance = 0; distance <= reach; *distances |= ++distance) {
        uint8_t *slots = table->set.slots + 64 * bucket;
        unsigned found = is_word ? steps.match(slots, hash, UINT64_MAX)
                                 : steps.match(slots, bx_print_of(hash), BX_PRINT_MASK);
        for (; found; found &= found - 1) {
            uint8_t *slot = slots + 8 * __builtin_ctz(found);
            if (is_word || bx_slot_has(table, bx_load64(slot), data, size)) return slot;
        }
        const unsigned vacant = steps.match(slots, 0, UINT64_MAX);
        if (vacant) return slots + 8 * __builtin_ctz(vacant);
        bucket = bx_set_next(table->set, bucket);
    }
    return NULL;
}

typedef enum {
    BX_FIND_WORDS,  /* flags those that are found */
    BX_ADD_WORDS,   /* flags those that are new */
    BX_FIND_PRINTS, /* flags those whose fingerprint is found, and gives them its first slot */
    BX_PLACE_SLOTS, /* stores the slot that it is given for each */
} bx_probe_action;

/* Key i meets the bucket of place `at` in its round. No branch depends on the table. */
BX_INLINE void bx_probe_bucket(uint8_t *table, bx_probe_action action, uint64_t hash,
                               uint64_t *slot, bx_rounds *r, size_t at, bx_steps steps) {
    uint8_t *bucket = table + 64 * (size_t)r->buckets[at];
    const unsigned vacant = steps.match(bucket, 0, UINT64_MAX);
    const unsigned found = action == BX_PLACE_SLOTS ? 0
                           : action == BX_FIND_PRINTS
                               ? steps.match(bucket, bx_print_of(hash), BX_PRINT_MASK)
                               : steps.match(bucket, hash, UINT64_MAX);
    if (action == BX_FIND_PRINTS) *slot = bx_load64(bucket + 8 * __builtin_ctz(found | 0x80));
    if (action == BX_ADD_WORDS) steps.put(bucket, found | vacant, hash);
    if (action == BX_PLACE_SLOTS) steps.put(bucket, vacant, *slot);
    r->matches[at] = (uint8_t)found, r->vacancies[at] = (uint8_t)vacant;
}

BX_INLINE void bx_end_round(bx_probe_action action, bx_rounds *restrict r, size_t count,
                            uint8_t *restrict flags) {
    for (size_t at = 0; at < count; at++) {
        const uint8_t is_absent = !r->matches[at], has_vacancy = r->vacancies[at] != 0;
        flags[at] = action == BX_ADD_WORDS ? is_absent & has_vacancy : !is_absent;
        r->goes_on[at] = is_absent & !has_vacancy;
    }
}

/* A chunk in rounds: all keys try their homes, then those that must the next buckets, and so on.
 * Equal keys keep their order. For words, no hash is zero. */
BX_INLINE void bx_probe_all(bx_hash_set set, bx_probe_action action, const uint64_t *hashes,
                            size_t count, uint8_t *flags, uint64_t *slots, uint64_t *distances,
                            bx_rounds *r, bx_steps steps) {
    const uint64_t buckets = (uint32_t)set.buckets;
    for (size_t i = 0; i < count; i++) /* bx_scale, by products that vectorise */
        r->buckets[i] = ((hashes[i] >> 32) * buckets + ((uint32_t)hashes[i] * buckets >> 32)) >> 32;
    size_t i = 0;
    if (64 * buckets > BX_CACHED_BYTES) {
        for (; i < BX_PROBE_AHEAD && i < count; i++)
            bx_prefetch(set.slots + 64 * (size_t)r->buckets[i]);
        for (i = 0; i + BX_PROBE_AHEAD < count; i++) {
            bx_prefetch(set.slots + 64 * (size_t)r->buckets[i + BX_PROBE_AHEAD]);
            bx_probe_bucket(set.slots, action, hashes[i], slots + i, r, i, steps);
        }
    }
    for (; i < count; i++) bx_probe_bucket(set.slots, action, hashes[i], slots + i, r, i, steps);
    bx_end_round(action, r, count, flags);
    if (!memchr(r->goes_on, 1, count)) return;

    const int writes = action == BX_ADD_WORDS || action == BX_PLACE_SLOTS;
    const uint64_t reach = writes || buckets <= BX_EXACT_REACH ? buckets - 1 : BX_EXACT_REACH;
    uint8_t answers[BX_CHUNK_KEYS];
    size_t left = r->kernels->keep(bx_counting, r->goes_on, count, r->waiting);
    for (uint64_t distance = 1; left && distance <= reach; distance++) {
        for (size_t at = 0; at < left; at++) {
            const uint64_t bucket = bx_scale(hashes[r->waiting[at]], buckets) + distance;
            r->buckets[at] = (uint32_t)(bucket < buckets ? bucket : bucket - buckets);
            /* Late rounds are too short to hide the wait for memory. */
            bx_prefetch(set.slots + 64 * (size_t)r->buckets[at]);
            if (distance > 1) bx_prefetch(set.slots + 64 * ((size_t)r->buckets[at] + 2));
        }
        for (size_t at = 0; at < left; at++) {
            i = r->waiting[at];
            bx_probe_bucket(set.slots, action, hashes[i], slots + i, r, at, steps);
        }
        bx_end_round(action, r, left, answers);
        for (size_t at = 0; at < left; at++) flags[r->waiting[at]] = answers[at];
        left = r->kernels->keep(r->waiting, r->goes_on, left, r->waiting);
        if (writes) *distances |= distance;
    }
}

/* Flags the keys that are found. */
BX_INLINE void bx_find_records(const bx_table *shared, const uint64_t *hashes, const bx_keys *keys,
                               uint8_t *flags, uint64_t *slots, bx_rounds *r, bx_steps steps) {
    const bx_table table = *shared; /* which no flag can alias */
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes, *likely = r->waiting;
    uint64_t distances = 0;
    bx_probe_all(table.set, BX_FIND_PRINTS, hashes, keys->count, flags, slots, &distances, r,
                 steps);
    const size_t total = r->kernels->keep(bx_counting, flags, keys->count, r->waiting);
    const size_t ahead = table.records_size > BX_CACHED_BYTES ? BX_RECORD_AHEAD : 0;
    for (size_t next = 0; next < total + ahead; next++) {
        if (ahead && next < total) {
            const uintptr_t record =
                (uintptr_t)table.records + bx_record_offset(slots[likely[next]]);
            bx_prefetch((const void *)record);
            bx_prefetch((const void *)(record + sizes[likely[next]]));
        }
        if (next < ahead) continue;
        const size_t i = likely[next - ahead];
        if (__builtin_expect(bx_slot_has(&table, slots[i], data[i], sizes[i]), 1)) continue;
        const uint8_t *slot = bx_table_find(&table, 0, hashes[i], data[i], sizes[i], BX_EXACT_REACH,
                                            &distances, steps);
        flags[i] = slot && bx_load64(slot);
    }
}

/* Flags the keys that were new. There must be room for all. */
BX_INLINE void bx_add_records(bx_table *shared, const uint64_t *hashes, const bx_keys *keys,
                              uint8_t *flags, uint64_t *slots, uint64_t *distances, bx_rounds *r,
                              bx_steps steps) {
    const size_t count = keys->count;
    bx_find_records(shared, hashes, keys, flags, slots, r, steps);
    for (size_t i = 0; i < count; i++) flags[i] ^= 1;
    const size_t total = r->kernels->keep(bx_counting, flags, count, r->waiting);
    bx_table table = *shared;
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes;
    uint64_t reached = 0;
    for (size_t at = 0; at < total; at++) {
        const size_t i = r->waiting[at];
        uint8_t *slot = bx_table_find(&table, 0, hashes[i], data[i], sizes[i], table.set.buckets,
                                      &reached, steps);
        if (!slot || bx_load64(slot)) flags[i] = 0;
        else
            bx_store64(slot, bx_record_slot(bx_append_record(&table, data[i], sizes[i], steps),
                                            hashes[i]));
    }
    shared->records_size = table.records_size;
    *distances |= reached;
}
