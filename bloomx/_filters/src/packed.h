/* Fields of any width, packed lowest bit first.
 *
 * A field is reached by one unaligned word, so an array ends with a spare word of zeros.
 */
#pragma once

#include "_engine/src/cells.h"

/* The widest field that a word covers wherever in a byte it starts. */
#define BX_FIELD_BITS 56

/* Kernels that locate and prefetch keys in one pass and probe in the next take this many.
 * It divides a chunk, and is a whole number of vectors. */
#define BX_GROUP 200

BX_INLINE uint64_t bx_min(uint64_t a, uint64_t b) { return a < b ? a : b; }

BX_INLINE uint64_t bx_low_bits(unsigned count) { return ((uint64_t)1 << count) - 1; }

/* The field at `bit`, with whatever follows it in the higher bits. */
BX_INLINE uint64_t bx_peek(const uint8_t *array, uint64_t bit) {
    return bx_load64(array + bit / 8) >> bit % 8;
}

BX_INLINE uint64_t bx_field(const uint8_t *array, uint64_t bit, unsigned width) {
    return bx_peek(array, bit) & bx_low_bits(width);
}

BX_INLINE void bx_flip(uint8_t *array, uint64_t bit, uint64_t difference) {
    bx_store64(array + bit / 8, bx_load64(array + bit / 8) ^ difference << bit % 8);
}

BX_INLINE void bx_set_field(uint8_t *array, uint64_t bit, unsigned width, uint64_t value) {
    bx_flip(array, bit, (bx_peek(array, bit) ^ value) & bx_low_bits(width));
}

/* The lowest bit of each of `count` adjacent fields. */
static inline uint64_t bx_field_starts(unsigned width, unsigned count) {
    uint64_t starts = 0;
    for (unsigned i = 0; i < count; i++) starts |= (uint64_t)1 << (i * width);
    return starts;
}

/* Marks the top bit of the lowest field that is zero, and perhaps of fields above that one. */
BX_INLINE uint64_t bx_zero_fields(uint64_t fields, uint64_t starts, uint64_t tops) {
    return (fields - starts) & ~fields & tops;
}

/* Adds field to field, and stops each at its maximum. Without their top bits, no sum reaches its
 * neighbour. */
BX_INLINE uint64_t bx_add_fields(uint64_t a, uint64_t b, uint64_t tops, unsigned width) {
    const uint64_t lower = (a & ~tops) + (b & ~tops);
    const uint64_t carries = ((a & b) | ((a | b) & lower)) & tops;
    return (lower ^ ((a ^ b) & tops)) | carries | (carries - (carries >> (width - 1)));
}

/* A choice among `range` (at most 2^32) that is independent of bx_scale(hash, places): it is
 * drawn from the fraction that this drops. The low bits would serve only up to 2^32 places. */
BX_INLINE uint64_t bx_second_choice(uint64_t hash, uint64_t places, uint64_t range) {
    return ((hash * places) >> 32) * range >> 32;
}

/* bx_peek at each of `bits`, in place. Unlike a gather, this can wait for many lines at once. */
BX_INLINE void bx_peek_each(const uint8_t *array, size_t size, uint64_t *bits, size_t count) {
    BX_PREFETCHED_LOOP(i, count, size, array + bits[i] / 8, bits[i] = bx_peek(array, bits[i]));
}
