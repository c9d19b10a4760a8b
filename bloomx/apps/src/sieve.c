#include "sieve.h"

#include <stdlib.h>

#include "_engine/src/per_tier.h"

enum { WIDEST = 32, FARTHEST = 255, SHORT = 8 };

BX_INLINE size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Of the first and last eight of `width` bytes. It reads eight even if there are fewer. */
BX_INLINE uint64_t hash_of(const bx_sieve *sieve, const uint8_t *at, size_t width) {
    if (width <= 8) return bx_load64(at) * (sieve->factors[0] << (64 - 8 * width));
    return bx_load64(at) * sieve->factors[0] + bx_load64(at + width - 8) * sieve->factors[1];
}

BX_INLINE uint32_t end_hash(const bx_sieve *sieve, const uint8_t *at, size_t window, size_t reach) {
    const uint64_t middle = reach > 16 ? bx_load64(at + reach / 2 - 4) : 0;
    const uint64_t end = reach > 8 ? bx_load64(at + reach - 8) : hash_of(sieve, at, reach);
    const uint64_t sum = hash_of(sieve, at, window) + middle * sieve->factors[2] + end;
    return (uint32_t)((sum ^ sum >> 32) * sieve->factors[1] >> 32);
}

BX_INLINE uint8_t *reach_of(const bx_sieve *sieve, const bx_group *group, const uint8_t *at) {
    return group->reaches + (hash_of(sieve, at, group->window) >> 32 >> group->reach_shift);
}

/* A table of zeros with about `count` items or more, and the shift that takes 32 bits to one. */
static void *new_table(size_t count, size_t item_size, unsigned *shift) {
    *shift = (unsigned)__builtin_clz((uint32_t)least(count > 2 ? count : 2, 1u << 30) - 1);
    return calloc((size_t)1 << (32 - *shift), item_size);
}

static int plan_group(bx_group *group, size_t window, size_t count, uint64_t seed, size_t bits) {
    bx_grams *grams = &group->grams;
    group->window = window;
    /* A longer stride would leave grams so short that text is full of them. */
    grams->stride = window < 5 ? 1 : window < 12 ? window * 5 / 12 : least(window - 7, 8);
    grams->width = least(window - grams->stride + 1, 8);
    for (size_t i = 0; i < 2; i++) grams->factors[i] = (uint32_t)bx_splitmix(seed, 3 + i) | 1;
    count += 8 * bits; /* a few signatures can afford far more bits each */
    grams->filter.words = new_table(count * grams->stride * bits / 32, 4, &grams->filter.shift);
    group->reaches = new_table(count * bits / 2, 1, &group->reach_shift);
    group->ends.words = new_table(count * bits / 32, 4, &group->ends.shift);
    return grams->filter.words && group->reaches && group->ends.words;
}

int bx_plan_sieve(bx_sieve *sieve, const bx_signature *signatures, size_t count, uint64_t seed,
                  size_t bits) {
    for (size_t i = 0; i < 3; i++) sieve->factors[i] = bx_splitmix(seed, i) | 1;
    size_t first = 0;
    while (first < least(count, BX_MOST_COMPARED) && signatures[first].size < SHORT) first++;
    /* Comparing pays only for whole lengths, as it then lengthens the first group's window. */
    while (first && first < count && signatures[first].size == signatures[first - 1].size) first--;
    sieve->compared = signatures, sieve->num_compared = first;
    for (size_t end = first; first < count; first = end) {
        const size_t window = least(signatures[first].size, WIDEST);
        while (end < count && (window >= SHORT || signatures[end].size < 2 * window)) end++;
        bx_group *group = sieve->groups + sieve->num_groups++;
        if (!plan_group(group, window, end - first, seed, bits)) return 0;
    }
    return 1;
}

/* The signature's group, if it has one, and its first bytes with room to read beyond them. */
static bx_group *group_of(bx_sieve *sieve, const bx_signature *signature, uint8_t *head) {
    if (signature < sieve->compared + sieve->num_compared) return NULL;
    memcpy(head, signature->data, least(signature->size, FARTHEST));
    bx_group *group = sieve->groups + sieve->num_groups - 1;
    while (group->window > signature->size) group--;
    return group;
}

void bx_sieve_start(bx_sieve *sieve, const bx_signature *signature) {
    uint8_t head[FARTHEST] = {0};
    bx_group *group = group_of(sieve, signature, head);
    if (!group) return;
    const bx_grams *grams = &group->grams;
    for (size_t i = 0; i < grams->stride; i++)
        bx_word_put(grams->filter, bx_gram_hash(grams, head + group->window - grams->width - i));
    uint8_t *reach = reach_of(sieve, group, head);
    *reach = (uint8_t)least(signature->size, *reach ? *reach : FARTHEST);
}

void bx_sieve_end(bx_sieve *sieve, const bx_signature *signature) {
    uint8_t head[FARTHEST] = {0};
    bx_group *group = group_of(sieve, signature, head);
    if (!group) return;
    bx_word_put(group->ends, end_hash(sieve, head, group->window, *reach_of(sieve, group, head)));
}

void bx_free_sieve(bx_sieve *sieve) {
    for (bx_group *group = sieve->groups; group < sieve->groups + sieve->num_groups; group++)
        free(group->grams.filter.words), free(group->reaches), free(group->ends.words);
}

/* Three rounds, each on what the last one left. The windows that start in a run of `stride` offsets
 * all contain the gram that ends the first of them, so one test speaks for the run. */
BX_INLINE void mark_group(int tier, const bx_sieve *sieve, const bx_group *group,
                          const uint8_t *data, size_t size, size_t count, uint8_t *restrict marks) {
    uint64_t passed[BX_SIEVE_BLOCK / 64];
    uint16_t starts[BX_SIEVE_BLOCK];
    const size_t window = group->window, stride = group->grams.stride;
    const size_t runs = (count + stride - 1) / stride, gram = window - group->grams.width;
    memset(passed, 0, (runs + 63) / 64 * 8);
    bx_test_grams(tier, &group->grams, data + gram, size - gram, runs, passed);
    size_t num_starts = 0;
    for (size_t first = 0; first < runs; first += 64)
        for (uint64_t bits = passed[first / 64]; bits; bits &= bits - 1) {
            size_t at = (first + (size_t)__builtin_ctzll(bits)) * stride;
            for (const size_t end = least(at + stride, count); at < end; at++) {
                starts[num_starts] = (uint16_t)at;
                num_starts += *reach_of(sieve, group, data + at) != 0;
            }
        }
    for (size_t i = 0; i < num_starts; i++) {
        const size_t at = starts[i], reach = *reach_of(sieve, group, data + at);
        marks[at] |= at + reach > size ||
                     bx_word_holds(group->ends, end_hash(sieve, data + at, window, reach));
    }
}

/* By four of its bytes, in a loop that compilers vectorise. */
BX_INLINE void mark_equal(bx_signature signature, const uint8_t *data, size_t count,
                          uint8_t *restrict marks) {
    const size_t last = signature.size - 1, second = signature.size / 3, third = last - second;
    const uint8_t a = signature.data[0], b = signature.data[second];
    const uint8_t c = signature.data[third], d = signature.data[last];
    for (size_t i = 0; i < count; i++)
        marks[i] |= (data[i] == a) & (data[i + second] == b) & (data[i + third] == c) &
                    (data[i + last] == d);
}

/* How many of the first `count` offsets have `width` bytes ahead. */
BX_INLINE size_t fitting(size_t size, size_t count, size_t width) {
    return size < width ? 0 : least(count, size - width + 1);
}

/* Marks the offsets too near the end to be tested, and returns how many come before them. */
BX_INLINE size_t mark_last(size_t size, size_t count, size_t read, size_t needed, uint8_t *marks) {
    const size_t tested = fitting(size, count, read), possible = fitting(size, count, needed);
    if (possible > tested) memset(marks + tested, 1, possible - tested);
    return tested;
}

BX_INLINE void mark(int tier, const bx_sieve *sieve, const uint8_t *data, size_t size, size_t count,
                    int goes_on, uint8_t *restrict marks) {
    memset(marks, 0, count);
    for (size_t i = 0; i < sieve->num_compared; i++) {
        const bx_signature one = sieve->compared[i];
        const size_t tested = mark_last(size, count, one.size, goes_on ? 1 : one.size, marks);
        mark_equal(one, data, tested, marks);
    }
    for (size_t i = 0; i < sieve->num_groups; i++) {
        const bx_group *group = sieve->groups + i;
        const size_t read = group->window - group->grams.width + 8;
        const size_t tested = mark_last(size, count, read, goes_on ? 1 : group->window, marks);
        if (tested) mark_group(tier, sieve, group, data, size, tested, marks);
    }
}

BX_PER_TIER(mark,
            (int tier, const bx_sieve *sieve, const uint8_t *data, size_t size, size_t count,
             int goes_on, uint8_t *marks),
            (tier, sieve, data, size, count, goes_on, marks))

void bx_mark_starts(int tier, const bx_sieve *sieve, const uint8_t *data, size_t size, size_t count,
                    int goes_on, uint8_t *marks) {
    BX_ON_TIER(mark, tier)(tier, sieve, data, size, count, goes_on, marks);
}
