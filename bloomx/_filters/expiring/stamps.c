#include "stamps.h"

#include "_engine/src/cells.h"
#include "_engine/src/per_tier.h"
#include "_engine/src/single.h"

#define TICK_BITS 15u                      /* of a word; its 20 cells of three bits follow */
#define EVERY_OTHER 0x0041041041041041u    /* the lowest bit of cells 0, 2, 4..., moved down */
#define TICK_AT 56

BX_INLINE const uint8_t *line_of(const uint8_t *lines, uint64_t slot) {
    return lines + (slot >> 3 & ~(uint64_t)63);
}

BX_INLINE uint64_t word_tick(uint64_t word, uint64_t line_tick) {
    return line_tick + ((word - line_tick) & TICK_BITS);
}

/* Subtracts from ten cells that have three spare bits each, and stops at zero. */
BX_INLINE uint64_t lowered(uint64_t cells, uint64_t amounts) {
    const uint64_t left = ((cells & 7 * EVERY_OTHER) | 8 * EVERY_OTHER) - amounts;
    const uint64_t enough = left & 8 * EVERY_OTHER;
    return left & (enough - (enough >> 3));
}

/* The word as it is to be at `now`. It has no branch or product, so that a line takes one vector. */
BX_INLINE uint64_t aged(uint64_t word, uint64_t line_tick, uint64_t now) {
    const int64_t age = (int64_t)(now - word_tick(word, line_tick));
    uint64_t amounts = age < BX_LIFE_TICKS ? (uint64_t)age : BX_LIFE_TICKS;
    amounts |= amounts << 6;
    amounts |= amounts << 12;
    amounts |= amounts << 24;
    amounts = (amounts | amounts << 48) & 7 * EVERY_OTHER;
    const uint64_t cells = lowered(word >> 4, amounts) << 4 | lowered(word >> 7, amounts) << 7;
    return age > 0 ? cells | (now & TICK_BITS) : word;
}

BX_INLINE void age_line(const uint8_t *line, uint64_t now, uint64_t *out) {
    const uint64_t tick = bx_load64(line + TICK_AT);
#pragma GCC unroll 1
    for (size_t i = 0; i < 8; i++) out[i] = i == 7 ? now : aged(bx_load64(line + 8 * i), tick, now);
}

/* Returns the cell's old value. */
BX_INLINE uint64_t renew_cell(uint8_t *lines, uint64_t slot, uint64_t now) {
    uint8_t *line = (uint8_t *)line_of(lines, slot), *at = lines + slot / 64 * 8;
    if (__builtin_expect(bx_load64(line + TICK_AT) < now, 0)) {
        uint64_t words[8];
        age_line(line, now, words);
        memcpy(line, words, 64);
    }
    const uint64_t word = bx_load64(at);
    bx_store64(at, word | (uint64_t)BX_LIFE_TICKS << slot % 64);
    return word >> slot % 64 & 7;
}

BX_INLINE uint8_t is_live(const uint8_t *lines, uint64_t slot, uint64_t now) {
    /* The word comes first: a tick that is too new only makes it live longer. */
    const uint64_t word = __atomic_load_n((const uint64_t *)lines + slot / 64, __ATOMIC_ACQUIRE);
    const uint64_t tick = bx_load64(line_of(lines, slot) + TICK_AT), left = word >> slot % 64 & 7;
    return (left != 0) & (word_tick(word, tick) + left > now);
}

BX_INLINE uint64_t slot_of(uint32_t line_count, uint64_t hash) {
    const uint64_t scaled =
        (hash >> 32) * line_count + ((uint64_t)(uint32_t)hash * line_count >> 32);
    const uint64_t cell = (uint64_t)(uint32_t)scaled * BX_LINE_CELLS >> 32;
    const uint64_t word = cell * 205 >> 12; /* cell / 20 */
    return (scaled >> 32 << 9) + 3 * cell + 4 * word + 4;
}

BX_INLINE void place(uint32_t line_count, uint64_t *hashes, size_t count) {
    for (size_t i = 0; i < count; i++) hashes[i] = slot_of(line_count, hashes[i]);
}

BX_INLINE void test(bx_stamps t, const uint64_t *slots, size_t count, uint8_t *live) {
    BX_PREFETCHED_LOOP(i, count, 64 * t.line_count, t.lines + slots[i] / 8,
                       live[i] = is_live(t.lines, slots[i], t.now));
}

BX_INLINE void renew(bx_stamps t, const uint64_t *slots, size_t count) {
    BX_PREFETCHED_LOOP(i, count, 64 * t.line_count, t.lines + slots[i] / 8,
                       renew_cell(t.lines, slots[i], t.now));
}

BX_INLINE void add(bx_stamps t, const uint64_t *slots, size_t count, size_t width, uint8_t *fresh,
                   int refresh) {
    const size_t ahead = BX_AHEAD / width + 1;
    for (size_t i = 0; i < count && i < ahead; i++)
        for (size_t j = 0; j < width; j++) bx_prefetch(t.lines + slots[j * count + i] / 8);
    for (size_t i = 0; i < count; i++) {
        const size_t later = i + ahead < count ? i + ahead : i;
        uint8_t was_dead = 0;
        for (size_t j = 0; j < width && !refresh && !was_dead; j++) {
            bx_prefetch(t.lines + slots[j * count + later] / 8);
            was_dead = !is_live(t.lines, slots[j * count + i], t.now);
        }
        for (size_t j = 0; j < width && (refresh || was_dead); j++) {
            bx_prefetch(t.lines + slots[j * count + later] / 8);
            was_dead |= !renew_cell(t.lines, slots[j * count + i], t.now);
        }
        fresh[i] = was_dead;
    }
}

BX_INLINE void add_absent(bx_stamps t, const uint64_t *slots, size_t count, size_t width,
                          uint8_t *fresh) {
    add(t, slots, count, width, fresh, 0);
}

BX_INLINE void count_live(bx_stamps t, uint64_t *total) {
    for (uint64_t line = 0; line < t.line_count; line++) {
        uint64_t words[8], live = 0;
        age_line(t.lines + 64 * line, t.now, words);
        for (size_t i = 0; i < 7; i++)
            live += (uint64_t)__builtin_popcountll((words[i] | words[i] >> 1 | words[i] >> 2) &
                                                   9 * EVERY_OTHER << 4);
        *total += live;
    }
}

BX_INLINE uint64_t probe_slot(const bx_stamps *t, const bx_mixed_key *key, const bx_probes *probes,
                              size_t j) {
    return slot_of((uint32_t)t->line_count, bx_mixed_hash(key, probes, j));
}

BX_INLINE void test_one(const bx_stamps *t, const bx_probes *probes, const uint8_t *data,
                        size_t size, int *found) {
    const bx_stamps table = *t;
    const size_t first = bx_first_round(64 * table.line_count);
    bx_mixed_key key;
    int live = 1;
    bx_mix_key(&key, data, size);
    BX_EACH_PROBE_UNTIL(j, probes->count, first, !live)
        live &= is_live(table.lines, probe_slot(&table, &key, probes, j), table.now);
    *found = live;
}

BX_PER_TIER(test_one,
            (const bx_stamps *t, const bx_probes *probes, const uint8_t *data, size_t size,
             int *found),
            (t, probes, data, size, found))
BX_PER_TIER(place, (uint32_t lines, uint64_t *hashes, size_t count), (lines, hashes, count))
BX_PER_TIER(test, (bx_stamps t, const uint64_t *slots, size_t count, uint8_t *live),
            (t, slots, count, live))
BX_PER_TIER(renew, (bx_stamps t, const uint64_t *slots, size_t count), (t, slots, count))
BX_PER_TIER(add, (bx_stamps t, const uint64_t *slots, size_t count, size_t width, uint8_t *fresh),
            (t, slots, count, width, fresh, 1))
BX_PER_TIER(add_absent,
            (bx_stamps t, const uint64_t *slots, size_t count, size_t width, uint8_t *fresh),
            (t, slots, count, width, fresh))
BX_PER_TIER(count_live, (bx_stamps t, uint64_t *total), (t, total))

void bx_stamps_place(bx_stamps t, uint64_t *hashes, size_t count) {
    BX_ON_TIER(place, t.tier)((uint32_t)t.line_count, hashes, count);
}

void bx_stamps_test(bx_stamps t, const uint64_t *slots, size_t count, uint8_t *live) {
    BX_ON_TIER(test, t.tier)(t, slots, count, live);
}

void bx_stamps_renew(bx_stamps t, const uint64_t *slots, size_t count) {
    BX_ON_TIER(renew, t.tier)(t, slots, count);
}

void bx_stamps_add(bx_stamps t, const uint64_t *slots, size_t count, size_t width, uint8_t *fresh) {
    BX_ON_TIER(add, t.tier)(t, slots, count, width, fresh);
}

void bx_stamps_add_absent(bx_stamps t, const uint64_t *slots, size_t count, size_t width,
                          uint8_t *fresh) {
    BX_ON_TIER(add_absent, t.tier)(t, slots, count, width, fresh);
}

void bx_stamps_fetch_one(const bx_stamps *t, const bx_probes *probes, const uint8_t *data,
                         size_t size) {
    bx_mixed_key key;
    if (64 * t->line_count <= BX_NEAR_BYTES) return;
    bx_mix_key(&key, data, size);
    for (size_t j = 0; j < probes->count && j < bx_first_round(64 * t->line_count); j++)
        bx_prefetch(t->lines + probe_slot(t, &key, probes, j) / 8);
}

int bx_stamps_test_one(const bx_stamps *t, const bx_probes *probes, const uint8_t *data,
                       size_t size) {
    int live;
    BX_ON_TIER(test_one, t->tier)(t, probes, data, size, &live);
    return live;
}

int bx_stamps_add_one(const bx_stamps *t, const bx_probes *probes, const uint8_t *data,
                      size_t size) {
    bx_mixed_key key;
    int was_dead = 0;
    bx_mix_key(&key, data, size);
    for (size_t j = 0; j < probes->count; j++)
        was_dead |= !renew_cell(t->lines, probe_slot(t, &key, probes, j), t->now);
    return was_dead;
}

uint64_t bx_stamps_count_live(bx_stamps t) {
    uint64_t total = 0;
    BX_ON_TIER(count_live, t.tier)(t, &total);
    return total;
}
