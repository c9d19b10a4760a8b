/* The kernels of blocks.h. One loop hashes a group of keys, fetches the blocks of an earlier group
 * and touches those of a still earlier one, so that the hashing hides in the wait for memory.
 *
 * A tier includes this after stream.h, having defined:
 *   add_wide(block, hash), test_wide, add_split, test_split      one key's bits in its block
 *   wide_slots(hashes, blocks)                   bx_block_slot for a group, in place
 *   split_slots(words, seed, blocks, out)        the slots of SPLIT_GROUP keys of 8 bytes
 * One that defines SLOW_PRODUCTS also has halves, first_product, next_product and store_wide_slots.
 * One that defines SPLIT_PAIRS also has match_split_pair.
 */

/* How many keys lie between hashing and fetching, and between hashing and touching; and up to what
 * size split blocks are not fetched. A tier may have its own. */
#ifndef OWN_LAGS
enum { FETCH_LAG = 16, NEAR_LAG = 48, FAR_LAG = 96, SPLIT_CACHED_BYTES = BX_CACHED_BYTES };
#endif

typedef struct {
    bx_blocks blocks; /* a copy, which the stores to slots and blocks cannot alias */
    size_t bytes;     /* of a block */
    int action;
    uint64_t *slots;
    uint8_t *flags;
    size_t lag;
    int fetches;
    int is_steady; /* whether the hashing is known to be `lag` keys ahead */
} block_run;

STREAM_INLINE block_run start_run(const bx_blocks *blocks, size_t bytes, int action,
                                  const uint64_t *slots, uint8_t *flags) {
    const size_t size = blocks->count * bytes;
    const size_t cached = bytes == BX_WIDE_BYTES ? BX_CACHED_BYTES : SPLIT_CACHED_BYTES;
    const int fetches = size > cached && action != BX_BLOCK_LOCATE;
    const size_t lag = size > BX_NEAR_BYTES ? FAR_LAG : NEAR_LAG;
    return (block_run){*blocks, bytes, action, (uint64_t *)slots, flags, lag, fetches, 0};
}

STREAM_INLINE int touch_block(uint8_t *block, size_t bytes, int action, uint32_t hash) {
    if (action == BX_BLOCK_TEST)
        return bytes == BX_WIDE_BYTES ? test_wide(block, hash) : test_split(block, hash);
    return bytes == BX_WIDE_BYTES ? add_wide(block, hash) : add_split(block, hash);
}

/* The halves of a slot are loaded apart, which leaves the arithmetic units out of it. */
STREAM_INLINE uint8_t *block_at(const block_run *r, size_t i) {
    const size_t place = bx_load32((const uint8_t *)(r->slots + i) + 4);
    return r->blocks.start + bx_slot_unit(r->bytes) * place;
}

STREAM_INLINE void fetch_block(const block_run *r, size_t i) {
    __builtin_prefetch(block_at(r, i), 0, 3);
}

STREAM_INLINE void touch(const block_run *r, size_t i) {
    if (r->action == BX_BLOCK_LOCATE) return;
    const int flag = touch_block(block_at(r, i), r->bytes, r->action, bx_load32(r->slots + i));
    if (r->action != BX_BLOCK_SET) r->flags[i] = (uint8_t)flag;
}

#define EACH_OF(g, count) _Pragma("GCC unroll 16") for (size_t g = 0; g < (count); g++)

#ifdef SPLIT_PAIRS
/* If so, a key's flag has a bit for each word that matched, until finish_run. */
STREAM_INLINE int tests_pairs(const block_run *r) {
    return r->bytes == BX_SPLIT_BYTES && r->action == BX_BLOCK_TEST;
}
#endif

/* Both follow the hashing of the `count` keys from i on. */
STREAM_INLINE void fetch_behind(const block_run *r, size_t i, size_t count) {
    if (r->fetches && (r->is_steady || i >= FETCH_LAG))
        EACH_OF(g, count) fetch_block(r, i - FETCH_LAG + g);
}

STREAM_INLINE void touch_behind(const block_run *r, size_t i, size_t count) {
    if (!r->is_steady && i < r->lag) return;
    i -= r->lag;
#ifdef SPLIT_PAIRS
    if (tests_pairs(r)) {
        EACH_OF(pair, count / 2) {
            const size_t at = i + 2 * pair;
            match_split_pair(block_at(r, at), block_at(r, at + 1), r->slots + at, r->flags + at);
        }
        return;
    }
#endif
    EACH_OF(g, count) touch(r, i + g);
}

STREAM_INLINE void follow_group(const block_run *r, size_t i) {
    fetch_behind(r, i, BX_HASH_GROUP);
    touch_behind(r, i, BX_HASH_GROUP);
}

/* Catches up with the hashing, whose loop ended at key `whole`. */
STREAM_INLINE void finish_run(const block_run *r, size_t whole, size_t total) {
    const size_t touched = whole > r->lag ? whole - r->lag : 0;
    for (size_t i = whole > FETCH_LAG ? whole - FETCH_LAG : 0; r->fetches && i < total; i++)
        fetch_block(r, i);
#ifdef SPLIT_PAIRS
    uint8_t *flags = r->flags;
    for (size_t i = 0; tests_pairs(r) && i < touched; i++) flags[i] = flags[i] == 0xFF;
#endif
    _Pragma("GCC unroll 4")
    for (size_t i = touched; i < total; i++) touch(r, i);
}

STREAM_INLINE void run_slots(const block_run *r, size_t total) {
    size_t i = 0;
    for (; i + BX_HASH_GROUP <= total; i += BX_HASH_GROUP) follow_group(r, i);
    finish_run(r, i, total);
}

STREAM_INLINE bx_probes one_hash(const uint64_t *seed) {
    return (bx_probes){.count = 1, .seeds = seed};
}

STREAM_INLINE void run_wide_group(const block_run *r, const uint64_t *words, size_t i) {
    bx_prefetch_stream(words + i);
#ifdef SLOW_PRODUCTS
    /* Each of a hash's four products keeps the processor waiting, so two keys go in after each. */
    halves hashes = first_product(words + i);
    EACH_OF(step, 4) {
        if (step) hashes = next_product(hashes, step, r->blocks.seed ^ bx_padded_start(8));
        touch_behind(r, i + 2 * step, 2);
        fetch_behind(r, i + 2 * step, 2);
    }
    store_wide_slots(r->slots + i, hashes, r->blocks.count);
#else
    const uint64_t seed = r->blocks.seed;
    const bx_probes probes = one_hash(&seed);
    store_probes(r->slots + i, mix_group(words + i), &probes, 0);
    wide_slots(r->slots + i, r->blocks.count);
    follow_group(r, i);
#endif
}

STREAM_INLINE void run_split_group(const block_run *r, const uint64_t *words, size_t i) {
    split_slots(words + i, r->blocks.seed, r->blocks.count, r->slots + i);
    EACH_OF(part, SPLIT_GROUP / BX_HASH_GROUP) { /* longer bursts of fetches are slower */
        bx_prefetch_stream(words + i + BX_HASH_GROUP * part);
        follow_group(r, i + BX_HASH_GROUP * part);
    }
}

STREAM_INLINE void run_words(const block_run *r, const uint64_t *words, size_t total) {
    const size_t count = r->bytes == BX_WIDE_BYTES ? BX_HASH_GROUP : SPLIT_GROUP;
    const size_t whole = total - total % count;
    size_t i = 0;
    if (r->bytes == BX_WIDE_BYTES)
        for (; i < whole; i += count) run_wide_group(r, words, i);
    for (; i < whole && i < r->lag; i += count) run_split_group(r, words, i);
    if (i < whole) { /* the same without its branches */
        block_run steady = *r;
        steady.is_steady = 1;
        if (steady.fetches)
            for (; i < whole; i += count) run_split_group(&steady, words, i);
        for (steady.fetches = 0; i < whole; i += count) run_split_group(&steady, words, i);
    }
    for (; i < total; i++) r->slots[i] = bx_slot_of_word(&r->blocks, r->bytes, words[i]);
    finish_run(r, whole, total);
}

/* Turns the 64-bit hashes of a group of keys of any size into slots. */
STREAM_INLINE void slots_of_hashes(const block_run *r, const bx_keys *keys, size_t i) {
    wide_slots(r->slots + i, r->blocks.count * (r->bytes / bx_slot_unit(r->bytes)));
    if (r->bytes == BX_WIDE_BYTES) return;
    BX_EACH_OF_GROUP(g) r->slots[i + g] &= BX_SPLIT_MASK;
    for (unsigned left = sized_as_words(keys->sizes + i); left; left &= left - 1) {
        const size_t key = i + (size_t)__builtin_ctz(left);
        r->slots[key] = bx_slot_of_word(&r->blocks, r->bytes, bx_load64(keys->data[key]));
    }
}

#ifndef OWN_HASH
/* A constant `size`, as of digests, UUIDs and rows of numbers, leaves a hash without a branch. */
STREAM_INLINE void absorb_group(const block_run *r, const bx_keys *keys, size_t i, size_t size) {
    const uint64_t seed = r->blocks.seed;
    if (size) {
        const uint8_t *data = keys->data[0] + i * size;
        BX_EACH_OF_GROUP(g) {
            if (g % 2 == 0) bx_prefetch_stream(data + g * size);
            r->slots[i + g] = bx_absorb_one(data + g * size, size, seed);
        }
        return;
    }
    if (i + TEXT_AHEAD + BX_HASH_GROUP <= keys->count)
        BX_EACH_OF_GROUP(g) bx_prefetch(keys->data[i + TEXT_AHEAD + g]);
    for (size_t key = i; key < i + BX_HASH_GROUP; key++)
        r->slots[key] = bx_absorb_one(keys->data[key], keys->sizes[key], seed);
}
#endif

STREAM_INLINE void run_bytes(const block_run *r, const bx_keys *keys) {
    const size_t total = keys->count, whole = total - total % BX_HASH_GROUP;
    const uint64_t seed = r->blocks.seed;
    const bx_probes probes = one_hash(&seed);
#ifdef OWN_HASH
    const bx_keys grouped = bx_keys_slice(keys, 0, whole);
    hash(&grouped, &probes, 0, 1, r->slots);
#endif
    for (size_t next = 0; next <= whole; next += BX_HASH_GROUP) {
        const size_t i = next - BX_HASH_GROUP;
#ifndef OWN_HASH
        if (next < whole && keys->packed_size == 16) absorb_group(r, keys, next, 16);
        else if (next < whole && keys->packed_size == 24) absorb_group(r, keys, next, 24);
        else if (next < whole) absorb_group(r, keys, next, 0);
        if (next) finish_probes(r->slots + i, &probes, 0);
#endif
        if (!next) continue;
        slots_of_hashes(r, keys, i);
        follow_group(r, i);
    }
    for (size_t i = whole; i < total; i++)
        r->slots[i] = bx_slot_of(&r->blocks, r->bytes, keys->data[i], keys->sizes[i]);
    finish_run(r, whole, total);
}

/* The bytes and the action are constants, so that each pair gets loops of its own. */
STREAM_INLINE void run_as(const bx_blocks *blocks, size_t bytes, int action, const bx_keys *given,
                          uint64_t *slots, uint8_t *flags) {
    const block_run r = start_run(blocks, bytes, action, slots, flags);
    const bx_keys keys = *given;
    keys.words ? run_words(&r, keys.words, keys.count) : run_bytes(&r, &keys);
}

STREAM_INLINE void run_blocks(const bx_blocks *blocks, size_t bytes, int action,
                              const bx_keys *keys, uint64_t *slots, uint8_t *flags) {
#ifdef SLOW_WIDE_SET
    if (bytes == BX_WIDE_BYTES && action == BX_BLOCK_SET && blocks->count * bytes > BX_CACHED_BYTES)
        action = BX_BLOCK_ADD;
#endif
    switch (action) {
    case BX_BLOCK_LOCATE: run_as(blocks, bytes, BX_BLOCK_LOCATE, keys, slots, flags); break;
    case BX_BLOCK_SET: run_as(blocks, bytes, BX_BLOCK_SET, keys, slots, flags); break;
    case BX_BLOCK_ADD: run_as(blocks, bytes, BX_BLOCK_ADD, keys, slots, flags); break;
    default: run_as(blocks, bytes, BX_BLOCK_TEST, keys, slots, flags);
    }
}

STREAM_INLINE void apply_as(const bx_blocks *blocks, size_t bytes, int action,
                            const uint64_t *slots, size_t count, uint8_t *flags) {
    const block_run r = start_run(blocks, bytes, action, slots, flags);
    run_slots(&r, count);
}

STREAM_INLINE void apply_blocks(const bx_blocks *blocks, size_t bytes, int action,
                                const uint64_t *slots, size_t count, uint8_t *flags) {
    switch (action) {
    case BX_BLOCK_SET: apply_as(blocks, bytes, BX_BLOCK_SET, slots, count, flags); break;
    case BX_BLOCK_ADD: apply_as(blocks, bytes, BX_BLOCK_ADD, slots, count, flags); break;
    default: apply_as(blocks, bytes, BX_BLOCK_TEST, slots, count, flags);
    }
}

STREAM_INLINE int touch_key(const bx_blocks *blocks, size_t bytes, int action, const uint8_t *data,
                            size_t size) {
    const uint64_t slot = bx_slot_of(blocks, bytes, data, size);
    uint8_t *block = blocks->start + bx_slot_unit(bytes) * (slot >> 32);
    return touch_block(block, bytes, action, (uint32_t)slot);
}

STREAM_INLINE double rate_of(const bx_blocks *blocks, size_t bytes) {
    const size_t word_bytes = bytes / 8;
    double total = 0;
    for (uint64_t block = 0; block < blocks->count; block++) {
        uint64_t ways = 1;
        EACH_OF(word, 8) {
            const uint8_t *at = blocks->start + block * bytes + word * word_bytes;
            ways *= (uint64_t)__builtin_popcountll(word_bytes == 8 ? bx_load64(at) : bx_load32(at));
        }
        total += (double)(int64_t)ways;
    }
    return total * (word_bytes == 8 ? 0x1p-48 : 0x1p-40) / (double)blocks->count;
}

#define DEFINE_BLOCK_LOOPS(name, bytes)                                                         \
    TARGET static void run_##name(const bx_blocks *blocks, int action, const bx_keys *keys,     \
                                  uint64_t *slots, uint8_t *flags) {                            \
        run_blocks(blocks, bytes, action, keys, slots, flags);                                  \
    }                                                                                           \
    TARGET static void apply_##name(const bx_blocks *blocks, int action, const uint64_t *slots, \
                                    size_t count, uint8_t *flags) {                             \
        apply_blocks(blocks, bytes, action, slots, count, flags);                               \
    }                                                                                           \
    TARGET static double name##_rate(const bx_blocks *blocks) { return rate_of(blocks, bytes); }

DEFINE_BLOCK_LOOPS(wide, BX_WIDE_BYTES)
DEFINE_BLOCK_LOOPS(split, BX_SPLIT_BYTES)

/* The kernels for one key have their tier's name, so that another tier can use them. */
#define KEY_KERNEL(name) int name(const bx_blocks *blocks, const uint8_t *data, size_t size)
#define DEFINE_KEY_KERNEL(name, bytes, action) \
    TARGET KEY_KERNEL(name) { return touch_key(blocks, bytes, action, data, size); }
#define DEFINE_KEY_KERNELS(tier)                                             \
    DEFINE_KEY_KERNEL(bx_##tier##_add_wide, BX_WIDE_BYTES, BX_BLOCK_ADD)     \
    DEFINE_KEY_KERNEL(bx_##tier##_test_wide, BX_WIDE_BYTES, BX_BLOCK_TEST)   \
    DEFINE_KEY_KERNEL(bx_##tier##_add_split, BX_SPLIT_BYTES, BX_BLOCK_ADD)   \
    DEFINE_KEY_KERNEL(bx_##tier##_test_split, BX_SPLIT_BYTES, BX_BLOCK_TEST)
#define BLOCK_KERNELS(name, tier) \
    {run_##name, apply_##name, bx_##tier##_add_##name, bx_##tier##_test_##name, name##_rate}
