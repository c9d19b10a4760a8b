#include "fuse.h"

#include "_engine/src/kernels.h"

typedef struct {
    uint64_t at[3];
} triple;

BX_INLINE triple cells_of(const bx_fuse *t, uint64_t key) {
    uint64_t first = bx_scale(key, t->start_cells), length = t->segment_length;
    return (triple){{first, (first + length) ^ (key >> 18 & (length - 1)),
                     (first + 2 * length) ^ (key & (length - 1))}};
}

BX_INLINE triple bits_of(const bx_fuse *t, uint64_t key) {
    triple cells = cells_of(t, key);
    return (triple){{cells.at[0] * t->width, cells.at[1] * t->width, cells.at[2] * t->width}};
}

/* The fingerprint XOR the three cells: zero for a key that is present. */
BX_INLINE uint64_t residue(const bx_fuse *t, uint64_t key, triple bits) {
    uint64_t sum = key ^ key >> 32;
    for (int j = 0; j < 3; j++) sum ^= bx_peek(t->cells, bits.at[j]);
    return sum & bx_low_bits(t->width);
}

BX_INLINE void test_all(bx_fuse t, const uint64_t *hashes, size_t count, uint8_t *found) {
    uint64_t keys[BX_GROUP];
    triple bits[BX_GROUP];
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = bx_min(count - done, BX_GROUP);
        for (size_t i = 0; i < size; i++) {
            keys[i] = bx_fuse_key(hashes[done + i], t.salt);
            bits[i] = bits_of(&t, keys[i]);
            for (int j = 0; j < 3; j++) bx_prefetch(t.cells + bits[i].at[j] / 8);
        }
        for (size_t i = 0; i < size; i++) found[done + i] = !residue(&t, keys[i], bits[i]);
    }
}

#ifdef __x86_64__
#define BX_LANES_KERNEL "_filters/fuse/fuse_lanes.h"
#include "_engine/src/lanes.h"
#endif

void bx_fuse_test(const bx_fuse *table, const uint64_t *hashes, size_t count, uint8_t *found) {
    size_t done = 0;
#ifdef __x86_64__
    if (table->tier >= BX_AVX2 && table->start_cells + 2 * table->segment_length <= UINT32_MAX &&
        count >= 8)
        done = (table->tier == BX_AVX512 ? test_8 : test_4)(*table, hashes, count, found);
#endif
    test_all(*table, hashes + done, count - done, found + done);
}

int bx_fuse_enter(const bx_fuse *table, bx_peeling *peeling, const uint64_t *keys, size_t count) {
    bx_fuse t = *table;
    bx_peeling p = *peeling;
    int fits = 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        triple cells = cells_of(&t, key);
        for (int j = 0; j < 3; j++) {
            p.xors[cells.at[j]] ^= key;
            fits &= ++p.loads[cells.at[j]] != 0;
        }
    }
    return fits;
}

/* The only key of a cell leaves all three of its cells, but stays on record in this one. */
BX_INLINE void peel(const bx_fuse *t, bx_peeling *p, uint64_t cell) {
    uint64_t key = p->xors[cell];
    triple cells = cells_of(t, key);
    for (int j = 0; j < 3; j++) {
        p->xors[cells.at[j]] ^= key;
        p->loads[cells.at[j]]--;
    }
    p->xors[cell] = key;
    p->order[p->peeled++] = cell;
}

void bx_fuse_peel(const bx_fuse *table, bx_peeling *peeling, uint64_t start, uint64_t stop) {
    bx_fuse t = *table;
    bx_peeling p = *peeling;
    for (uint64_t cell = start; cell < stop; cell++) {
        if (p.loads[cell] != 1) continue;
        size_t next = p.peeled;
        peel(&t, &p, cell);
        /* Follow up only behind the scan, which will come to the other cells anyway. */
        for (; next < p.peeled; next++) {
            triple cells = cells_of(&t, p.xors[p.order[next]]);
            for (int j = 0; j < 3; j++)
                if ((cells.at[j] < cell) & (p.loads[cells.at[j]] == 1)) peel(&t, &p, cells.at[j]);
        }
    }
    peeling->peeled = p.peeled;
}

void bx_fuse_assign(const bx_fuse *table, const bx_peeling *p, size_t start, size_t stop) {
    bx_fuse t = *table;
    while (stop-- > start) {
        uint64_t cell = p->order[stop], key = p->xors[cell];
        bx_flip(t.cells, cell * t.width, residue(&t, key, bits_of(&t, key)));
    }
}
