/* The portable tier, which defines every result. */
#include "portable.h"

BX_INLINE int add_wide(uint8_t *block, uint32_t hash) {
    uint64_t clear = 0;
    for (unsigned word = 0; word < 8; word++)
        clear |= bx_set_bit(block + 8 * word, hash * BX_BLOCK_SALTS[word] >> 26);
    return clear != 0;
}

BX_INLINE int test_wide(const uint8_t *block, uint32_t hash) {
    uint64_t all = 1;
    for (unsigned word = 0; word < 8; word++)
        all &= bx_load64(block + 8 * word) >> (hash * BX_BLOCK_SALTS[word] >> 26);
    return (int)all;
}

BX_INLINE int add_split(uint8_t *block, uint32_t hash) {
    uint64_t clear = 0;
    for (unsigned word = 0; word < 8; word++)
        clear |= bx_set_bit(block, 32 * word + (hash * BX_BLOCK_SALTS[word] >> 27));
    return clear != 0;
}

BX_INLINE int test_split(const uint8_t *block, uint32_t hash) {
    uint32_t all = 1;
    for (unsigned word = 0; word < 8; word++)
        all &= bx_load32(block + 4 * word) >> (hash * BX_BLOCK_SALTS[word] >> 27);
    return (int)all;
}

BX_INLINE void split_slots(const uint64_t *words, uint64_t seed, uint64_t blocks, uint64_t *out) {
    const bx_blocks of = {NULL, blocks, seed};
    BX_EACH_OF_GROUP(g) out[g] = bx_slot_of_word(&of, BX_SPLIT_BYTES, words[g]);
}

#include "scalar_groups.h"
#include "complete.h"

DEFINE_KEY_KERNELS(scalar)
BX_DEFINE_TIER(BX_SCALAR, scalar, scalar);
