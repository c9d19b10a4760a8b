/* Repeatable random numbers, and a digest of results for each tier. */
#include <stdio.h>

#include "_engine/src/kernels.h"

static uint64_t draws, digest;

static uint64_t draw(void) { return bx_splitmix(1, draws++); }

static void absorb(const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * 0x100000001B3u;
}

static void absorb_number(uint64_t number) { absorb(&number, 8); }

static void print_digests(void (*work)(const bx_kernels *tier)) {
    for (int number = 0; number < BX_TIERS; number++) {
        const bx_kernels *tier = bx_tier_kernels(number);
        if (!tier) continue;
        draws = digest = 0;
        work(tier);
        printf("%s %016llx\n", tier->name, (unsigned long long)digest);
    }
}
