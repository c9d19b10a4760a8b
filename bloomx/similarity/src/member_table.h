/* Scratch memory, and exact sets of 64-bit hashes, for the similarity kernels. */
#pragma once

#include <stdlib.h>

#include "_engine/src/common.h"

typedef struct {
    void *data;
    size_t size;
} bx_buffer;

/* At least `size` bytes, or NULL. The contents do not survive. */
static inline void *bx_room(bx_buffer *buffer, size_t size) {
    if (!buffer->data || size > buffer->size) {
        free(buffer->data);
        buffer->size = size + size / 4 + 64;
        buffer->data = malloc(buffer->size);
    }
    return buffer->data;
}

/* Open addressing. A slot holds a place in `members` plus one, or zero if it is free. */
typedef struct {
    const uint64_t *members;
    uint32_t *slots;
    uint64_t mask;
} bx_member_table;

/* An empty set for up to `count` members; its slots are NULL if there is no memory. */
static inline bx_member_table bx_new_set(bx_buffer *buffer, const uint64_t *members, size_t count) {
    /* While the table fits a near cache, mispredicted collisions cost more than clearing it. */
    size_t wanted = count * (count <= 8192 ? 8 : 2), slots = 16;
    while (slots < wanted) slots *= 2;
    bx_member_table set = {members, NULL, slots - 1};
    if (count < UINT32_MAX) set.slots = (uint32_t *)bx_room(buffer, 4 * slots);
    if (set.slots) memset(set.slots, 0, 4 * slots);
    return set;
}

/* The slot of the member that equals `hash`, or else the free one where it belongs. */
BX_INLINE uint32_t *bx_set_slot(bx_member_table set, uint64_t hash) {
    uint64_t at = hash & set.mask;
    while (set.slots[at] && set.members[set.slots[at] - 1] != hash) at = (at + 1) & set.mask;
    return set.slots + at;
}

BX_INLINE void bx_set_prefetch(bx_member_table set, const uint64_t *hashes, size_t i, size_t count) {
    if (set.mask >> 16 && i + BX_AHEAD < count)
        bx_prefetch(set.slots + (hashes[i + BX_AHEAD] & set.mask));
}

/* Drops repeats in place and returns how many hashes are left, or -1 if there is no memory. */
static inline int64_t bx_drop_repeats(uint64_t *hashes, size_t count, bx_buffer *buffer) {
    bx_member_table set = bx_new_set(buffer, hashes, count);
    if (!set.slots) return -1;
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bx_set_prefetch(set, hashes, i, count);
        uint32_t *slot = bx_set_slot(set, hashes[i]);
        if (__builtin_expect(*slot != 0, 0)) continue;
        hashes[kept] = hashes[i];
        *slot = ++kept;
    }
    return kept;
}
