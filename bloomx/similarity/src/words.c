#include "words.h"

#include "murmur2.h"
#include "_engine/src/per_tier.h"
#include "_engine/src/utf8.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define BLOCK 64
#define STRETCH 2048 /* bytes of text that go through each step of splitting together */

/* The top bits of 64 bytes, as a word. */
BX_INLINE uint64_t top_bits(const uint8_t *bytes) {
    uint64_t bits = 0;
#if defined(__x86_64__)
    for (int i = 0; i < BLOCK; i += 16)
        bits |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const __m128i *)(bytes + i))) << i;
#else
    for (int i = 0; i < BLOCK; i += 8)
        bits |= ((bx_load64(bytes + i) & 0x8080808080808080u) * 0x0002040810204081u >> 56) << i;
#endif
    return bits;
}

/* A bit for each byte of a block. A character that ends in the next block sets bits above 63. */
typedef struct {
    bx_u128 gaps; /* the bytes that are in no word, and those past the end */
    bx_u128 cuts; /* those before which a word ends in any case */
} marks;

/* As Python's str.isspace(), beyond ASCII. */
BX_INLINE int is_wide_space(uint32_t point) {
    return point == 0x85 || point == 0xA0 || point == 0x1680 || point - 0x2000 <= 0xA ||
           point - 0x2028 <= 1 || point == 0x202F || point == 0x205F || point == 0x3000;
}

BX_INLINE marks mark_block(const uint8_t *text, size_t left, const uint8_t *classes) {
    uint8_t padded[BLOCK], flags[BLOCK];
    const uint8_t *block = text;
    if (left < BLOCK) {
        memset(padded, ' ', BLOCK);
        block = memcpy(padded, text, left);
    }
    if (classes) /* all of ASCII separates, but for letters and digits */
        for (int i = 0; i < BLOCK; i++)
            flags[i] = -((uint8_t)((block[i] | 0x20) - 'a') >= 26) &
                       -((uint8_t)(block[i] - '0') >= 10) & ~block[i];
    else
        for (int i = 0; i < BLOCK; i++)
            flags[i] = -((uint8_t)(block[i] - 0x09) < 5) | -((uint8_t)(block[i] - 0x1C) < 5);
    marks found = {top_bits(flags), 0};
    if (!top_bits(block)) return found;

    for (int i = 0; i < BLOCK; i++) flags[i] = block[i] & block[i] << 1;
    uint64_t gap_starts = 0, single_starts = 0;
    for (uint64_t rest = top_bits(flags); rest; rest &= rest - 1) {
        const int at = __builtin_ctzll(rest);
        uint32_t point;
        if (!bx_utf8_decode(text + at, left - at, &point)) continue;
        const uint8_t class = classes ? classes[point] : is_wide_space(point);
        gap_starts |= (uint64_t)(class & BX_SEPARATOR) << at;
        single_starts |= (uint64_t)(class / BX_SINGLE) << at;
    }
    /* A character's first byte tells its size, so all are stretched at once. */
    found.gaps |= gap_starts, found.cuts = single_starts;
    for (int size = 2; size <= 4 && gap_starts | single_starts; size++) {
        for (int i = 0; i < BLOCK; i++) flags[i] = block[i] << size;
        const uint64_t longer = top_bits(flags);
        found.gaps |= (bx_u128)gap_starts << (size - 1);
        found.cuts |= (bx_u128)(single_starts & ~longer) << size;
        gap_starts &= longer, single_starts &= longer;
    }
    return found;
}

/* bx_hash_bytes of up to 64 words, each from a start to an end. Their sizes are too random to branch
 * on, so all are hashed side by side as if they had at most 8 bytes, and the others are redone. */
BX_INLINE void hash_spans(const uint8_t *text, size_t size, const uint32_t *starts,
                          const uint32_t *ends, size_t count, uint64_t seed,
                          uint64_t *restrict out) {
    uint8_t redo[BLOCK] = {0};
    while (count && size - starts[count - 1] < 8) redo[--count] = 0xFF;
    for (size_t i = 0; i < count; i++) out[i] = bx_load64(text + starts[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t zeros = (starts[i] - ends[i]) & 7;
        out[i] = bx_hash_word(out[i] << 8 * zeros >> 8 * zeros, seed ^ zeros);
    }
    for (size_t i = 0; i < count; i++) redo[i] = -(ends[i] - starts[i] > 8);
    for (uint64_t left = top_bits(redo); left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctzll(left);
        out[i] = bx_hash_bytes(text + starts[i], ends[i] - starts[i], seed);
    }
}

/* Both write the place of each set bit of some words, counted from `first`, and return their
 * number. Up to 16 entries after those may be overwritten. */
BX_INLINE size_t write_places(const uint64_t *words, size_t count, uint32_t first, uint32_t *out) {
    enum { AT_ONCE = 16 }; /* more than most blocks have, so that the loop's end is predictable */
    size_t held = 0;
    for (size_t i = 0; i < count; i++, first += 64) {
        uint32_t *next = out + held;
        held += (size_t)__builtin_popcountll(words[i]);
        for (uint64_t bits = words[i]; bits; next += AT_ONCE)
            for (int j = 0; j < AT_ONCE; j++, bits &= bits - 1) {
                next[j] = first + (uint32_t)__builtin_ctzll(bits | (uint64_t)1 << 63);
                __asm__("" ::: "memory"); /* gathering these into a vector is slower */
            }
    }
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

BX_INLINE size_t places_of(int tier, const uint64_t *words, size_t count, size_t first,
                           uint32_t *out) {
    return tier == BX_AVX512 ? write_places_avx512(words, count, (uint32_t)first, out)
                             : write_places(words, count, (uint32_t)first, out);
}

BX_INLINE void hash_words(int tier, const uint8_t *text, size_t size, const uint8_t *classes,
                          uint64_t seed, uint64_t *out, size_t *count) {
    uint32_t starts[1 + STRETCH + 16], ends[STRETCH + 16];
    uint64_t start_bits[STRETCH / BLOCK], end_bits[STRETCH / BLOCK], after_gap = 1;
    marks spilled = {0, 0};
    size_t started = 0, words = 0;
    for (size_t first = 0; first <= size; first += STRETCH) {
        size_t blocks = 0;
        for (size_t at = first; at <= size && at < first + STRETCH; at += BLOCK, blocks++) {
            const marks found = mark_block(text + at, size - at, classes);
            const uint64_t gaps = (uint64_t)(found.gaps | spilled.gaps);
            const uint64_t cuts = (uint64_t)(found.cuts | spilled.cuts);
            const uint64_t before = gaps << 1 | after_gap;
            start_bits[blocks] = ~gaps & (before | cuts);
            end_bits[blocks] = ~before & (gaps | cuts);
            spilled = (marks){found.gaps >> 64, found.cuts >> 64};
            after_gap = gaps >> 63;
        }
        started += places_of(tier, start_bits, blocks, first, starts + started);
        const size_t ended = places_of(tier, end_bits, blocks, first, ends);
        for (size_t i = 0; i < ended; i += BLOCK) {
            const size_t some = ended - i < BLOCK ? ended - i : BLOCK;
            hash_spans(text, size, starts + i, ends + i, some, seed, out + words + i);
        }
        words += ended;
        if (started -= ended) starts[0] = starts[ended];
    }
    *count = words;
}

BX_PER_TIER(hash_words,
            (int tier, const uint8_t *text, size_t size, const uint8_t *classes, uint64_t seed,
             uint64_t *out, size_t *count),
            (tier, text, size, classes, seed, out, count))

size_t bx_hash_words(int tier, const uint8_t *text, size_t size, const uint8_t *classes,
                     uint64_t seed, uint64_t *out) {
    size_t count = 0;
    if (size) BX_ON_TIER(hash_words, tier)(tier, text, size, classes, seed, out, &count);
    return count;
}
