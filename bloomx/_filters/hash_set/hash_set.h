/* A set of 64-bit hashes in buckets of one cache line, where 0 is a vacancy.
 *
 * A hash goes to the first vacancy from its home bucket on, and the last bucket is followed by the
 * first. Homes rise with the hashes, so a move to a larger table reads and writes in order.
 *
 * In a full table the search for an absent hash crosses four or five lines. So a table that is
 * asked in batches gets *hints*, which no file has: for each bucket, a Bloom filter of 16 bits
 * of the hashes that have their home there but lie further on.
 */
#pragma once

#include <sys/mman.h>

#include "_engine/src/cells.h"
#include "_engine/src/kernels.h"

#define BX_SET_SLOTS 8
#define BX_SET_MOVED 128 /* buckets at a time */
#define BX_SET_DAMAGED UINT64_MAX

typedef struct {
    uint8_t *slots;
    uint64_t buckets;
    int tier;
    uint16_t *hints; /* or NULL. Inserts add to them, and lookups need them complete */
} bx_hash_set;

BX_INLINE uint16_t bx_set_hint_of(uint64_t hash) { return 1u << hash % 16 | 1u << hash / 16 % 16; }

/* Notes what a slot of this bucket holds, if it is a hash with another home. */
BX_INLINE void bx_set_hint(bx_hash_set set, uint64_t hash, uint64_t bucket) {
    const uint64_t home = hash ? bx_scale(hash, set.buckets) : bucket;
    set.hints[home] |= bx_set_hint_of(hash) & -(home != bucket);
}

static inline void bx_set_hint_buckets(bx_hash_set set, uint64_t start, uint64_t end) {
    for (uint64_t bucket = start; bucket < end; bucket++) {
        const uint8_t *slots = set.slots + 64 * bucket;
        bx_prefetch_stream(slots);
        for (size_t at = 0; at < 64; at += 8) bx_set_hint(set, bx_load64(slots + at), bucket);
    }
}

/* A bit for each slot of a bucket that has these bits under the mask. */
typedef unsigned bx_set_match(const uint8_t *slots, uint64_t bits, uint64_t mask);

BX_STEP unsigned bx_set_match_1(const uint8_t *slots, uint64_t bits, uint64_t mask) {
    unsigned matches = 0;
    for (unsigned i = 0; i < BX_SET_SLOTS; i++)
        matches |= (unsigned)((bx_load64(slots + 8 * i) & mask) == bits) << i;
    return matches;
}

#ifdef __x86_64__
#include <immintrin.h>

BX_TARGET_AVX2 BX_STEP unsigned bx_set_match_4(const uint8_t *slots, uint64_t bits,
                                               uint64_t mask) {
    unsigned matches = 0;
    for (unsigned half = 0; half < 2; half++) {
        const __m256i held = _mm256_loadu_si256((const __m256i *)slots + half);
        const __m256i lanes = (held & (long long)mask) == (long long)bits;
        matches |= (unsigned)_mm256_movemask_pd((__m256d)lanes) << 4 * half;
    }
    return matches;
}

BX_TARGET_AVX512 BX_STEP unsigned bx_set_match_8(const uint8_t *slots, uint64_t bits,
                                                 uint64_t mask) {
    const __m512i held = _mm512_loadu_si512(slots) & (long long)mask;
    return _mm512_cmpeq_epi64_mask(held, _mm512_set1_epi64((long long)bits));
}
#endif

/* A bit for each slot of a bucket that has the hash or is vacant. */
BX_INLINE unsigned bx_set_stops(const uint8_t *slots, uint64_t hash, bx_set_match *match) {
    return match(slots, hash, UINT64_MAX) | match(slots, 0, UINT64_MAX);
}

BX_INLINE uint64_t bx_set_next(bx_hash_set set, uint64_t bucket) {
    return bucket + 1 < set.buckets ? bucket + 1 : 0;
}

/* The slot that has the hash, or else the vacancy where it belongs. A table without either, which
 * only damage can make, gives NULL. */
BX_INLINE uint8_t *bx_set_find(bx_hash_set set, uint64_t hash, bx_set_match *match) {
    uint64_t bucket = bx_scale(hash, set.buckets);
    for (uint64_t seen = 0; seen < set.buckets; seen++) {
        uint8_t *slots = set.slots + 64 * bucket;
        const unsigned stops = bx_set_stops(slots, hash, match);
        if (stops) return slots + 8 * __builtin_ctz(stops);
        bx_prefetch(slots + 4 * 64);
        bucket = bx_set_next(set, bucket);
    }
    return NULL;
}

BX_INLINE void bx_set_fetch(bx_hash_set set, uint64_t hash, size_t lines) {
    const uint8_t *home = set.slots + 64 * bx_scale(hash, set.buckets);
    for (size_t line = 0; line < lines; line++) bx_prefetch(home + 64 * line);
}

/* Looks the hashes up, or if there is a `room`, adds them until that many were new. A flag says
 * whether a hash was found, or was new. Returns how many it did. */
BX_INLINE size_t bx_set_apply(bx_hash_set set, const uint64_t *hashes, size_t total, uint8_t *flags,
                              uint64_t *room, bx_set_match *match) {
    const size_t ahead = BX_AHEAD / 3;
    uint64_t left = room ? *room : 0;
    const size_t lines = left > set.buckets ? 1 : 3; /* with little room, a bucket may be full */
    size_t i = 0;
    for (size_t j = 0; j < ahead && j < total; j++) bx_set_fetch(set, hashes[j], lines);
    for (; i < total; i++) {
        const uint64_t hash = hashes[i] + !hashes[i];
        if (i + ahead < total) bx_set_fetch(set, hashes[i + ahead], lines);
        uint8_t *slot = bx_set_find(set, hash, match);
        const int found = slot && bx_load64(slot);
        if (!room) {
            flags[i] = (uint8_t)found;
            continue;
        }
        if (!slot || (!left && !found)) break;
        bx_store64(slot, hash);
        left -= flags[i] = !found;
        if (set.hints) bx_set_hint(set, hash, (uint64_t)(slot - set.slots) / 64);
    }
    if (room) *room = left;
    return i;
}

/* Looks a chunk up in rounds, with no branch to guess: first in the homes, and then bucket by
 * bucket where that is hinted. */
BX_INLINE size_t bx_set_sift(bx_hash_set set, const uint64_t *hashes, size_t total, uint8_t *flags,
                             bx_set_match *match) {
    uint64_t buckets[BX_CHUNK_KEYS];
    uint16_t places[BX_CHUNK_KEYS];
    const size_t ahead = BX_AHEAD;
    size_t count = 0;
    for (size_t i = 0; i < total + ahead; i++) {
        if (i < total) {
            buckets[i] = bx_scale(hashes[i], set.buckets);
            bx_prefetch(set.slots + 64 * buckets[i]);
            bx_prefetch(set.hints + buckets[i]);
        }
        if (i < ahead) continue;
        const size_t at = i - ahead;
        const uint64_t hash = hashes[at] + !hashes[at];
        const unsigned found = match(set.slots + 64 * buckets[at], hash, UINT64_MAX);
        flags[at] = found != 0;
        places[count] = (uint16_t)at;
        count += !(found | (bx_set_hint_of(hash) & ~set.hints[buckets[at]]));
    }
    for (uint64_t distance = 1; count && distance < set.buckets; distance++) {
        const size_t waiting = count;
        for (size_t i = 0; i < waiting; i++) {
            const uint64_t bucket = buckets[places[i]] = bx_set_next(set, buckets[places[i]]);
            if (distance == 1) bx_prefetch(set.slots + 64 * bucket);
            bx_prefetch(set.slots + 64 * (bucket + 1));
            if (distance > 1) bx_prefetch(set.slots + 64 * (bucket + 3));
        }
        count = 0;
        for (size_t i = 0; i < waiting; i++) {
            const size_t at = places[count] = places[i];
            const uint8_t *slots = set.slots + 64 * buckets[at];
            flags[at] = match(slots, hashes[at] + !hashes[at], UINT64_MAX) != 0;
            count += !flags[at] & (bx_load64(slots + 56) != 0);
        }
    }
    return total;
}

BX_INLINE size_t bx_set_work(bx_hash_set set, const uint64_t *hashes, size_t count, uint8_t *flags,
                             uint64_t *room, bx_set_match *match) {
    if (set.hints && !room) return bx_set_sift(set, hashes, count, flags, match);
    return bx_set_apply(set, hashes, count, flags, room, match);
}

#ifdef __x86_64__
BX_TARGET_AVX2 static inline size_t bx_set_apply_4(bx_hash_set set, const uint64_t *hashes,
                                                   size_t count, uint8_t *flags, uint64_t *room) {
    return bx_set_work(set, hashes, count, flags, room, bx_set_match_4);
}

BX_TARGET_AVX512 static inline size_t bx_set_sift_8(bx_hash_set set, const uint64_t *hashes,
                                                    size_t count, uint8_t *flags) {
    return bx_set_sift(set, hashes, count, flags, bx_set_match_8);
}
#endif

/* As bx_set_apply. With hints it looks up at most a chunk. */
static inline size_t bx_set_run(bx_hash_set set, const uint64_t *hashes, size_t count,
                                uint8_t *flags, uint64_t *room) {
#ifdef __x86_64__
    if (set.tier == BX_AVX512 && set.hints && !room)
        return bx_set_sift_8(set, hashes, count, flags);
    if (set.tier >= BX_AVX2) return bx_set_apply_4(set, hashes, count, flags, room);
#endif
    return bx_set_work(set, hashes, count, flags, room, bx_set_match_1);
}

/* Gives the system back the whole huge pages between `kept` and `end`. Returns what is kept now. */
static inline uintptr_t bx_set_release(uintptr_t kept, const uint8_t *end) {
    const uintptr_t page = 2 << 20;
    for (kept = (kept + page - 1) / page * page; kept + page <= (uintptr_t)end; kept += page)
        madvise((void *)kept, page, MADV_DONTNEED);
    return kept;
}

/* The hashes of up to `most` buckets, and their number. */
BX_INLINE size_t bx_set_gather(bx_hash_set set, uint64_t start, uint64_t most, uint64_t *hashes) {
    const uint8_t *slots = set.slots + 64 * start;
    const uint64_t buckets = set.buckets - start < most ? set.buckets - start : most;
    size_t count = 0;
    for (size_t i = 0; i < BX_SET_SLOTS * buckets; i++) {
        hashes[count] = bx_load64(slots + 8 * i);
        count += hashes[count] != 0;
    }
    return count;
}

/* The first slot from a hash's home on that is not `used`, which has a count for each bucket. The
 * distance is added to `distances`, as a set of bits. */
BX_INLINE uint8_t *bx_set_claim(bx_hash_set set, uint64_t hash, uint8_t *used,
                                uint64_t *distances) {
    uint64_t bucket = bx_scale(hash, set.buckets);
    for (uint64_t distance = 1; used[bucket] == BX_SET_SLOTS; *distances |= distance++)
        bucket = bx_set_next(set, bucket);
    return set.slots + 64 * bucket + 8 * used[bucket]++;
}

/* Moves all hashes to a larger, empty table, and returns how many. `used` starts as zeros. The old
 * table's memory goes back to the system on the way, as the new one's comes into use, so the two
 * are never held together. */
static inline uint64_t bx_set_move(bx_hash_set from, bx_hash_set to, uint8_t *used,
                                   uint64_t *distances) {
    uintptr_t kept = (uintptr_t)from.slots;
    uint64_t hashes[BX_SET_SLOTS * BX_SET_MOVED], moved = 0;
    for (uint64_t start = 0; start < from.buckets; start += BX_SET_MOVED) {
        const size_t count = bx_set_gather(from, start, BX_SET_MOVED, hashes);
        for (size_t i = 0; i < count; i++)
            bx_store64(bx_set_claim(to, hashes[i], used, distances), hashes[i]);
        moved += count;
        kept = bx_set_release(kept, from.slots + 64 * start);
    }
    return moved;
}

/* The number of hashes, or BX_SET_DAMAGED if a lookup could not reach one of them. */
static inline uint64_t bx_set_count(bx_hash_set set) {
    uint64_t count = 0, full_before = 0; /* buckets in a row */
    while (full_before < set.buckets && bx_load64(set.slots + 64 * (set.buckets - full_before) - 8))
        full_before++;
    int damaged = 0;
    for (uint64_t bucket = 0; bucket < set.buckets; bucket++) {
        uint64_t hash = 1;
        for (size_t i = 0; i < BX_SET_SLOTS; i++) {
            const int follows_vacancy = !hash;
            hash = bx_load64(set.slots + 64 * bucket + 8 * i);
            const uint64_t home = bx_scale(hash, set.buckets);
            const uint64_t distance = bucket - home + (bucket < home ? set.buckets : 0);
            damaged |= (hash != 0) & (follows_vacancy | (distance > full_before));
            count += hash != 0;
        }
        full_before = hash ? full_before + 1 : 0;
    }
    return damaged ? BX_SET_DAMAGED : count;
}
