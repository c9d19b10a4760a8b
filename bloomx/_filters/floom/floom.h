/* The Floom filter's masks: bit j is set if one of a key's positions lies in region j. */
#pragma once

#include "_engine/src/common.h"

/* Position j of key i is slots[j * count + i]. */
void bx_floom_masks(int tier, const uint64_t *slots, size_t count, size_t width, uint64_t num_bits,
                    unsigned regions, uint64_t *masks);
