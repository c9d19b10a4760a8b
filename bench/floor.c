/* The least that a split-block filter could do: make each key's two hashes, and touch one byte. */
#include "_engine/src/blocks.h"

#ifdef __AVX512F__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
enum { RING = 256, FETCH_LAG = 2 * LANES };

typedef uint32_t lanes __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int32_t signed_lanes __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef float floats __attribute__((vector_size(4 * LANES)));

#define EACH_LANE(j) _Pragma("GCC unroll 16") for (size_t j = 0; j < LANES; j++)

/* The keys are random, so any two words serve as a key's halves. A block is fetched if `ahead`
 * is over FETCH_LAG, and touched so many keys after its hash. */
BX_INLINE void run(int writes, uint8_t *memory, uint32_t blocks, const uint64_t *keys, size_t count,
                   uint8_t *found, size_t ahead) {
    _Alignas(64) uint32_t places[RING] = {0}, bits[RING] = {0};
    const float scale = (float)(blocks - 1) * 0x1p-24f;
    for (size_t i = 0; i + LANES <= count; i += LANES) {
        const lanes *halves = (const lanes *)(keys + i);
        lanes block;
        bx_prefetch_stream(halves);
        BX_SPLIT_HASHES(halves[0], halves[1], blocks, block, *(lanes *)(bits + i % RING));
        const floats scaled = __builtin_convertvector((signed_lanes)(block >> 8), floats) * scale;
        *(signed_lanes *)(places + i % RING) = __builtin_convertvector(scaled, signed_lanes) << 5;
        const volatile uint32_t *fetched = places + (i - FETCH_LAG) % RING;
        const volatile uint32_t *touched = places + (i - ahead) % RING;
        const volatile uint32_t *picks = bits + (i - ahead) % RING;
        if (ahead > FETCH_LAG) EACH_LANE(j) __builtin_prefetch(memory + fetched[j]);
        EACH_LANE(j) {
            if (writes) memory[touched[j]] |= (uint8_t)picks[j];
            else ((volatile uint8_t *)found)[i + j] = memory[touched[j]] & (uint8_t)picks[j];
        }
    }
}

void insert(uint8_t *memory, uint32_t blocks, const uint64_t *keys, size_t count, uint8_t *found,
            size_t ahead) {
    run(1, memory, blocks, keys, count, found, ahead);
}

void lookup(uint8_t *memory, uint32_t blocks, const uint64_t *keys, size_t count, uint8_t *found,
            size_t ahead) {
    run(0, memory, blocks, keys, count, found, ahead);
}
