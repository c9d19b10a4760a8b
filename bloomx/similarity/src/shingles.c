#include "shingles.h"

#include "murmur2.h"
#include "_engine/src/per_tier.h"
#include "_engine/src/utf8.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define BLOCK 64
#define STRETCH 2048 /* bytes of text that go through each step of splitting together */
#define ROLL_FACTOR 5 /* any odd factor will do, as the units are hashed already */
#define HIGH_BITS 0x8080808080808080u

/* The top bits of 64 bytes, as a word. */
BX_INLINE uint64_t top_bits(const uint8_t *bytes) {
    uint64_t bits = 0;
#if defined(__x86_64__)
    for (int i = 0; i < BLOCK; i += 16)
        bits |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)(bytes + i))) << i;
#else
    for (int i = 0; i < BLOCK; i += 8)
        bits |= ((bx_load64(bytes + i) & HIGH_BITS) * 0x0002040810204081u >> 56) << i;
#endif
    return bits;
}

/* The bytes in the character at `at` if it is white space beyond ASCII, else 0. */
BX_INLINE unsigned wide_space_size(const uint8_t *at, size_t left) {
    if (at[0] == 0xC2) return left >= 2 && (at[1] == 0x85 || at[1] == 0xA0) ? 2 : 0;
    if (left < 3) return 0;
    uint32_t bytes = (uint32_t)at[0] << 16 | (uint32_t)at[1] << 8 | at[2];
    int is_space = (bytes >= 0xE28080 && bytes <= 0xE2808A) || /* U+2000 to U+200A */
                   bytes == 0xE280A8 || bytes == 0xE280A9 ||   /* U+2028, U+2029 */
                   bytes == 0xE280AF || bytes == 0xE2819F ||   /* U+202F, U+205F */
                   bytes == 0xE19A80 || bytes == 0xE38080;     /* U+1680, U+3000 */
    return is_space ? 3 : 0;
}

/* A bit for each byte of white space among the next 64, and for those past the end. A space that
 * starts here and ends in the next block sets bits above 63. */
BX_INLINE bx_u128 find_spaces(const uint8_t *text, size_t left) {
    uint8_t padded[BLOCK], flags[BLOCK];
    const uint8_t *block = text;
    if (left < BLOCK) {
        memset(padded, ' ', BLOCK);
        block = memcpy(padded, text, left);
    }
    for (int i = 0; i < BLOCK; i++)
        flags[i] = -((uint8_t)(block[i] - 0x09) < 5) | -((uint8_t)(block[i] - 0x1C) < 5);
    bx_u128 spaces = top_bits(flags);
    if (!top_bits(block)) return spaces;
    for (int i = 0; i < BLOCK; i++)
        flags[i] = -(block[i] == 0xC2) | -((uint8_t)(block[i] - 0xE1) < 3);
    for (uint64_t leads = top_bits(flags); leads; leads &= leads - 1) {
        int at = __builtin_ctzll(leads);
        spaces |= (bx_u128)((1u << wide_space_size(text + at, left - at)) - 1) << at;
    }
    return spaces;
}

/* bx_hash_bytes of up to 64 words, each between two edges. Their sizes are too random to branch
 * on, so all are hashed side by side as if they had at most 8 bytes, and the others are redone. */
BX_INLINE void hash_spans(const uint8_t *text, size_t size, const uint32_t *edges, size_t count,
                          uint64_t seed, uint64_t *restrict out) {
    uint8_t redo[BLOCK] = {0};
    while (count && size - edges[2 * count - 2] < 8) redo[--count] = 0xFF;
    for (size_t i = 0; i < count; i++) out[i] = bx_load64(text + edges[2 * i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t zeros = (edges[2 * i] - edges[2 * i + 1]) & 7;
        out[i] = bx_hash_word(out[i] << 8 * zeros >> 8 * zeros, seed ^ zeros);
    }
    for (size_t i = 0; i < count; i++) redo[i] = -(edges[2 * i + 1] - edges[2 * i] > 8);
    for (uint64_t left = top_bits(redo); left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctzll(left);
        out[i] = bx_hash_bytes(text + edges[2 * i], edges[2 * i + 1] - edges[2 * i], seed);
    }
}

/* Both write the place of each set bit of some words, counted from `first`, and return their
 * number. Up to 16 entries after those may be overwritten. */
static size_t write_places(const uint64_t *words, size_t count, uint32_t first, uint32_t *out) {
    size_t held = 0;
    for (size_t i = 0; i < count; i++, first += 64)
        for (uint64_t bits = words[i]; bits; bits &= bits - 1)
            out[held++] = first + (uint32_t)__builtin_ctzll(bits);
    return held;
}

#if defined(__x86_64__)
BX_TARGET_AVX512 static size_t
write_places_avx512(const uint64_t *words, size_t count, uint32_t first, uint32_t *out) {
    __m512i places = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    places = _mm512_add_epi32(places, _mm512_set1_epi32((int)first));
    size_t held = 0;
    for (size_t i = 0; i < count; i++)
        for (int shift = 0; shift < 64; shift += 16) {
            __mmask16 bits = (__mmask16)(words[i] >> shift);
            _mm512_storeu_si512(out + held, _mm512_maskz_compress_epi32(bits, places));
            places = _mm512_add_epi32(places, _mm512_set1_epi32(16));
            held += (size_t)__builtin_popcount(bits);
        }
    return held;
}
#else
#define write_places_avx512 write_places
#endif

BX_INLINE void hash_words(int tier, const uint8_t *text, size_t size, uint64_t seed, uint64_t *out,
                          size_t *count) {
    uint32_t edges[1 + STRETCH + 16]; /* where words start and end, in turn */
    uint64_t changes[STRETCH / BLOCK], after_space = 1, spilled = 0;
    size_t held = 0, words = 0;
    for (size_t start = 0; start <= size; start += STRETCH) {
        size_t blocks = 0;
        for (size_t at = start; at <= size && at < start + STRETCH; at += BLOCK) {
            bx_u128 found = find_spaces(text + at, size - at);
            uint64_t spaces = (uint64_t)found | spilled;
            changes[blocks++] = spaces ^ (spaces << 1 | after_space);
            spilled = (uint64_t)(found >> 64);
            after_space = spaces >> 63;
        }
        held += (tier == BX_AVX512 ? write_places_avx512 : write_places)(
            changes, blocks, (uint32_t)start, edges + held);
        for (size_t i = 0; i < held / 2; i += BLOCK) {
            size_t some = held / 2 - i < BLOCK ? held / 2 - i : BLOCK;
            hash_spans(text, size, edges + 2 * i, some, seed, out + words + i);
        }
        words += held / 2;
        if (held % 2) edges[0] = edges[held - 1];
        held %= 2;
    }
    *count = words;
}

BX_PER_TIER(hash_words,
            (int tier, const uint8_t *text, size_t size, uint64_t seed, uint64_t *out,
             size_t *count),
            (tier, text, size, seed, out, count))

size_t bx_hash_words(int tier, const uint8_t *text, size_t size, uint64_t seed, uint64_t *out) {
    size_t count = 0;
    if (size) BX_ON_TIER(hash_words, tier)(tier, text, size, seed, out, &count);
    return count;
}

size_t bx_hash_characters(const uint8_t *text, size_t size, uint64_t seed, uint64_t *out) {
    size_t count = 0;
    for (size_t start = 0, end; start < size; start = end) {
        for (end = start + 1; end < size && bx_continues(text[end]);) end++;
        out[count++] = end - start == 1 ? bx_hash_bytes(text + start, 1, seed)
                                        : bx_hash_bytes(text + start, end - start, seed);
    }
    return count;
}

BX_INLINE void finish_all(uint64_t *hashes, size_t count) {
    for (size_t i = 0; i < count; i++) hashes[i] = bx_fmix64(hashes[i]);
}

BX_PER_TIER(finish_all, (uint64_t *hashes, size_t count), (hashes, count))

size_t bx_roll_shingles(int tier, uint64_t *hashes, size_t count, size_t width) {
    if (width == 1 || count == 0) return count;
    if (width > count) width = count;
    uint64_t sum = 0, oldest_factor = 1;
    for (size_t i = 0; i < width; i++) {
        sum = sum * ROLL_FACTOR + hashes[i];
        oldest_factor *= ROLL_FACTOR;
    }
    size_t last = count - width;
    for (size_t i = 0; i < last; i++) {
        uint64_t change = hashes[i + width] - hashes[i] * oldest_factor;
        hashes[i] = sum;
        sum = sum * ROLL_FACTOR + change;
    }
    hashes[last] = sum;
    BX_ON_TIER(finish_all, tier)(hashes, last + 1);
    return last + 1;
}

/* Eight ASCII bytes at once: the sums carry into a byte's top bit from 'A' on, and after 'Z'. */
BX_INLINE uint64_t lower_ascii(uint64_t bytes) {
    uint64_t capitals = (bytes + 0x3F3F3F3F3F3F3F3Fu) & ~(bytes + 0x2525252525252525u) & HIGH_BITS;
    return bytes | capitals >> 2;
}

size_t bx_lowercase(const uint8_t *text, size_t size, uint32_t (*lower)(uint32_t), uint8_t *out) {
    enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, FINAL_SIGMA = 0x3C2, SIGMA = 0x3C3 };
    uint8_t *start = out;
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t point;
        if (size - at >= 8 && !(bx_load64(text + at) & HIGH_BITS)) {
            bx_store64(out, lower_ascii(bx_load64(text + at)));
            out += step = 8;
        } else if (text[at] < 0x80 || !(step = bx_utf8_decode(text + at, size - at, &point))) {
            *out++ = text[at] < 0x80 ? (uint8_t)lower_ascii(text[at]) : text[at];
            step = 1;
        } else if (point == DOTTED_I) {
            out = bx_utf8_encode(DOT_ABOVE, bx_utf8_encode('i', out));
        } else {
            /* Which small sigma a capital becomes depends on its neighbours, so both are one. */
            out = bx_utf8_encode(point == FINAL_SIGMA ? SIGMA : lower(point), out);
        }
    }
    return (size_t)(out - start);
}
