#include "cuckoo.h"

#include "_engine/src/kernels.h"

#define SLOTS 4
#define FIRST_MIX 0x9E3779B1u
#define SECOND_MIX 0x85EBCA6Bu
/* The search looks for a vacancy behind each fingerprint of this many buckets. */
#define SEARCHED_BUCKETS 2048

typedef struct {
    bx_cuckoo table;
    int wide; /* a bucket takes two words; a constant wherever speed matters */
    uint64_t starts, tops;
} view;

typedef struct {
    uint64_t first, second, fingerprint;
} place;

BX_INLINE view view_of(const bx_cuckoo *table, int wide) {
    uint64_t starts = bx_field_starts(table->width, wide ? 2 : SLOTS);
    return (view){*table, wide, starts, starts << (table->width - 1)};
}

BX_INLINE int is_wide(const bx_cuckoo *table) { return table->width > 16; }

/* (offset - bucket) mod buckets is its own inverse for any number of buckets. If that number is
 * even, an odd offset keeps a key's two buckets apart. */
BX_INLINE uint64_t other_bucket(const view *v, uint64_t bucket, uint64_t fingerprint) {
    uint64_t buckets = v->table.buckets;
    uint32_t mixed = (uint32_t)fingerprint * FIRST_MIX;
    mixed = (mixed ^ mixed >> 15) * SECOND_MIX;
    uint64_t offset = bx_scale((uint64_t)mixed << 32, buckets) | (~buckets & 1);
    return offset - bucket + (buckets & -(uint64_t)(offset < bucket));
}

BX_INLINE uint64_t slot_bit(const view *v, uint64_t bucket, unsigned slot) {
    return bucket * (SLOTS * v->table.width) + slot * v->table.width;
}

BX_INLINE uint64_t get_slot(const view *v, uint64_t bucket, unsigned slot) {
    return bx_field(v->table.slots, slot_bit(v, bucket, slot), v->table.width);
}

BX_INLINE void set_slot(const view *v, uint64_t bucket, unsigned slot, uint64_t fingerprint) {
    bx_set_field(v->table.slots, slot_bit(v, bucket, slot), v->table.width, fingerprint);
}

BX_INLINE place locate(const view *v, uint64_t hash) {
    uint64_t buckets = v->table.buckets, first = bx_scale(hash, buckets);
    uint64_t fingerprint = 1 + bx_second_choice(hash, buckets, bx_low_bits(v->table.width));
    return (place){first, other_bucket(v, first, fingerprint), fingerprint};
}

BX_INLINE const uint8_t *address_of(const view *v, uint64_t bucket) {
    return v->table.slots + slot_bit(v, bucket, 0) / 8;
}

BX_INLINE void fetch(const view *v, place at) {
    bx_prefetch(address_of(v, at.first));
    bx_prefetch(address_of(v, at.second));
}

BX_INLINE size_t locate_group(const view *v, const uint64_t *hashes, size_t left, place *group) {
    size_t size = bx_min(left, BX_GROUP);
    for (size_t i = 0; i < size; i++) fetch(v, group[i] = locate(v, hashes[i]));
    return size;
}

/* Not zero if a slot holds `value`. Its lowest bit is the top bit of the first such slot. */
BX_INLINE bx_u128 matches(const view *v, uint64_t bucket, uint64_t value) {
    uint64_t bit = slot_bit(v, bucket, 0), wanted = value * v->starts;
    if (!v->wide) return bx_zero_fields(bx_peek(v->table.slots, bit) ^ wanted, v->starts, v->tops);
    bx_u128 slots;
    memcpy(&slots, v->table.slots + bit / 8, sizeof slots);
    slots >>= bit % 8;
    unsigned half = 2 * v->table.width;
    return bx_zero_fields((uint64_t)slots ^ wanted, v->starts, v->tops) |
           (bx_u128)bx_zero_fields((uint64_t)(slots >> half) ^ wanted, v->starts, v->tops) << half;
}

BX_INLINE int holds(const view *v, place at) {
    return (matches(v, at.first, at.fingerprint) | matches(v, at.second, at.fingerprint)) != 0;
}

/* Where in its bucket the first slot of some matches starts. */
BX_INLINE unsigned first_match(const view *v, bx_u128 found) {
    uint64_t low = (uint64_t)found, high = (uint64_t)(found >> 64);
    return (low || !v->wide ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high)) + 1 -
           v->table.width;
}

/* Turns the first of the matches from a vacancy into the fingerprint, or back. */
BX_INLINE void toggle(const view *v, uint64_t bucket, bx_u128 found, uint64_t fingerprint) {
    bx_flip(v->table.slots, slot_bit(v, bucket, 0) + first_match(v, found), fingerprint);
}

/* The first vacancy ends a shortest path, which therefore visits no bucket twice. */
BX_INLINE int displace(const view *v, place at) {
    uint64_t nodes[SEARCHED_BUCKETS];
    uint16_t links[SEARCHED_BUCKETS]; /* SLOTS * parent + the slot there that leads here */
    size_t count = 2;
    nodes[0] = at.first, links[0] = SLOTS;
    nodes[1] = at.second, links[1] = 0;
    for (size_t node = 0; node < count; node++) {
        uint64_t targets[SLOTS];
        unsigned roomy = 0;
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            targets[slot] = other_bucket(v, nodes[node], get_slot(v, nodes[node], slot));
            roomy |= (unsigned)(matches(v, targets[slot], 0) != 0) << slot;
        }
        if (roomy) {
            unsigned slot = __builtin_ctz(roomy);
            toggle(v, targets[slot], matches(v, targets[slot], 0), get_slot(v, nodes[node], slot));
            for (; node >= 2; slot = links[node] % SLOTS, node = links[node] / SLOTS)
                set_slot(v, nodes[node], slot,
                         get_slot(v, nodes[links[node] / SLOTS], links[node] % SLOTS));
            set_slot(v, nodes[node], slot, at.fingerprint);
            return 1;
        }
        /* Copies of one key lead to one place. Passing them by lets the search go deep. */
        for (unsigned slot = 0; slot < SLOTS && count < SEARCHED_BUCKETS; slot++) {
            int known = targets[slot] == nodes[links[node] / SLOTS];
            for (unsigned earlier = 0; earlier < slot; earlier++)
                known |= targets[earlier] == targets[slot];
            nodes[count] = targets[slot], links[count] = SLOTS * node + slot;
            count += !known;
        }
    }
    return 0;
}

BX_INLINE int insert(const view *v, place at) {
    bx_u128 first = matches(v, at.first, 0), second = matches(v, at.second, 0);
    if (!(first | second)) return displace(v, at);
    /* The bucket with the earlier vacancy is the emptier one, which puts off displacements. */
    int later = v->wide ? (first & -first) - 1 > (second & -second) - 1
                        : (uint64_t)(first & -first) - 1 > (uint64_t)(second & -second) - 1;
    uint64_t bucket = at.first ^ ((at.first ^ at.second) & -(uint64_t)later);
    toggle(v, bucket, matches(v, bucket, 0), at.fingerprint);
    return 1;
}

BX_INLINE size_t add_all(view v, const uint64_t *hashes, size_t count, uint8_t *fresh) {
    place group[BX_GROUP];
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&v, hashes + done, count - done, group);
        for (size_t i = 0; i < size; i++) {
            fresh[done + i] = !holds(&v, group[i]);
            if (!insert(&v, group[i])) return done + i;
        }
    }
    return count;
}

#ifdef __x86_64__
BX_INLINE size_t table_bytes(const view *v) { return slot_bit(v, v->table.buckets, 0) / 8; }

BX_TARGET_BITS __attribute__((noinline)) static int add_one(const view *given, uint64_t hash,
                                                            uint8_t *fresh) {
    const view v = {given->table, 0, given->starts, given->tops};
    const place at = locate(&v, hash);
    *fresh = !holds(&v, at);
    return insert(&v, at);
}

/* A displacement of one step: the fingerprint in the slot at bit `from` goes to bucket `to`. */
typedef struct {
    uint64_t from, to;
} move;

BX_INLINE int make_move(const view *v, move planned, uint64_t fingerprint) {
    const uint64_t vacancies = (uint64_t)matches(v, planned.to, 0);
    if (!vacancies) return 0;
    const uint64_t moved = bx_field(v->table.slots, planned.from, v->table.width);
    toggle(v, planned.to, vacancies, moved);
    bx_flip(v->table.slots, planned.from, moved ^ fingerprint);
    return 1;
}

#define BX_LANES_KERNEL "_filters/cuckoo/cuckoo_lanes.h"
#include "_engine/src/lanes.h"

static int suits_lanes(const bx_cuckoo *table) {
    return table->tier >= BX_AVX2 && table->buckets <= UINT32_MAX;
}
#endif

size_t bx_cuckoo_add(const bx_cuckoo *table, const uint64_t *hashes, size_t count, uint8_t *fresh) {
    if (is_wide(table)) return add_all(view_of(table, 1), hashes, count, fresh);
    view v = view_of(table, 0);
    size_t done = 0;
#ifdef __x86_64__
    if (suits_lanes(table) && count >= BX_GROUP) {
        const size_t whole = bx_min(count, BX_CHUNK_KEYS) / BX_GROUP * BX_GROUP;
        done = (table->tier == BX_AVX512 ? add_8 : add_4)(v, hashes, whole, fresh);
        if (done < whole) return done;
    }
#endif
    return done + add_all(v, hashes + done, count - done, fresh + done);
}

size_t bx_cuckoo_remove(const bx_cuckoo *table, const uint64_t *hashes, size_t count,
                        uint8_t *removed) {
    view v = view_of(table, is_wide(table));
    place group[BX_GROUP];
    size_t total = 0;
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&v, hashes + done, count - done, group);
        for (size_t i = 0; i < size; i++) {
            place at = group[i];
            uint64_t bucket = matches(&v, at.first, at.fingerprint) ? at.first : at.second;
            bx_u128 found = matches(&v, bucket, at.fingerprint);
            if (found) toggle(&v, bucket, found, at.fingerprint);
            total += removed[done + i] = found != 0;
        }
    }
    return total;
}

BX_INLINE void test_all(view v, const uint64_t *hashes, size_t count, uint8_t *found) {
    place group[BX_GROUP];
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&v, hashes + done, count - done, group);
        for (size_t i = 0; i < size; i++) found[done + i] = holds(&v, group[i]);
    }
}

void bx_cuckoo_test(const bx_cuckoo *table, const uint64_t *hashes, size_t count, uint8_t *found) {
    if (is_wide(table)) {
        test_all(view_of(table, 1), hashes, count, found);
        return;
    }
    view v = view_of(table, 0);
    size_t done = 0;
#ifdef __x86_64__
    if (suits_lanes(table) && count >= 8)
        done = (table->tier == BX_AVX512 ? test_8 : test_4)(v, hashes, count, found);
#endif
    test_all(v, hashes + done, count - done, found + done);
}

BX_INLINE unsigned copies_in(const view *v, uint64_t bucket, uint64_t value) {
    unsigned copies = 0;
    for (unsigned slot = 0; slot < SLOTS; slot++) copies += get_slot(v, bucket, slot) == value;
    return copies;
}

void bx_cuckoo_count(const bx_cuckoo *table, const uint64_t *hashes, size_t count,
                     uint64_t *copies) {
    view v = view_of(table, is_wide(table));
    place group[BX_GROUP];
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&v, hashes + done, count - done, group);
        for (size_t i = 0; i < size; i++) {
            place at = group[i];
            copies[done + i] = copies_in(&v, at.first, at.fingerprint);
            if (at.second != at.first) copies[done + i] += copies_in(&v, at.second, at.fingerprint);
        }
    }
}

int bx_cuckoo_crowded(const bx_cuckoo *table, uint64_t hash) {
    view v = view_of(table, is_wide(table));
    place at = locate(&v, hash);
    return copies_in(&v, at.first, at.fingerprint) + copies_in(&v, at.second, at.fingerprint) ==
           2 * SLOTS;
}

uint64_t bx_cuckoo_used(const bx_cuckoo *table) {
    view v = view_of(table, is_wide(table));
    uint64_t used = 0;
    for (uint64_t bucket = 0; bucket < table->buckets; bucket++)
        used += SLOTS - copies_in(&v, bucket, 0);
    return used;
}
