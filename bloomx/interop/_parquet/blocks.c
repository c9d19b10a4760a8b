/* Parquet's hashes against the engine's split blocks. */
#include "parquet.h"

void bx_parquet_probe(const bx_kernels *tier, const uint8_t *start, size_t block_count,
                      const uint64_t *hashes, size_t count, uint8_t *found) {
    const bx_blocks blocks = {(uint8_t *)start, block_count, 0};
    uint64_t slots[BX_CHUNK_KEYS];
    uint8_t held[BX_CHUNK_KEYS];
    for (size_t some; count; count -= some, hashes += some, found += some) {
        some = count < BX_CHUNK_KEYS ? count : BX_CHUNK_KEYS;
        for (size_t i = 0; i < some; i++)
            slots[i] = bx_split_slot((uint32_t)(hashes[i] >> 32), (uint32_t)hashes[i], block_count);
        tier->split.apply(&blocks, BX_BLOCK_TEST, slots, some, held);
        for (size_t i = 0; i < some; i++)
            found[i] |= hashes[i] > BX_PARQUET_NEVER ? held[i] : hashes[i] != BX_PARQUET_NEVER;
    }
}

int bx_parquet_is_sound(const uint8_t *blocks, size_t block_count) {
    unsigned mixed = 0;
    for (size_t at = 0; at < block_count; at++) {
        unsigned empty = 0;
        for (int i = 0; i < 8; i++)
            empty += bx_load32(blocks + BX_SPLIT_BYTES * at + 4 * i) == 0;
        mixed |= empty % 8;
    }
    return !mixed;
}
