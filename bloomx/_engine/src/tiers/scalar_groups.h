/* What complete.h needs, for tiers that hash without vectors. */
#include "portable.h"

#define TARGET
#define keep bx_portable_keep
#define keep_range bx_portable_keep_range
#define block_slots bx_portable_block_slots

typedef struct {
    uint64_t words[BX_HASH_GROUP];
} group;

BX_INLINE group mix_group(const uint64_t *words) {
    group mixed;
    BX_EACH_OF_GROUP(g) mixed.words[g] = bx_murmur_mix(words[g]);
    return mixed;
}

BX_INLINE void store_probes(uint64_t *out, group mixed, const bx_probes *probes, size_t probe) {
    const uint64_t seed = probes->seeds[probe] ^ bx_padded_start(8);
    BX_EACH_OF_GROUP(g)
        out[g] = bx_place(probes, probe, bx_murmur_finish(bx_murmur_step(seed, mixed.words[g])));
}

BX_INLINE void finish_probes(uint64_t *hashes, const bx_probes *probes, size_t probe) {
    BX_EACH_OF_GROUP(g) hashes[g] = bx_place(probes, probe, bx_murmur_finish(hashes[g]));
}
