/* From UTF-8 text to the hashes of its shingles.
 *
 * Each word or character is hashed once, as a key, and a shingle's hash rolls over those. So the
 * cost does not depend on the size of a shingle, and no shingle is ever built as a string.
 */
#pragma once

#include "_engine/src/common.h"

/* Writes h_0 of each character, whose seed is `seed`, and returns their number. */
size_t bx_hash_characters(const uint8_t *text, size_t size, uint64_t seed, uint64_t *out);

/* Turns the hashes of units into those of windows of `width`, in place, and returns their
 * number. Fewer units than that make one shingle. */
size_t bx_roll_shingles(int tier, uint64_t *hashes, size_t count, size_t width);
