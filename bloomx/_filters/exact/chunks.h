/* From a chunk of keys to the tables of their classes. */
#pragma once

#include "_engine/src/per_tier.h"
#include "tables.h"

enum { IN_RANGE = BX_CLASSES }; /* in place of a class */

/* The keys of one class, in the form that its table takes. */
BX_INLINE bx_keys gather(const bx_exact *set, const bx_keys *all, size_t class, bx_scratch *s) {
    for (size_t i = 0, total = all->count; i < total; i++)
        s->chosen[i] = s->classes[i] == (uint8_t)class;
    const bx_keys keys = bx_choose_keys(set, all, s->chosen, &s->own);
    uint64_t *values = s->own.values;
    if ((class != IN_RANGE && bx_has_records(class)) == !keys.words) return keys;
    if (!keys.words) {
        for (size_t i = 0; i < keys.count; i++) values[i] = bx_load64((const void *)values[i]);
        return (bx_keys){.count = keys.count, .words = values};
    }
    for (size_t i = 0; i < keys.count; i++)
        values[i] = (uintptr_t)(all->words + s->own.places[i]), s->own.sizes[i] = 8;
    return (bx_keys){.count = keys.count, .data = (const uint8_t **)values, .sizes = s->own.sizes};
}

BX_INLINE int is_in_range(bx_range range, uint64_t word) {
    return word - range.first < range.count;
}

/* Words beyond the range are absent, and are never added. */
BX_INLINE void run_range(bx_range range, const bx_keys *keys, int adds, uint8_t *restrict flags) {
    const uint64_t *words = keys->words;
    const size_t count = keys->count;
    for (size_t i = 0; adds && i < count; i++) {
        const uint64_t at = words[i] - range.first, bits = range.bits[at / 64];
        range.bits[at / 64] = bits | (uint64_t)1 << at % 64;
        flags[i] = !(bits >> at % 64 & 1);
    }
    for (size_t i = 0; !adds && i < count; i++) {
        const uint64_t ahead = words[i] - range.first,
                       at = ahead < range.count ? ahead : range.count;
        bx_prefetch_stream(words + i);
        flags[i] = range.bits[at / 64] >> at % 64 & 1;
    }
}

/* Whether the range alone can answer for these integers. */
BX_INLINE int needs_no_table(const bx_exact *set, const bx_keys *keys, int adds) {
    const bx_range range = set->range;
    uint64_t are_beyond = 0;
    if (!adds && !set->tables[BX_CLASS_INT].count) return 1;
    for (size_t i = 0, count = keys->count; i < count; i++)
        are_beyond |= !is_in_range(range, keys->words[i]);
    return !are_beyond;
}

/* Takes the integers within the range out of their class. */
BX_INLINE void classify_range(bx_range range, const bx_keys *keys, uint8_t *restrict classes) {
    const bx_keys own = *keys;
    for (size_t i = 0; own.words && i < own.count; i++)
        classes[i] =
            (classes[i] == BX_CLASS_INT) & is_in_range(range, own.words[i]) ? IN_RANGE : classes[i];
    for (size_t i = 0; !own.words && i < own.count; i++)
        if (classes[i] == BX_CLASS_INT && is_in_range(range, bx_load64(own.data[i])))
            classes[i] = IN_RANGE;
}

/* Gives each key its class, and returns a bit for each class that occurs. */
BX_INLINE unsigned classify(const bx_exact *set, const bx_keys *keys, uint8_t *restrict classes) {
    const uint8_t *restrict tags = keys->tags;
    const size_t count = keys->count;
    uint8_t low = 0, high = 0;
    for (size_t i = 0; i < count; i++) classes[i] = bx_class_of_tag(tags[i]);
    if (!keys->words && memchr(tags, BX_WIDE_INT, count))
        for (size_t i = 0; i < count; i++) classes[i] = bx_class_of(tags[i], keys->sizes[i]);
    if (set->range.count) classify_range(set->range, keys, classes);
    for (size_t i = 0; i < count; i++) {
#define BIT(n) (uint8_t)(-(uint8_t)(classes[i] == n) & 1 << n % 8)
        low |= BIT(0) | BIT(1) | BIT(2) | BIT(3) | BIT(4) | BIT(5) | BIT(6) | BIT(7);
        high |= BIT(8) | BIT(9) | BIT(10) | BIT(11);
    }
    _Static_assert(IN_RANGE == 11, "each class has a bit above");
    return low | (unsigned)high << 8;
}

/* What the keys of a class would take if all were new. `classes` is NULL if all keys have it. */
BX_INLINE bx_need need_of(const bx_keys *keys, const uint8_t *classes, size_t class) {
    const size_t total = keys->count;
    uint16_t count = classes ? 0 : (uint16_t)total;
    uint64_t bytes = 0;
    for (size_t i = 0; classes && i < total; i++) count += classes[i] == (uint8_t)class;
    if (class == BX_CLASS_MISSING) return (bx_need){1, 0};
    if (!bx_has_records(class)) return (bx_need){count, 0};
    if (keys->words) bytes = 8 * total;
    else for (size_t i = 0; i < total; i++) bytes += keys->sizes[i];
    return (bx_need){count, bytes + BX_MOST_SIZE_BYTES * (uint64_t)count};
}

BX_INLINE void run_chunk(bx_exact *set, const bx_keys *keys, int adds, uint8_t *flags,
                         bx_scratch *s, int *fits) {
    const size_t first = bx_class_of(keys->tags[0], bx_key_size(keys, 0));
    int is_uniform = bx_has_records(first) == !keys->words && first != BX_CLASS_LONG_INT &&
                     !memcmp(keys->tags, keys->tags + 1, keys->count - 1);
    if (is_uniform && first == BX_CLASS_INT && set->range.count) {
        if (needs_no_table(set, keys, adds)) {
            run_range(set->range, keys, adds, flags);
            return;
        }
        is_uniform = 0;
    }
    const unsigned present = is_uniform ? 1u << first : classify(set, keys, s->classes);
    if (adds) {
        memset(set->needs, 0, sizeof set->needs);
        for (unsigned left = present & ~(1u << IN_RANGE); left; left &= left - 1) {
            const size_t class = (size_t)__builtin_ctz(left);
            set->needs[class] = need_of(keys, is_uniform ? NULL : s->classes, class);
            *fits &= bx_table_has_room(set->tables + class, set->needs[class]);
        }
        if (!*fits) return;
    }
    if (is_uniform) {
        bx_table_run(set, first, keys, adds, flags, s);
        return;
    }
    for (unsigned left = present; left; left &= left - 1) {
        const size_t class = (size_t)__builtin_ctz(left);
        const bx_keys own = gather(set, keys, class, s);
        if (class == IN_RANGE) run_range(set->range, &own, adds, s->own.flags);
        else bx_table_run(set, class, &own, adds, s->own.flags, s);
        bx_scatter_flags(&s->own, own.count, flags);
    }
}

BX_PER_TIER(run_chunk,
            (bx_exact * set, const bx_keys *keys, int adds, uint8_t *flags, bx_scratch *s,
             int *fits),
            (set, keys, adds, flags, s, fits))

/* Looks a chunk up, or adds it: a flag says whether a key was found, or was new. Returns 0, with
 * `needs` set and nothing changed, if the keys might not fit. */
static inline int bx_exact_run(bx_exact *set, const bx_keys *keys, int adds, uint8_t *flags,
                               void *scratch) {
    int fits = 1;
    BX_ON_TIER(run_chunk, set->kernels->tier)(set, keys, adds, flags, scratch, &fits);
    return fits;
}
