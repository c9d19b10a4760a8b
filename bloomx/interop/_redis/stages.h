/* RedisBloom's stages. A key has two hashes, a and b, and probe i is bit (a + i * b) % bits. */
#pragma once

#include "_engine/src/keys.h"

#define BX_REDIS_MAX_HASHES 2048

typedef struct {
    uint8_t *bits;
    uint64_t size, hashes;
} bx_redis_stage;

/* How many leading keys are text, bytes or integers that Python would write out. */
size_t bx_redis_accepted(const bx_keys *keys);

/* All the a, then all the b. An integer is hashed as its decimal digits. */
void bx_redis_hash(const bx_keys *keys, uint64_t *hashes);

void bx_redis_contains(const bx_redis_stage *stages, size_t stage_count, const uint64_t *hashes,
                       size_t count, uint8_t *found);

/* Puts the keys that no stage has into the last, each using one of `room`. Returns how many keys
 * come before the first that finds no room. */
size_t bx_redis_add(const bx_redis_stage *stages, size_t stage_count, const uint64_t *hashes,
                    size_t count, uint8_t *is_new, uint64_t *room);
