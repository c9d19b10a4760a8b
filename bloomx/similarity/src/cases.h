/* Rewrites UTF-8 text so that its variants are one. Bytes that are not UTF-8 stay as they are. */
#pragma once

#include "_engine/src/common.h"

/* Writes the text in lower case, at most 2 * size bytes, and returns its size. */
size_t bx_lowercase(const uint8_t *text, size_t size, uint32_t (*lower)(uint32_t), uint8_t *out);

typedef struct {
    const uint16_t *places; /* for each code point: 0 if it stays, or else a place in the pool */
    const uint32_t *pool;   /* what it becomes, and then a zero */
} bx_foldings;

/* Writes the text without its case, form and marks, and returns its size. If that needs more than
 * `room` bytes it returns SIZE_MAX. */
size_t bx_fold(const uint8_t *text, size_t size, bx_foldings foldings, uint8_t *out, size_t room);
