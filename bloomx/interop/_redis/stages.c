#include "stages.h"

#include "murmur2.h"

#define MAX_LIMBS 224 /* for the 4,300 digits at which Python stops */
#define MAX_DIGITS (20 * MAX_LIMBS)
#define GROUP 64
#define POSITIONS (2 * BX_REDIS_MAX_HASHES)

size_t bx_redis_accepted(const bx_keys *keys) {
    for (size_t i = 0; i < keys->count; i++) {
        uint8_t tag = keys->tags[i];
        if (tag & (BX_TEXT | BX_BYTES | BX_INT)) continue;
        if (tag != BX_WIDE_INT || bx_key_size(keys, i) > 8 * MAX_LIMBS) return i;
    }
    return keys->count;
}

/* Eight digits, the first in the lowest byte. */
BX_INLINE uint64_t eight_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007F0000007Fu;
    uint64_t twos = high | (fours - 100 * high) << 16;
    high = (twos * 103 >> 10) & 0x000F000F000F000Fu;
    return high | (twos - 10 * high) << 8;
}

/* These two write backwards from `end`, and return the start. */
BX_INLINE uint8_t *spell(uint64_t value, uint8_t *end) {
    const uint64_t zeros = 0x3030303030303030u;
    for (; value >= 100000000; value /= 100000000)
        bx_store64(end -= 8, eight_digits(value % 100000000) + zeros);
    uint64_t first = eight_digits(value);
    bx_store64(end -= 8, first + zeros);
    return end + __builtin_ctzll(first | (uint64_t)1 << 56) / 8;
}

static uint8_t *spell_wide(const uint8_t *data, size_t size, uint8_t *end) {
    uint64_t limbs[MAX_LIMBS], carry = 1;
    size_t count = size / 8;
    int negative = size > 8 && data[size - 1] >> 7;
    memcpy(limbs, data, size);
    for (size_t i = 0; negative && i < count; i++) {
        limbs[i] = ~limbs[i] + carry;
        carry &= limbs[i] == 0;
    }
    for (;;) {
        while (count > 1 && limbs[count - 1] == 0) count--;
        if (count == 1) break;
        bx_u128 rest = 0;
        for (size_t i = count; i--;) {
            rest = rest << 64 | limbs[i];
            limbs[i] = (uint64_t)(rest / 100000000);
            rest %= 100000000;
        }
        bx_store64(end -= 8, eight_digits((uint64_t)rest) + 0x3030303030303030u);
    }
    end = spell(limbs[0], end);
    end[-1] = '-';
    return end - negative;
}

/* Integers are written out some keys ahead: loading bytes that were just stored is slow. */
void bx_redis_hash(const bx_keys *keys, uint64_t *hashes) {
    uint8_t wide[MAX_DIGITS], digits[GROUP][32];
    const uint8_t *starts[GROUP];
    for (size_t first = 0; first < keys->count; first += GROUP) {
        size_t end = first + GROUP < keys->count ? first + GROUP : keys->count;
        for (size_t i = first; i < end; i++) {
            if (keys->tags[i] != BX_INT) continue;
            uint64_t word = bx_load64(bx_key_data(keys, i)), negative = word >> 63;
            uint8_t *start = spell(negative ? -word : word, digits[i - first] + 32);
            start[-1] = '-';
            starts[i - first] = start - negative;
        }
        for (size_t i = first; i < end; i++) {
            const uint8_t *data = bx_key_data(keys, i);
            size_t size = bx_key_size(keys, i);
            if (keys->tags[i] == BX_INT) {
                data = starts[i - first];
                size = (size_t)(digits[i - first] + 32 - data);
            } else if (keys->tags[i] == BX_WIDE_INT) {
                data = spell_wide(data, size, wide + MAX_DIGITS);
                size = (size_t)(wide + MAX_DIGITS - data);
            }
            hashes[i] = bx_murmur2_64a(data, size, BX_MURMUR_C);
            hashes[keys->count + i] = bx_murmur2_64a(data, size, hashes[i]);
        }
    }
}

/* hash % size. The quotient that the reciprocal gives is at most one too small. */
BX_INLINE uint64_t position(uint64_t hash, uint64_t size, uint64_t reciprocal) {
    uint64_t rest = hash - bx_scale(hash, reciprocal) * size;
    return rest >= size ? rest - size : rest;
}

BX_INLINE unsigned bit_at(const uint8_t *bits, uint64_t at) { return bits[at / 8] >> (at % 8) & 1; }

/* Marks the keys that a stage holds, among those not found yet. Each round tests one probe of the
 * keys that are left, so that their waits for memory overlap. */
static void sift(bx_redis_stage stage, const uint64_t *a, const uint64_t *b, size_t count,
                 uint8_t *found) {
    uint64_t at[BX_CHUNK_KEYS], reciprocal = UINT64_MAX / stage.size;
    uint16_t left[BX_CHUNK_KEYS];
    size_t remaining = 0;
    for (size_t i = 0; i < count; i++) {
        left[remaining] = (uint16_t)i;
        remaining += !found[i];
    }
    for (uint64_t probe = 0; probe < stage.hashes && remaining; probe++) {
        for (size_t i = 0; i < remaining; i++) {
            at[i] = position(a[left[i]] + probe * b[left[i]], stage.size, reciprocal);
            bx_prefetch(stage.bits + at[i] / 8);
        }
        size_t kept = 0;
        for (size_t i = 0; i < remaining; i++) {
            left[kept] = left[i];
            kept += bit_at(stage.bits, at[i]);
        }
        remaining = kept;
    }
    for (size_t i = 0; i < remaining; i++) found[left[i]] = 1;
}

void bx_redis_contains(const bx_redis_stage *stages, size_t stage_count, const uint64_t *hashes,
                       size_t count, uint8_t *found) {
    memset(found, 0, count);
    while (stage_count--) sift(stages[stage_count], hashes, hashes + count, count, found);
}

size_t bx_redis_add(const bx_redis_stage *stages, size_t stage_count, const uint64_t *hashes,
                    size_t count, uint8_t *is_new, uint64_t *room) {
    const bx_redis_stage last = stages[stage_count - 1];
    const uint64_t reciprocal = UINT64_MAX / last.size;
    uint64_t at[POSITIONS], left = *room;
    uint8_t found[BX_CHUNK_KEYS];
    size_t done = 0;
    bx_redis_contains(stages, stage_count - 1, hashes, count, found);
    while (done < count) {
        size_t end = done, filled = 0, next = 0;
        for (; end < count && filled + last.hashes <= POSITIONS; end++) {
            uint64_t hash = hashes[end], step = hashes[count + end];
            for (uint64_t probe = 0; probe < last.hashes && !found[end]; probe++, hash += step)
                at[filled++] = position(hash, last.size, reciprocal);
        }
        for (size_t i = 0; i < filled && i < BX_AHEAD; i++) bx_prefetch(last.bits + at[i] / 8);
        for (; done < end; done++) {
            unsigned had_all = 1, may_set = left != 0;
            for (size_t stop = found[done] ? next : next + last.hashes; next < stop; next++) {
                if (next + BX_AHEAD < filled) bx_prefetch(last.bits + at[next + BX_AHEAD] / 8);
                had_all &= bit_at(last.bits, at[next]);
                last.bits[at[next] / 8] |= (uint8_t)(may_set << (at[next] % 8));
            }
            if (!had_all && !may_set) goto full;
            left -= is_new[done] = !had_all;
        }
    }
full:
    *room = left;
    return done;
}
