/* What a name asks of a level. Lookups and construction must agree on all of it. */
#pragma once

#include "ribbon.h"

/* The first of its 64 slots. It rises with the name, so sorted names sweep through the level. */
BX_INLINE uint64_t start_of(const bx_ribbon_level *level, uint64_t name) {
    const uint64_t slots = 64 * level->blocks;
    const bx_u128 place = (bx_u128)name * level->shards;
    return (uint64_t)(place >> 64) * slots + bx_scale((uint64_t)place, slots - 63);
}

BX_INLINE uint64_t folded(uint64_t name, uint64_t offset, uint64_t factor) {
    const bx_u128 product = (bx_u128)(name ^ offset) * factor;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Bit i picks slot i from the start. */
BX_INLINE uint64_t picks_of(uint64_t name) {
    return folded(name, 0x9E3779B97F4A7C15u, 0xBF58476D1CE4E5B9u) | 1;
}

BX_INLINE uint64_t fingerprint_of(uint64_t name) {
    return folded(name, 0xC4CEB9FE1A85EC53u, 0x94D049BB133111EBu);
}

/* The name at the next level. No two names give the same. */
BX_INLINE uint64_t bumped_name(uint64_t name) {
    name += 0x9E3779B97F4A7C16u;
    name = (name ^ bx_ribbon_name(name >> 30)) * 0xBF58476D1CE4E5B9u;
    name = (name ^ bx_ribbon_name(name >> 27)) * 0x94D049BB133111EBu;
    return name ^ bx_ribbon_name(name >> 31);
}

BX_INLINE uint64_t width_of(const bx_ribbon_level *level, uint64_t block) {
    return level->width + (block >= level->split);
}

BX_INLINE uint64_t *words_of(const bx_ribbon_level *level, uint64_t block) {
    const uint64_t wide = block - level->split;
    return level->words + block * level->width + (wide & -(uint64_t)(block >= level->split));
}
