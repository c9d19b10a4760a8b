/* Splits UTF-8 text into words. Bytes that are not valid UTF-8 are ordinary parts of words. */
#pragma once

#include "_engine/src/common.h"

enum { BX_SEPARATOR = 1, BX_SINGLE = 2 }; /* the second is a word by itself */

/* Writes h_0 of each word, whose seed is `seed`, and returns their number, which is at most `size`.
 * `classes` has one for each code point. If it is NULL, only white space separates words. */
size_t bx_hash_words(int tier, const uint8_t *text, size_t size, const uint8_t *classes,
                     uint64_t seed, uint64_t *out);
