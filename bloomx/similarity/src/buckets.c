#include "buckets.h"

#include "_engine/src/per_tier.h"

/* One set on its way through its buckets. */
typedef struct {
    const bx_buckets *all;
    size_t row, size;
    bx_member_table members; /* made when it first has a candidate */
    bx_buffer buffer;
    int out_of_memory;
} walker;

BX_INLINE size_t size_of(const bx_buckets *all, size_t row) {
    return (size_t)(all->offsets[row + 1] - all->offsets[row]);
}

BX_INLINE void turn_to(walker *w, size_t row) {
    w->row = row, w->size = size_of(w->all, row), w->members.slots = NULL;
}

BX_INLINE double jaccard(size_t shared, size_t size, size_t other_size) {
    return shared ? (double)shared / (double)(size + other_size - shared) : 0;
}

/* False for this member and all after it in the bucket. */
BX_INLINE int may_match(const walker *w, size_t other) {
    const size_t shared = w->size - w->all->lone[w->row];
    return jaccard(shared, w->size, shared + w->all->lone[other]) >= w->all->threshold;
}

/* A pair is met in every band that it shares, and counts in the first. */
BX_INLINE int is_candidate(const walker *w, size_t other, size_t band) {
    const bx_buckets *all = w->all;
    const uint8_t *a = all->digests + w->row * all->digest_bytes;
    const uint8_t *b = all->digests + other * all->digest_bytes;
    for (size_t earlier = 0; earlier < band; earlier++)
        if (bx_load32(a + 4 * earlier) == bx_load32(b + 4 * earlier)) return 0;
    uint32_t matches = 0;
    for (size_t i = 4 * all->num_bands + 8; i < all->digest_bytes; i++) matches += a[i] == b[i];
    return matches >= all->min_matches;
}

static int fill_members(walker *w) {
    const uint64_t *hashes = w->all->hashes + w->all->offsets[w->row];
    w->members = bx_new_set(&w->buffer, hashes, w->size);
    for (size_t i = 0; w->members.slots && i < w->size; i++) {
        bx_set_prefetch(w->members, hashes, i, w->size);
        *bx_set_slot(w->members, hashes[i]) = (uint32_t)i + 1;
    }
    w->out_of_memory |= !w->members.slots;
    return !w->out_of_memory;
}

/* The Jaccard similarity, or 0 if it is under the threshold or the pair is no candidate here. */
BX_INLINE double score_of(walker *w, size_t other, size_t band) {
    enum { STRETCH = 256 };
    const bx_buckets *all = w->all;
    const size_t size = size_of(all, other), ours = w->size - all->lone[w->row];
    const size_t theirs = size - all->lone[other], most = ours < theirs ? ours : theirs;
    if (jaccard(most, w->size, size) < all->threshold || !is_candidate(w, other, band)) return 0;
    if (!w->members.slots && !fill_members(w)) return 0;
    const uint64_t *hashes = all->hashes + all->offsets[other];
    const bx_member_table members = w->members;
    size_t shared = 0;
    for (size_t i = 0; i < size;) {
        for (size_t end = size - i < STRETCH ? size : i + STRETCH; i < end; i++) {
            bx_set_prefetch(members, hashes, i, size);
            shared += *bx_set_slot(members, hashes[i]) != 0;
        }
        const size_t reachable = shared + size - i;
        if (jaccard(reachable < most ? reachable : most, w->size, size) < all->threshold) return 0;
    }
    return jaccard(shared, w->size, size);
}

static int append(bx_pairs *found, bx_pair pair) {
    if (found->count == found->room) {
        bx_pair *items = realloc(found->items, (2 * found->room + 256) * sizeof *items);
        if (!items) return 0;
        found->items = items, found->room = 2 * found->room + 256;
    }
    found->items[found->count++] = pair;
    return 1;
}

BX_INLINE void list_pairs(walker *w, size_t band, size_t place, void *found) {
    const bx_band *own = w->all->bands + band;
    for (size_t at = own->firsts[place]; at < place && may_match(w, own->members[at]); at++) {
        const bx_pair pair = {(int64_t)w->row, own->members[at], score_of(w, own->members[at], band)};
        if (pair.score > 0 && !append(found, pair)) w->out_of_memory = 1;
    }
}

BX_INLINE int64_t root_of(int64_t *parents, int64_t row) {
    while (parents[row] != row) row = parents[row] = parents[parents[row]];
    return row;
}

/* Makes the skips on the way from one place to another lead straight there. */
BX_INLINE size_t shorten(uint32_t *skips, size_t from, size_t to) {
    for (size_t next; from < to; from = next) next = skips[from], skips[from] = (uint32_t)to;
    return to;
}

BX_INLINE void join_components(walker *w, size_t band, size_t place, void *forest) {
    const bx_band *own = w->all->bands + band;
    int64_t *parents = forest, root = root_of(parents, (int64_t)w->row);
    for (size_t at = own->firsts[place]; at < place && may_match(w, own->members[at]);) {
        const int64_t other = root_of(parents, own->members[at]);
        if (other != root && score_of(w, own->members[at], band) == 0) {
            at++;
            continue;
        }
        if (other < root) root = parents[root] = other;
        else parents[other] = root;
        size_t end = own->skips[at];
        while (end < place && root_of(parents, own->members[end]) == root) end = own->skips[end];
        at = shorten(own->skips, at, end);
    }
}

BX_INLINE void claim_matches(walker *w, size_t band, size_t place, void *claims) {
    const bx_band *own = w->all->bands + band;
    int64_t *leaders = claims;
    for (size_t at = own->firsts[place];; at++) {
        size_t end = at;
        while (end < own->length && own->firsts[end] == own->firsts[place] &&
               leaders[own->members[end]] >= 0)
            end = own->skips[end];
        at = shorten(own->skips, at, end);
        if (at == own->length || own->firsts[at] != own->firsts[place]) return;
        if (!may_match(w, own->members[at])) return;
        if (score_of(w, own->members[at], band) > 0) leaders[own->members[at]] = (int64_t)w->row;
    }
}

enum { LIST, JOIN, CLAIM };

BX_INLINE void walk(walker *w, int job, size_t first, size_t end, void *out) {
    for (size_t row = first; row < end && !w->out_of_memory; row++) {
        if (job == CLAIM && ((int64_t *)out)[row] >= 0) continue;
        if (job == CLAIM) ((int64_t *)out)[row] = (int64_t)row;
        turn_to(w, row);
        for (size_t band = 0; w->size && band < w->all->num_bands; band++) {
            const size_t place = w->all->places[row * w->all->num_bands + band];
            if (!place) continue;
            if (job == LIST) list_pairs(w, band, place - 1, out);
            else if (job == JOIN) join_components(w, band, place - 1, out);
            else claim_matches(w, band, place - 1, out);
        }
    }
}

BX_PER_TIER(walk, (walker *w, int job, size_t first, size_t end, void *out),
            (w, job, first, end, out))

static int run(int tier, const bx_buckets *all, int job, size_t first, size_t end, void *out) {
    walker w = {.all = all};
    BX_ON_TIER(walk, tier)(&w, job, first, end, out);
    free(w.buffer.data);
    return !w.out_of_memory;
}

int bx_list_pairs(int tier, const bx_buckets *all, size_t first, size_t end, bx_pairs *found) {
    return run(tier, all, LIST, first, end, found);
}

int bx_join_components(int tier, const bx_buckets *all, size_t first, size_t end, int64_t *parents) {
    return run(tier, all, JOIN, first, end, parents);
}

int bx_claim_matches(int tier, const bx_buckets *all, size_t first, size_t end, int64_t *leaders) {
    return run(tier, all, CLAIM, first, end, leaders);
}

BX_INLINE uint64_t slot_of(const uint64_t *hashes, size_t i, size_t count, const uint8_t *marks,
                           uint64_t slots) {
    if (i + 32 < count) bx_prefetch(marks + bx_scale(hashes[i + 32], slots) / 4);
    return bx_scale(hashes[i], slots);
}

void bx_mark_hashes(const uint64_t *hashes, size_t count, uint8_t *marks, uint64_t slots) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t slot = slot_of(hashes, i, count, marks, slots), met = 1u << 2 * (slot % 4);
        marks[slot / 4] |= (uint8_t)(met | (marks[slot / 4] & met) << 1);
    }
}

size_t bx_count_lone(const uint64_t *hashes, size_t count, const uint8_t *marks, uint64_t slots) {
    size_t lone = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t slot = slot_of(hashes, i, count, marks, slots);
        lone += !(marks[slot / 4] >> 2 * (slot % 4) & 2);
    }
    return lone;
}
