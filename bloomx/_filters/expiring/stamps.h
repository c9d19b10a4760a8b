/* Cells that say for how many more ticks they are in use. docs/formats/variants.md has the layout.
 *
 * A cache line has seven words of cells, and the tick from which they count. An insert brings just
 * the lines that it touches up to date, so there is never a sweep, and lookups write nothing.
 *
 * Each word repeats the low bits of its tick. So no live cell reads as dead in any mix of a line's
 * older and newer words, which is what lookups without a lock, copies and killed writers can leave.
 */
#pragma once

#include "_engine/src/schemes.h"

enum { BX_LINE_CELLS = 140, BX_LIFE_TICKS = 7, BX_TICK_GRAIN = 8 /* see timed.pxd */ };

typedef struct {
    uint8_t *lines;
    uint64_t line_count; /* below 2^32 */
    uint64_t now;
    int tier;
} bx_stamps;

/* Turns hashes into slots. A slot is the number of a cell's lowest bit. */
void bx_stamps_place(bx_stamps, uint64_t *hashes, size_t count);
void bx_stamps_test(bx_stamps, const uint64_t *slots, size_t count, uint8_t *live);
void bx_stamps_renew(bx_stamps, const uint64_t *slots, size_t count);
/* Renews the `width` cells of each key in turn, and tells whether one of them was dead. */
void bx_stamps_add(bx_stamps, const uint64_t *slots, size_t count, size_t width, uint8_t *fresh);
/* The same, but a key whose cells are all live changes nothing. */
void bx_stamps_add_absent(bx_stamps, const uint64_t *slots, size_t count, size_t width,
                          uint8_t *fresh);
/* For one key: fetch its cells, tell whether it is live, and add it and tell whether it was new. */
void bx_stamps_fetch_one(const bx_stamps *, const bx_probes *, const uint8_t *data, size_t size);
int bx_stamps_test_one(const bx_stamps *, const bx_probes *, const uint8_t *data, size_t size);
int bx_stamps_add_one(const bx_stamps *, const bx_probes *, const uint8_t *data, size_t size);
uint64_t bx_stamps_count_live(bx_stamps);
