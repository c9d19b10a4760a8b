/* White space and ASCII case in UTF-8, which need no tables. */
#pragma once

#include "_engine/src/common.h"
#include "binary.h"

/* Whether the bytes are a UUID rather than text: they have a NUL, as small counters do, or the
 * variant bits of RFC 9562 without being UTF-8. Lower case would make one of two neighbours. */
static inline int bx_is_uuid(const uint8_t *data, size_t size) {
    return size == 16 && (memchr(data, 0, 16) || (data[8] >> 6 == 2 && !bx_is_utf8(data, 16)));
}

/* The bytes in the Unicode white space character that starts here, or 0. */
BX_INLINE size_t bx_space_at(const uint8_t *at, const uint8_t *end) {
    if (at == end || (at[0] > ' ' && at[0] < 0xC2)) return 0;
    if (at[0] <= ' ') return at[0] == ' ' || (at[0] >= '\t' && at[0] <= '\r');
    if (at[0] == 0xC2) return 2 * (end - at >= 2 && (at[1] == 0x85 || at[1] == 0xA0));
    if (end - at < 3 || at[0] < 0xE1 || at[0] > 0xE3 || at[1] >> 6 != 2 || at[2] >> 6 != 2) return 0;
    const uint32_t code = (at[0] & 15u) << 12 | (at[1] & 63u) << 6 | (at[2] & 63u);
    return 3 * ((code >= 0x2000 && code <= 0x200A) || code == 0x1680 || code == 0x2028 ||
                code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000);
}

/* The same for the character that ends here. */
BX_INLINE size_t bx_space_before(const uint8_t *start, const uint8_t *end) {
    if (start == end || (end[-1] > ' ' && end[-1] < 0x80)) return 0;
    for (size_t size = 1; size <= 3 && size <= (size_t)(end - start); size++)
        if (bx_space_at(end - size, end) == size) return size;
    return 0;
}

BX_INLINE const uint8_t *bx_past_spaces(const uint8_t *at, const uint8_t *end) {
    for (size_t size; (size = bx_space_at(at, end));) at += size;
    return at;
}

BX_INLINE const uint8_t *bx_before_spaces(const uint8_t *start, const uint8_t *end) {
    for (size_t size; (size = bx_space_before(start, end));) end -= size;
    return end;
}

#define BX_EACH_BYTE(byte) (0x0101010101010101u * (byte))

BX_INLINE uint64_t bx_lower_word(uint64_t word, uint64_t high_bits) {
    const uint64_t low = word & BX_EACH_BYTE(0x7F);
    const uint64_t from_a = low + BX_EACH_BYTE(0x80 - 'A'), past_z = low + BX_EACH_BYTE(0x7F - 'Z');
    return word | ((from_a ^ past_z) & ~word & high_bits) >> 2;
}

/* Returns whether the text is ASCII. `out` has room for 8 bytes more. */
BX_INLINE int bx_copy_ascii(uint8_t *out, const uint8_t *text, size_t size, int lowercase) {
    const uint64_t high_bits = lowercase ? BX_EACH_BYTE(0x80) : 0;
    const size_t last = size < 8 ? 0 : size - 8;
    uint64_t seen = size < 8 ? bx_load_short(text, size) : bx_load64(text + last);
    bx_store64(out + last, bx_lower_word(seen, high_bits));
    for (size_t at = 0; at < last; at += 8) {
        seen |= bx_load64(text + at);
        bx_store64(out + at, bx_lower_word(bx_load64(text + at), high_bits));
    }
    return !(seen & BX_EACH_BYTE(0x80));
}
