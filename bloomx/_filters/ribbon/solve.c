#include "_engine/src/per_tier.h"
#include "equations.h"

/* The scratch space has the picks of each slot's equation, or 0, and this far on its value. */
#define VALUES (BX_RIBBON_SCRATCH_WORDS / 2)
#define LANES 4
/* A bucket's equations reach 63 slots beyond it, and each takes a slot of its own. */
#define MOST_ROWS (BX_RIBBON_BUCKET + 63)

/* An equation on its way to a free slot. Bit 0 of its picks is that of `slot`. */
typedef struct {
    uint64_t *slot, picks, value;
} row;

typedef struct {
    const bx_ribbon_level *level;
    uint64_t *slots, first_slot;
    uint64_t columns; /* a mask of those that a value must agree in */
} shard;

BX_INLINE row row_of(const shard *s, uint64_t entry) {
    const uint64_t name = bx_ribbon_name(entry);
    return (row){s->slots + (start_of(s->level, name) - s->first_slot), picks_of(name),
                 fingerprint_of(name) ^ (entry & 1)};
}

/* Eliminates the slot's equation, and returns how far the row moved: 0 at a free slot, where this
 * changes nothing, and 64 if nothing is left of it. */
BX_INLINE uint64_t step(row *r) {
    r->value ^= r->slot[VALUES];
    r->picks ^= r->slot[0];
    const uint64_t distance = r->picks ? (uint64_t)__builtin_ctzll(r->picks) : 64;
    r->picks >>= distance % 64;
    r->slot += distance;
    return distance;
}

/* Each step waits for the one before, so several rows walk side by side. */
BX_INLINE void walk(row *rows) {
    uint64_t moved;
    row a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    do moved = step(&a) | step(&b) | step(&c) | step(&d);
    while (moved - 1 < 63);
    rows[0] = a, rows[1] = b, rows[2] = c, rows[3] = d;
}

/* Gives all of these entries a slot, or none of them. Whether they fit does not depend on their
 * order, and nor does the solution. */
BX_INLINE int place(const shard *s, const uint64_t *entries, size_t count) {
    uint64_t *taken[MOST_ROWS];
    size_t placed = 0;
    for (size_t done = 0; done < count; done += LANES) {
        const size_t size = count - done < LANES ? count - done : LANES;
        row rows[LANES];
        for (size_t i = 0; i < LANES; i++) rows[i] = row_of(s, entries[done + (i < size ? i : 0)]);
        walk(rows);
        for (size_t i = 0; i < size; i++) {
            row r = rows[i];
            while (r.picks && r.slot[0]) step(&r);
            if (r.picks) {
                r.slot[0] = r.picks, r.slot[VALUES] = r.value;
                taken[placed++] = r.slot;
            } else if (r.value & s->columns) {
                while (placed--) taken[placed][0] = taken[placed][VALUES] = 0;
                return 0;
            }
        }
    }
    return 1;
}

/* How many of the entries start before this slot. */
BX_INLINE size_t before(const bx_ribbon_level *level, const uint64_t *entries, size_t count,
                        uint64_t slot) {
    size_t low = 0;
    while (count) {
        const size_t half = count / 2;
        const size_t is_before = start_of(level, bx_ribbon_name(entries[low + half])) < slot;
        low += (count - half) & -is_before;
        count = half;
    }
    return low;
}

/* Places a bucket's entries from the last cut back, as far as they fit. Returns how many at the
 * front did not. */
BX_INLINE size_t place_bucket(const shard *s, uint64_t bucket, const uint64_t *entries,
                              size_t count) {
    for (unsigned code = 3; code; code--) {
        const uint64_t cut = bucket * BX_RIBBON_BUCKET + BX_RIBBON_CUTS[code - 1];
        const size_t first = before(s->level, entries, count, cut);
        if (!place(s, entries + first, count - first)) {
            s->level->codes[bucket / 4] |= (uint8_t)(code << 2 * (bucket % 4));
            return count;
        }
        count = first;
    }
    return 0;
}

/* Works out the slots from the last to the first, four columns at a time. Free ones are zero. */
BX_INLINE void substitute(const shard *s) {
    const bx_ribbon_level *level = s->level;
    const uint64_t first_block = s->first_slot / 64;
    for (uint64_t column = 0; column < width_of(level, first_block + level->blocks - 1); column += 4) {
        uint64_t solved[4] = {0}; /* each column's latest 64 slots */
        for (uint64_t block = level->blocks; block--;) {
            for (const uint64_t *slot = s->slots + 64 * block + 64; slot-- > s->slots + 64 * block;) {
                const uint64_t picks = slot[0] >> 1, value = slot[VALUES] >> column;
                for (int j = 0; j < 4; j++)
                    solved[j] = 2 * solved[j] +
                                (((uint64_t)__builtin_popcountll(solved[j] & picks) ^ value >> j) & 1);
            }
            uint64_t *words = words_of(level, first_block + block);
            for (uint64_t j = 0; j < 4; j++)
                if (column + j < width_of(level, first_block + block)) words[column + j] = solved[j];
        }
    }
}

BX_INLINE void solve(const bx_ribbon_level *given, const uint64_t *entries, size_t count,
                     uint64_t *bumped, size_t *bumped_count, uint64_t *scratch) {
    const bx_ribbon_level level = *given;
    const uint64_t slots = 64 * level.blocks, *end = entries + count;
    uint64_t *next = bumped;
    while (entries < end) {
        const uint64_t first_slot = start_of(&level, bx_ribbon_name(*entries)) / slots * slots;
        const uint64_t width = width_of(&level, (first_slot + slots) / 64 - 1);
        const shard s = {&level, scratch + 64, first_slot, ((uint64_t)1 << width) - 1};
        memset(s.slots, 0, 8 * slots);
        memset(s.slots + VALUES, 0, 8 * slots);
        for (uint64_t start; entries < end; entries += count) {
            start = start_of(&level, bx_ribbon_name(*entries));
            if (start - first_slot >= slots) break;
            const uint64_t bucket = start / BX_RIBBON_BUCKET;
            for (count = 1; entries + count < end; count++)
                if (start_of(&level, bx_ribbon_name(entries[count])) / BX_RIBBON_BUCKET != bucket) break;
            for (size_t i = 0, left = place_bucket(&s, bucket, entries, count); i < left; i++)
                *next++ = bumped_name(bx_ribbon_name(entries[i])) | (entries[i] & 1);
        }
        substitute(&s);
    }
    *bumped_count = (size_t)(next - bumped);
}

BX_PER_TIER(solve,
            (const bx_ribbon_level *level, const uint64_t *entries, size_t count, uint64_t *bumped,
             size_t *bumped_count, uint64_t *scratch),
            (level, entries, count, bumped, bumped_count, scratch))

size_t bx_ribbon_solve(const bx_ribbon_level *level, const uint64_t *entries, size_t count,
                       uint64_t *bumped, uint64_t *scratch, int tier) {
    size_t bumped_count;
    BX_ON_TIER(solve, tier)(level, entries, count, bumped, &bumped_count, scratch);
    return bumped_count;
}
