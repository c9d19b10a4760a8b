/* Saturating counters of 2^shift bits. A saturated counter has lost count, so it never falls. */
#ifndef BLOOMX_COUNTERS_H
#define BLOOMX_COUNTERS_H

#include "cells.h"

#define BX_COUNTER_ADDRESS(at) (cells + (positions[at] << shift) / 8)

/* Adds 1 or -1 to a counter unless it is saturated, and returns its old value. */
BX_INLINE uint64_t bx_step_counter(uint8_t *cells, unsigned shift, uint64_t position, int step) {
    uint64_t bit = position << shift, word = bx_load64(cells + bit / 64 * 8);
    uint64_t old = word >> bit % 64 & bx_cell_maximum(shift);
    uint64_t one = (uint64_t)(old != bx_cell_maximum(shift)) << bit % 64;
    bx_store64(cells + bit / 64 * 8, step > 0 ? word + one : word - one);
    return old;
}

static inline void bx_raise_counters(uint8_t *cells, size_t size, unsigned shift,
                                     const uint64_t *positions, size_t count) {
    if (shift == 2) /* the usual width gets a loop with constants */
        BX_PREFETCHED_LOOP(i, count, size, cells + positions[i] / 2,
                           bx_step_counter(cells, 2, positions[i], 1));
    else
        BX_PREFETCHED_LOOP(i, count, size, BX_COUNTER_ADDRESS(i),
                           bx_step_counter(cells, shift, positions[i], 1));
}

static inline void bx_add_counted(uint8_t *cells, size_t size, unsigned shift,
                                  const uint64_t *positions, size_t count, size_t width,
                                  uint8_t *fresh) {
    BX_PREFETCHED_KEYS(i, at, count, width, size, BX_COUNTER_ADDRESS(at), {
        int empty = 0;
        for (size_t at = i; at < width * count; at += count)
            empty |= bx_step_counter(cells, shift, positions[at], 1) == 0;
        fresh[i] = (uint8_t)empty;
    });
}

BX_INLINE uint64_t bx_least_counter(const uint8_t *cells, unsigned shift, const uint64_t *positions,
                                    size_t stride, size_t width) {
    uint64_t least = UINT64_MAX;
    for (size_t at = 0; at < width * stride; at += stride) {
        uint64_t value = bx_cell(cells, shift, positions[at]);
        least = value < least ? value : least;
    }
    return least;
}

/* Lowers all of a key's counters or none. One that the key hits twice must cover both hits. */
BX_INLINE int bx_remove_key(uint8_t *cells, unsigned shift, const uint64_t *positions,
                            size_t stride, size_t width) {
    if (!bx_least_counter(cells, shift, positions, stride, width)) return 0;
    size_t done = 0;
    for (; done < width && bx_cell(cells, shift, positions[done * stride]); done++)
        bx_step_counter(cells, shift, positions[done * stride], -1);
    if (done == width) return 1;
    while (done--) bx_step_counter(cells, shift, positions[done * stride], 1);
    return 0;
}

static inline void bx_remove_counted(uint8_t *cells, size_t size, unsigned shift,
                                     const uint64_t *positions, size_t count, size_t width,
                                     uint8_t *removed) {
    BX_PREFETCHED_KEYS(i, at, count, width, size, BX_COUNTER_ADDRESS(at),
                       removed[i] =
                           (uint8_t)bx_remove_key(cells, shift, positions + i, count, width));
}

static inline void bx_least_counters(const uint8_t *cells, size_t size, unsigned shift,
                                     const uint64_t *positions, size_t count, size_t width,
                                     uint64_t *least) {
    BX_PREFETCHED_KEYS(i, at, count, width, size, BX_COUNTER_ADDRESS(at),
                       least[i] = bx_least_counter(cells, shift, positions + i, count, width));
}

#endif
