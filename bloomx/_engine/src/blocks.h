/* Filters in which a key has one bit in each of the eight words of one block. A blocked filter's
 * words have 64 bits. A split-block filter's have 32, as in Parquet.
 *
 * A slot says where a key goes. Its low half picks the bits. Its high half is the number of a wide
 * block, or four times that of a split one, which an address can scale without an instruction.
 */
#pragma once

#include "keys.h"
#include "murmur2.h"

enum { BX_WIDE_BYTES = 64, BX_SPLIT_BYTES = 32 };
enum { BX_BLOCK_LOCATE, BX_BLOCK_SET, BX_BLOCK_ADD, BX_BLOCK_TEST };

typedef struct {
    uint8_t *start;
    uint64_t count; /* below 2^32, or 2^30 if they are split */
    uint64_t seed;
} bx_blocks;

/* For one size of block. ADD flags the keys that were new and TEST those that are found. SET may
 * write anything to the flags. */
typedef struct {
    /* Fills the slots and acts on them. */
    void (*run)(const bx_blocks *blocks, int action, const bx_keys *keys, uint64_t *slots,
                uint8_t *flags);
    /* Acts on slots that are known. Here SET needs no flags. */
    void (*apply)(const bx_blocks *blocks, int action, const uint64_t *slots, size_t count,
                  uint8_t *flags);
    int (*add_one)(const bx_blocks *blocks, const uint8_t *data, size_t size);
    int (*test_one)(const bx_blocks *blocks, const uint8_t *data, size_t size);
    /* The chance that a random slot is found. */
    double (*rate)(const bx_blocks *blocks);
} bx_block_kernels;

/* What a slot's high half counts, in bytes. */
BX_INLINE size_t bx_slot_unit(size_t block_bytes) { return block_bytes == BX_WIDE_BYTES ? 64 : 8; }

/* All bits but those that a split slot lacks. */
#define BX_SPLIT_MASK (~((uint64_t)3 << 32))

BX_INLINE uint64_t bx_block_slot(uint64_t hash, uint64_t blocks, size_t block_bytes) {
    const uint64_t place = bx_scale(hash, blocks) * (block_bytes / bx_slot_unit(block_bytes));
    return place << 32 | (uint32_t)hash;
}

BX_INLINE uint64_t bx_split_slot(uint32_t block_hash, uint32_t bit_hash, uint64_t blocks) {
    return block_hash * blocks >> 32 << 34 | bit_hash;
}

/* MurmurHash2's two words cancel in part when they are equal, so one is changed first. */
#define BX_SPLIT_TWIST 0x6A09E367u
/* How the states of the two seeds differ. Under this difference two keys share both hashes with a
 * chance of 2^-56; under a random one it can be 2^-49. */
#define BX_SPLIT_APART 0x33333333u

/* The two 32-bit hashes of an 8-byte key, from its halves: of one key, or of a vector of them. */
#define BX_SPLIT_HASHES(low, high, seed, block_hash, bit_hash)                              \
    do {                                                                                    \
        const uint32_t state_ = ((uint32_t)(seed) ^ 8) * BX_MURMUR32_C;                     \
        const __auto_type low_ = BX_MURMUR32_MIX(low);                                      \
        const __auto_type high_ = BX_MURMUR32_MIX((high) ^ BX_SPLIT_TWIST);                 \
        block_hash = BX_MURMUR32_FINISH((low_ ^ state_) * BX_MURMUR32_C ^ high_);           \
        bit_hash = BX_MURMUR32_FINISH((low_ ^ (state_ ^ BX_SPLIT_APART)) * BX_MURMUR32_C ^ high_); \
    } while (0)

BX_INLINE uint64_t bx_slot_of_word(const bx_blocks *blocks, size_t block_bytes, uint64_t word) {
    if (block_bytes == BX_WIDE_BYTES)
        return bx_block_slot(bx_hash_word(word, blocks->seed), blocks->count, block_bytes);
    uint32_t block_hash, bit_hash;
    BX_SPLIT_HASHES((uint32_t)word, (uint32_t)(word >> 32), blocks->seed, block_hash, bit_hash);
    return bx_split_slot(block_hash, bit_hash, blocks->count);
}

/* This defines every key's slot. */
BX_INLINE uint64_t bx_slot_of(const bx_blocks *blocks, size_t block_bytes, const uint8_t *data,
                              size_t size) {
    if (size == 8) return bx_slot_of_word(blocks, block_bytes, bx_load64(data));
    return bx_block_slot(bx_hash_bytes(data, size, blocks->seed), blocks->count, block_bytes);
}
