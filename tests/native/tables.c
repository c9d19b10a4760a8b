/* Works the tables, the stamps, the Floom masks and UTF-8 on every tier that this processor has,
 * and prints a digest of the answers and bytes, which must be the same everywhere. */
#include <stdlib.h>

#include "_filters/cuckoo/cuckoo.h"
#include "_filters/exact/chunks.h"
#include "_filters/expiring/stamps.h"
#include "_filters/expiring_set/timed_set.h"
#include "_filters/floom/floom.h"
#include "_filters/fuse/fuse.h"
#include "_filters/hash_set/hash_set.h"
#include "_filters/quotient/quotient.h"
#include "_filters/ribbon/ribbon.h"
#include "_keys/src/text.h"
#include "digest.h"

#define KEYS 4003 /* about half are members */
#define MEMBERS 2000

#define REQUIRE(condition) \
    if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)

static uint64_t hashes[KEYS], numbers[KEYS];
static uint8_t flags[KEYS];

static size_t packed_size(uint64_t bits) { return (bits + 63) / 64 * 8 + 8; }

static bx_ring new_ring(uint64_t bits) { return (bx_ring){calloc(packed_size(bits), 1), bits}; }

static void absorb_and_free(bx_ring ring) {
    absorb(ring.bytes, packed_size(ring.size));
    free(ring.bytes);
}

/* Every seventh key is a repeat, if `repeats`. */
static void draw_hashes(int repeats) {
    for (size_t i = 0; i < KEYS; i++) hashes[i] = repeats && i % 7 == 6 ? hashes[i - 3] : draw();
}

static void absorb_lookups(size_t first_member, size_t end) {
    REQUIRE(!memchr(flags + first_member, 0, end - first_member));
    absorb(flags, KEYS);
}

static void use_cuckoo(int tier, unsigned width) {
    uint64_t buckets = MEMBERS / 4 + width;
    bx_ring slots = new_ring(4 * buckets * width);
    bx_cuckoo table = {slots.bytes, buckets, width, tier};
    draw_hashes(1);
    size_t added = bx_cuckoo_add(&table, hashes, KEYS, flags); /* until it is full */
    REQUIRE(added > MEMBERS / 2 && added < KEYS && bx_cuckoo_used(&table) == added);
    absorb(flags, added);
    absorb_number((uint64_t)bx_cuckoo_crowded(&table, hashes[added]));
    bx_cuckoo_test(&table, hashes, KEYS, flags);
    absorb_lookups(0, added);
    REQUIRE(bx_cuckoo_remove(&table, hashes, added / 2, flags) == added / 2);
    bx_cuckoo_test(&table, hashes, KEYS, flags);
    absorb_lookups(added / 2, added);
    bx_cuckoo_count(&table, hashes, KEYS, numbers);
    absorb(numbers, sizeof numbers);
    absorb_and_free(slots);
}

static bx_quotient new_quotient(int tier, uint64_t slots, unsigned width) {
    return (bx_quotient){
        new_ring(slots), new_ring(slots), new_ring(slots), new_ring(slots * width), width, tier};
}

static void finish_quotient(bx_quotient table, size_t first_member, size_t end) {
    REQUIRE(bx_quotient_check(&table) == end - first_member);
    bx_quotient_test(&table, hashes, KEYS, flags);
    absorb_lookups(first_member, end);
    bx_quotient_count(&table, hashes, KEYS, numbers);
    absorb(numbers, sizeof numbers);
    absorb_and_free(table.occupied);
    absorb_and_free(table.continued);
    absorb_and_free(table.shifted);
    absorb_and_free(table.remainders);
}

static void use_quotient(int tier, uint64_t slots, unsigned width) {
    bx_quotient table = new_quotient(tier, slots, width);
    bx_quotient doubled = new_quotient(tier, 2 * slots, width - 1);
    size_t added = slots - 1, removed = slots / 4;
    draw_hashes(1);
    bx_quotient_add(&table, hashes, added, flags);
    absorb(flags, added);
    bx_quotient_test(&table, hashes, KEYS, flags);
    absorb_lookups(0, added);
    REQUIRE(bx_quotient_absorb(&doubled, &table, width % 2) == added);
    finish_quotient(doubled, 0, added);
    REQUIRE(bx_quotient_remove(&table, hashes, removed, flags) == removed);
    finish_quotient(table, removed, added);
}

static void use_fuse(int tier, unsigned width) {
    enum { SEGMENT = 128, CELLS = 26 * SEGMENT };
    uint8_t loads[CELLS] = {0};
    uint64_t xors[CELLS] = {0};
    bx_ring cells = new_ring(CELLS * width);
    bx_fuse table = {cells.bytes, SEGMENT, CELLS - 2 * SEGMENT, draw(), width, tier};
    bx_peeling peeling = {loads, xors, numbers, 0};
    draw_hashes(0);
    for (size_t i = 0; i < MEMBERS; i++) numbers[i] = bx_fuse_key(hashes[i], table.salt);
    REQUIRE(bx_fuse_enter(&table, &peeling, numbers, MEMBERS));
    bx_fuse_peel(&table, &peeling, 0, CELLS);
    REQUIRE(peeling.peeled == MEMBERS);
    bx_fuse_assign(&table, &peeling, 0, MEMBERS);
    bx_fuse_test(&table, hashes, KEYS, flags);
    absorb_lookups(0, MEMBERS);
    absorb_and_free(cells);
}

static int by_value(const void *a, const void *b) {
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void use_ribbon(int tier, unsigned width) {
    enum { MOST_LEVELS = 8 };
    static uint64_t scratch[BX_RIBBON_SCRATCH_WORDS], entries[MEMBERS];
    bx_ribbon_level levels[MOST_LEVELS];
    size_t level_count = 0, left = MEMBERS, sizes[MOST_LEVELS];
    draw_hashes(0);
    for (size_t i = 0; i < MEMBERS; i++) numbers[i] = bx_ribbon_name(hashes[i]);
    for (; left; level_count++) {
        REQUIRE(level_count < MOST_LEVELS);
        const uint64_t shards = level_count ? 1 : 3, blocks = level_count ? left / 64 + 1 : 8;
        const uint64_t split = shards * blocks / 4 * 2;
        sizes[level_count] = 8 * ((shards * blocks + 1) * (width + 1) - split + BX_RIBBON_SPARE_WORDS);
        levels[level_count] = (bx_ribbon_level){
            calloc(blocks, shards), calloc(sizes[level_count], 1), shards, blocks, width, split, 0};
        memcpy(entries, numbers, 8 * left);
        qsort(entries, left, 8, by_value);
        left = bx_ribbon_solve(levels + level_count, entries, left, numbers, scratch, tier);
    }
    bx_ribbon_test(levels, level_count, hashes, KEYS, flags, tier);
    absorb_lookups(0, MEMBERS);
    while (level_count--) {
        absorb(levels[level_count].words, sizes[level_count]);
        free(levels[level_count].codes), free(levels[level_count].words);
    }
}

static void use_hash_set(int tier) {
    enum { BUCKETS = MEMBERS / 8 + 1, MORE = 2 * BUCKETS };
    static uint8_t slots[2][64 * MORE], used[MORE];
    memset(slots, 0, sizeof slots), memset(used, 0, sizeof used);
    bx_hash_set set = {slots[0], BUCKETS, tier, NULL}, larger = {slots[1], MORE, tier, NULL};
    uint64_t room = MEMBERS;
    draw_hashes(1);
    hashes[5] = 0;
    size_t added = bx_set_run(set, hashes, KEYS, flags, &room);
    REQUIRE(added > MEMBERS && added < KEYS && !room && bx_set_count(set) == MEMBERS);
    absorb(flags, added);
    uint16_t hints[BUCKETS] = {0};
    set.hints = hints;
    bx_set_hint_buckets(set, 0, BUCKETS);
    for (size_t at = 0; at < KEYS; at += BX_CHUNK_KEYS)
        bx_set_run(set, hashes + at, bx_min(KEYS - at, BX_CHUNK_KEYS), flags + at, NULL);
    absorb_lookups(0, added);
    uint64_t distances = 0;
    REQUIRE(bx_set_move(set, larger, used, &distances) == MEMBERS);
    REQUIRE(bx_set_count(larger) == MEMBERS);
    bx_set_run(larger, hashes, KEYS, flags, NULL);
    absorb_lookups(0, added);
    absorb(slots, sizeof slots);
}

static void use_timed_set(int tier) {
    enum { BUCKETS = MEMBERS / 4, NOW = 1000 };
    static bx_timed_bucket slots[2][BUCKETS];
    bx_census censuses[2] = {{NOW - BX_TIMED_LIFE, 0, {0}}};
    memset(slots, 0, sizeof slots), memset(flags, 0, sizeof flags);
    const bx_timed_set set = {{(uint8_t *)slots[0], BUCKETS, tier, NULL}, &censuses[0]};
    const bx_timed_set smaller = {{(uint8_t *)slots[1], BUCKETS / 2, tier, NULL}, &censuses[1]};
    draw_hashes(1);
    REQUIRE(bx_timed_run(set, BX_TIMED_ADD, hashes, MEMBERS, flags, NOW, 1000) == 1000);
    memset(flags, 0, sizeof flags);
    bx_timed_run(set, BX_TIMED_ADD_ABSENT, hashes, MEMBERS, flags, NOW + 9, MEMBERS);
    bx_timed_move(set, smaller, NOW + BX_TIMED_LIFE);
    REQUIRE(bx_timed_is_sound(smaller, NOW + 9) && bx_timed_count_live(smaller, NOW) == 1000);
    absorb(slots, sizeof slots);
}

static void use_stamps(int tier) {
    enum { LINES = 100 };
    static _Alignas(64) uint8_t lines[64 * LINES];
    memset(lines, 0, sizeof lines);
    bx_stamps stamps = {lines, LINES, (uint64_t)1 << 48, tier};
    for (unsigned round = 0; round < 40; round++) {
        draw_hashes(1);
        bx_stamps_place(stamps, hashes, KEYS);
        bx_stamps_renew(stamps, hashes, round);
        bx_stamps_add(stamps, hashes + round, 100, 3, flags);
        absorb(flags, 100);
        bx_stamps_add_absent(stamps, hashes + 2 * round, 100, 3, flags);
        absorb(flags, 100);
        stamps.now += round % 8 ? draw() % 4 : 16;
        bx_stamps_test(stamps, hashes, KEYS, flags);
        absorb_lookups(0, round % 8 ? round + 300 : 0);
        numbers[0] = bx_stamps_count_live(stamps);
        absorb(numbers, 8);
        absorb(lines, sizeof lines);
    }
}

/* The masks come from floating point, so the positions next to each boundary are the hard ones. */
static void use_floom(int tier, uint64_t num_bits, unsigned regions) {
    size_t count = 0;
    for (uint64_t region = 0; region <= regions; region++)
        for (uint64_t near = -2; near != 3; near++)
            if ((hashes[count] = region * num_bits / regions + near) < num_bits) count++;
    bx_floom_masks(tier, hashes, count, 1, num_bits, regions, numbers);
    for (size_t i = 0; i < count; i++)
        REQUIRE(numbers[i] == (uint64_t)1
                                  << (hashes[i] ? (hashes[i] * regions - 1) / num_bits : 0));
}

static void use_text(int tier, size_t width) {
    uint8_t text[4 * 40], out[4 * 40 + BX_TEXT_SLACK];
    bx_prepare_text();
    for (size_t length = 0; length <= 40; length++) {
        for (size_t i = 0; i < length; i++) {
            const uint32_t point = (uint32_t)(draw() % 0x110000) >> draw() % 16;
            memcpy(text + width * i, &point, width);
        }
        absorb(out, bx_encode_text(text, width, length, out, tier));
    }
}

/* Integers, and texts of up to 130 bytes, in tables that are moved once. */
static void use_exact(const bx_kernels *kernels, size_t class, uint8_t tag) {
    enum { GROUPS = 100, ROOM = 200 * KEYS };
    static const uint8_t *data[KEYS];
    static uint8_t tags[BX_CHUNK_KEYS];
    void *scratch = malloc(BX_EXACT_SCRATCH_BYTES);
    uint8_t *small = calloc(GROUPS / 2, BX_EXACT_GROUP_BYTES);
    uint8_t *large = calloc(GROUPS, BX_EXACT_GROUP_BYTES), *records = calloc(ROOM, 1);
    bx_exact set = {.kernels = kernels, .seed = bx_seed_of(7), .has_fronts = 1, .shards = 1};
    bx_table *table = set.tables + class;
    *table = (bx_table){.seed = set.seed, .records = records, .records_room = ROOM};
    draw_hashes(1);
    memset(tags, tag, sizeof tags);
    for (size_t i = 0; i < 4 * BX_CHUNK_KEYS; i++)
        data[i] = (const uint8_t *)(hashes + hashes[i] % 3000), numbers[i] = hashes[i] % 131;
    for (size_t step = 0; step < 6; step++) { /* add two chunks, and look four up */
        const size_t start = (step < 2 ? step : step - 2) * BX_CHUNK_KEYS;
        bx_keys keys = {.count = BX_CHUNK_KEYS, .tags = tags};
        if (bx_has_records(class)) keys.data = data + start, keys.sizes = numbers + start;
        else keys.words = hashes + start;
        if (step < 2)
            bx_exact_move_slots(&set, class, step ? large : small, (2 * GROUPS) << step, scratch);
        REQUIRE(bx_exact_run(&set, &keys, step < 2, flags + start, scratch));
    }
    REQUIRE(bx_exact_is_sound(&set, scratch));
    absorb_lookups(0, 2 * BX_CHUNK_KEYS);
    absorb(large, GROUPS * BX_EXACT_GROUP_BYTES);
    absorb(records, table->records_size);
    free(scratch), free(small), free(large), free(records);
}

static void use_tables(const bx_kernels *kernels) {
    int tier = kernels->tier;
    for (unsigned width = 8; width <= 32; width++) use_cuckoo(tier, width);
    for (unsigned width = 2; width <= 32; width++) use_quotient(tier, MEMBERS + width, width);
    use_quotient(tier, 64, 56);
    for (unsigned width = 1; width <= 32; width++) use_fuse(tier, width);
    for (unsigned width = 0; width <= 62; width++) use_ribbon(tier, width);
    for (unsigned regions = 1; regions <= 30; regions++)
        for (unsigned shift = 0; shift <= 43; shift++) {
            uint64_t most = (uint64_t)1 << shift;
            use_floom(tier, most, regions);
            use_floom(tier, most - draw() % most / 2, regions);
        }
    use_hash_set(tier);
    use_exact(kernels, BX_CLASS_INT, BX_INT);
    use_exact(kernels, BX_CLASS_STRING, BX_TEXT);
    use_timed_set(tier);
    use_stamps(tier);
    for (size_t width = 1; width <= 4; width *= 2) use_text(tier, width);
}

int main(void) {
    print_digests(use_tables);
    return 0;
}
