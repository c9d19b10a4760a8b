/* Many keys at once, for a quotient table with long clusters. Part of quotient.c.
 *
 * One key costs time in proportion to its cluster, and a cluster is long around a key with many
 * copies, or when the table is nearly full. A batch would then be quadratic. So the values are
 * sorted, and all those of one cluster are dealt with in one pass over it. A pass goes slot by
 * slot, where a single key goes by words, so a cluster with few of them takes them singly.
 */
#include <stdlib.h>

#define LONG_CLUSTER 1024
#define KEYS_PER_SAMPLE 250
#define LEAST_FOR_CHANGING 8
#define LEAST_FOR_READING 64
#define DIGIT_BITS 11

typedef struct {
    uint64_t value, place; /* in the batch */
} query;

/* A home counts on past the end of the ring, so that entries stay in order across it. */
typedef struct __attribute__((may_alias)) {
    uint64_t home, remainder;
} entry;

typedef struct {
    const bx_quotient *table;
    const query *next, *end;
    uint64_t lap;  /* what to add to the queries' homes */
    uint64_t at;   /* the next slot to read, counted like a home */
    uint64_t home; /* of the last entry read */
    uint8_t *flags;
    uint64_t *copies;
} pass;

BX_INLINE int precedes(entry a, entry b) {
    return a.home < b.home || (a.home == b.home && a.remainder < b.remainder);
}

BX_INLINE uint64_t in_ring(const bx_quotient *t, uint64_t at) {
    while (at >= slot_count(t)) at -= slot_count(t);
    return at;
}

BX_INLINE entry next_query(const pass *p) {
    if (p->next == p->end) return (entry){UINT64_MAX, 0};
    unsigned width = p->table->width;
    return (entry){(p->next->value >> width) + p->lap, p->next->value & bx_low_bits(width)};
}

/* Returns whether the next slot is in use. */
BX_INLINE int read_slot(pass *p, entry *found) {
    const bx_quotient *t = p->table;
    uint64_t at = p->at++, slot = in_ring(t, at);
    if (!bx_ring_bit(t->shifted, slot)) {
        p->home = at;
        if (!bx_ring_bit(t->occupied, slot)) return 0;
    } else if (!bx_ring_bit(t->continued, slot)) {
        do p->home++;
        while (p->home < at && !bx_ring_bit(t->occupied, in_ring(t, p->home)));
    }
    *found = (entry){p->home, remainder_at(t, slot)};
    return 1;
}

BX_INLINE void write_slot(const bx_quotient *t, uint64_t at, entry e, entry before) {
    uint64_t slot = in_ring(t, at);
    bx_set_field(t->remainders.bytes, slot * t->width, t->width, e.remainder);
    bx_ring_set_bit(t->continued, slot, e.home == before.home);
    bx_ring_set_bit(t->shifted, slot, e.home != at);
    bx_ring_set_bit(t->occupied, in_ring(t, e.home), 1);
}

/* Entries that have made way wait in a ring of `room`, which is more than there are queries. */
static void insert_pass(pass *p, entry *waiting, size_t room) {
    entry before = {UINT64_MAX, 0};
    size_t first = 0, last = 0;
    /* Only a damaged table could go on for longer. */
    for (uint64_t stop = p->at + 3 * slot_count(p->table); p->at < stop;) {
        uint64_t at = p->at;
        int was_used = read_slot(p, &waiting[last]);
        if (was_used && ++last == room) last = 0;
        entry e = next_query(p);
        if (first != last && !precedes(e, waiting[first])) {
            e = waiting[first];
            if (++first == room) first = 0;
        } else if (e.home <= at || first != last) {
            p->flags[p->next++->place] = e.home != before.home || e.remainder != before.remainder;
        } else {
            return;
        }
        write_slot(p->table, at, e, before);
        before = e;
    }
}

static void erase_pass(pass *p) {
    const bx_quotient *t = p->table;
    entry e, before = {UINT64_MAX, 0};
    uint64_t vacant = p->at, stop = p->at + slot_count(t), last_home = UINT64_MAX;
    while (p->at < stop && read_slot(p, &e)) {
        uint64_t slot = in_ring(t, p->at - 1);
        bx_set_field(t->remainders.bytes, slot * t->width, t->width, 0);
        bx_ring_set_bit(t->continued, slot, 0);
        bx_ring_set_bit(t->shifted, slot, 0);
        if (e.home != last_home) bx_ring_set_bit(t->occupied, in_ring(t, last_home = e.home), 0);
        while (precedes(next_query(p), e)) p->next++;
        if (!precedes(e, next_query(p))) {
            p->flags[p->next++->place] = 1;
            continue;
        }
        if (vacant < e.home) vacant = e.home;
        write_slot(t, vacant++, e, before);
        before = e;
    }
}

static void count_pass(pass *p) {
    uint64_t stop = p->at + slot_count(p->table);
    entry e;
    int is_used = read_slot(p, &e);
    while (is_used && p->next < p->end) {
        entry wanted = next_query(p);
        uint64_t copies = 0;
        for (; is_used && !precedes(wanted, e); is_used = p->at < stop && read_slot(p, &e))
            copies += !precedes(e, wanted);
        for (; !precedes(wanted, next_query(p)); p->next++) {
            p->flags[p->next->place] = copies != 0;
            if (p->copies) p->copies[p->next->place] = copies;
        }
    }
}

static void take_singly(pass *p, int action) {
    const bx_quotient *t = p->table;
    for (; p->next < p->end; p->next++) {
        uint64_t value = p->next->value, place = p->next->place;
        if (action == BX_QUOTIENT_ADD) p->flags[place] = insert(t, value, 0);
        else if (action == BX_QUOTIENT_REMOVE) p->flags[place] = erase(t, value, 0);
        else {
            uint64_t copies = copies_of(t, value, 0);
            p->flags[place] = copies != 0;
            if (p->copies) p->copies[place] = copies;
        }
    }
}

/* How far back the nearest slot lies that is not shifted. */
static uint64_t shifted_behind(const bx_quotient *t, uint64_t slot) {
    for (uint64_t seen = 0; seen < slot_count(t); seen += WINDOW) {
        uint64_t window = bx_ring_window(t->shifted, bx_ring_back(t->shifted, slot, WINDOW - 1));
        if (window != WHOLE_WINDOW)
            return bx_min(seen + WINDOW - 64 + __builtin_clzll(window ^ WHOLE_WINDOW),
                          slot_count(t) - 1);
        slot = bx_ring_back(t->shifted, slot, WINDOW);
    }
    return 0; /* the table is damaged */
}

/* A stable radix sort. Returns whichever of the two arrays has the result. */
static query *sorted_queries(query *from, query *to, size_t count, uint64_t most) {
    for (unsigned shift = 0; shift < 64 && most >> shift; shift += DIGIT_BITS) {
        size_t starts[(1 << DIGIT_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].value >> shift & bx_low_bits(DIGIT_BITS)) + 1]++;
        for (size_t digit = 1; digit < 1 << DIGIT_BITS; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].value >> shift & bx_low_bits(DIGIT_BITS)]++] = from[i];
        query *swapped = from;
        from = to, to = swapped;
    }
    return from;
}

/* Room for the queries, and then as much again and two more for sorting and waiting. */
static query *new_queries(size_t count) { return malloc((2 * count + 2) * sizeof(query)); }

static uint64_t sweep(const bx_quotient *t, int action, query *queries, size_t count,
                      uint8_t *flags, uint64_t *copies) {
    query *spare = queries + count;
    size_t in_order = 1;
    while (in_order < count && queries[in_order - 1].value <= queries[in_order].value) in_order++;
    if (in_order < count &&
        sorted_queries(queries, spare, count, (slot_count(t) << t->width) - 1) == spare)
        memcpy(queries, spare, count * sizeof(query));
    memset(flags, 0, count);
    if (copies) memset(copies, 0, count * sizeof *copies);
    size_t least = action == BX_QUOTIENT_LOOK ? LEAST_FOR_READING : LEAST_FOR_CHANGING;
    uint64_t crossed = 0;
    for (const query *next = queries, *end = queries + count; next < end;) {
        uint64_t home = next->value >> t->width, span = used_span(t, home);
        pass p = {t, next, next, .flags = flags, .copies = copies};
        while (p.end < end && p.end->value >> t->width <= home + span) p.end++;
        if ((size_t)(p.end - next) < least) {
            take_singly(&p, action);
            crossed += span;
            next = p.end;
            continue;
        }
        uint64_t behind = shifted_behind(t, home);
        p.lap = behind > home ? slot_count(t) : 0;
        uint64_t start = p.at = p.home = home + p.lap - behind;
        if (action == BX_QUOTIENT_ADD) {
            p.end = end; /* a cluster that grows reaches further queries */
            insert_pass(&p, (entry *)spare, count + 2);
        } else {
            (action == BX_QUOTIENT_REMOVE ? erase_pass : count_pass)(&p);
        }
        crossed += p.at - start;
        next = action == BX_QUOTIENT_ADD && p.next > next ? p.next : p.end;
    }
    return crossed;
}

int bx_quotient_is_crowded(const bx_quotient *t, const uint64_t *hashes, size_t count,
                           uint64_t turn) {
    for (size_t i = 0; i < count && count >= LEAST_FOR_CHANGING; i += KEYS_PER_SAMPLE) {
        uint64_t hash = hashes[bx_scale((turn + i) * 0x9E3779B97F4A7C15, count)];
        if (used_span(t, value_of(t, hash) >> t->width) >= LONG_CLUSTER) return 1;
    }
    return 0;
}

uint64_t bx_quotient_sweep(const bx_quotient *t, int action, const uint64_t *hashes, size_t count,
                           uint8_t *flags, uint64_t *copies) {
    query *queries = new_queries(count);
    if (!queries) return BX_QUOTIENT_NO_MEMORY;
    for (size_t i = 0; i < count; i++) queries[i] = (query){value_of(t, hashes[i]), i};
    uint64_t crossed = sweep(t, action, queries, count, flags, copies);
    free(queries);
    return crossed;
}
