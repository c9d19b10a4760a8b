/* Work on whole tables: growing, reseeding, merging and checking. */
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "tables.h"

#define MURMUR_INVERSE 0x5F7A0EA7E59B19BDu
_Static_assert(MURMUR_INVERSE * BX_MURMUR_C == 1, "it undoes the product");

enum { WALKED_BUCKETS = (BX_CHUNK_KEYS - 1) / BX_SET_SLOTS };

static uint64_t word_of(uint64_t hash, uint64_t seed) {
    hash = (hash ^ hash >> 47) * MURMUR_INVERSE;
    hash = ((hash ^ hash >> 47) * MURMUR_INVERSE ^ seed ^ bx_padded_start(8)) * MURMUR_INVERSE;
    return (hash ^ hash >> 47) * MURMUR_INVERSE;
}

/* The keys of a word table from bucket *at on. The one whose hash is zero is among the first. */
static bx_keys next_words(const bx_table *table, uint64_t *at, bx_subset *to) {
    const uint64_t seed = table->seed.value;
    size_t count = *at == 0 && table->has_zero;
    to->values[0] = 0;
    count += bx_set_gather(table->set, *at, WALKED_BUCKETS, to->values + count);
    for (size_t i = 0; i < count; i++) to->values[i] = word_of(to->values[i], seed);
    *at += WALKED_BUCKETS;
    return (bx_keys){.count = count, .words = to->values};
}

/* The keys from offset *at on, with their offsets as places. After a record that is damaged, *at
 * lies beyond the end. */
static bx_keys next_records(const bx_table *shared, uint64_t *at, bx_subset *to) {
    const bx_table table = *shared;
    size_t count = 0;
    uint64_t next = *at, size;
    for (; count < BX_CHUNK_KEYS && next < table.records_size; count++) {
        bx_prefetch_stream(table.records + next);
        const uint8_t *data = bx_record_at(&table, next, &size);
        if (!data) {
            next = UINT64_MAX;
            break;
        }
        to->values[count] = (uintptr_t)data, to->sizes[count] = size, to->places[count] = next;
        next = (uint64_t)(data - table.records) + size;
    }
    *at = next;
    return (bx_keys){.count = count, .data = (const uint8_t **)to->values, .sizes = to->sizes};
}

/* Gives the next of a table's keys, from an `at` of 0 on, or returns 0 after the last. */
static int walk(const bx_exact *set, size_t class, uint64_t *at, bx_keys *keys, bx_subset *to) {
    const bx_table *table = set->tables + class;
    if (*at >= (bx_has_records(class) ? table->records_size : table->set.buckets)) return 0;
    *keys = (bx_has_records(class) ? next_records : next_words)(table, at, to);
    return 1;
}

/* Fills the empty buckets and front from the records. Returns the distances. */
static uint64_t index_records(const bx_exact *set, size_t class, bx_scratch *s) {
    const bx_table *table = set->tables + class;
    uint64_t distances = 0, total = 0, at = 0;
    for (bx_keys keys; walk(set, class, &at, &keys, &s->sifted);) {
        if ((total += keys.count) > table->count) break; /* by damage */
        bx_table_hash(set, &table->seed, &keys, s->hashes);
        for (size_t i = 0; i < keys.count; i++)
            s->slots[i] = bx_record_slot(s->sifted.places[i], s->hashes[i]);
        distances |= bx_table_place(set, table, keys.count, s);
        bx_table_front(set, table, BX_BLOCK_SET, &keys, s->hashes, s->slots, s->chosen);
    }
    return distances;
}

/* While words move, the front's memory counts the keys in each bucket. This makes it a front. */
static void renew_front(const bx_exact *set, size_t class, bx_scratch *s) {
    const bx_table *table = set->tables + class;
    uint64_t at = 0;
    if (!set->has_fronts) return;
    memset(bx_front_of(table).start, 0, table->set.buckets);
    for (bx_keys keys; walk(set, class, &at, &keys, &s->sifted);)
        bx_table_front(set, table, BX_BLOCK_SET, &keys, NULL, s->slots, s->chosen);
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

static uint64_t rehash_words(bx_table *table, uint64_t old_seed) {
    const bx_blocks front = bx_front_of(table);
    const uint64_t slots = BX_SET_SLOTS * table->set.buckets, had_zero = table->has_zero;
    uint64_t distances = 0, vacant = 0;
    table->has_zero = 0;
    for (uint64_t i = 0; i < slots; i++) {
        uint64_t hash = bx_load64(table->set.slots + 8 * i);
        if (hash)
            table->has_zero |= !(hash = bx_hash_word(word_of(hash, old_seed), table->seed.value));
        bx_store64(table->set.slots + 8 * i, hash);
        vacant += !hash;
    }
    memset(front.start, 0, front.count * BX_SPLIT_BYTES);
    if (had_zero && vacant) { /* only damage leaves no vacancy */
        const uint64_t hash = bx_hash_word(word_of(0, old_seed), table->seed.value);
        table->has_zero |= !hash;
        settle(table, hash, &distances);
    }
    for (uint64_t i = 0; i < slots; i++) {
        if (i % BX_SET_SLOTS < front.start[i / BX_SET_SLOTS]) continue;
        const uint64_t hash = bx_load64(table->set.slots + 8 * i);
        bx_store64(table->set.slots + 8 * i, 0);
        settle(table, hash, &distances);
    }
    return distances;
}

static uint64_t random_seed(const bx_table *table) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed))
        seed = bx_splitmix((uintptr_t)table ^ table->seed.value, clock());
    return seed;
}

void bx_table_reseed(bx_exact *set, size_t class, bx_scratch *s) {
    bx_table *table = set->tables + class;
    uint64_t distances = UINT64_MAX;
    /* Only a damaged table, which was loaded unchecked, fails under one seed after another. */
    for (int attempt = 0; attempt < 4 && distances > BX_EXACT_REACH; attempt++) {
        const uint64_t old_seed = table->seed.value;
        table->seed = bx_seed_of(random_seed(table));
        if (bx_has_records(class)) {
            memset(table->set.slots, 0, table->set.buckets / BX_EXACT_GROUP * BX_EXACT_GROUP_BYTES);
            distances = index_records(set, class, s);
        } else {
            distances = rehash_words(table, old_seed);
            renew_front(set, class, s);
        }
    }
}

void bx_exact_move_slots(bx_exact *set, size_t class, uint8_t *slots, uint64_t buckets,
                         void *scratch) {
    bx_table *table = set->tables + class;
    const bx_hash_set old = table->set;
    uint64_t distances = 0;
    table->set = (bx_hash_set){slots, buckets, set->kernels->tier, NULL};
    if (!old.buckets) return;
    const uint8_t *old_end = old.slots + old.buckets / BX_EXACT_GROUP * BX_EXACT_GROUP_BYTES;
    if (bx_has_records(class)) {
        bx_set_release((uintptr_t)old.slots, old_end);
        distances = index_records(set, class, scratch);
    } else {
        bx_set_release((uintptr_t)old.slots + 64 * old.buckets, old_end);
        bx_set_move(old, table->set, bx_front_of(table).start, &distances);
        renew_front(set, class, scratch);
    }
    if (distances > BX_EXACT_REACH) bx_table_reseed(set, class, scratch);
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

static void advise_random(const uint8_t *start, uint64_t size) {
    const uintptr_t before = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    if (size) madvise((void *)((uintptr_t)start - before), size + before, MADV_RANDOM);
}

void bx_exact_stop_read_ahead(const bx_exact *set) {
    for (const bx_table *table = set->tables; table < set->tables + BX_CLASSES; table++) {
        advise_random(table->set.slots, 64 * table->set.buckets);
        advise_random(table->records, table->records_size);
    }
}

/* Leaves just the keys that `set` lacks, and adds what they would take to `need`. */
static void keep_absent(bx_exact *set, size_t class, bx_keys *keys, bx_need *need, bx_scratch *s) {
    if (!keys->count) return;
    bx_table_run(set, class, keys, 0, s->own.flags, s);
    for (size_t i = 0; i < keys->count; i++) s->own.flags[i] ^= 1;
    *keys = bx_choose_keys(set, keys, s->own.flags, &s->own);
    need->keys += keys->count;
    for (size_t i = 0; !keys->words && i < keys->count; i++)
        need->bytes += bx_record_bytes(keys->sizes[i]);
}

void bx_exact_measure(bx_exact *set, const bx_exact *other, bx_need *needs, void *scratch) {
    bx_scratch *s = scratch;
    bx_keys keys;
    memset(needs, 0, BX_CLASSES * sizeof *needs);
    for (size_t class = 0; class < BX_CLASSES; class++)
        for (uint64_t at = 0; walk(other, class, &at, &keys, &s->own);)
            keep_absent(set, class, &keys, needs + class, s);
}

void bx_exact_absorb(bx_exact *set, const bx_exact *other, void *scratch) {
    bx_scratch *s = scratch;
    bx_keys keys;
    for (size_t class = 0; class < BX_CLASSES; class++) {
        for (uint64_t at = 0; walk(other, class, &at, &keys, &s->own);) {
            bx_need need = {0, 0};
            keep_absent(set, class, &keys, &need, s);
            /* Only a damaged set can lack the room that was measured. */
            if (keys.count && bx_table_has_room(set->tables + class, need))
                bx_table_run(set, class, &keys, 1, s->own.flags, s);
        }
    }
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

static int are_in_place(const bx_table *table, const bx_keys *keys, const bx_scratch *s) {
    uint64_t distances = 0;
    for (size_t i = 0; i < keys->count; i++) bx_set_fetch(table->set, s->hashes[i], 1);
    for (size_t i = 0; i < keys->count; i++) {
        const uint8_t *slot = bx_table_find(table, 0, s->hashes[i], keys->data[i], keys->sizes[i],
                                            BX_EXACT_REACH, &distances, BX_STEPS_1);
        if (!slot || bx_load64(slot) != bx_record_slot(s->own.places[i], s->hashes[i])) return 0;
    }
    return 1;
}

static int is_sound(const bx_exact *set, size_t class, bx_scratch *s) {
    const bx_table *table = set->tables + class;
    uint64_t at = 0, total = 0, distances = 0;
    if (count_slots(table->set) != table->count - table->has_zero) return 0;
    for (bx_keys keys; walk(set, class, &at, &keys, &s->own); total += keys.count) {
        if (!keys.words) bx_table_hash(set, &table->seed, &keys, s->hashes);
        if (!keys.words && !are_in_place(table, &keys, s)) return 0;
        bx_table_front(set, table, BX_BLOCK_TEST, &keys, s->hashes, s->slots, s->chosen);
        if (memchr(s->chosen, 0, keys.count)) return 0;
    }
    if (bx_has_records(class)) return at == table->records_size && total == table->count;
    for (uint64_t i = 0; i < BX_SET_SLOTS * table->set.buckets; i++) {
        const uint8_t *slot = table->set.slots + 8 * i;
        const uint64_t hash = bx_load64(slot);
        if (hash &&
            bx_table_find(table, 1, hash, NULL, 8, BX_EXACT_REACH, &distances, BX_STEPS_1) != slot)
            return 0;
    }
    return 1;
}

int bx_exact_is_sound(const bx_exact *set, void *scratch) {
    for (size_t class = 0; class < BX_CLASSES; class++)
        if (!is_sound(set, class, scratch)) return 0;
    return 1;
}
