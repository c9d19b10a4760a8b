#include "cases.h"

#include "_engine/src/utf8.h"

#define HIGH_BITS 0x8080808080808080u

/* Eight ASCII bytes at once: the sums carry into a byte's top bit from 'A' on, and after 'Z'. */
BX_INLINE uint64_t lower_ascii(uint64_t bytes) {
    uint64_t capitals = (bytes + 0x3F3F3F3F3F3F3F3Fu) & ~(bytes + 0x2525252525252525u) & HIGH_BITS;
    return bytes | capitals >> 2;
}

/* Writes a stray byte, or up to eight of ASCII, and returns their number. If as many are left, eight
 * bytes of `out` are overwritten. */
BX_INLINE size_t lower_plain(const uint8_t *text, size_t left, uint8_t *out) {
    if (text[0] >= 0x80 || left < 8) {
        *out = text[0] < 0x80 ? (uint8_t)lower_ascii(text[0]) : text[0];
        return 1;
    }
    const uint64_t bytes = bx_load64(text);
    bx_store64(out, lower_ascii(bytes));
    if (__builtin_expect(!(bytes & HIGH_BITS), 1)) return 8;
    return (size_t)__builtin_ctzll(bytes & HIGH_BITS) / 8;
}

size_t bx_lowercase(const uint8_t *text, size_t size, uint32_t (*lower)(uint32_t), uint8_t *out) {
    enum { DOTTED_I = 0x130, DOT_ABOVE = 0x307, FINAL_SIGMA = 0x3C2, SIGMA = 0x3C3 };
    uint8_t *start = out;
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t point;
        if (text[at] < 0x80 || !(step = bx_utf8_decode(text + at, size - at, &point))) {
            out += step = lower_plain(text + at, size - at, out);
        } else if (point == DOTTED_I) {
            out = bx_utf8_encode(DOT_ABOVE, bx_utf8_encode('i', out));
        } else {
            /* Which small sigma a capital becomes depends on its neighbours, so both are one. */
            out = bx_utf8_encode(point == FINAL_SIGMA ? SIGMA : lower(point), out);
        }
    }
    return (size_t)(out - start);
}

/* Hangul's letters join into syllables by arithmetic, so no table has them. */
enum { LEAD = 0x1100, VOWEL = 0x1161, TAIL = 0x11A7, SYLLABLE = 0xAC00 };
enum { LEADS = 19, VOWELS = 21, TAILS = 28 };

BX_INLINE uint8_t *put_composed(uint32_t point, uint8_t *start, uint8_t *out) {
    uint32_t last;
    if (point - VOWEL < TAIL + TAILS - VOWEL && out - start >= 3 &&
        bx_utf8_decode(out - 3, 3, &last) == 3) {
        if (point - VOWEL < VOWELS && last - LEAD < LEADS)
            point = SYLLABLE + ((last - LEAD) * VOWELS + point - VOWEL) * TAILS, out -= 3;
        else if (point > TAIL && last - SYLLABLE < LEADS * VOWELS * TAILS &&
                 (last - SYLLABLE) % TAILS == 0)
            point = last + point - TAIL, out -= 3;
    }
    return bx_utf8_encode(point, out);
}

size_t bx_fold(const uint8_t *text, size_t size, bx_foldings foldings, uint8_t *out, size_t room) {
    enum { MOST_FOR_ONE = 64 }; /* U+FDFA is the longest, with 33 bytes */
    uint8_t *start = out;
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t point;
        if ((size_t)(out - start) + MOST_FOR_ONE > room) return SIZE_MAX;
        if (text[at] < 0x80 || !(step = bx_utf8_decode(text + at, size - at, &point))) {
            out += step = lower_plain(text + at, size - at, out);
        } else if (!foldings.places[point] && point >> 8 != LEAD >> 8 && size - at >= 8) {
            bx_store64(out, bx_load64(text + at));
            out += step;
        } else if (!foldings.places[point]) {
            out = put_composed(point, start, out);
        } else {
            for (const uint32_t *part = foldings.pool + foldings.places[point]; *part; part++)
                out = put_composed(*part, start, out);
        }
    }
    return (size_t)(out - start);
}
