/* The table of hash_set.h, with 26 more bits of hash in each entry, and the tick of its last add.
 *
 * An expired entry stays until the table is rebuilt, so no search ever meets a hole. A census of
 * the entries by tick tells, without a look at them, when a rebuild pays and what size it needs.
 */
#pragma once

#include "_filters/hash_set/hash_set.h"

enum {
    BX_TIMED_SLOTS = 5,
    BX_TIMED_GRAIN = 6, /* see timed.pxd */
    BX_TIMED_LIFE = 25, /* ticks */
    BX_TIMED_STAMPS = 64,
};
#define BX_STAMP_BITS ((uint32_t)BX_TIMED_STAMPS - 1)

typedef struct {
    uint64_t hashes[BX_TIMED_SLOTS];
    uint32_t marks[BX_TIMED_SLOTS]; /* the top bits of a second hash, over a stamp */
    uint32_t used;
} bx_timed_bucket;

typedef struct {
    uint64_t base; /* an entry's tick is this plus its stamp */
    uint64_t held;
    uint64_t counts[BX_TIMED_STAMPS];
} bx_census;

typedef struct {
    bx_hash_set table;
    bx_census *census;
} bx_timed_set;

BX_INLINE bx_timed_bucket *bx_timed_at(bx_timed_set set, uint64_t bucket) {
    return (bx_timed_bucket *)set.table.slots + bucket;
}

BX_INLINE uint32_t bx_timed_used(const bx_timed_bucket *bucket) {
    return bucket->used < BX_TIMED_SLOTS ? bucket->used : BX_TIMED_SLOTS;
}

/* The least stamp that is live. */
BX_INLINE uint64_t bx_timed_oldest(bx_timed_set set, uint64_t now) {
    const int64_t age = (int64_t)(now - set.census->base);
    return age < BX_TIMED_LIFE ? 0 : (uint64_t)age - BX_TIMED_LIFE + 1;
}

static inline uint64_t bx_timed_count_live(bx_timed_set set, uint64_t now) {
    uint64_t live = 0;
    for (uint64_t stamp = bx_timed_oldest(set, now); stamp < BX_TIMED_STAMPS; stamp++)
        live += set.census->counts[stamp];
    return live < BX_TIMED_SLOTS * set.table.buckets ? live : BX_TIMED_SLOTS * set.table.buckets;
}

/* The bucket and slot of the entry, or else of the vacancy where it belongs. A table without
 * either, which only damage can make, gives NULL. */
BX_INLINE bx_timed_bucket *bx_timed_find(bx_timed_set set, uint64_t hash, uint32_t mark,
                                         uint32_t *slot) {
    uint64_t at = bx_scale(hash, set.table.buckets);
    for (uint64_t seen = 0; seen < set.table.buckets; seen++) {
        bx_timed_bucket *bucket = bx_timed_at(set, at);
        const uint32_t used = bx_timed_used(bucket);
        unsigned matches = 0;
        for (unsigned i = 0; i < BX_TIMED_SLOTS; i++)
            matches |= (unsigned)(bucket->hashes[i] == hash) << i;
        for (matches &= (1u << used) - 1; matches; matches &= matches - 1) {
            *slot = (uint32_t)__builtin_ctz(matches);
            if ((bucket->marks[*slot] ^ mark) <= BX_STAMP_BITS) return bucket;
        }
        if ((*slot = used) < BX_TIMED_SLOTS) return bucket;
        bx_prefetch((const uint8_t *)bucket + 4 * 64);
        at = at + 1 < set.table.buckets ? at + 1 : 0;
    }
    return NULL;
}

typedef enum { BX_TIMED_LOOK, BX_TIMED_ADD, BX_TIMED_ADD_ABSENT } bx_timed_action;

/* Key i has hashes[i] and hashes[total + i]. Its flag comes in saying whether it was found
 * elsewhere, and goes out saying whether it was found at all, or for an add whether it was new.
 * An add needs a stamp for `now`, and stops at `limit` entries. Returns how many keys it did. */
static inline size_t bx_timed_run(bx_timed_set set, bx_timed_action action, const uint64_t *hashes,
                                  size_t total, uint8_t *flags, uint64_t now, uint64_t limit) {
    const size_t ahead = BX_AHEAD / 3;
    const uint64_t oldest = bx_timed_oldest(set, now);
    const uint32_t stamp = (now - set.census->base) & BX_STAMP_BITS;
    uint64_t added = 0, renewed = 0;
    const uint64_t room = limit > set.census->held ? limit - set.census->held : 0;
    size_t i = 0;
    for (size_t j = 0; j < ahead && j < total; j++) bx_set_fetch(set.table, hashes[j], 3);
    for (; i < total; i++) {
        if (i + ahead < total) bx_set_fetch(set.table, hashes[i + ahead], 3);
        const uint32_t mark = ((uint32_t)(hashes[total + i] >> 32) & ~BX_STAMP_BITS) | stamp;
        uint32_t slot = 0;
        bx_timed_bucket *bucket = bx_timed_find(set, hashes[i], mark, &slot);
        const int is_held = bucket && slot < bucket->used;
        const uint32_t old = is_held ? bucket->marks[slot] & BX_STAMP_BITS : 0;
        const uint8_t found = flags[i] | (is_held & (old >= oldest));
        if (action == BX_TIMED_ADD || (action == BX_TIMED_ADD_ABSENT && !found)) {
            if (is_held) {
                set.census->counts[old]--, renewed++;
            } else {
                if (!bucket || added == room) break;
                bucket->hashes[slot] = hashes[i], bucket->used++, added++;
            }
            bucket->marks[slot] = mark;
        }
        flags[i] = action == BX_TIMED_LOOK ? found : !found;
    }
    if (action != BX_TIMED_LOOK)
        set.census->held += added, set.census->counts[stamp] += added + renewed;
    return i;
}

/* Moves the live entries to an empty table with room for them, and frees the old one on the way. */
static inline void bx_timed_move(bx_timed_set from, bx_timed_set to, uint64_t now) {
    const uint64_t oldest = bx_timed_oldest(from, now), buckets = to.table.buckets;
    bx_census census = {now - BX_TIMED_LIFE, 0, {0}};
    uintptr_t kept = (uintptr_t)from.table.slots;
    uint64_t hashes[BX_TIMED_SLOTS * BX_SET_MOVED];
    uint32_t marks[BX_TIMED_SLOTS * BX_SET_MOVED];
    for (uint64_t at = 0; at < from.table.buckets;) {
        size_t count = 0;
        for (size_t taken = 0; taken < BX_SET_MOVED && at < from.table.buckets; taken++, at++) {
            const bx_timed_bucket *source = bx_timed_at(from, at);
            for (uint32_t i = 0; i < BX_TIMED_SLOTS; i++) {
                hashes[count] = source->hashes[i], marks[count] = source->marks[i];
                count += (i < source->used) & ((source->marks[i] & BX_STAMP_BITS) >= oldest);
            }
        }
        /* Only a damaged census can have made the new table too small. */
        for (size_t i = 0; i < count && census.held < BX_TIMED_SLOTS * buckets; i++) {
            const uint32_t stamp = (marks[i] + from.census->base - census.base) & BX_STAMP_BITS;
            uint64_t home = bx_scale(hashes[i], buckets);
            while (bx_timed_at(to, home)->used == BX_TIMED_SLOTS)
                home = home + 1 < buckets ? home + 1 : 0;
            bx_timed_bucket *target = bx_timed_at(to, home);
            target->hashes[target->used] = hashes[i];
            target->marks[target->used++] = (marks[i] & ~BX_STAMP_BITS) | stamp;
            census.held++, census.counts[stamp]++;
        }
        kept = bx_set_release(kept, (const uint8_t *)bx_timed_at(from, at));
    }
    *to.census = census;
}

/* Whether a search reaches every entry, none is later than `latest`, and the census is right. */
static inline int bx_timed_is_sound(bx_timed_set set, uint64_t latest) {
    const uint64_t buckets = set.table.buckets;
    bx_census census = {set.census->base, 0, {0}};
    uint64_t full_before = 0; /* buckets in a row */
    while (full_before < buckets &&
           bx_timed_at(set, buckets - full_before - 1)->used == BX_TIMED_SLOTS)
        full_before++;
    int damaged = 0;
    for (uint64_t at = 0; at < buckets; at++) {
        const bx_timed_bucket *bucket = bx_timed_at(set, at);
        for (uint32_t i = 0; i < BX_TIMED_SLOTS; i++) {
            const uint64_t hash = bucket->hashes[i], home = bx_scale(hash, buckets);
            const uint64_t distance = at - home + (at < home ? buckets : 0);
            const int is_used = i < bucket->used;
            damaged |= is_used ? distance > full_before : (hash | bucket->marks[i]) != 0;
            census.counts[bucket->marks[i] & BX_STAMP_BITS] += is_used;
        }
        damaged |= bucket->used > BX_TIMED_SLOTS;
        census.held += bucket->used;
        full_before = bucket->used == BX_TIMED_SLOTS ? full_before + 1 : 0;
    }
    for (uint64_t stamp = 0; stamp < BX_TIMED_STAMPS; stamp++)
        damaged |= census.counts[stamp] && (int64_t)(latest - census.base) < (int64_t)stamp;
    return !damaged && !memcmp(&census, set.census, sizeof census);
}
