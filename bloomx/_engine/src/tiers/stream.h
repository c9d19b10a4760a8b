/* Hashing, a group of keys at a time, and hash_into, which hides it in the wait for memory: a
 * probe's cell is fetched soon after it is known, and touched about BX_AHEAD probes later.
 *
 * A tier includes this after defining TARGET, and these:
 *   group                                   BX_HASH_GROUP words
 *   mix_group(words)                        the part of their hashes that no seed enters
 *   store_probes(out, mixed, probes, j)     their probe j
 *   finish_probes(hashes, probes, j)        turns what bx_absorb gave into probe j, in place
 * A tier that hashes longer keys in vectors defines OWN_HASH and `hash` instead of finish_probes.
 */
#define STREAM_INLINE TARGET BX_INLINE

/* An action besides those of kernels.h. */
#define ONLY_HASH (-1)
/* How many keys' bytes are fetched ahead of their hashing. */
#define TEXT_AHEAD 48

typedef struct {
    bx_keys keys; /* copies, which the stores to slots and cells cannot alias */
    bx_probes probes;
    bx_target to;
    size_t first, width;
    uint64_t *slots;
    size_t fetch_lag, act_lag; /* in keys */
    int fetches;
} stream;

STREAM_INLINE void fetch(const stream *s, size_t at) {
    bx_prefetch(s->to.cells + (s->slots[at] << s->to.shift) / 8);
}

STREAM_INLINE void act(const stream *s, size_t at) {
    if (s->to.action == BX_SET_BITS) bx_set_bit(s->to.cells, s->slots[at]);
    else s->to.flags[at] = bx_cell(s->to.cells, s->to.shift, s->slots[at]) != 0;
}

STREAM_INLINE void act_on_key(const stream *s, size_t key) {
    if (s->to.action == BX_ADD_BITS)
        s->to.flags[key] = bx_add_key_bits(s->to.cells, s->slots + key, s->keys.count, s->width);
    else
        for (size_t j = 0; j < s->width; j++) act(s, j * s->keys.count + key);
}

/* Probe j of the group that starts at key i has been stored. Fetches come in bursts, so that their
 * page walks overlap. */
STREAM_INLINE void advance(const stream *s, size_t i, size_t j) {
    const size_t at = j * s->keys.count + i;
    if (s->to.action == ONLY_HASH) return;
    if (s->fetches && i >= s->fetch_lag) BX_EACH_OF_GROUP(g) fetch(s, at - s->fetch_lag + g);
    if (i < s->act_lag) return;
    if (s->to.action != BX_ADD_BITS) {
        BX_EACH_OF_GROUP(g) act(s, at - s->act_lag + g);
        return;
    }
    /* Whether a key is new depends on those before it, so these go key by key. */
    const size_t end = j + 1 == s->width ? BX_HASH_GROUP : j + 1;
    for (size_t g = j; g < end && g < BX_HASH_GROUP; g++) act_on_key(s, i - s->act_lag + g);
}

STREAM_INLINE void stream_words(const stream *s, size_t whole) {
    for (size_t i = 0; i < whole; i += BX_HASH_GROUP) {
        bx_prefetch_stream(s->keys.words + i);
        const group mixed = mix_group(s->keys.words + i);
        for (size_t j = 0; j < s->width; j++) {
            store_probes(s->slots + j * s->keys.count + i, mixed, &s->probes, s->first + j);
            advance(s, i, j);
        }
    }
}

#ifndef OWN_HASH
/* Longer keys are absorbed one by one, in turn with the probes of the group before. */
STREAM_INLINE void stream_bytes(const stream *s, size_t whole) {
    const size_t total = s->keys.count, turns = s->width > BX_HASH_GROUP ? s->width : BX_HASH_GROUP;
    const uint64_t *seeds = s->probes.seeds + s->first;
    for (size_t i = 0; i <= whole; i += BX_HASH_GROUP) {
        if (i + TEXT_AHEAD < whole)
            BX_EACH_OF_GROUP(g) bx_prefetch(s->keys.data[i + TEXT_AHEAD + g]);
        if (s->width == 1 && i < whole)
            for (size_t key = i; key < i + BX_HASH_GROUP; key++)
                s->slots[key] = bx_absorb_one(s->keys.data[key], s->keys.sizes[key], *seeds);
        for (size_t turn = 0; turn < (s->width == 1 ? 1 : turns); turn++) {
            const size_t key = i + turn;
            if (s->width > 1 && i < whole && turn < BX_HASH_GROUP)
                bx_absorb(s->keys.data[key], s->keys.sizes[key], seeds, s->width, s->slots + key,
                          total);
            if (i == 0 || turn >= s->width) continue;
            finish_probes(s->slots + turn * total + i - BX_HASH_GROUP, &s->probes, s->first + turn);
            advance(s, i - BX_HASH_GROUP, turn);
        }
    }
}
#endif

/* Makes constants of what the action fixes, so that each action gets loops of its own. */
STREAM_INLINE void run_stream(const bx_keys *keys, const bx_probes *probes, size_t first,
                              size_t width, uint64_t *slots, const bx_target *to, int action,
                              unsigned shift) {
    const size_t total = keys->count, whole = total - total % BX_HASH_GROUP;
    stream s = {
        *keys, *probes, *to, first, width, slots, width == 1 ? 2 * BX_HASH_GROUP : BX_HASH_GROUP,
        0, to->size > BX_CACHED_BYTES};
    s.act_lag = s.fetch_lag + (BX_AHEAD / BX_HASH_GROUP + width - 1) / width * BX_HASH_GROUP;
    s.to.action = action;
    s.to.shift = shift;
    if (s.keys.words) stream_words(&s, whole);
#ifndef OWN_HASH
    else stream_bytes(&s, whole);
#endif
    if (whole < total) bx_hash_singly(keys, probes, first, width, slots, whole, total);
    if (action == ONLY_HASH) return;
    for (size_t j = 0; s.fetches && j < width; j++)
        for (size_t i = whole > s.fetch_lag ? whole - s.fetch_lag : 0; i < total; i++)
            fetch(&s, j * total + i);
    for (size_t i = whole > s.act_lag ? whole - s.act_lag : 0; i < total; i++) act_on_key(&s, i);
}

#define RUN(action, width, shift) run_stream(keys, probes, first, width, slots, to, action, shift)

#ifndef OWN_HASH
TARGET static void hash(const bx_keys *keys, const bx_probes *probes, size_t first, size_t width,
                        uint64_t *slots) {
    const bx_target *to = &(bx_target){ONLY_HASH, NULL, 0, 0, NULL};
    width == 1 ? RUN(ONLY_HASH, 1, 0) : RUN(ONLY_HASH, width, 0);
}
#endif

/* A larger filter waits for page walks, and most of those overlap in a loop that does nothing but
 * fetch and touch. */
#define MOST_STREAMED_BYTES (64 << 20)

/* Does hash_into and returns 1, unless hashing first and touching afterwards would be faster. */
TARGET static int stream_into(const bx_keys *keys, const bx_probes *probes, size_t first,
                              size_t width, uint64_t *slots, const bx_target *to) {
    if (to->size > MOST_STREAMED_BYTES) return 0;
#ifdef OWN_HASH
    if (!keys->words || (to->action == BX_ADD_BITS && to->size <= BX_CACHED_BYTES)) return 0;
#endif
    switch (to->action) {
    case BX_SET_BITS: RUN(BX_SET_BITS, width, 0); break;
    case BX_ADD_BITS: RUN(BX_ADD_BITS, width, 0); break;
    default:
        if (to->shift)
            RUN(BX_TEST_CELLS, width, to->shift);
        else
            width == 1 ? RUN(BX_TEST_CELLS, 1, 0) : RUN(BX_TEST_CELLS, width, 0);
    }
    return 1;
}
