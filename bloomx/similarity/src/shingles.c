#include "shingles.h"

#include "murmur2.h"
#include "_engine/src/per_tier.h"
#include "_engine/src/utf8.h"

#define ROLL_FACTOR 5 /* any odd factor will do, as the units are hashed already */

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
