/* From keys of one class to the loops of probing.h. */
#include "tables.h"

enum { FEWEST_FRONTED = 16 };
enum { SPARSE = 16 }; /* flags are so if fewer than one in so many is set */

#define FIVE(n) n, n + 1, n + 2, n + 3, n + 4,
#define FIVE_TIMES(list, step, n) \
    list(n) list(n + step) list(n + 2 * step) list(n + 3 * step) list(n + 4 * step)
#define TWENTY_FIVE(n) FIVE(n) FIVE(n + 5) FIVE(n + 10) FIVE(n + 15) FIVE(n + 20)
#define HUNDRED(n) TWENTY_FIVE(n) TWENTY_FIVE(n + 25) TWENTY_FIVE(n + 50) TWENTY_FIVE(n + 75)
const uint64_t bx_counting[] = {FIVE_TIMES(HUNDRED, 100, 0) FIVE_TIMES(HUNDRED, 100, 500)};
_Static_assert(BX_CHUNK_KEYS == 1000, "it counts the keys of a chunk");

bx_keys bx_choose_keys(const bx_exact *set, const bx_keys *keys, const uint8_t *chosen,
                       bx_subset *to) {
    const size_t count = set->kernels->keep(bx_counting, chosen, keys->count, to->places);
    const uint64_t *values = keys->words ? keys->words : (const uint64_t *)keys->data;
    if (8 * count < keys->count) {
        for (size_t i = 0; i < count; i++) to->values[i] = values[to->places[i]];
        for (size_t i = 0; !keys->words && i < count; i++)
            to->sizes[i] = keys->sizes[to->places[i]];
    } else {
        set->kernels->keep(values, chosen, keys->count, to->values);
        if (!keys->words) set->kernels->keep(keys->sizes, chosen, keys->count, to->sizes);
    }
    if (keys->words) return (bx_keys){.count = count, .words = to->values};
    return (bx_keys){.count = count, .data = (const uint8_t **)to->values, .sizes = to->sizes};
}

BX_INLINE void digest_with(int tier, const bx_seed *shared, const bx_keys *keys,
                           uint64_t *restrict digests, bx_steps steps) {
    (void)tier;
    const bx_seed seed = *shared;
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes;
    for (size_t i = 0, count = keys->count; i < count; i++) {
        bx_prefetch_stream(data[i]);
        digests[i] = bx_digest(seed.secret, data[i], sizes[i], steps);
    }
}

BX_WITH_STEPS(digest, tier, (int tier, const bx_seed *seed, const bx_keys *keys, uint64_t *digests),
              (tier, seed, keys, digests))

void bx_table_hash(const bx_exact *set, const bx_seed *seed, const bx_keys *keys,
                   uint64_t *hashes) {
    const bx_probes probes = {.count = 1, .seeds = &seed->value};
    const bx_keys words = {.count = keys->count, .words = keys->words ? keys->words : hashes};
    if (!keys->words) digest(set->kernels->tier, seed, keys, hashes);
    set->kernels->hash(&words, &probes, 0, 1, hashes);
}

BX_INLINE void front_with(const bx_exact *set, const bx_table *table, int action,
                          const bx_keys *keys, const uint64_t *hashes, uint64_t *slots,
                          uint8_t *flags, bx_steps steps) {
    (void)steps; /* the tier's vectors serve the loop below */
    const bx_blocks blocks = bx_front_of(table);
    const size_t count = keys->count;
    if (keys->words) {
        set->kernels->split.run(&blocks, action, keys, slots, flags);
        return;
    }
    for (size_t i = 0; i < count; i++)
        slots[i] = bx_split_slot(hashes[i] >> 32, (uint32_t)hashes[i], (uint32_t)blocks.count);
    set->kernels->split.apply(&blocks, action, slots, count, flags);
}

BX_WITH_STEPS(front, set->kernels->tier,
              (const bx_exact *set, const bx_table *table, int action, const bx_keys *keys,
               const uint64_t *hashes, uint64_t *slots, uint8_t *flags),
              (set, table, action, keys, hashes, slots, flags))

void bx_table_front(const bx_exact *set, const bx_table *table, int action, const bx_keys *keys,
                    const uint64_t *hashes, uint64_t *slots, uint8_t *flags) {
    if (set->has_fronts) front(set, table, action, keys, hashes, slots, flags);
}

BX_INLINE void place_with(const bx_table *table, size_t count, uint64_t *distances, bx_scratch *s,
                          bx_steps steps) {
    bx_probe_all(table->set, BX_PLACE_SLOTS, s->hashes, count, s->chosen, s->slots, distances,
                 &s->rounds, steps);
}

BX_WITH_STEPS(place, table->set.tier,
              (const bx_table *table, size_t count, uint64_t *distances, bx_scratch *s),
              (table, count, distances, s))

uint64_t bx_table_place(const bx_exact *set, const bx_table *table, size_t count, bx_scratch *s) {
    uint64_t distances = 0;
    s->rounds.kernels = set->kernels;
    place(table, count, &distances, s);
    return distances;
}

BX_INLINE size_t count_flags(const uint8_t *flags, size_t count) {
    uint16_t total = 0;
    for (size_t i = 0; i < count; i++) total += flags[i];
    return total;
}

BX_INLINE void run_words(bx_table *table, size_t count, int adds, uint8_t *flags,
                         uint64_t *distances, bx_scratch *s, bx_steps steps) {
    const uint64_t *hashes = s->hashes;
    uint64_t has_zero = 0;
    for (size_t i = 0; i < count; i++) has_zero |= !hashes[i];
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = has_zero ? start : count; end < count && hashes[end];) end++;
        bx_probe_all(table->set, adds ? BX_ADD_WORDS : BX_FIND_WORDS, hashes + start, end - start,
                     flags + start, s->slots, distances, &s->rounds, steps);
        if (end == count) return;
        flags[end] = adds ? !table->has_zero : table->has_zero;
        if (adds) table->has_zero = 1;
    }
}

BX_INLINE void add_words(bx_table *table, size_t count, uint8_t *flags, uint64_t *distances,
                         bx_scratch *s, bx_steps steps) {
    /* Stores to a few buckets would wait for one another. */
    if (table->were_repeats) run_words(table, count, 0, flags, distances, s, steps);
    if (table->were_repeats && !memchr(flags, 0, count)) memset(flags, 0, count);
    else run_words(table, count, 1, flags, distances, s, steps);
}

/* The places of sparse flags. It writes up to four too many, to spare most words a branch. */
BX_INLINE size_t sparse_places(const uint8_t *flags, size_t count, uint64_t *places,
                               bx_steps steps) {
    size_t total = 0, i = 0;
    for (; i + 64 <= count; i += 64) {
        uint64_t bits = steps.bits(flags + i), *out = places + total;
        total += (size_t)__builtin_popcountll(bits);
        do {
            _Pragma("GCC unroll 4") for (size_t n = 0; n < 4; n++, bits &= bits - 1)
                *out++ = i + (size_t)__builtin_ctzll(bits | (uint64_t)1 << 63);
        } while (bits);
    }
    for (; i < count; i++) places[total] = i, total += flags[i];
    return total;
}

/* Looks up the few words that passed the front, for which rounds would cost more than they save. */
BX_INLINE void find_sparse_words(const bx_table *shared, const bx_keys *keys, uint8_t *flags,
                                 bx_scratch *s, bx_steps steps) {
    const bx_table table = *shared;
    uint64_t *places = s->sifted.places, *hashes = s->hashes, distances = 0;
    const size_t total = sparse_places(flags, keys->count, places, steps);
    for (size_t i = 0; i < total; i++) {
        hashes[i] = bx_hash_word(keys->words[places[i]], table.seed.value);
        bx_set_fetch(table.set, hashes[i], 1);
    }
    for (size_t i = 0; i < total; i++) {
        const uint8_t *slot =
            bx_table_find(&table, 1, hashes[i], NULL, 8, BX_EXACT_REACH, &distances, steps);
        flags[places[i]] = hashes[i] ? slot && bx_load64(slot) : table.has_zero;
    }
}

BX_INLINE void find_with(bx_exact *set, bx_table *table, const bx_keys *all, uint8_t *flags,
                         bx_scratch *s, bx_steps steps) {
    /* The front is skipped while most keys are present. Threads may race to say so. */
    const int were_present = __atomic_load_n(&table->were_present, __ATOMIC_RELAXED);
    const int sifts = set->is_mapped || (!were_present && all->count >= FEWEST_FRONTED);
    bx_keys keys = *all;
    uint64_t distances = 0;
    if (!all->words) bx_table_hash(set, &table->seed, all, s->hashes);
    if (sifts) {
        front(set, table, BX_BLOCK_TEST, all, s->hashes, s->slots, flags);
        if (all->words && SPARSE * count_flags(flags, all->count) < all->count) {
            find_sparse_words(table, all, flags, s, steps);
            return;
        }
        keys = bx_choose_keys(set, all, flags, &s->sifted);
        for (size_t i = 0; !all->words && i < keys.count; i++)
            s->hashes[i] = s->hashes[s->sifted.places[i]];
    }
    uint8_t *found = sifts ? s->sifted.flags : flags;
    if (all->words && keys.count) {
        bx_table_hash(set, &table->seed, &keys, s->hashes);
        run_words(table, keys.count, 0, found, &distances, s, steps);
    } else if (keys.count) {
        bx_find_records(table, s->hashes, &keys, found, s->slots, &s->rounds, steps);
    }
    if (sifts) bx_scatter_flags(&s->sifted, keys.count, flags);
    const int are_present = 8 * count_flags(found, keys.count) > 5 * all->count;
    if (are_present != were_present)
        __atomic_store_n(&table->were_present, are_present, __ATOMIC_RELAXED);
}

BX_WITH_STEPS(find, set->kernels->tier,
              (bx_exact *set, bx_table *table, const bx_keys *keys, uint8_t *flags, bx_scratch *s),
              (set, table, keys, flags, s))

/* The keys of this shard, and their hashes. It goes by a seed that never changes. */
BX_INLINE bx_keys choose_shard(const bx_exact *set, const bx_table *table, const bx_keys *all,
                               bx_scratch *s) {
    const uint32_t shard = set->shard, shards = set->shards;
    bx_table_hash(set, &set->seed, all, s->hashes);
    for (size_t i = 0, count = all->count; i < count; i++)
        s->chosen[i] = (uint16_t)s->hashes[i] * shards >> 16 == shard;
    const bx_keys keys = bx_choose_keys(set, all, s->chosen, &s->sifted);
    if (table->seed.value == set->seed.value)
        set->kernels->keep(s->hashes, s->chosen, all->count, s->hashes);
    else bx_table_hash(set, &table->seed, &keys, s->hashes);
    return keys;
}

BX_INLINE void add_with(bx_exact *set, size_t class, const bx_keys *all, uint8_t *flags,
                        bx_scratch *s, bx_steps steps) {
    bx_table *table = set->tables + class;
    const int is_shard = set->shards > 1;
    const bx_keys keys = is_shard ? choose_shard(set, table, all, s) : *all;
    uint8_t *is_new = is_shard ? s->sifted.flags : flags;
    uint64_t distances = 0;
    if (!is_shard) bx_table_hash(set, &table->seed, all, s->hashes);
    if (keys.words) add_words(table, keys.count, is_new, &distances, s, steps);
    else bx_add_records(table, s->hashes, &keys, is_new, s->slots, &distances, &s->rounds, steps);
    if (is_shard) {
        memset(flags, 0, all->count);
        bx_scatter_flags(&s->sifted, keys.count, flags);
    }
    const size_t added = count_flags(is_new, keys.count);
    table->count += added, table->were_repeats = !added;
    if (added) bx_table_front(set, table, BX_BLOCK_SET, &keys, s->hashes, s->slots, s->chosen);
    if (distances > BX_EXACT_REACH) bx_table_reseed(set, class, s);
}

BX_WITH_STEPS(add, set->kernels->tier,
              (bx_exact *set, size_t class, const bx_keys *keys, uint8_t *flags, bx_scratch *s),
              (set, class, keys, flags, s))

void bx_table_run(bx_exact *set, size_t class, const bx_keys *keys, int adds, uint8_t *flags,
                  bx_scratch *scratch) {
    scratch->rounds.kernels = set->kernels;
    if (!set->tables[class].set.buckets) memset(flags, 0, keys->count);
    else if (adds) add(set, class, keys, flags, scratch);
    else find(set, set->tables + class, keys, flags, scratch);
}

BX_INLINE void run_key_with(bx_exact *set, size_t class, const uint8_t *data, size_t size, int adds,
                            int *flag, bx_steps steps) {
    bx_table *table = set->tables + class;
    const int is_word = !bx_has_records(class);
    const uint64_t word =
        is_word ? bx_load64(data) : bx_digest(table->seed.secret, data, size, steps);
    const uint64_t hash = bx_hash_word(word, table->seed.value);
    const bx_keys key = {.count = 1, .words = is_word ? &word : NULL};
    uint64_t distances = 0, front_slot;
    uint8_t passes;
    if (is_word && !hash) return;
    if (set->is_mapped) {
        front(set, table, BX_BLOCK_TEST, &key, &hash, &front_slot, &passes);
        if (!(*flag = passes)) return;
    }
    uint8_t *slot =
        bx_table_find(table, is_word, hash, data, size, BX_EXACT_REACH, &distances, steps);
    *flag = slot && bx_load64(slot);
    if (!adds) return;
    *flag = slot ? !*flag : -1;
    if (*flag != 1) return;
    bx_store64(slot,
               is_word ? hash : bx_record_slot(bx_append_record(table, data, size, steps), hash));
    table->count++;
    front(set, table, BX_BLOCK_SET, &key, &hash, &front_slot, &passes);
}

BX_WITH_STEPS(run_key, set->kernels->tier,
              (bx_exact *set, size_t class, const uint8_t *data, size_t size, int adds, int *flag),
              (set, class, data, size, adds, flag))

int bx_exact_run_one(bx_exact *set, const uint8_t *data, size_t size, uint8_t tag, int adds) {
    const size_t class = bx_class_of(tag, size);
    const bx_table *table = set->tables + class;
    const bx_need need = {1, bx_has_records(class) ? size + BX_MOST_SIZE_BYTES : 0};
    int flag = -1;
    if (set->range.count) return flag;
    if (class != BX_CLASS_ROW && table->set.buckets && (!adds || bx_table_has_room(table, need)))
        run_key(set, class, data, size, adds, &flag);
    return flag;
}
