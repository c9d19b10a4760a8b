#include "quotient.h"

#include "_engine/src/kernels.h"

#define WINDOW BX_FIELD_BITS
#define WHOLE_WINDOW bx_low_bits(WINDOW)

typedef struct {
    uint64_t start, length; /* an absent run has length 0, and starts where it would go */
} run;

BX_INLINE uint64_t slot_count(const bx_quotient *t) { return t->occupied.size; }

BX_INLINE uint64_t ahead(const bx_quotient *t, uint64_t slot, uint64_t distance) {
    return bx_ring_ahead(t->occupied, slot, distance);
}

BX_INLINE uint64_t remainder_at(const bx_quotient *t, uint64_t slot) {
    return bx_field(t->remainders.bytes, slot * t->width, t->width);
}

BX_INLINE uint64_t value_of(const bx_quotient *t, uint64_t hash) {
    return bx_scale(hash, slot_count(t) << t->width);
}

BX_INLINE size_t locate_group(const bx_quotient *t, const uint64_t *hashes, size_t left,
                              uint64_t *values) {
    size_t size = bx_min(left, BX_GROUP);
    for (size_t i = 0; i < size; i++) {
        values[i] = value_of(t, hashes[i]);
        uint64_t home = values[i] >> t->width;
        bx_prefetch(t->occupied.bytes + home / 8);
        bx_prefetch(t->continued.bytes + home / 8);
        bx_prefetch(t->shifted.bytes + home / 8);
        bx_prefetch(t->remainders.bytes + home * t->width / 8);
    }
    return size;
}

/* How many runs have their home before this slot, but start at it or later. */
BX_INLINE uint64_t runs_owed(const bx_quotient *t, uint64_t slot) {
    uint64_t owed = 0;
    for (uint64_t seen = 0; seen < slot_count(t); seen += WINDOW) {
        slot = bx_ring_back(t->occupied, slot, WINDOW);
        /* Nothing is owed across a slot that is not shifted, so count from the last of those. */
        uint64_t settled = bx_ring_window(t->shifted, slot) ^ WHOLE_WINDOW;
        unsigned skipped = 63 - __builtin_clzll(2 * settled + 1);
        owed += __builtin_popcountll(bx_ring_window(t->occupied, slot) >> skipped);
        uint64_t heads = bx_ring_window(t->continued, slot) ^ WHOLE_WINDOW;
        owed -= __builtin_popcountll(heads >> skipped);
        if (settled) break;
    }
    return owed;
}

/* Clears the `count` lowest set bits, of more than that many. */
BX_INLINE uint64_t drop_lowest(uint64_t bits, uint64_t count, int has_bmi2) {
#ifdef __x86_64__
    if (has_bmi2) {
        __asm__("pdep %1, %2, %0" : "=r"(bits) : "r"(bits), "r"(~(uint64_t)0 << count));
        return bits;
    }
#else
    (void)has_bmi2;
#endif
    /* Few are owed as a rule, and a loop of unknown length would mispredict. */
    for (unsigned i = 0; i < 6; i++) bits &= bits - (i < count);
    for (; count > 6; count--) bits &= bits - 1;
    return bits;
}

BX_INLINE run find_run(const bx_quotient *t, uint64_t home, int has_bmi2) {
    uint64_t owed = runs_owed(t, home), slot = home;
    for (uint64_t seen = 0; seen < slot_count(t); seen += WINDOW) {
        uint64_t heads = bx_ring_window(t->continued, slot) ^ WHOLE_WINDOW;
        uint64_t here = __builtin_popcountll(heads);
        if (owed < here) {
            heads = drop_lowest(heads, owed, has_bmi2);
            uint64_t offset = __builtin_ctzll(heads), later = heads & (heads - 1);
            uint64_t start = ahead(t, slot, offset);
            uint64_t length = later ? __builtin_ctzll(later) - offset
                                    : 1 + bx_ring_span(t->continued, ahead(t, start, 1), 1);
            return (run){start, length & -(uint64_t)bx_ring_bit(t->occupied, home)};
        }
        owed -= here;
        slot = ahead(t, slot, WINDOW);
    }
    return (run){home, 0}; /* the table is damaged */
}

/* How many remainders of the run are less than `bound`. */
BX_INLINE uint64_t count_below(const bx_quotient *t, run r, uint64_t bound) {
    uint64_t low = 0, high = r.length;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        int below = remainder_at(t, ahead(t, r.start, middle)) < bound;
        low = below ? middle + 1 : low;
        high = below ? high : middle;
    }
    return low;
}

/* How many are at most `remainder`, and whether it is among them. */
BX_INLINE uint64_t count_through(const bx_quotient *t, run r, uint64_t remainder, int *found) {
    uint64_t count = count_below(t, r, remainder + 1);
    *found = count && remainder_at(t, ahead(t, r.start, count - 1)) == remainder;
    return count;
}

/* How many slots from this one on are in use. */
BX_INLINE uint64_t used_span(const bx_quotient *t, uint64_t slot) {
    for (uint64_t span = 0; span < slot_count(t); span += WINDOW) {
        uint64_t used = bx_ring_window(t->occupied, slot) | bx_ring_window(t->shifted, slot);
        if (used != WHOLE_WINDOW) return bx_min(span + __builtin_ctzll(~used), slot_count(t) - 1);
        slot = ahead(t, slot, WINDOW);
    }
    return slot_count(t) - 1;
}

/* Returns whether the value is new. It goes after its equals, so that repeats move least. */
BX_INLINE int insert(const bx_quotient *t, uint64_t value, int has_bmi2) {
    uint64_t home = value >> t->width, remainder = value & bx_low_bits(t->width);
    if (!(bx_ring_bit(t->occupied, home) | bx_ring_bit(t->shifted, home))) {
        bx_ring_set_bit(t->occupied, home, 1);
        bx_set_field(t->remainders.bytes, home * t->width, t->width, remainder);
        return 1;
    }
    int found;
    run r = find_run(t, home, has_bmi2);
    uint64_t before = count_through(t, r, remainder, &found);
    uint64_t slot = ahead(t, r.start, before), moved = used_span(t, slot);
    bx_ring_insert(t->remainders, slot * t->width, moved * t->width, t->width, remainder);
    /* The run gains a continuation whether or not its head changes. */
    uint64_t keeps_head = r.length && !before && moved;
    bx_ring_insert(t->continued, ahead(t, slot, keeps_head), moved - keeps_head, 1, r.length != 0);
    for (uint64_t done = 0; done <= moved; done += WINDOW)
        bx_ring_write(t->shifted, ahead(t, slot, done), bx_min(moved + 1 - done, WINDOW),
                      ~(uint64_t)(!done & (slot == home)));
    bx_ring_set_bit(t->occupied, home, 1);
    return !found;
}

BX_INLINE int erase(const bx_quotient *t, uint64_t value, int has_bmi2) {
    uint64_t home = value >> t->width;
    int found;
    run r = find_run(t, home, has_bmi2);
    uint64_t through = count_through(t, r, value & bx_low_bits(t->width), &found);
    if (!found) return 0;
    uint64_t slot = ahead(t, r.start, through - 1);
    uint64_t moved = bx_ring_span(t->shifted, ahead(t, slot, 1), 1);
    bx_ring_delete(t->remainders, slot * t->width, moved * t->width, t->width);
    bx_ring_delete(t->continued, slot, moved, 1);
    bx_ring_set_bit(t->continued, r.start, 0);
    bx_ring_set_bit(t->shifted, ahead(t, slot, moved), 0);
    bx_ring_set_bit(t->occupied, home, r.length > 1);
    /* Each later run has moved back, perhaps into its home. */
    uint64_t searched = 0;
    for (uint64_t offset = r.length - through; offset < moved && searched < slot_count(t);) {
        uint64_t head = ahead(t, slot, offset);
        uint64_t step = 1 + bx_ring_span(t->occupied, ahead(t, home, 1), 0);
        home = ahead(t, home, step);
        searched += step;
        bx_ring_set_bit(t->shifted, head, head != home);
        offset += 1 + bx_ring_span(t->continued, ahead(t, head, 1), 1);
    }
    return 1;
}

BX_INLINE void add_all(bx_quotient t, const uint64_t *hashes, size_t count, uint8_t *fresh,
                       int has_bmi2) {
    uint64_t values[BX_GROUP];
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&t, hashes + done, count - done, values);
        for (size_t i = 0; i < size; i++) fresh[done + i] = insert(&t, values[i], has_bmi2);
    }
}

BX_TARGET_BITS static void add_bmi2(const bx_quotient *table, const uint64_t *hashes,
                                         size_t count, uint8_t *fresh) {
    add_all(*table, hashes, count, fresh, 1);
}

void bx_quotient_add(const bx_quotient *table, const uint64_t *hashes, size_t count,
                     uint8_t *fresh) {
    if (table->tier >= BX_AVX2) add_bmi2(table, hashes, count, fresh);
    else add_all(*table, hashes, count, fresh, 0);
}

BX_INLINE size_t remove_all(bx_quotient t, const uint64_t *hashes, size_t count, uint8_t *removed,
                            int has_bmi2) {
    uint64_t values[BX_GROUP];
    size_t total = 0;
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&t, hashes + done, count - done, values);
        for (size_t i = 0; i < size; i++)
            total += removed[done + i] = erase(&t, values[i], has_bmi2);
    }
    return total;
}

BX_TARGET_BITS static size_t remove_bmi2(const bx_quotient *table, const uint64_t *hashes,
                                         size_t count, uint8_t *removed) {
    return remove_all(*table, hashes, count, removed, 1);
}

size_t bx_quotient_remove(const bx_quotient *table, const uint64_t *hashes, size_t count,
                          uint8_t *removed) {
    if (table->tier >= BX_AVX2) return remove_bmi2(table, hashes, count, removed);
    return remove_all(*table, hashes, count, removed, 0);
}

/* `starts` marks the remainders that fit a window. */
BX_INLINE int holds(const bx_quotient *t, uint64_t value, uint64_t starts, int has_bmi2) {
    uint64_t remainder = value & bx_low_bits(t->width);
    run r = find_run(t, value >> t->width, has_bmi2);
    if (r.length * t->width > WINDOW) {
        int found;
        count_through(t, r, remainder, &found);
        return found;
    }
    uint64_t unlike = bx_ring_window(t->remainders, r.start * t->width) ^ remainder * starts;
    uint64_t tops = starts << (t->width - 1) & bx_low_bits(r.length * t->width);
    return bx_zero_fields(unlike, starts, tops) != 0;
}

BX_INLINE void test_all(bx_quotient t, const uint64_t *hashes, size_t count, uint8_t *found,
                        int has_bmi2) {
    uint64_t values[BX_GROUP], starts = bx_field_starts(t.width, WINDOW / t.width);
    for (size_t done = 0; done < count; done += BX_GROUP) {
        size_t size = locate_group(&t, hashes + done, count - done, values);
        for (size_t i = 0; i < size; i++) found[done + i] = holds(&t, values[i], starts, has_bmi2);
    }
}

#ifdef __x86_64__
/* Both ends of the flags that test_group will read, which often lie in two cache lines. */
BX_INLINE void fetch_windows(const bx_quotient *t, const uint64_t *hashes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const uint64_t home = bx_scale(hashes[i], slot_count(t)), byte = home / 8;
        const uint64_t back = home < WINDOW ? 0 : byte - WINDOW / 8;
        bx_prefetch(t->occupied.bytes + back), bx_prefetch(t->occupied.bytes + byte);
        bx_prefetch(t->shifted.bytes + back), bx_prefetch(t->shifted.bytes + byte);
        bx_prefetch(t->continued.bytes + back), bx_prefetch(t->continued.bytes + byte + 7);
    }
}

#define UNDECIDED 2
#define BX_LANES_KERNEL "_filters/quotient/quotient_lanes.h"
#include "_engine/src/lanes.h"

BX_TARGET_BITS static void test_vectors(bx_quotient t, const uint64_t *hashes, size_t count,
                                             uint8_t *found) {
    size_t done = 0;
    if (slot_count(&t) >= 4 * WINDOW && slot_count(&t) <= UINT32_MAX && t.width <= WINDOW / 2) {
        uint64_t starts = bx_field_starts(t.width, WINDOW / t.width);
        const int is_large = t.remainders.size / 8 > BX_CACHED_BYTES;
        if (is_large) fetch_windows(&t, hashes, bx_min(count, BX_GROUP));
        for (; done + BX_GROUP <= count; done += BX_GROUP) {
            const int has_next = is_large && done + 2 * BX_GROUP <= count;
            const uint64_t *next = has_next ? hashes + done + BX_GROUP : NULL;
            (t.tier == BX_AVX512 ? test_group_8 : test_group_4)(&t, starts, hashes + done, next,
                                                                found + done);
        }
        for (uint8_t *at = found; (at = memchr(at, UNDECIDED, found + done - at));)
            *at = holds(&t, value_of(&t, hashes[at - found]), starts, 1);
    }
    test_all(t, hashes + done, count - done, found + done, 1);
}
#endif

void bx_quotient_test(const bx_quotient *table, const uint64_t *hashes, size_t count,
                      uint8_t *found) {
#ifdef __x86_64__
    if (table->tier >= BX_AVX2) {
        test_vectors(*table, hashes, count, found);
        return;
    }
#endif
    test_all(*table, hashes, count, found, 0);
}

BX_INLINE uint64_t copies_of(const bx_quotient *t, uint64_t value, int has_bmi2) {
    uint64_t remainder = value & bx_low_bits(t->width);
    run r = find_run(t, value >> t->width, has_bmi2);
    if (r.length * t->width > WINDOW)
        return count_below(t, r, remainder + 1) - count_below(t, r, remainder);
    uint64_t fields = bx_ring_window(t->remainders, r.start * t->width), copies = 0;
    for (uint64_t i = 0; i < r.length; i++, fields >>= t->width)
        copies += (fields & bx_low_bits(t->width)) == remainder;
    return copies;
}

/* A lookup is far quicker than a count, so only the keys that it finds are counted. */
BX_INLINE void count_all(bx_quotient t, const uint64_t *hashes, size_t count, uint64_t *copies,
                         int has_bmi2) {
    uint8_t found[BX_CHUNK_KEYS];
    for (size_t done = 0; done < count; done += BX_CHUNK_KEYS) {
        const size_t size = bx_min(count - done, BX_CHUNK_KEYS);
        bx_quotient_test(&t, hashes + done, size, found);
        for (size_t i = done; i < done + size; i++)
            copies[i] = found[i - done] ? copies_of(&t, value_of(&t, hashes[i]), has_bmi2) : 0;
    }
}

BX_TARGET_BITS static void count_bmi2(const bx_quotient *table, const uint64_t *hashes,
                                      size_t count, uint64_t *copies) {
    count_all(*table, hashes, count, copies, 1);
}

void bx_quotient_count(const bx_quotient *table, const uint64_t *hashes, size_t count,
                       uint64_t *copies) {
    if (table->tier >= BX_AVX2) count_bmi2(table, hashes, count, copies);
    else count_all(*table, hashes, count, copies, 0);
}

#include "quotient_check.h"
#include "quotient_sweep.h"

/* Values on their way into a table, in groups, as they may meet or make long clusters. */
typedef struct {
    const bx_quotient *table;
    query *queries;
    uint8_t *flags;
    size_t count, room;
} transfer;

static void deliver(transfer *to) {
    if (to->count) sweep(to->table, BX_QUOTIENT_ADD, to->queries, to->count, to->flags, NULL);
    to->count = 0;
}

BX_INLINE void send(transfer *to, uint64_t value) {
    if (!to->queries || !to->flags) {
        insert(to->table, value, 0);
        return;
    }
    to->queries[to->count] = (query){value, to->count};
    if (++to->count == to->room) deliver(to);
}

/* Hands on a table's entries in order, from a slot that is not shifted: to `to` if there is one,
 * and otherwise straight into the slots of an empty target. */
BX_INLINE uint64_t walk(const bx_quotient t, const bx_quotient target, transfer *to) {
    const unsigned split = t.width - target.width;
    const uint64_t start = bx_ring_span(t.shifted, 0, 1), end = start + slot_count(&t);
    uint64_t count = 0, vacant = 0, homes = 0, homes_end = start, home = start;
    entry before = {UINT64_MAX, 0};
    for (uint64_t at = start; at < end; at += WINDOW) {
        const uint64_t slot = in_ring(&t, at), heads = ~bx_ring_window(t.continued, slot);
        uint64_t used = bx_ring_window(t.occupied, slot) | bx_ring_window(t.shifted, slot);
        for (used &= bx_low_bits(bx_min(end - at, WINDOW)); used; used &= used - 1, count++) {
            const unsigned offset = __builtin_ctzll(used), is_head = heads >> offset & 1;
            for (; !homes && homes_end < end; homes_end += WINDOW)
                homes = bx_ring_window(t.occupied, in_ring(&t, homes_end));
            const uint64_t next = homes_end - WINDOW + __builtin_ctzll(homes | 1ull << WINDOW);
            home ^= (home ^ next) & -(uint64_t)is_head; /* a branch would mispredict */
            homes &= homes - is_head;
            const uint64_t remainder = remainder_at(&t, ahead(&t, slot, offset));
            if (to) {
                send(to, in_ring(&t, home) << t.width | remainder);
                continue;
            }
            const entry e = {home << split | remainder >> target.width,
                             remainder & bx_low_bits(target.width)};
            vacant = vacant > e.home ? vacant : e.home;
            write_slot(&target, vacant++, e, before);
            before = e;
        }
    }
    return count;
}

uint64_t bx_quotient_absorb(const bx_quotient *target, const bx_quotient *source, int is_empty) {
    if (is_empty && target->width <= source->width) return walk(*source, *target, NULL);
    const size_t room = slot_count(source) / 64;
    transfer to = {target, new_queries(room), malloc(room), 0, room};
    const uint64_t count = walk(*source, *target, &to);
    deliver(&to);
    free(to.queries);
    free(to.flags);
    return count;
}
