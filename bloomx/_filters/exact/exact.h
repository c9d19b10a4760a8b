/* A set of keys, in one table for each class of _keys/src/identity.h.
 *
 * A table has the buckets of hash_set.h, and after them a split-block filter of its keys, the
 * *front*. The hash of an 8-byte key can be undone, so a *word table* holds just the hashes. The
 * slots of a *record table* point into a list of the keys.
 *
 * No key lies more than BX_EXACT_REACH buckets from its home. By chance none would (the odds are
 * below e^-38 a key), so when one does the keys were crafted, and the table takes a random seed.
 */
#pragma once

#include "_filters/hash_set/hash_set.h"
#include "_keys/src/identity.h"

enum {
    BX_EXACT_REACH = 127, /* one less than a power of two */
    BX_EXACT_GROUP = 4, /* buckets share a block of the front */
    BX_EXACT_GROUP_BYTES = 64 * BX_EXACT_GROUP + BX_SPLIT_BYTES,
    BX_EXACT_GROUP_KEYS = 24, /* at most, in its 32 slots */
    BX_MOST_SIZE_BYTES = 5,   /* before a record's key */
};

typedef struct {
    uint64_t value;
    uint64_t secret[8]; /* follows from the value */
} bx_seed;

static inline bx_seed bx_seed_of(uint64_t value) {
    bx_seed seed = {value, {0}};
    for (size_t i = 0; i < 8; i++) seed.secret[i] = bx_splitmix(value, i);
    return seed;
}

typedef struct {
    bx_hash_set set;
    bx_seed seed;
    uint64_t count;
    uint64_t has_zero; /* the hash that stands for a vacancy, in a word table */
    uint8_t *records;
    uint64_t records_size, records_room;
    int were_present; /* most of the keys that were last looked up */
    int were_repeats; /* all that were last added */
} bx_table;

typedef struct {
    uint64_t keys, bytes;
} bx_need;

/* A bit for each integer of a range, which then needs no table. No file has these. */
typedef struct {
    uint64_t *bits; /* with a spare one at the end */
    uint64_t first, count;
} bx_range;

typedef struct {
    bx_table tables[BX_CLASSES];
    bx_need needs[BX_CLASSES]; /* of the last keys that did not fit */
    bx_range range;
    const bx_kernels *kernels;
    bx_seed seed;   /* that each table starts with */
    int has_fronts; /* a set that is never asked leaves them blank */
    int is_mapped;  /* so a table may be on disk, and its front is never skipped */
    uint32_t shard, shards; /* it passes over the keys of other shards */
} bx_exact;

#define BX_EXACT_SCRATCH_BYTES 96000

BX_INLINE int bx_has_records(size_t class) { return class >= BX_CLASS_STRING; }

BX_INLINE bx_blocks bx_front_of(const bx_table *table) {
    const bx_hash_set set = table->set;
    return (bx_blocks){set.slots + 64 * set.buckets, set.buckets / BX_EXACT_GROUP,
                       table->seed.value};
}

BX_INLINE uint64_t bx_table_limit(const bx_table *table) {
    return table->set.buckets / BX_EXACT_GROUP * BX_EXACT_GROUP_KEYS;
}

BX_INLINE int bx_table_has_room(const bx_table *table, bx_need need) {
    return table->count + need.keys <= bx_table_limit(table) &&
           table->records_size + need.bytes <= table->records_room;
}

/* The flag of one key that is no row, or -1 if it must come in a chunk. */
int bx_exact_run_one(bx_exact *set, const uint8_t *data, size_t size, uint8_t tag, int adds);

/* Has the system read just the pages of keys that are touched, and not those around them. */
void bx_exact_stop_read_ahead(const bx_exact *set);

/* Both give a table other memory, which is larger and all zeros, and use up the old. */
void bx_exact_move_slots(bx_exact *set, size_t class, uint8_t *slots, uint64_t buckets,
                         void *scratch);
void bx_exact_move_records(bx_table *table, uint8_t *records, uint64_t room);

/* Sets `needs` to what the keys of `other` that `set` lacks would take. It changes neither. */
void bx_exact_measure(bx_exact *set, const bx_exact *other, bx_need *needs, void *scratch);
/* Adds those keys, for which there must be room. */
void bx_exact_absorb(bx_exact *set, const bx_exact *other, void *scratch);
/* Whether each table has as many keys as it says, each once and where a lookup finds it. */
int bx_exact_is_sound(const bx_exact *set, void *scratch);
