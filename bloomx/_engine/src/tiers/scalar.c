/* The portable tier, which defines every result. */
#include "portable.h"

#define TARGET
#define keep bx_portable_keep
#define keep_range bx_portable_keep_range
#define block_slots bx_portable_block_slots

BX_INLINE unsigned lane_bit(uint64_t slot, unsigned lane) {
    return (uint32_t)slot * BX_BLOCK_SALTS[lane] >> 26;
}

BX_INLINE int add_slot(uint8_t *blocks, uint64_t slot) {
    uint64_t clear = 0;
    for (unsigned lane = 0; lane < 8; lane++)
        clear |= bx_set_bit(blocks + bx_block_offset(slot) + 8 * lane, lane_bit(slot, lane));
    return clear != 0;
}

BX_INLINE int test_slot(const uint8_t *blocks, uint64_t slot) {
    uint64_t all = 1;
    for (unsigned lane = 0; lane < 8; lane++)
        all &= bx_load64(blocks + bx_block_offset(slot) + 8 * lane) >> lane_bit(slot, lane);
    return (int)all;
}

#include "scalar_groups.h"
#include "stream.h"

BX_DEFINE_TIER(BX_SCALAR, scalar, add_slot, test_slot);
