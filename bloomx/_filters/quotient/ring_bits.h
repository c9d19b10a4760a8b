/* A packed array of bits whose end joins its start. */
#pragma once

#include "_filters/src/packed.h"

typedef struct {
    uint8_t *bytes;
    uint64_t size; /* in bits: at least BX_FIELD_BITS */
} bx_ring;

/* Every `at` below lies inside the ring, and a distance is at most its size. */
BX_INLINE uint64_t bx_ring_ahead(bx_ring ring, uint64_t at, uint64_t distance) {
    at += distance;
    return at >= ring.size ? at - ring.size : at;
}

BX_INLINE uint64_t bx_ring_back(bx_ring ring, uint64_t at, uint64_t distance) {
    return at >= distance ? at - distance : at + ring.size - distance;
}

/* The BX_FIELD_BITS bits from `at` on. */
BX_INLINE uint64_t bx_ring_window(bx_ring ring, uint64_t at) {
    uint64_t bits = bx_peek(ring.bytes, at), left = ring.size - at;
    if (__builtin_expect(left < BX_FIELD_BITS, 0))
        bits = (bits & bx_low_bits(left)) | bx_load64(ring.bytes) << left;
    return bits & bx_low_bits(BX_FIELD_BITS);
}

BX_INLINE void bx_ring_write(bx_ring ring, uint64_t at, unsigned width, uint64_t value) {
    uint64_t left = ring.size - at;
    if (__builtin_expect(left < width, 0)) {
        bx_set_field(ring.bytes, 0, width - left, value >> left);
        width = left;
    }
    bx_set_field(ring.bytes, at, width, value);
}

BX_INLINE unsigned bx_ring_bit(bx_ring ring, uint64_t at) {
    return ring.bytes[at / 8] >> at % 8 & 1;
}

BX_INLINE void bx_ring_set_bit(bx_ring ring, uint64_t at, unsigned value) {
    ring.bytes[at / 8] ^= (bx_ring_bit(ring, at) ^ value) << at % 8;
}

/* How many bits in a row, from `at` on, have this value: less than the size in any case. */
BX_INLINE uint64_t bx_ring_span(bx_ring ring, uint64_t at, unsigned value) {
    for (uint64_t span = 0; span < ring.size; span += BX_FIELD_BITS) {
        uint64_t others = bx_ring_window(ring, at) ^ (value ? bx_low_bits(BX_FIELD_BITS) : 0);
        if (others) return bx_min(span + __builtin_ctzll(others), ring.size - 1);
        at = bx_ring_ahead(ring, at, BX_FIELD_BITS);
    }
    return ring.size - 1;
}

/* Puts `width` bits in at `at`. The `moved` bits from there on make way, overwriting the next. */
BX_INLINE void bx_ring_insert(bx_ring ring, uint64_t at, uint64_t moved, unsigned width,
                              uint64_t value) {
    uint64_t left = moved + width;
    for (; left > BX_FIELD_BITS; left -= BX_FIELD_BITS) {
        uint64_t old = bx_ring_window(ring, at);
        bx_ring_write(ring, at, BX_FIELD_BITS, old << width | value);
        value = old >> (BX_FIELD_BITS - width);
        at = bx_ring_ahead(ring, at, BX_FIELD_BITS);
    }
    bx_ring_write(ring, at, left, bx_ring_window(ring, at) << width | value);
}

/* Takes `width` bits out at `at`. The `moved` bits after them close up, leaving zeros behind. */
BX_INLINE void bx_ring_delete(bx_ring ring, uint64_t at, uint64_t moved, unsigned width) {
    while (moved) {
        unsigned piece = bx_min(moved, BX_FIELD_BITS);
        bx_ring_write(ring, at, piece, bx_ring_window(ring, bx_ring_ahead(ring, at, width)));
        at = bx_ring_ahead(ring, at, piece);
        moved -= piece;
    }
    bx_ring_write(ring, at, width, 0);
}
