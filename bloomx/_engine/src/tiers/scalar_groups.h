/* What complete.h needs, for tiers without products of 64 bits in vectors. */
#include "portable.h"

#define TARGET
#define keep bx_portable_keep
#define keep_range bx_portable_keep_range
#define SPLIT_GROUP BX_HASH_GROUP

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

BX_INLINE void wide_slots(uint64_t *hashes, uint64_t blocks) {
    BX_EACH_OF_GROUP(g) hashes[g] = bx_block_slot(hashes[g], blocks, BX_WIDE_BYTES);
}

BX_INLINE unsigned sized_as_words(const uint64_t *sizes) {
    unsigned found = 0;
    BX_EACH_OF_GROUP(g) found |= (unsigned)(sizes[g] == 8) << g;
    return found;
}
