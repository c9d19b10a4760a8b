#include "stripes.h"

#define MOST_BITS 56 /* that one load or store takes at any offset */

BX_INLINE uint64_t row_of(const bx_stripe *stripe, uint64_t hash, uint64_t slice) {
    return slice * stripe->slice + bx_scale(bx_splitmix(hash, slice), stripe->slice);
}

void bx_stripe_add(const bx_stripe *given, const uint64_t *hashes, size_t count) {
    const bx_stripe stripe = *given;
    for (uint64_t slice = 0; slice < stripe.slices; slice++) /* each stays in the cache */
        for (size_t i = 0; i < count; i++) {
            const uint64_t row = row_of(&stripe, hashes[i], slice);
            stripe.bits[row / 8] |= (uint8_t)(1 << row % 8);
        }
}

/* Each round fetches one more row for the keys that are left. */
BX_INLINE size_t sift(const bx_stripe stripe, const size_t words, const uint64_t *wanted,
                      const uint64_t *hashes, size_t count, bx_stripe_hits *hits) {
    uint64_t starts[BX_STRIPE_KEYS];
    for (size_t i = 0; i < count; i++) hits->keys[i] = (uint16_t)i;
    for (uint64_t slice = 0; slice < stripe.slices && count; slice++) {
        for (size_t i = 0; i < count; i++) {
            starts[i] = row_of(&stripe, hashes[hits->keys[i]], slice) * stripe.width;
            bx_prefetch(stripe.bits + starts[i] / 8);
            if (words > 1) bx_prefetch(stripe.bits + starts[i] / 8 + 8 * words - 1);
        }
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            const uint64_t *before = slice ? hits->columns + i * words : wanted;
            uint64_t after[BX_STRIPE_WORDS], any = 0;
            for (size_t w = 0; w < words; w++) {
                const uint64_t word = bx_load64(stripe.bits + starts[i] / 8 + 8 * w);
                any |= after[w] = before[w] & (words > 1 ? word : word >> starts[i] % 8);
            }
            for (size_t w = 0; w < words; w++) hits->columns[left * words + w] = after[w];
            hits->keys[left] = hits->keys[i];
            left += any != 0;
        }
        count = left;
    }
    return count;
}

size_t bx_stripe_sift(const bx_stripe *stripe, const uint64_t *wanted, const uint64_t *hashes,
                      size_t count, bx_stripe_hits *hits) {
    uint64_t any = 0;
    for (size_t w = 0; w < bx_stripe_words(stripe); w++) any |= wanted[w];
#define CASE(words) \
    case words: return sift(*stripe, words, wanted, hashes, count, hits);
    switch (any ? bx_stripe_words(stripe) : 0) {
        CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
    }
    return 0;
}

typedef struct {
    uint8_t *at;
    uint64_t held, count; /* the bits of the byte at `at` so far */
} writer;

BX_INLINE void put(writer *out, uint64_t bits, uint64_t count) {
    out->held |= bits << out->count;
    bx_store64(out->at, out->held);
    out->count += count;
    out->at += out->count / 8;
    out->held >>= out->count & MOST_BITS;
    out->count %= 8;
}

BX_INLINE uint64_t get(const uint8_t *bits, uint64_t start, uint64_t count) {
    return bx_load64(bits + start / 8) >> start % 8 & (((uint64_t)1 << count) - 1);
}

/* A narrow stripe and one more column: what nearly every new set needs. */
static void append(writer out, const bx_columns old, const uint8_t *added, uint64_t row,
                   uint64_t end) {
    for (uint64_t start = row * old.width + old.first; row < end; row++, start += old.width) {
        const uint64_t bit = added[row / 8] >> row % 8 & 1;
        put(&out, get(old.bits, start, old.count) | bit << old.count, old.count + 1);
    }
}

void bx_stripe_join(const bx_stripe *stripe, const bx_columns *parts, size_t part_count,
                    uint64_t row, uint64_t end) {
    writer out = {stripe->bits + row * stripe->width / 8, 0, 0};
    if (part_count == 2 && parts[1].width == 1 && stripe->width <= MOST_BITS) {
        append(out, parts[0], parts[1].bits, row, end);
        return;
    }
    for (; row < end; row++)
        for (size_t i = 0; i < part_count; i++) {
            const bx_columns part = parts[i];
            for (uint64_t done = 0; done < part.count; done += MOST_BITS) {
                const uint64_t size = part.count - done < MOST_BITS ? part.count - done : MOST_BITS;
                put(&out, get(part.bits, row * part.width + part.first + done, size), size);
            }
        }
}
