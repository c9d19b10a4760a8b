/* Runs every kernel of every tier that this processor has against the scalar tier, and prints a
 * digest of the scalar results, which must be the same on every architecture. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "digest.h"

#define KEYS 997
#define PROBES 9

static uint8_t *page;
static size_t page_size;

/* Keys start or end at a page that cannot be read, so reading outside one is a crash. */
static void hash_keys(const bx_kernels *tier) {
    static uint64_t words[KEYS], sizes[KEYS], seeds[PROBES], out[KEYS * PROBES];
    static const uint8_t *data[KEYS];
    const uint64_t ranges[] = {0, 1, 9586, 0xFFFFFFFF, 0x100000000, 8000000000, (uint64_t)1 << 43};
    static uint8_t cells[64 * 33001], flags[KEYS * PROBES]; /* large enough to stream */
    memset(cells, 0, sizeof cells);
    memset(flags, 0, sizeof flags);
    for (size_t j = 0; j < PROBES; j++) seeds[j] = draw();
    for (size_t round = 0; round < 56; round++) {
        const size_t longest[] = {9, 33, 70, 400};
        for (size_t i = 0; i < KEYS; i++) {
            words[i] = draw();
            sizes[i] = draw() % longest[round / 14];
            data[i] = i % 2 ? page : page + page_size - sizes[i];
        }
        bx_keys keys = {KEYS - draw() % 16, round % 2 ? words : NULL, data, sizes, NULL};
        uint64_t range = ranges[round % 7];
        bx_probes probes = {0, 0, PROBES, 0, seeds, range, draw() % 2 * range};
        size_t first = draw() % PROBES, count = 1 + draw() % (PROBES - first);
        tier->hash(&keys, &probes, first, count, out);
        absorb(out, 8 * count * keys.count);

        keys.count >>= draw() % 5;
        for (int action = BX_SET_BITS; action <= BX_BLOCK_TEST; action++) {
            bx_target target = {action, cells, sizeof cells, round % 3 * 2, flags};
            int blocked = action >= BX_BLOCK_SET;
            probes.step = 0;
            probes.range = blocked ? 0 : 8 * sizeof cells >> (action == BX_TEST_CELLS ? target.shift : 0);
            keys = bx_keys_slice(&keys, 3, keys.count - 3);
            size_t from = (action == BX_BLOCK_SET || (action == BX_SET_BITS && count < PROBES)) && round % 4; /* so that some adds are new */
            tier->hash_into(&keys, &probes, from, blocked ? 1 : count, out, &target);
            absorb(flags, sizeof flags);
        }
    }
    absorb(cells, sizeof cells);
}

static void use_cells(const bx_kernels *tier, size_t size) {
    static uint64_t slots[KEYS * 3], kept[KEYS];
    static uint8_t flags[KEYS];
    uint8_t *cells = calloc(size, 1), *blocks = calloc(size, 1);
    for (unsigned round = 0; round < 21; round++) {
        size_t count = KEYS - draw() % 16;
        unsigned shift = round % 7;
        for (size_t i = 0; i < KEYS * 3; i++) slots[i] = draw() % (8 * size);
        tier->set_bits(cells, size, slots, count / 2);
        tier->add_bits(cells, size, slots, count, 1 + round % 3, flags);
        absorb(flags, count);
        for (size_t i = 0; i < count; i++) slots[i] = (i % 2 ? slots[i] : draw() % (8 * size)) >> shift;
        tier->test_cells(cells, size, shift, slots, count, flags);
        absorb(flags, count);
        absorb(kept, 8 * tier->keep(slots, flags, count, kept));
        absorb(kept, 8 * tier->keep_range(slots, count, size >> shift, 5 * size >> shift, kept));
        absorb_number(tier->count_cells(cells, blocks, size, shift));

        for (size_t i = 0; i < count; i++) slots[i] = draw();
        tier->block_slots(slots, count, size / 64);
        absorb(kept, 8 * tier->keep_range(slots, count, size << 24, UINT64_MAX, kept));
        tier->block_add(blocks, size, slots, count / 4, NULL);
        tier->block_add(blocks, size, slots, count / 2, flags);
        absorb(flags, count / 2);
        tier->block_test(blocks, size, slots, count, flags);
        absorb(flags, count);
        for (size_t i = count - 9; i < count; i++) {
            absorb_number((uint64_t)tier->block_test_one(blocks, slots[i]));
            absorb_number((uint64_t)tier->block_add_one(blocks, slots[i - i % 2]));
        }
    }
    double rate = tier->block_rate(blocks, size);
    absorb(&rate, 8);
    absorb(cells, size);
    absorb(blocks, size);
    free(cells);
    free(blocks);
}

static void use_kernels(const bx_kernels *tier) {
    hash_keys(tier);
    use_cells(tier, 64 * 301);
    use_cells(tier, 64 * 40001); /* large enough to prefetch */
}

int main(void) {
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    page = (uint8_t *)mmap(NULL, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) + page_size;
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE)) return 2;
    for (size_t i = 0; i < page_size; i++) page[i] = (uint8_t)draw();
    print_digests(use_kernels);
    return 0;
}
