/* Runs every kernel of every tier that this processor has against the scalar tier, and prints a
 * digest of the scalar results, which must be the same on every architecture. The tiers share
 * their streaming, so that is also checked against one key at a time. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "murmur2.h"
#include "digest.h"

#define KEYS 997
#define PROBES 19
#define FILTER_BYTES (64 * 34001) /* large enough to prefetch */
#define FAR_BYTES (64 * 70001)    /* and to do so further ahead */

static uint8_t *page;
static size_t page_size;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "wrong %s\n", what);
    exit(1);
}

static uint64_t probe_of(const bx_keys *keys, size_t i, const bx_probes *probes, size_t probe) {
    uint64_t hash = bx_hash_bytes(bx_key_data(keys, i), bx_key_size(keys, i), probes->seeds[probe]);
    return bx_place(probes, probe, hash);
}

/* What hash_into must equal. */
static void act_singly(const bx_keys *keys, const bx_probes *probes, size_t first, size_t width,
                       const bx_target *to) {
    for (size_t i = 0; i < keys->count; i++) {
        int fresh = 0;
        for (size_t j = 0; j < width; j++) {
            uint64_t probe = probe_of(keys, i, probes, first + j), bit = probe << to->shift;
            if (to->action == BX_TEST_CELLS) {
                to->flags[j * keys->count + i] =
                    (to->cells[bit / 8] >> bit % 8 & ((1 << (1 << to->shift)) - 1)) != 0;
            } else {
                fresh |= !(to->cells[bit / 8] >> bit % 8 & 1);
                to->cells[bit / 8] |= (uint8_t)(1 << bit % 8);
            }
        }
        if (to->action == BX_ADD_BITS) to->flags[i] = (uint8_t)fresh;
    }
}

static void hash_into_cells(const bx_kernels *tier, const bx_keys *all, bx_probes probes,
                            size_t first, size_t count, size_t size) {
    static uint8_t cells[2][FILTER_BYTES], flags[2][KEYS * PROBES];
    static uint64_t slots[KEYS * PROBES];
    memset(flags, 0, sizeof flags);
    for (int action = BX_SET_BITS; action <= BX_TEST_CELLS; action++) {
        const unsigned shift = action == BX_TEST_CELLS ? draw() % 3 * 3 / 2 : 0;
        const size_t start = draw() % all->count, width = count;
        const bx_keys keys =
            bx_keys_slice(all, start, (all->count - start) >> draw() % 2 * (draw() % 8));
        const bx_target streamed = {action, cells[0], size, shift, flags[0]};
        const bx_target singly = {action, cells[1], size, shift, flags[1]};
        if (action == BX_SET_BITS) memset(cells, 0, sizeof cells);
        probes.range = (8 * size >> shift) / (probes.step ? PROBES : 1);
        probes.step = probes.step ? probes.range : 0;
        tier->hash_into(&keys, &probes, first, width, slots, &streamed);
        act_singly(&keys, &probes, first, width, &singly);
        require(!memcmp(flags[0], flags[1], sizeof flags[0]), "answers");
        require(!memcmp(cells[0], cells[1], size), "cells");
        absorb(flags[0], width * keys.count);
    }
}

/* Each way to add a batch to blocks, and to ask for it, against single keys. */
static void hash_into_blocks(const bx_block_kernels *loops, size_t bytes, const bx_keys *all,
                             size_t size) {
    static uint8_t cells[2][FAR_BYTES], flags[2][KEYS];
    static uint64_t slots[KEYS];
    const uint64_t seed = draw();
    const bx_blocks batched = {cells[0], size / bytes, seed};
    const bx_blocks singly = {cells[1], size / bytes, seed};
    memset(cells[0], 0, size);
    memset(cells[1], 0, size);
    for (int turn = 0; turn < 6; turn++) {
        const int action = BX_BLOCK_SET + turn % 3;
        const size_t start = draw() % all->count;
        const bx_keys keys =
            bx_keys_slice(all, start, (all->count - start) >> draw() % 2 * (draw() % 8));
        loops->run(&batched, turn < 3 ? action : BX_BLOCK_LOCATE, &keys, slots, flags[0]);
        if (turn >= 3)
            loops->apply(&batched, action, slots, keys.count, turn == 3 ? NULL : flags[0]);
        for (size_t i = 0; i < keys.count; i++) {
            const uint8_t *data = bx_key_data(&keys, i);
            const size_t length = bx_key_size(&keys, i);
            require(slots[i] == bx_slot_of(&singly, bytes, data, length), "slot");
            flags[1][i] = (uint8_t)(action == BX_BLOCK_TEST ? loops->test_one : loops->add_one)(
                &singly, data, length);
        }
        require(action == BX_BLOCK_SET || !memcmp(flags[0], flags[1], keys.count), "block answers");
        absorb(flags[1], keys.count);
    }
    require(!memcmp(cells[0], cells[1], size), "blocks");
    const double rate = loops->rate(&batched);
    absorb(&rate, 8);
    absorb(cells[0], 64 * 301);
}

/* The slots in a filter too large to make. */
static void locate_in_blocks(const bx_block_kernels *loops, size_t bytes, const bx_keys *keys) {
    static uint64_t slots[KEYS], wanted[KEYS];
    const uint64_t most = UINT32_MAX / (bytes / bx_slot_unit(bytes)), count = most >> draw() % 8;
    const bx_blocks blocks = {NULL, count, draw()};
    loops->run(&blocks, BX_BLOCK_LOCATE, keys, slots, NULL);
    for (size_t i = 0; i < keys->count; i++)
        wanted[i] = bx_slot_of(&blocks, bytes, bx_key_data(keys, i), bx_key_size(keys, i));
    require(!memcmp(slots, wanted, 8 * keys->count), "far slots");
}

/* Keys start or end at a page that cannot be read, so reading outside one is a crash. Some repeat
 * a close neighbour, of which only the first is new. */
static void hash_keys(const bx_kernels *tier) {
    static uint64_t words[KEYS], sizes[KEYS], seeds[PROBES], out[KEYS * PROBES];
    static const uint8_t *data[KEYS];
    const uint64_t ranges[] = {0, 1, 9586, 0xFFFFFFFF, 0x100000000, 8000000000, (uint64_t)1 << 43};
    const size_t longest[] = {9, 33, 70, 400};
    for (size_t j = 0; j < PROBES; j++) seeds[j] = draw();
    for (size_t round = 0; round < 8 * PROBES; round++) {
        for (size_t i = 0; i < KEYS; i++) {
            words[i] = i > 9 && draw() % 8 == 0 ? words[i - 1 - draw() % 9] : draw();
            sizes[i] = draw() % longest[round / 2 % 4];
            data[i] = i % 2 ? page : page + page_size - sizes[i];
        }
        bx_keys keys = {KEYS - draw() % 16, round % 2 ? words : NULL, data, sizes, NULL, 0};
        if (round % 6 == 4) {
            keys.packed_size = 8 * (2 + round / 6 % 4);
            keys.count = page_size / keys.packed_size < keys.count ? page_size / keys.packed_size
                                                                   : keys.count;
            for (size_t i = 0; i < keys.count; i++) {
                sizes[i] = keys.packed_size;
                data[i] = page + page_size - (keys.count - i) * keys.packed_size;
            }
        }
        uint64_t range = ranges[round % 7];
        bx_probes probes = {0, 0, PROBES, 0, seeds, range, draw() % 2 * range};
        size_t count = 1 + round % PROBES, first = draw() % (PROBES - count + 1);
        tier->hash(&keys, &probes, first, count, out);
        for (size_t at = 0; at < count * keys.count; at++)
            require(out[at] == probe_of(&keys, at % keys.count, &probes, first + at / keys.count),
                    "probe");
        absorb(out, 8 * keys.count);
        hash_into_cells(tier, &keys, probes, first, count, round % 5 ? FILTER_BYTES : 64 * 301);
        const size_t size = round % 13 == 0 ? FAR_BYTES : round % 5 ? 64 * 301 : FILTER_BYTES;
        hash_into_blocks(&tier->wide, BX_WIDE_BYTES, &keys, size);
        hash_into_blocks(&tier->split, BX_SPLIT_BYTES, &keys, size);
        locate_in_blocks(&tier->wide, BX_WIDE_BYTES, &keys);
        locate_in_blocks(&tier->split, BX_SPLIT_BYTES, &keys);
    }
}

static uint64_t ones_in(const uint8_t *bits, size_t size) {
    uint64_t total = 0;
    for (size_t at = 0; at < size; at += 8)
        total += (uint64_t)__builtin_popcountll(bx_load64(bits + at));
    return total;
}

static void use_cells(const bx_kernels *tier, size_t size) {
    static uint64_t slots[KEYS * 3], kept[KEYS];
    static uint8_t flags[KEYS];
    uint8_t *cells = calloc(size, 1), *others = calloc(size, 1);
    for (unsigned round = 0; round < 21; round++) {
        size_t count = KEYS - draw() % 16;
        unsigned shift = round % 7;
        for (size_t i = 0; i < KEYS * 3; i++) slots[i] = draw() % (8 * size);
        tier->set_bits(cells, size, slots, count / 2);
        tier->add_bits(cells, size, slots, count, 1 + round % 3, flags);
        absorb(flags, count);
        for (size_t i = 0; i < count; i++)
            slots[i] = (i % 2 ? slots[i] : draw() % (8 * size)) >> shift;
        tier->test_cells(cells, size, shift, slots, count, flags);
        absorb(flags, count);
        absorb(kept, 8 * tier->keep(slots, flags, count, kept));
        absorb(kept, 8 * tier->keep_range(slots, count, size >> shift, 5 * size >> shift, kept));
        absorb_number(tier->count_cells(cells, others, size, shift));
        require(tier->count_cells(cells, cells, size, 0) == ones_in(cells, size), "count");

        for (size_t i = 0; i < count; i++)
            slots[i] = bx_block_slot(draw(), size / 64, BX_WIDE_BYTES);
        absorb(kept, 8 * tier->keep_range(slots, count, size << 24, UINT64_MAX, kept));
        tier->wide.apply(&(bx_blocks){others, size / 64, 0}, BX_BLOCK_SET, slots, count, NULL);
    }
    absorb(cells, size);
    absorb(others, size);
    free(cells);
    free(others);
}

static void use_kernels(const bx_kernels *tier) {
    hash_keys(tier);
    use_cells(tier, 64 * 301);
    use_cells(tier, 64 * 40001); /* large enough to prefetch */
}

int main(void) {
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    page =
        (uint8_t *)mmap(NULL, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0) + page_size;
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE)) return 2;
    for (size_t i = 0; i < page_size; i++) page[i] = (uint8_t)draw();
    print_digests(use_kernels);
    return 0;
}
