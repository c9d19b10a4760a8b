/* Several hashes of one key of any length. Each number of seeds has its own loop, which keeps the
 * hashes in registers and mixes every word once for all of them. */
#include "portable.h"

#define MOST_SEEDS 8
#define EACH_SEED(j) _Pragma("GCC unroll 8") for (size_t j = 0; j < count; j++)

BX_INLINE void absorb_few(const uint8_t *data, size_t size, const uint64_t *seeds, size_t count,
                          uint64_t *out, size_t stride) {
    uint64_t hashes[MOST_SEEDS];
    EACH_SEED(j) hashes[j] = seeds[j] ^ bx_padded_start(size);
    for (size_t at = 0; at + 8 < size; at += 8) {
        uint64_t mixed = bx_murmur_mix(bx_load64(data + at));
        EACH_SEED(j) {
            hashes[j] = bx_murmur_step(hashes[j], mixed);
            __asm__("" : "+r"(hashes[j])); /* the compiler's vectors would be slower */
        }
    }
    if (size) {
        uint64_t last = bx_murmur_mix(bx_padded_last(data, size));
        EACH_SEED(j) hashes[j] = bx_murmur_step(hashes[j], last);
    }
    EACH_SEED(j) out[j * stride] = hashes[j];
}

void bx_absorb(const uint8_t *data, size_t size, const uint64_t *seeds, size_t count, uint64_t *out,
               size_t stride) {
#define ABSORB(n) absorb_few(data, size, seeds, n, out, stride)
    switch (count) {
    case 1: ABSORB(1); break;
    case 2: ABSORB(2); break;
    case 3: ABSORB(3); break;
    case 4: ABSORB(4); break;
    case 5: ABSORB(5); break;
    case 6: ABSORB(6); break;
    case 7: ABSORB(7); break;
    default:
        ABSORB(MOST_SEEDS);
        if (count > MOST_SEEDS)
            bx_absorb(data, size, seeds + MOST_SEEDS, count - MOST_SEEDS, out + MOST_SEEDS * stride,
                      stride);
    }
}

void bx_hash_singly(const bx_keys *keys, const bx_probes *spec, size_t first, size_t count,
                    uint64_t *out, size_t start, size_t end) {
    const bx_probes probes = *spec; /* a copy, which the stores to `out` cannot alias */
    const size_t total = keys->count;
    for (size_t i = start; i < end; i++) {
        bx_absorb(bx_key_data(keys, i), bx_key_size(keys, i), probes.seeds + first, count, out + i,
                  total);
        for (size_t j = 0; j < count; j++)
            out[j * total + i] = bx_place(&probes, first + j, bx_murmur_finish(out[j * total + i]));
    }
}
