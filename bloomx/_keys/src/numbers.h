/* Consecutive floats and times as keys. Each call fills an empty chunk with up to `count`: in
 * vectors as far as they reach, and then by the bx_put_* of encode.h, which define the results. */
#pragma once

#include "_engine/src/kernels.h"
#include "encode.h"

typedef struct {
    size_t width; /* 4 or 8 */
    int64_t tick_ns;
    int has_nat; /* INT64_MIN is a missing value */
    uint8_t tag;
} bx_ticks;

#ifdef __x86_64__
#define BX_LANES_KERNEL "_keys/src/numbers_lanes.h"
#include "_engine/src/lanes.h"
#define BX_IN_LANES(name, chunk, ...)                                   \
    ((chunk)->tier == BX_AVX512 ? name##_8(chunk, __VA_ARGS__)          \
     : (chunk)->tier == BX_AVX2 ? name##_4(chunk, __VA_ARGS__)          \
                                : 0)
#else
#define BX_IN_LANES(name, chunk, ...) 0
#endif

/* Floats of 4 or 8 bytes. */
static inline void bx_read_floats(bx_chunk *chunk, const uint8_t *values, size_t width,
                                  size_t count) {
    chunk->float_type = width == 8 ? BX_FLOAT : BX_FLOAT32;
    size_t i = chunk->keys.count = BX_IN_LANES(bx_float_words, chunk, values, width, count);
    for (; i < count; i++) {
        double value;
        float single;
        if (width == 8) memcpy(&value, values + 8 * i, 8);
        else memcpy(&single, values + 4 * i, 4), value = single;
        if (!bx_put_double(chunk, value)) return;
    }
}

static inline void bx_read_times(bx_chunk *chunk, const uint8_t *values, bx_ticks ticks,
                                 size_t count) {
    size_t i = chunk->keys.count = BX_IN_LANES(bx_time_words, chunk, values, ticks, count);
    for (; i < count; i++) {
        const uint8_t *at = values + ticks.width * i;
        const int64_t value = ticks.width == 8 ? (int64_t)bx_load64(at) : (int32_t)bx_load32(at);
        if (ticks.has_nat && value == INT64_MIN) bx_put_missing(chunk);
        else if (!bx_put_time(chunk, value, (uint64_t)ticks.tick_ns, ticks.tag)) return;
    }
}
