#include "sketches.h"

#include "murmur2.h"
#include "_engine/src/per_tier.h"

#define AHEAD 2 /* texts, each of which needs a line for every band */

/* Each lane sees another 32 bits of a member, so unrelated texts never agree in many components by
 * one accident. Members come four at a time, so that factors and minima are loaded once for all. */
BX_INLINE void minhash(const uint64_t *hashes, size_t count, const uint32_t *restrict factors,
                       uint32_t *restrict out) {
    enum { GROUP = 4 };
    const uint32_t *own = factors + 2 * BX_LANES;
    memset(out, 0xFF, 4 * BX_COMPONENTS);
    for (size_t first = 0; first < count; first += GROUP) {
        uint32_t x[GROUP][BX_LANES];
        for (size_t j = 0; j < GROUP; j++) { /* a short group repeats its first member */
            const uint64_t hash = hashes[first + j < count ? first + j : first];
#pragma GCC unroll 1
            for (size_t lane = 0; lane < BX_LANES; lane++)
                x[j][lane] = (uint32_t)hash * factors[lane] +
                             (uint32_t)(hash >> 32) * factors[BX_LANES + lane];
        }
        for (size_t i = 0; i < BX_COMPONENTS; i += BX_LANES)
#pragma GCC unroll 1
            for (size_t lane = 0; lane < BX_LANES; lane++) {
                uint32_t least = out[i + lane];
                for (size_t j = 0; j < GROUP; j++) {
                    const uint32_t value = own[i + lane] * x[j][lane];
                    least = value < least ? value : least;
                }
                out[i + lane] = least;
            }
    }
}

BX_INLINE uint32_t digit_of(uint32_t component) { return component * 0x9E3779B1u >> 28; }

BX_INLINE void make_sketch(const uint64_t *hashes, size_t count, const uint32_t *factors,
                           size_t band_size, bx_sketch *restrict out) {
    enum { HALF = BX_COMPONENTS / 2 };
    uint32_t least[BX_COMPONENTS];
    minhash(hashes, count, factors, least);
    for (size_t i = 0; i < HALF; i++)
        out->digits[i] = (uint8_t)(digit_of(least[i]) | digit_of(least[HALF + i]) << 4);
    for (size_t band = 0; band < BX_BANDS; band++)
        out->bands[band] =
            bx_hash_bytes((const uint8_t *)(least + band * band_size), 4 * band_size, 0) >> 32;
    out->row = count > 0;
}

BX_PER_TIER(make_sketch,
            (const uint64_t *hashes, size_t count, const uint32_t *factors, size_t band_size,
             bx_sketch *out),
            (hashes, count, factors, band_size, out))

void bx_make_sketch(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                    size_t band_size, bx_sketch *out) {
    BX_ON_TIER(make_sketch, tier)(hashes, count, factors, band_size, out);
}

typedef struct {
    uint32_t text, matches;
} match;

/* The best so far becomes this text if more digits agree, or as many and it is earlier. */
BX_INLINE void compare(const bx_sketch_index *index, const bx_sketch *sketch, uint32_t text,
                       match *best) {
    const uint8_t *a = sketch->digits, *b = index->kept[text].digits;
    uint8_t low = 0, high = 0;
    for (size_t i = 0; i < BX_COMPONENTS / 2; i++)
        low += ((a[i] ^ b[i]) & 0x0F) == 0, high += ((a[i] ^ b[i]) & 0xF0) == 0;
    const uint32_t matches = (uint32_t)low + high;
    if (matches > best->matches || (matches == best->matches && text < best->text))
        *best = (match){text, matches};
}

/* A text whose bands are all full is filed under one more, which is all of its digits. So even its
 * exact copies are found. */
BX_INLINE uint64_t key_of(const bx_sketch *sketch, size_t band) {
    if (band == BX_BANDS) return bx_hash_bytes(sketch->digits, sizeof sketch->digits, 0);
    return bx_fmix64((uint64_t)band << 32 | sketch->bands[band]);
}

BX_INLINE int share_band(const bx_sketch *a, const bx_sketch *b, size_t band) {
    if (band == BX_BANDS) return !memcmp(a->digits, b->digits, sizeof a->digits);
    return a->bands[band] == b->bands[band];
}

BX_INLINE bx_line *line_of(const bx_sketch_index *index, uint64_t key) {
    return index->lines + bx_scale(key, index->num_lines);
}

BX_INLINE bx_line *next_line(const bx_sketch_index *index, bx_line *line) {
    return ++line == index->lines + index->num_lines ? index->lines : line;
}

/* Tags name their band, so a text is met only under the bands in which it was filed. Otherwise the
 * answers would depend on the size of the index. */
BX_INLINE uint8_t tag_of(uint64_t key, size_t band) {
    return (uint8_t)((uint32_t)key % 17 * (BX_BANDS + 1) + band);
}

BX_INLINE int has_byte(uint64_t bytes, uint8_t byte) {
    bytes ^= 0x0101010101010101u * byte;
    return ((bytes - 0x0101010101010101u) & ~bytes & 0x8080808080808080u) != 0;
}

/* Whether the band has room for another text. With `best`, those that it has are compared. */
BX_INLINE int visit(const bx_sketch_index *index, const bx_sketch *sketch, size_t band,
                    uint64_t key, match *best) {
    const uint8_t tag = tag_of(key, band);
    size_t found = 0;
    for (bx_line *line = line_of(index, key);; line = next_line(index, line)) {
        if (has_byte(bx_load64(line->tags), tag) | has_byte(bx_load64(line->tags + 4), tag))
            for (size_t i = 0; i < line->count; i++) {
                if (line->tags[i] != tag || !share_band(sketch, index->kept + line->texts[i], band))
                    continue;
                if (best) compare(index, sketch, line->texts[i], best);
                if (++found == BX_MOST_IN_BAND) return 0;
            }
        if (line->count < BX_LINE_ENTRIES) return 1;
    }
}

/* A bit for each band that has room for the sketch. */
BX_INLINE uint32_t visit_all(const bx_sketch_index *index, const bx_sketch *sketch, match *best) {
    uint32_t open = 0;
    for (size_t band = 0; band < BX_BANDS + !open; band++)
        open |= (uint32_t)visit(index, sketch, band, key_of(sketch, band), best) << band;
    return open;
}

BX_INLINE void file(bx_sketch_index *index, size_t text, uint32_t open) {
    for (; open; open &= open - 1) {
        const size_t band = (size_t)__builtin_ctz(open);
        const uint64_t key = key_of(index->kept + text, band);
        bx_line *line = line_of(index, key);
        while (line->count == BX_LINE_ENTRIES) line = next_line(index, line);
        line->tags[line->count] = tag_of(key, band);
        line->texts[line->count++] = (uint32_t)text;
    }
}

BX_INLINE void fetch_lines(const bx_sketch_index *index, const bx_sketch *sketch) {
    for (size_t band = 0; band < BX_BANDS; band++)
        bx_prefetch(line_of(index, key_of(sketch, band)));
}

BX_INLINE void file_sketches(bx_sketch_index *index, size_t first, size_t end) {
    for (size_t text = first; text < end; text++) {
        if (text + AHEAD < end) fetch_lines(index, index->kept + text + AHEAD);
        file(index, text, visit_all(index, index->kept + text, NULL));
    }
}

BX_PER_TIER(file_sketches, (bx_sketch_index * index, size_t first, size_t end), (index, first, end))

void bx_file_sketches(int tier, bx_sketch_index *index, size_t first, size_t end) {
    BX_ON_TIER(file_sketches, tier)(index, first, end);
}

BX_INLINE void sift_sketches(bx_sketch_index *index, const bx_sketch *sketches, size_t count,
                             const int64_t *rows, int64_t *kept_rows, uint16_t *matches) {
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count) fetch_lines(index, sketches + i + AHEAD);
        match best = {0, 0};
        const uint32_t open = visit_all(index, sketches + i, &best);
        const int is_new = best.matches < index->least_matches;
        kept_rows[i] = is_new ? -1 : index->kept[best.text].row;
        matches[i] = (uint16_t)best.matches;
        if (is_new && rows) {
            index->kept[index->count] = sketches[i];
            index->kept[index->count].row = rows[i];
            file(index, index->count++, open);
        }
    }
}

BX_PER_TIER(sift_sketches,
            (bx_sketch_index * index, const bx_sketch *sketches, size_t count, const int64_t *rows,
             int64_t *kept_rows, uint16_t *matches),
            (index, sketches, count, rows, kept_rows, matches))

void bx_sift_sketches(int tier, bx_sketch_index *index, const bx_sketch *sketches, size_t count,
                      const int64_t *rows, int64_t *kept_rows, uint16_t *matches) {
    BX_ON_TIER(sift_sketches, tier)(index, sketches, count, rows, kept_rows, matches);
}
