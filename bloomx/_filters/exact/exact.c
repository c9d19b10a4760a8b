/* From a chunk of keys to the loops of probing.h. */
#include "_engine/src/per_tier.h"
#include "tables.h"

enum { SAMPLE = 64, FEWEST_FRONTED = 16 };

#define ROW_1(n) n,
#define ROW_10(n) ROW_1(n) ROW_1(n + 1) ROW_1(n + 2) ROW_1(n + 3) ROW_1(n + 4) \
    ROW_1(n + 5) ROW_1(n + 6) ROW_1(n + 7) ROW_1(n + 8) ROW_1(n + 9)
#define ROW_50(n) ROW_10(n) ROW_10(n + 10) ROW_10(n + 20) ROW_10(n + 30) ROW_10(n + 40)
#define ROW_250(n) ROW_50(n) ROW_50(n + 50) ROW_50(n + 100) ROW_50(n + 150) ROW_50(n + 200)
static const uint64_t COUNTING[] = {ROW_250(0) ROW_250(250) ROW_250(500) ROW_250(750)};
_Static_assert(sizeof COUNTING == 8 * BX_CHUNK_KEYS, "one for each key of a chunk");

/* Defines `name`, which calls `name_with` and gives it the match of a tier. */
#define UNPACK(...) __VA_ARGS__
#ifdef __x86_64__
#define ON_TIER(name, tier, parameters, arguments)                                               \
    static void name##_1 parameters { name##_with(UNPACK arguments, bx_set_match_1); }           \
    BX_TARGET_AVX2 static void name##_4 parameters { name##_with(UNPACK arguments, bx_set_match_4); } \
    BX_TARGET_AVX512 static void name##_8 parameters { name##_with(UNPACK arguments, bx_set_match_8); } \
    static inline void name parameters {                                                         \
        (tier == BX_AVX512 ? name##_8 : tier == BX_AVX2 ? name##_4 : name##_1) arguments;        \
    }
#else
#define ON_TIER(name, tier, parameters, arguments) \
    static void name parameters { name##_with(UNPACK arguments, bx_set_match_1); }
#endif

BX_INLINE void hash_records(uint64_t seed, const bx_keys *keys, uint64_t *restrict hashes) {
    const bx_secret secret = bx_secret_of(seed);
    const uint8_t *const *data = keys->data;
    const uint64_t *sizes = keys->sizes;
    for (size_t i = 0, count = keys->count; i < count; i++) {
        bx_prefetch_stream(data[i]);
        hashes[i] = bx_hash_record(data[i], sizes[i], &secret);
    }
}

BX_PER_TIER(hash_records, (uint64_t seed, const bx_keys *keys, uint64_t *hashes),
            (seed, keys, hashes))

void bx_table_hash(const bx_exact *set, uint64_t seed, const bx_keys *keys, uint64_t *hashes) {
    const bx_probes probes = {.count = 1, .seeds = &seed};
    if (keys->words) set->kernels->hash(keys, &probes, 0, 1, hashes);
    else BX_ON_TIER(hash_records, set->kernels->tier)(seed, keys, hashes);
}

BX_INLINE void front_slots(const uint64_t *hashes, size_t count, uint64_t blocks, uint64_t *slots) {
    for (size_t i = 0; i < count; i++) slots[i] = bx_front_slot(hashes[i], blocks);
}

BX_PER_TIER(front_slots, (const uint64_t *hashes, size_t count, uint64_t blocks, uint64_t *slots),
            (hashes, count, blocks, slots))

static void run_front(const bx_exact *set, const bx_table *table, int action,
                      const uint64_t *hashes, size_t count, uint64_t *slots, uint8_t *flags) {
    const bx_blocks front = bx_front_of(table);
    BX_ON_TIER(front_slots, set->kernels->tier)(hashes, count, front.count, slots);
    set->kernels->split.apply(&front, action, slots, count, flags);
}

void bx_table_front(const bx_exact *set, const bx_table *table, const uint64_t *hashes,
                    size_t count, uint64_t *slots) {
    if (set->has_fronts) run_front(set, table, BX_BLOCK_SET, hashes, count, slots, NULL);
}

BX_INLINE void place_with(const bx_table *table, const uint64_t *hashes, size_t count,
                          uint64_t *slots, uint64_t *distances, bx_set_match *match) {
    uint8_t unused[BX_CHUNK_KEYS];
    bx_probe_all(table->set, BX_PLACE_SLOTS, hashes, count, unused, slots, distances, match);
}

ON_TIER(place, table->set.tier,
        (const bx_table *table, const uint64_t *hashes, size_t count, uint64_t *slots,
         uint64_t *distances),
        (table, hashes, count, slots, distances))

uint64_t bx_table_place(const bx_table *table, const uint64_t *hashes, size_t count,
                        uint64_t *slots) {
    uint64_t distances = 0;
    place(table, hashes, count, slots, &distances);
    return distances;
}

BX_INLINE size_t count_flags(const uint8_t *flags, size_t count) {
    uint16_t total = 0;
    for (size_t i = 0; i < count; i++) total += flags[i];
    return total;
}

/* Chooses the keys that pass the front, unless a sample shows that most would. */
static int sift(const bx_exact *set, const bx_table *table, size_t count, bx_scratch *s) {
    if (!set->is_mapped) {
        const size_t sample = count < SAMPLE ? count : SAMPLE;
        if (count < FEWEST_FRONTED) return 0;
        run_front(set, table, BX_BLOCK_TEST, s->hashes, sample, s->slots, s->chosen);
        if (8 * count_flags(s->chosen, sample) > 5 * sample) return 0;
    }
    run_front(set, table, BX_BLOCK_TEST, s->hashes, count, s->slots, s->chosen);
    return 1;
}

/* Hashes the keys, and chooses those of this shard by a seed that never changes. */
BX_INLINE void choose_shard(const bx_exact *set, const bx_table *table, const bx_keys *keys,
                            bx_scratch *s) {
    const uint32_t shard = set->shard, shards = set->shards;
    const uint64_t *restrict hashes = s->hashes;
    uint8_t *restrict chosen = s->chosen;
    bx_table_hash(set, set->seed, keys, s->hashes);
    for (size_t i = 0, count = keys->count; i < count; i++)
        chosen[i] = (uint16_t)hashes[i] * shards >> 16 == shard;
    if (table->seed != set->seed) bx_table_hash(set, table->seed, keys, s->hashes);
}

BX_INLINE int run_zero(bx_table *table, int adds) {
    const int was_held = (int)table->has_zero;
    if (adds) table->has_zero = 1;
    return adds ? !was_held : was_held;
}

BX_INLINE void run_words(bx_table *table, const uint64_t *hashes, size_t count, int adds,
                         uint8_t *flags, uint64_t *slots, uint64_t *distances, bx_set_match *match) {
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) least = hashes[i] < least ? hashes[i] : least;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = least ? count : start; end < count && hashes[end];) end++;
        if (adds)
            bx_probe_all(table->set, BX_ADD_WORDS, hashes + start, end - start, flags + start,
                         slots, distances, match);
        else
            bx_probe_all(table->set, BX_FIND_WORDS, hashes + start, end - start, flags + start,
                         slots, distances, match);
        if (end < count) flags[end] = (uint8_t)run_zero(table, adds);
    }
}

BX_INLINE void run_table_with(bx_exact *set, size_t class, const bx_keys *keys, int adds,
                              uint8_t *flags, bx_scratch *s, bx_set_match *match) {
    bx_table *table = set->tables + class;
    size_t count = keys->count;
    if (set->shards > 1) choose_shard(set, table, keys, s);
    else bx_table_hash(set, table->seed, keys, s->hashes);
    const int is_some = set->shards > 1 || (!adds && sift(set, table, count, s));
    const uint64_t *places = is_some ? s->places : NULL;
    uint8_t *answers = is_some ? s->answers : flags;
    if (is_some) {
        set->kernels->keep(COUNTING, s->chosen, count, s->places);
        count = set->kernels->keep(s->hashes, s->chosen, count, s->hashes);
    }
    uint64_t distances = 0;
    if (!bx_has_records(class))
        run_words(table, s->hashes, count, adds, answers, s->slots, &distances, match);
    else if (adds)
        bx_add_records(table, s->hashes, keys, places, count, answers, s->slots, &distances, match);
    else bx_find_records(table, s->hashes, keys, places, count, answers, s->slots, match);
    if (is_some) {
        memset(flags, 0, keys->count);
        for (size_t i = 0; i < count; i++) flags[places[i]] = answers[i];
    }
    const size_t added = adds ? count_flags(answers, count) : 0;
    if (!added) return;
    table->count += added;
    if (set->has_fronts && added < count) set->kernels->keep(s->hashes, answers, count, s->hashes);
    bx_table_front(set, table, s->hashes, added, s->slots);
    if (distances > BX_EXACT_REACH) bx_table_reseed(set, class);
}

ON_TIER(run_table, set->kernels->tier,
        (bx_exact *set, size_t class, const bx_keys *keys, int adds, uint8_t *flags, bx_scratch *s),
        (set, class, keys, adds, flags, s))

void bx_table_run(bx_exact *set, size_t class, const bx_keys *keys, int adds, uint8_t *flags,
                  bx_scratch *scratch) {
    if (set->tables[class].set.buckets) run_table(set, class, keys, adds, flags, scratch);
    else memset(flags, 0, keys->count);
}

/* Gives each key its class, and returns a bit for each class that occurs. */
BX_INLINE unsigned classify(const bx_keys *keys, uint8_t *restrict classes) {
    const uint8_t *restrict tags = keys->tags;
    const size_t count = keys->count;
    uint8_t low = 0, high = 0;
    for (size_t i = 0; i < count; i++) classes[i] = bx_class_of_tag(tags[i]);
    if (!keys->words && memchr(tags, BX_WIDE_INT, count))
        for (size_t i = 0; i < count; i++) classes[i] = bx_class_of(tags[i], keys->sizes[i]);
    for (size_t i = 0; i < count; i++) {
        const uint8_t class = classes[i];
#define BIT(n) (uint8_t)(-(uint8_t)(class == n) & 1 << n % 8)
        low |= BIT(0) | BIT(1) | BIT(2) | BIT(3) | BIT(4) | BIT(5) | BIT(6) | BIT(7);
        high |= BIT(8) | BIT(9) | BIT(10);
    }
    _Static_assert(BX_CLASSES == 11, "each class has a bit above");
    return low | (unsigned)high << 8;
}

/* The keys of one class, in the form that its table takes. Their places go to `rows`. */
BX_INLINE bx_keys gather(const bx_exact *set, const bx_keys *keys, size_t class, bx_scratch *s) {
    const size_t total = keys->count;
    for (size_t i = 0; i < total; i++) s->chosen[i] = s->classes[i] == (uint8_t)class;
    const size_t count = set->kernels->keep(COUNTING, s->chosen, total, s->rows);
    if (!bx_has_records(class)) {
        if (keys->words) set->kernels->keep(keys->words, s->chosen, total, s->values);
        else for (size_t i = 0; i < count; i++) s->values[i] = bx_load64(keys->data[s->rows[i]]);
        return (bx_keys){.count = count, .words = s->values};
    }
    if (keys->words) {
        for (size_t i = 0; i < count; i++)
            s->values[i] = (uintptr_t)(keys->words + s->rows[i]), s->sizes[i] = 8;
    } else {
        set->kernels->keep((const uint64_t *)keys->data, s->chosen, total, s->values);
        set->kernels->keep(keys->sizes, s->chosen, total, s->sizes);
    }
    return (bx_keys){.count = count, .data = (const uint8_t **)s->values, .sizes = s->sizes};
}

/* What the keys of a class would take if all were new. `classes` is NULL if all keys have it. */
BX_INLINE bx_need need_of(const bx_keys *keys, const uint8_t *classes, size_t class) {
    const size_t total = keys->count;
    uint16_t count = classes ? 0 : (uint16_t)total;
    uint64_t bytes = 0;
    for (size_t i = 0; classes && i < total; i++) count += classes[i] == (uint8_t)class;
    if (class == BX_CLASS_MISSING) return (bx_need){1, 0};
    if (!bx_has_records(class)) return (bx_need){count, 0};
    if (keys->words) bytes = 8 * total;
    else for (size_t i = 0; i < total; i++) bytes += keys->sizes[i];
    return (bx_need){count, bytes + BX_MOST_SIZE_BYTES * (uint64_t)count};
}

BX_INLINE void run_chunk(bx_exact *set, const bx_keys *keys, int adds, uint8_t *flags,
                         bx_scratch *s, int *fits) {
    const size_t first = bx_class_of(keys->tags[0], bx_key_size(keys, 0));
    const int is_uniform = bx_has_records(first) == !keys->words && first != BX_CLASS_LONG_INT &&
                           !memcmp(keys->tags, keys->tags + 1, keys->count - 1);
    const unsigned present = is_uniform ? 1u << first : classify(keys, s->classes);
    if (adds) {
        memset(set->needs, 0, sizeof set->needs);
        for (unsigned left = present; left; left &= left - 1) {
            const size_t class = (size_t)__builtin_ctz(left);
            set->needs[class] = need_of(keys, is_uniform ? NULL : s->classes, class);
            *fits &= bx_table_has_room(set->tables + class, set->needs[class]);
        }
        if (!*fits) return;
    }
    if (is_uniform) {
        bx_table_run(set, first, keys, adds, flags, s);
        return;
    }
    for (unsigned left = present; left; left &= left - 1) {
        const size_t class = (size_t)__builtin_ctz(left);
        const bx_keys own = gather(set, keys, class, s);
        bx_table_run(set, class, &own, adds, s->flags, s);
        for (size_t i = 0; i < own.count; i++) flags[s->rows[i]] = s->flags[i];
    }
}

BX_PER_TIER(run_chunk,
            (bx_exact *set, const bx_keys *keys, int adds, uint8_t *flags, bx_scratch *s, int *fits),
            (set, keys, adds, flags, s, fits))

int bx_exact_run(bx_exact *set, const bx_keys *keys, int adds, uint8_t *flags, void *scratch) {
    int fits = 1;
    BX_ON_TIER(run_chunk, set->kernels->tier)(set, keys, adds, flags, scratch, &fits);
    return fits;
}

BX_INLINE void run_key_with(bx_exact *set, size_t class, const uint8_t *data, size_t size, int adds,
                            int *flag, bx_set_match *match) {
    bx_table *table = set->tables + class;
    const bx_secret secret = bx_secret_of(table->seed);
    const int is_word = !bx_has_records(class);
    const uint64_t hash =
        is_word ? bx_hash_word(bx_load64(data), table->seed) : bx_hash_record(data, size, &secret);
    uint64_t distances = 0, front_slot;
    uint8_t passes;
    if (is_word && !hash) return;
    if (set->is_mapped) {
        run_front(set, table, BX_BLOCK_TEST, &hash, 1, &front_slot, &passes);
        if (!(*flag = passes)) return;
    }
    uint8_t *slot = bx_table_find(table, is_word, hash, data, size, BX_EXACT_REACH,
                                  &distances, match);
    *flag = slot && bx_load64(slot);
    if (!adds) return;
    *flag = slot ? !*flag : -1;
    if (*flag != 1) return;
    bx_store64(slot, is_word ? hash : bx_record_slot(bx_append_record(table, data, size), hash));
    table->count++;
    bx_table_front(set, table, &hash, 1, &front_slot);
}

ON_TIER(run_key, set->kernels->tier,
        (bx_exact *set, size_t class, const uint8_t *data, size_t size, int adds, int *flag),
        (set, class, data, size, adds, flag))

int bx_exact_run_one(bx_exact *set, const uint8_t *data, size_t size, uint8_t tag, int adds) {
    const size_t class = bx_class_of(tag, size);
    const bx_table *table = set->tables + class;
    const bx_need need = {1, bx_has_records(class) ? size + BX_MOST_SIZE_BYTES : 0};
    int flag = -1;
    if (class != BX_CLASS_ROW && table->set.buckets && (!adds || bx_table_has_room(table, need)))
        run_key(set, class, data, size, adds, &flag);
    return flag;
}
