/* The portable tier, which defines every result. */
#include "portable.h"

BX_INLINE unsigned word_bit(uint64_t slot, unsigned word) {
    return (uint32_t)slot * BX_BLOCK_SALTS[word] >> 26;
}

BX_INLINE int add_slot(uint8_t *blocks, uint64_t slot) {
    uint64_t clear = 0;
    for (unsigned word = 0; word < 8; word++)
        clear |= bx_set_bit(blocks + bx_block_offset(slot) + 8 * word, word_bit(slot, word));
    return clear != 0;
}

BX_INLINE int test_slot(const uint8_t *blocks, uint64_t slot) {
    uint64_t all = 1;
    for (unsigned word = 0; word < 8; word++)
        all &= bx_load64(blocks + bx_block_offset(slot) + 8 * word) >> word_bit(slot, word);
    return (int)all;
}

#include "scalar_groups.h"
#include "complete.h"

BX_DEFINE_TIER(BX_SCALAR, scalar, add_slot, test_slot);
