/* The types of the keys that went by. _keys/key_type.py gives them their meaning. */
#pragma once

#include "_engine/src/keys.h"

/* A set of types has the bits of the tags, with every whole number as BX_INT. A column of floats
 * has its own type whatever its values are, since its width says how text is rounded to match. */
enum { BX_FLOAT = BX_FRACTION, BX_FLOAT32 = 128, BX_TYPED_PARTS = 63 };

typedef struct {
    uint8_t single;                /* of the keys that are no rows */
    uint8_t parts[BX_TYPED_PARTS]; /* the last one also stands for all further parts */
    uint64_t widths;               /* bit n: rows of n parts; bit 63 for 63 or more */
} bx_types;

/* The type of each of eight tags. */
BX_INLINE uint64_t bx_types_of(uint64_t tags) {
    const uint64_t each = 0x0101010101010101u, times = tags & BX_TIME * each;
    tags &= ~(times >> 1 | times >> 2 | BX_ROW * each);
    return (tags & ~(BX_WIDE_INT * each)) | (tags & BX_WIDE_INT * each) >> 1;
}

BX_INLINE uint64_t bx_width_bit(size_t parts) {
    return parts < 2 ? 0 : (uint64_t)1 << (parts < 63 ? parts : 63);
}

BX_INLINE size_t bx_typed_part(size_t part) {
    return part < BX_TYPED_PARTS ? part : BX_TYPED_PARTS - 1;
}

BX_INLINE int bx_types_are_none(const bx_types *types) { return !types->single && !types->widths; }

static inline int bx_types_cover(const bx_types *ours, const bx_types *theirs) {
    uint8_t lacking = theirs->single & ~ours->single;
    for (size_t i = 0; theirs->widths && i < BX_TYPED_PARTS; i++)
        lacking |= theirs->parts[i] & ~ours->parts[i];
    return !lacking && !(theirs->widths & ~ours->widths);
}

/* Threads may add to one set at once. They hardly ever have anything new. */
#define BX_ADD_TYPES(to, types)                                              \
    do {                                                                     \
        if ((types) & ~__atomic_load_n(&(to), __ATOMIC_RELAXED))             \
            __atomic_fetch_or(&(to), (types), __ATOMIC_RELAXED);             \
    } while (0)

static inline void bx_types_add(bx_types *ours, const bx_types *theirs) {
    BX_ADD_TYPES(ours->single, theirs->single);
    BX_ADD_TYPES(ours->widths, theirs->widths);
    for (size_t i = 0; theirs->widths && i < BX_TYPED_PARTS; i++)
        BX_ADD_TYPES(ours->parts[i], theirs->parts[i]);
}

/* A row that is encoded by itself is followed by the tags of its parts, and zeros up to 8 bytes. */
BX_INLINE size_t bx_trailer_size(size_t parts) { return parts < 8 ? 8 : parts; }

static inline void bx_types_add_row(bx_types *types, const uint8_t *part_types, size_t parts) {
    types->widths |= bx_width_bit(parts);
    for (size_t i = 0; i < parts; i++) types->parts[bx_typed_part(i)] |= part_types[i];
}

BX_INLINE void bx_types_add_key(bx_types *types, const uint8_t *data, size_t size, uint8_t tag,
                                size_t parts) {
    if (tag != BX_ROW) {
        types->single |= bx_types_of(tag);
        return;
    }
    types->widths |= bx_width_bit(parts);
    bx_store64(types->parts, bx_load64(types->parts) | bx_types_of(bx_load64(data + size)));
    for (size_t i = 8; i < parts; i++)
        types->parts[bx_typed_part(i)] |= bx_types_of(data[size + i]);
}

BX_INLINE int bx_types_cover_key(const bx_types *types, const uint8_t *data, size_t size,
                                 uint8_t tag, size_t parts) {
    if (__builtin_expect(tag < BX_WIDE_INT, 1)) return !(tag & ~types->single);
    if (tag != BX_ROW) return !(bx_types_of(tag) & ~types->single);
    uint64_t lacking = bx_types_of(bx_load64(data + size)) & ~bx_load64(types->parts);
    for (size_t i = 8; i < parts; i++)
        lacking |= bx_types_of(data[size + i]) & ~types->parts[bx_typed_part(i)];
    return !lacking && !(bx_width_bit(parts) & ~types->widths);
}
