#include "bands.h"

#include "murmur2.h"
#include "_engine/src/per_tier.h"

/* Chains that are walked side by side, so that their cache misses overlap. */
#define CHAINS 32

BX_INLINE int is_blank(const bx_bands *bands, const uint8_t *row) {
    if (!bands->skips_blanks) return 0;
    for (size_t at = 0; at < bands->row_bytes; at += 4)
        if (bx_load32(row + at) != UINT32_MAX) return 0;
    return 1;
}

/* A band of a row of bits, which is made of whole words. */
BX_INLINE uint64_t band_of_bits(const bx_bands *bands, const uint8_t *row, size_t band) {
    size_t first = band * bands->band_bits, shift = first % 64;
    const uint8_t *word = row + first / 64 * 8;
    uint64_t bits = bx_load64(word) >> shift;
    if (shift + bands->band_bits > 64) bits |= bx_load64(word + 8) << (64 - shift);
    return bits & ~(uint64_t)0 >> (64 - bands->band_bits);
}

BX_INLINE int same_band(const bx_bands *bands, const uint8_t *a, const uint8_t *b, size_t band) {
    if (bands->component_bits == 1)
        return band_of_bits(bands, a, band) == band_of_bits(bands, b, band);
    size_t size = bands->band_bits / 8;
    for (size_t at = band * size; at < (band + 1) * size; at += 4)
        if (bx_load32(a + at) != bx_load32(b + at)) return 0;
    return 1;
}

BX_INLINE size_t head_of(const bx_bands *bands, const uint8_t *row, size_t band) {
    size_t size = bands->band_bits / 8;
    uint64_t hash = bands->component_bits == 1
                        ? bx_hash_word(band_of_bits(bands, row, band), bands->seed)
                        : bx_hash_bytes(row + band * size, size, bands->seed);
    return band * bands->num_buckets + bx_scale(hash, bands->num_buckets);
}

BX_INLINE size_t chains_from(const bx_bands *bands, size_t band) {
    return bands->num_bands - band < CHAINS ? bands->num_bands - band : CHAINS;
}

void bx_link_rows(const bx_bands *bands, size_t first, size_t count, uint32_t *heads,
                  uint32_t *links) {
    for (size_t number = first; number < first + count; number++, links += bands->num_bands) {
        const uint8_t *row = bands->rows + number * bands->row_bytes;
        if (is_blank(bands, row)) {
            memset(links, 0, 4 * bands->num_bands);
            continue;
        }
        for (size_t band = 0; band < bands->num_bands; band += CHAINS) {
            uint32_t *head[CHAINS];
            size_t chains = chains_from(bands, band);
            for (size_t i = 0; i < chains; i++) {
                head[i] = heads + head_of(bands, row, band + i);
                bx_prefetch(head[i]);
            }
            for (size_t i = 0; i < chains; i++) {
                links[band + i] = *head[i];
                *head[i] = (uint32_t)number + 1;
            }
        }
    }
}

BX_INLINE uint32_t count_matches(const bx_bands *bands, const uint8_t *a, const uint8_t *b) {
    size_t size = bands->row_bytes;
    uint32_t matches = 0;
    if (bands->component_bits == 32)
        for (size_t i = 0; i < size / 4; i++)
            matches += bx_load32(a + 4 * i) == bx_load32(b + 4 * i);
    else
        for (size_t i = 0; i < size; i += 8)
            matches += (uint32_t)__builtin_popcountll(~bx_load64(a + i) ^ bx_load64(b + i));
    return matches;
}

static void append(bx_candidates *found, bx_candidate candidate) {
    if (found->count == found->room) {
        size_t room = 2 * found->room + 256;
        bx_candidate *items =
            found->out_of_memory ? NULL : realloc(found->items, room * sizeof *items);
        if (!items) {
            found->out_of_memory = 1;
            return;
        }
        found->items = items;
        found->room = room;
    }
    found->items[found->count++] = candidate;
}

/* A pair is met in every band that it shares, and counts in the first. */
BX_INLINE int is_first_shared(const bx_bands *bands, const uint8_t *a, const uint8_t *b,
                              size_t band) {
    for (size_t earlier = 0; earlier < band; earlier++)
        if (same_band(bands, a, b, earlier)) return 0;
    return 1;
}

typedef struct {
    size_t band, row;
} chain;

/* Queues the row that `link` names, if it lies below `limit`. */
BX_INLINE size_t follow(const bx_bands *bands, size_t band, uint32_t link, size_t limit,
                        chain *next) {
    size_t row = (size_t)link - 1;
    if (row >= limit) return 0;
    bx_prefetch(bands->rows + row * bands->row_bytes + band * bands->band_bits / 8);
    bx_prefetch(bands->links + row * bands->num_bands + band);
    *next = (chain){band, row};
    return 1;
}

BX_INLINE void find_candidates(const bx_bands *shared, const uint8_t *outside, int64_t number,
                               int64_t min_matches, bx_candidates *found) {
    const bx_bands own = *shared, *bands = &own; /* a copy that no store can alias */
    const uint8_t *query = outside ? outside : bands->rows + number * bands->row_bytes;
    if (is_blank(bands, query)) return;
    for (size_t first = 0; first < bands->num_bands; first += CHAINS) {
        chain open[CHAINS];
        const uint32_t *start[CHAINS];
        size_t chains = chains_from(bands, first), count = 0;
        for (size_t i = 0; i < chains; i++) {
            start[i] = outside ? bands->heads + head_of(bands, query, first + i)
                               : bands->links + number * bands->num_bands + first + i;
            bx_prefetch(start[i]);
        }
        for (size_t i = 0; i < chains; i++)
            count += follow(bands, first + i, *start[i], outside ? bands->count : (size_t)number,
                            open + count);
        while (count) {
            chains = count;
            count = 0;
            for (size_t i = 0; i < chains; i++) {
                chain at = open[i];
                const uint8_t *row = bands->rows + at.row * bands->row_bytes;
                if (same_band(bands, query, row, at.band) &&
                    is_first_shared(bands, query, row, at.band)) {
                    int64_t matches = count_matches(bands, query, row);
                    if (matches >= min_matches)
                        append(found, (bx_candidate){number, (int64_t)at.row, matches});
                }
                uint32_t link = bands->links[at.row * bands->num_bands + at.band];
                count += follow(bands, at.band, link, at.row, open + count);
            }
        }
    }
}

BX_PER_TIER(find_candidates,
            (const bx_bands *bands, const uint8_t *query, int64_t number, int64_t min_matches,
             bx_candidates *found),
            (bands, query, number, min_matches, found))

void bx_find_candidates(int tier, const bx_bands *bands, const uint8_t *query, int64_t number,
                        int64_t min_matches, bx_candidates *found) {
    BX_ON_TIER(find_candidates, tier)(bands, query, number, min_matches, found);
}
