#include "schemes.h"

#include "murmur2.h"
#include "utf8.h"

BX_INLINE uint32_t rotate32(uint32_t x, int by) { return x << by | x >> (32 - by); }
BX_INLINE uint64_t rotate64(uint64_t x, int by) { return x << by | x >> (64 - by); }

BX_INLINE uint32_t murmur3_mix(uint32_t word) {
    return rotate32(word * 0xCC9E2D51u, 15) * 0x1B873593u;
}

BX_INLINE uint32_t murmur3_step(uint32_t hash, uint32_t word) {
    return rotate32(hash ^ murmur3_mix(word), 13) * 5 + 0xE6546B64u;
}

/* MurmurHash3 x86_32. Spark departs from it by giving each tail byte, signed, a whole step. */
BX_INLINE uint32_t murmur3_32(const uint8_t *data, size_t size, uint32_t hash, int spark) {
    size_t at = 0;
    for (; at + 4 <= size; at += 4) hash = murmur3_step(hash, bx_load32(data + at));
    for (; spark && at < size; at++) hash = murmur3_step(hash, (uint32_t)(int8_t)data[at]);
    if (at < size) hash ^= murmur3_mix((uint32_t)bx_load_short(data + at, size - at));
    hash ^= (uint32_t)size;
    hash = (hash ^ (hash >> 16)) * 0x85EBCA6Bu;
    hash = (hash ^ (hash >> 13)) * 0xC2B2AE35u;
    return hash ^ (hash >> 16);
}

/* MurmurHash3 x64_128 with seed 0. */
BX_INLINE void murmur3_128(const uint8_t *data, size_t size, uint64_t *first, uint64_t *second) {
    const uint64_t c1 = 0x87C37B91114253D5u, c2 = 0x4CF5AD432745937Fu;
    uint64_t a = 0, b = 0, low = 0, high = 0;
    size_t at = 0;
    for (; at + 16 <= size; at += 16) {
        a = (rotate64(a ^ rotate64(bx_load64(data + at) * c1, 31) * c2, 27) + b) * 5 + 0x52DCE729;
        b = (rotate64(b ^ rotate64(bx_load64(data + at + 8) * c2, 33) * c1, 31) + a) * 5 +
            0x38495AB5;
    }
    if (size - at >= 8) {
        low = bx_load64(data + at);
        high = bx_load_short(data + at + 8, size - at - 8);
    } else if (at < size) {
        low = bx_load_short(data + at, size - at);
    }
    a ^= rotate64(low * c1, 31) * c2 ^ size;
    b ^= rotate64(high * c2, 33) * c1 ^ size;
    a += b;
    b = bx_fmix64(b + a);
    *first = bx_fmix64(a) + b;
    *second = *first + b;
}

/* x mod range for x below 2^63, given floor((2^64 - 1) / range): division is many times slower. */
BX_INLINE uint64_t remainder_of(uint64_t x, uint64_t range, uint64_t inverse) {
    uint64_t left = x - bx_scale(x, inverse) * range;
    return left >= range ? left - range : left;
}

BX_INLINE uint64_t complement_if_negative(int64_t x) { return (uint64_t)(x ^ (x >> 63)); }

BX_INLINE void probe_keys(int scheme, const bx_keys *keys, const bx_probes *probes, size_t first,
                          size_t count, uint64_t *out) {
    const uint64_t range = probes->range, inverse = UINT64_MAX / range;
    const uint32_t seed = (uint32_t)probes->seed;
    const size_t total = keys->count;
    for (size_t i = 0; i < total; i++) {
        const uint8_t *data = bx_key_data(keys, i);
        size_t size = probes->key_type == BX_INT_KEYS ? 4 : bx_key_size(keys, i);
        uint64_t a = 0, b = 0;
        if (scheme == BX_GUAVA) {
            murmur3_128(data, size, &a, &b);
        } else if (scheme == BX_SPARK_V1 || scheme == BX_SPARK_V2) {
            a = (uint64_t)(int32_t)murmur3_32(data, size, seed, 1);
            b = (uint64_t)(int32_t)murmur3_32(data, size, (uint32_t)a, 1);
        }
        for (uint64_t probe = first; probe < first + count; probe++) {
            uint64_t hash =
                scheme == BX_MURMUR2_32   ? bx_murmur2_32(data, size, seed + (uint32_t)probe)
                : scheme == BX_MURMUR3_32 ? murmur3_32(data, size, seed + (uint32_t)probe, 0)
                : scheme == BX_GUAVA      ? (a + probe * b) & INT64_MAX
                : scheme == BX_SPARK_V1
                    ? complement_if_negative((int32_t)(a + (probe + 1) * b))
                    : complement_if_negative((int64_t)(a * INT32_MAX + (probe + 1) * b));
            out[(probe - first) * total + i] = remainder_of(hash, range, inverse);
        }
    }
}

void bx_foreign_probes(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                       uint64_t *out) {
    switch (probes->scheme) { /* so that each scheme gets a loop of its own */
    case BX_MURMUR2_32: probe_keys(BX_MURMUR2_32, keys, probes, first, count, out); break;
    case BX_MURMUR3_32: probe_keys(BX_MURMUR3_32, keys, probes, first, count, out); break;
    case BX_GUAVA: probe_keys(BX_GUAVA, keys, probes, first, count, out); break;
    case BX_SPARK_V1: probe_keys(BX_SPARK_V1, keys, probes, first, count, out); break;
    default: probe_keys(BX_SPARK_V2, keys, probes, first, count, out);
    }
}

/* Strict UTF-8, so without surrogates: the only bytes that a Java string encodes to. */
static int is_utf8(const uint8_t *data, size_t size) {
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t point = data[at];
        if (size - at >= 8 && !(bx_load64(data + at) & 0x8080808080808080u)) step = 8;
        else step = point < 0x80 ? 1 : bx_utf8_decode(data + at, size - at, &point);
        if (!step || point >> 11 == 0x1B) return 0;
    }
    return 1;
}

size_t bx_jvm_accepted(const bx_keys *keys, int key_type) {
    const int textual = key_type == BX_STRING_KEYS || key_type == BX_BYTES_KEYS;
    const int allowed = (textual ? 0 : BX_INT) |
                        (textual || key_type == BX_ANY_KEYS ? BX_TEXT | BX_BYTES : 0);
    for (size_t i = 0; i < keys->count; i++) {
        const uint8_t *data = bx_key_data(keys, i), tag = keys->tags[i];
        if (!(tag & allowed)) return i;
        if (key_type == BX_INT_KEYS && (int64_t)bx_load64(data) != (int32_t)bx_load32(data))
            return i;
        if ((tag == BX_TEXT || key_type == BX_STRING_KEYS) && !is_utf8(data, bx_key_size(keys, i)))
            return i;
    }
    return keys->count;
}
