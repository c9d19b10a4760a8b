/* From UTF-8 text to the hashes of its shingles.
 *
 * Each word or character is hashed once, as a key, and a shingle's hash rolls over those. So the
 * cost does not depend on the size of a shingle, and no shingle is ever built as a string.
 * Bytes that are not valid UTF-8 are ordinary parts of words.
 */
#pragma once

#include "_engine/src/common.h"

/* These two write h_0 of each unit and return their number: at most size / 2 + 1 words, or
 * size characters. `seed` is the seed of h_0. */
size_t bx_hash_words(int tier, const uint8_t *text, size_t size, uint64_t seed, uint64_t *out);
size_t bx_hash_characters(const uint8_t *text, size_t size, uint64_t seed, uint64_t *out);

/* Turns the hashes of units into those of windows of `width`, in place, and returns their
 * number. Fewer units than that make one shingle. */
size_t bx_roll_shingles(int tier, uint64_t *hashes, size_t count, size_t width);

/* Writes the text in lower case, at most 2 * size bytes, and returns its size. */
size_t bx_lowercase(const uint8_t *text, size_t size, uint32_t (*lower)(uint32_t), uint8_t *out);
