/* Work on whole tables: growing, reseeding, merging and checking. */
#include <sys/random.h>
#include <time.h>

#include "tables.h"

#define MURMUR_INVERSE 0x5F7A0EA7E59B19BDu
_Static_assert(MURMUR_INVERSE * BX_MURMUR_C == 1, "it undoes the product");

enum { WALKED_BUCKETS = 124, WALKED_RECORDS = 250 }; /* within a chunk, and a small stack */

static uint64_t word_of(uint64_t hash, uint64_t seed) {
    hash = (hash ^ hash >> 47) * MURMUR_INVERSE;
    hash = ((hash ^ hash >> 47) * MURMUR_INVERSE ^ seed ^ bx_padded_start(8)) * MURMUR_INVERSE;
    return (hash ^ hash >> 47) * MURMUR_INVERSE;
}

/* The hashes of a word table from bucket *at on, with the zero among the first. */
static size_t next_hashes(const bx_table *table, uint64_t *at, uint64_t *hashes) {
    size_t count = *at == 0 && table->has_zero;
    hashes[0] = 0;
    count += bx_set_gather(table->set, *at, WALKED_BUCKETS, hashes + count);
    *at += WALKED_BUCKETS;
    return count;
}

/* The keys from offset *at on. After a record that is damaged, *at lies beyond the end. */
static bx_keys next_records(const bx_table *table, uint64_t *at, const uint8_t **data,
                            uint64_t *sizes, uint64_t *offsets) {
    size_t count = 0;
    uint64_t next = *at;
    while (count < WALKED_RECORDS && next < table->records_size) {
        if (!(data[count] = bx_record_at(table, offsets[count] = next, sizes + count))) {
            next = UINT64_MAX;
            break;
        }
        next = (uint64_t)(data[count] - table->records) + sizes[count];
        count++;
    }
    *at = next;
    return (bx_keys){.count = count, .data = data, .sizes = sizes};
}

static int has_more(const bx_table *table, size_t class, uint64_t at) {
    return at < (bx_has_records(class) ? table->records_size : table->set.buckets);
}

static bx_keys next_keys(const bx_table *table, size_t class, uint64_t *at, bx_scratch *s) {
    if (bx_has_records(class))
        return next_records(table, at, (const uint8_t **)s->values, s->sizes, s->rows);
    const size_t count = next_hashes(table, at, s->values);
    for (size_t i = 0; i < count; i++) s->values[i] = word_of(s->values[i], table->seed);
    return (bx_keys){.count = count, .words = s->values};
}

/* Fills the empty buckets and front from the records. Returns the distances. */
static uint64_t index_records(const bx_exact *set, const bx_table *table) {
    const uint8_t *data[WALKED_RECORDS];
    uint64_t sizes[WALKED_RECORDS], slots[WALKED_RECORDS], hashes[WALKED_RECORDS];
    uint64_t distances = 0, total = 0;
    for (uint64_t at = 0; at < table->records_size && total < table->count;) {
        const bx_keys keys = next_records(table, &at, data, sizes, slots);
        bx_table_hash(set, table->seed, &keys, hashes);
        for (size_t i = 0; i < keys.count; i++) slots[i] = bx_record_slot(slots[i], hashes[i]);
        distances |= bx_table_place(table, hashes, keys.count, slots);
        bx_table_front(set, table, hashes, keys.count, slots);
        total += keys.count;
    }
    return distances;
}

/* While words move, the front's memory counts the keys in each bucket. This makes it a front. */
static void renew_front(const bx_exact *set, const bx_table *table) {
    uint64_t hashes[BX_SET_SLOTS * WALKED_BUCKETS + 1];
    if (!set->has_fronts) return;
    memset(bx_front_of(table).start, 0, table->set.buckets);
    for (uint64_t at = 0; at < table->set.buckets;) {
        const size_t count = next_hashes(table, &at, hashes);
        bx_table_front(set, table, hashes, count, hashes);
    }
}

/* Puts a hash in its place, and so each one that it finds there which has yet to move. */
static void settle(bx_table *table, uint64_t hash, uint64_t *distances) {
    while (hash) {
        uint8_t *slot = bx_set_claim(table->set, hash, bx_front_of(table).start, distances);
        const uint64_t next = bx_load64(slot);
        bx_store64(slot, hash);
        hash = next;
    }
}

static uint64_t rehash_words(const bx_exact *set, bx_table *table, uint64_t old_seed) {
    const bx_blocks front = bx_front_of(table);
    const uint64_t slots = BX_SET_SLOTS * table->set.buckets, had_zero = table->has_zero;
    uint64_t distances = 0, vacant = 0;
    table->has_zero = 0;
    for (uint64_t i = 0; i < slots; i++) {
        uint64_t hash = bx_load64(table->set.slots + 8 * i);
        if (hash) table->has_zero |= !(hash = bx_hash_word(word_of(hash, old_seed), table->seed));
        bx_store64(table->set.slots + 8 * i, hash);
        vacant += !hash;
    }
    memset(front.start, 0, front.count * BX_SPLIT_BYTES);
    if (had_zero && vacant) { /* only damage leaves no vacancy */
        const uint64_t hash = bx_hash_word(word_of(0, old_seed), table->seed);
        table->has_zero |= !hash;
        settle(table, hash, &distances);
    }
    for (uint64_t i = 0; i < slots; i++) {
        if (i % BX_SET_SLOTS < front.start[i / BX_SET_SLOTS]) continue;
        const uint64_t hash = bx_load64(table->set.slots + 8 * i);
        bx_store64(table->set.slots + 8 * i, 0);
        settle(table, hash, &distances);
    }
    renew_front(set, table);
    return distances;
}

static uint64_t random_seed(const bx_table *table) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed)) seed = bx_splitmix((uintptr_t)table ^ table->seed, clock());
    return seed;
}

void bx_table_reseed(bx_exact *set, size_t class) {
    bx_table *table = set->tables + class;
    uint64_t distances = UINT64_MAX;
    /* Only a damaged table, which was loaded unchecked, fails under one seed after another. */
    for (int attempt = 0; attempt < 4 && distances > BX_EXACT_REACH; attempt++) {
        const uint64_t old_seed = table->seed;
        table->seed = random_seed(table);
        if (bx_has_records(class)) {
            memset(table->set.slots, 0, table->set.buckets / BX_EXACT_GROUP * BX_EXACT_GROUP_BYTES);
            distances = index_records(set, table);
        } else {
            distances = rehash_words(set, table, old_seed);
        }
    }
}

void bx_exact_move_slots(bx_exact *set, size_t class, uint8_t *slots, uint64_t buckets) {
    bx_table *table = set->tables + class;
    const bx_hash_set old = table->set;
    uint64_t distances = 0;
    table->set = (bx_hash_set){slots, buckets, set->kernels->tier, NULL};
    if (!old.buckets) return;
    const uint8_t *old_end = old.slots + old.buckets / BX_EXACT_GROUP * BX_EXACT_GROUP_BYTES;
    if (bx_has_records(class)) {
        bx_set_release((uintptr_t)old.slots, old_end);
        distances = index_records(set, table);
    } else {
        bx_set_release((uintptr_t)old.slots + 64 * old.buckets, old_end);
        bx_set_move(old, table->set, bx_front_of(table).start, &distances);
        renew_front(set, table);
    }
    if (distances > BX_EXACT_REACH) bx_table_reseed(set, class);
}

void bx_exact_move_records(bx_table *table, uint8_t *records, uint64_t room) {
    const uint64_t piece = 2 << 20, size = table->records_size;
    uintptr_t kept = (uintptr_t)table->records;
    for (uint64_t at = 0; at < size; at += piece) {
        const uint64_t length = size - at < piece ? size - at : piece;
        memcpy(records + at, table->records + at, length);
        kept = bx_set_release(kept, table->records + at + length);
    }
    table->records = records, table->records_room = room;
}

/* The next keys of `other` that `set` lacks, and what they would take. */
static bx_keys next_absent(bx_exact *set, const bx_exact *other, size_t class, uint64_t *at,
                           bx_need *need, bx_scratch *s) {
    bx_keys keys = next_keys(other->tables + class, class, at, s);
    const size_t total = keys.count;
    if (total) bx_table_run(set, class, &keys, 0, s->flags, s);
    for (size_t i = 0; i < total; i++) s->flags[i] ^= 1;
    need->keys += keys.count = set->kernels->keep(s->values, s->flags, total, s->values);
    if (keys.words) return keys;
    set->kernels->keep(s->sizes, s->flags, total, s->sizes);
    for (size_t i = 0; i < keys.count; i++) need->bytes += bx_record_bytes(keys.sizes[i]);
    return keys;
}

void bx_exact_measure(bx_exact *set, const bx_exact *other, bx_need *needs, void *scratch) {
    memset(needs, 0, BX_CLASSES * sizeof *needs);
    for (size_t class = 0; class < BX_CLASSES; class++)
        for (uint64_t at = 0; has_more(other->tables + class, class, at);)
            next_absent(set, other, class, &at, needs + class, scratch);
}

void bx_exact_absorb(bx_exact *set, const bx_exact *other, void *scratch) {
    bx_scratch *s = scratch;
    for (size_t class = 0; class < BX_CLASSES; class++) {
        for (uint64_t at = 0; has_more(other->tables + class, class, at);) {
            bx_need need = {0, 0};
            const bx_keys keys = next_absent(set, other, class, &at, &need, s);
            /* Only a damaged set can lack the room that was measured. */
            if (keys.count && bx_table_has_room(set->tables + class, need))
                bx_table_run(set, class, &keys, 1, s->flags, s);
        }
    }
}

static int passes_front(const bx_exact *set, const bx_table *table, const uint64_t *hashes,
                        size_t count, bx_scratch *s) {
    const bx_blocks front = bx_front_of(table);
    for (size_t i = 0; i < count; i++) s->slots[i] = bx_front_slot(hashes[i], front.count);
    set->kernels->split.apply(&front, BX_BLOCK_TEST, s->slots, count, s->flags);
    return !memchr(s->flags, 0, count);
}

/* The number of taken slots, or BX_SET_DAMAGED if one follows a vacancy in its bucket. */
static uint64_t count_slots(bx_hash_set set) {
    uint64_t count = 0, is_damaged = 0;
    for (uint64_t bucket = 0; bucket < set.buckets; bucket++) {
        const unsigned taken = 0xFF ^ bx_set_match_1(set.slots + 64 * bucket, 0, UINT64_MAX);
        is_damaged |= taken & (taken + 1);
        count += (uint64_t)__builtin_ctz(taken + 1);
    }
    return is_damaged ? BX_SET_DAMAGED : count;
}

static int are_words_sound(const bx_exact *set, const bx_table *table, bx_scratch *s) {
    uint64_t distances = 0;
    for (uint64_t i = 0; i < BX_SET_SLOTS * table->set.buckets; i++) {
        const uint8_t *slot = table->set.slots + 8 * i;
        const uint64_t hash = bx_load64(slot);
        if (hash && bx_table_find(table, 1, hash, NULL, 8, BX_EXACT_REACH, &distances, bx_set_match_1) != slot)
            return 0;
    }
    for (uint64_t at = 0; at < table->set.buckets;) {
        const size_t count = next_hashes(table, &at, s->hashes);
        if (!passes_front(set, table, s->hashes, count, s)) return 0;
    }
    return 1;
}

static int are_records_sound(const bx_exact *set, const bx_table *table, bx_scratch *s) {
    uint64_t at = 0, total = 0, distances = 0;
    while (at < table->records_size) {
        const bx_keys keys = next_records(table, &at, (const uint8_t **)s->values, s->sizes, s->rows);
        bx_table_hash(set, table->seed, &keys, s->hashes);
        for (size_t i = 0; i < keys.count; i++) bx_set_fetch(table->set, s->hashes[i], 1);
        if (!passes_front(set, table, s->hashes, keys.count, s)) return 0;
        for (size_t i = 0; i < keys.count; i++) {
            const uint8_t *slot = bx_table_find(table, 0, s->hashes[i], keys.data[i], keys.sizes[i],
                                                BX_EXACT_REACH, &distances, bx_set_match_1);
            if (!slot || bx_load64(slot) != bx_record_slot(s->rows[i], s->hashes[i])) return 0;
        }
        total += keys.count;
    }
    return at == table->records_size && total == table->count;
}

int bx_exact_is_sound(const bx_exact *set, void *scratch) {
    for (size_t class = 0; class < BX_CLASSES; class++) {
        const bx_table *table = set->tables + class;
        if (!table->set.buckets) continue;
        if (count_slots(table->set) != table->count - table->has_zero ||
            !(bx_has_records(class) ? are_records_sound : are_words_sound)(set, table, scratch))
            return 0;
    }
    return 1;
}
