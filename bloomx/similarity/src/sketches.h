/* What SeenTexts keeps of a text, and the index that finds the kept texts which a new one may
 * resemble. docs/formats/similarity.md defines a sketch bit for bit.
 */
#pragma once

#include "_engine/src/common.h"

enum { BX_COMPONENTS = 256, BX_LANES = 16, BX_BANDS = 14 };
enum { BX_FACTORS = 2 * BX_LANES + BX_COMPONENTS };
/* Boilerplate gives thousands of texts one band. Only the first few are filed under it, so the work
 * for a text is bounded; a true copy also shares the bands of its own words. */
enum { BX_MOST_IN_BAND = 8 };

typedef struct {
    uint8_t digits[BX_COMPONENTS / 2]; /* four bits of each MinHash component */
    uint32_t bands[BX_BANDS];
    int64_t row; /* in the stream; while it is new, 0 if the text has no shingle and else 1 */
} bx_sketch;

/* `factors` are BX_FACTORS odd numbers. */
void bx_make_sketch(int tier, const uint64_t *hashes, size_t count, const uint32_t *factors,
                    size_t band_size, bx_sketch *out);

/* A cache line of the index. When it is full, the next one takes over. */
enum { BX_LINE_ENTRIES = 12 };
typedef struct {
    uint8_t tags[BX_LINE_ENTRIES];
    uint32_t count;
    uint32_t texts[BX_LINE_ENTRIES];
} bx_line;

/* There must be room for BX_BANDS entries a text in the lines, and some to spare. */
typedef struct {
    bx_sketch *kept;
    size_t count;
    bx_line *lines;
    size_t num_lines;
    uint32_t least_matches; /* so many digits agree between texts that resemble each other */
} bx_sketch_index;

/* Files the kept sketches from `first` to `end`. */
void bx_file_sketches(int tier, bx_sketch_index *, size_t first, size_t end);

/* For each sketch, writes the row of the kept one that it resembles most or else -1, and how many
 * of their digits agree. With `rows`, one that resembles none is kept under its number there. */
void bx_sift_sketches(int tier, bx_sketch_index *, const bx_sketch *sketches, size_t count,
                      const int64_t *rows, int64_t *kept_rows, uint16_t *matches);
