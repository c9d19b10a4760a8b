#include "murmur2.h"

uint32_t bx_murmur2_32(const uint8_t *data, size_t size, uint32_t seed) {
    uint32_t hash = seed ^ (uint32_t)size;
    size_t at = 0;
    for (; at + 4 <= size; at += 4)
        hash = (hash * BX_MURMUR32_C) ^ BX_MURMUR32_MIX(bx_load32(data + at));
    if (at < size) hash = (hash ^ (uint32_t)bx_load_short(data + at, size - at)) * BX_MURMUR32_C;
    return BX_MURMUR32_FINISH(hash);
}

uint64_t bx_murmur2_64a(const uint8_t *data, size_t size, uint64_t seed) {
    uint64_t hash = seed ^ (size * BX_MURMUR_C);
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        hash = bx_murmur_step(hash, bx_murmur_mix(bx_load64(data + at)));
    if (at < size) hash = bx_murmur_step(hash, bx_load_short(data + at, size - at));
    return bx_murmur_finish(hash);
}
