/* AVX-512: eight keys of any length to a vector, and a wide block in one.
 *
 * MurmurHash2 is serial within a key, so each lane takes a key of its own. Longer keys are loaded
 * in transposed tiles, word i of eight keys to a vector, and are mixed once for all probes. The
 * price is that a lane idles from the end of its key to the end of the tile's longest. */
#include "portable.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET BX_TARGET_AVX512
#define INLINE TARGET BX_INLINE

/* Beyond this a key's neighbours would mostly idle, so its group is hashed one by one. */
#define MAX_VECTOR_WORDS 32
#define TILE_GROUPS 4
#define EACH_GROUP(g) _Pragma("GCC unroll 4") for (size_t g = 0; g < groups; g++)

INLINE __m512i spread(uint64_t value) { return _mm512_set1_epi64((long long)value); }
INLINE __m512i high(__m512i x) { return _mm512_srli_epi64(x, 32); }
INLINE __m512i fold(__m512i x) { return x ^ _mm512_srli_epi64(x, 47); }
INLINE __m512i times_c(__m512i x) { return _mm512_mullo_epi64(x, spread(BX_MURMUR_C)); }
INLINE __m512i mix(__m512i words) { return times_c(fold(times_c(words))); }
INLINE __m512i finish(__m512i hash) { return fold(times_c(fold(hash))); }

/* The top 64 of the 96 bits of a product with the low half of `range`. */
INLINE __m512i scale_top(__m512i hash, __m512i range) {
    __m512i swapped = _mm512_shuffle_epi32(hash, _MM_PERM_CDAB);
    return _mm512_add_epi64(_mm512_mul_epu32(swapped, range), high(_mm512_mul_epu32(hash, range)));
}

INLINE __m512i place(const bx_probes *probes, size_t probe, __m512i hash) {
    if (!probes->range) return hash;
    __m512i top = scale_top(hash, spread(probes->range)), position = high(top);
    if (probes->range >> 32) {
        __m512i upper = spread(probes->range >> 32);
        __m512i middle = _mm512_add_epi64(_mm512_mul_epu32(hash, upper), top & spread(0xFFFFFFFFu));
        position = _mm512_add_epi64(_mm512_add_epi64(position, high(middle)),
                                    _mm512_mul_epu32(high(hash), upper));
    }
    return probes->step ? _mm512_add_epi64(position, spread(probe * probes->step)) : position;
}

typedef __m512i group;

INLINE group mix_group(const uint64_t *words) { return mix(_mm512_loadu_si512(words)); }

INLINE void store_probes(uint64_t *out, group mixed, const bx_probes *probes, size_t probe) {
    __m512i hash = finish(times_c(mixed ^ spread(probes->seeds[probe] ^ bx_padded_start(8))));
    _mm512_storeu_si512(out, place(probes, probe, hash));
}

INLINE size_t hash_words(const uint64_t *words, size_t total, const bx_probes *probes, size_t first,
                         size_t count, uint64_t *out) {
    /* The last row of `out` holds the mixed words until its own turn. Short loops let the
     * processor overlap the slow multiplications of many vectors. */
    uint64_t *mixed = out + (count - 1) * total;
    const size_t whole = total & ~(size_t)7;
    for (size_t i = 0; i < whole; i += 8) {
        bx_prefetch_stream(words + i);
        _mm512_storeu_si512(mixed + i, mix_group(words + i));
    }
    for (size_t j = 0; j < count; j++) {
        const __m512i seed = spread(probes->seeds[first + j] ^ bx_padded_start(8));
        for (size_t i = 0; i < whole; i += 8) {
            __m512i hash = finish(times_c(_mm512_loadu_si512(mixed + i) ^ seed));
            _mm512_storeu_si512(out + j * total + i, place(probes, first + j, hash));
        }
    }
    return whole;
}

/* Four words of each of eight keys, from byte `at` on and padded with zeros, one word to a
 * vector. Masked loads touch nothing past a key, and need no branch on its length. */
INLINE void load_words(const uint8_t *const *data, __m512i sizes, size_t at, __m512i words[4]) {
    __m512i left = _mm512_max_epi64(_mm512_sub_epi64(sizes, spread(at)), _mm512_setzero_si512());
    uint32_t masks[8];
    _mm256_storeu_si256((__m256i *)masks,
                        _mm512_cvtepi64_epi32(~_mm512_sllv_epi64(spread(UINT64_MAX), left)));
    __asm__("" : "+m"(masks)); /* or the masks take a slow way through integer registers */
    __m512i pairs[4];
    for (int i = 0; i < 4; i++) {
        int key = i / 2 * 4 + i % 2;
        __m256i one =
            _mm256_maskz_loadu_epi8(masks[key], (const void *)((uintptr_t)data[key] + at));
        __m256i other =
            _mm256_maskz_loadu_epi8(masks[key + 2], (const void *)((uintptr_t)data[key + 2] + at));
        pairs[i] = _mm512_inserti64x4(_mm512_castsi256_si512(one), other, 1);
    }
    __m512i even_low = _mm512_unpacklo_epi64(pairs[0], pairs[1]);
    __m512i odd_low = _mm512_unpackhi_epi64(pairs[0], pairs[1]);
    __m512i even_high = _mm512_unpacklo_epi64(pairs[2], pairs[3]);
    __m512i odd_high = _mm512_unpackhi_epi64(pairs[2], pairs[3]);
    words[0] = _mm512_shuffle_i64x2(even_low, even_high, 0x88);
    words[1] = _mm512_shuffle_i64x2(odd_low, odd_high, 0x88);
    words[2] = _mm512_shuffle_i64x2(even_low, even_high, 0xDD);
    words[3] = _mm512_shuffle_i64x2(odd_low, odd_high, 0xDD);
}

/* `groups` times eight keys of at most `word_count` words. Each step of a hash waits for a slow
 * multiplication, so the groups take their steps in turn. */
INLINE void hash_tile(const uint8_t *const *data, const uint64_t *sizes, size_t groups,
                      size_t word_count, const bx_probes *probes, size_t first, size_t count,
                      uint64_t *out, size_t stride) {
    __m512i mixed[MAX_VECTOR_WORDS][TILE_GROUPS], size[TILE_GROUPS], start[TILE_GROUPS];
    uint16_t present[MAX_VECTOR_WORDS][TILE_GROUPS];
    EACH_GROUP(g) {
        size[g] = _mm512_loadu_si512(sizes + 8 * g);
        __m512i zeros = _mm512_sub_epi64(_mm512_setzero_si512(), size[g]) & spread(7);
        start[g] = zeros ^ times_c(_mm512_add_epi64(size[g], zeros));
    }
    for (size_t word = 0; word < word_count; word += 4) EACH_GROUP(g) {
        __m512i words[4];
        load_words(data + 8 * g, size[g], 8 * word, words);
        for (size_t i = 0; i < 4; i++) mixed[word + i][g] = words[i];
    }
    for (size_t word = 0; word < word_count; word++) EACH_GROUP(g) {
        mixed[word][g] = mix(mixed[word][g]);
        present[word][g] = _mm512_cmpgt_epu64_mask(size[g], spread(8 * word));
    }
    for (size_t j = 0; j < count; j++) {
        __m512i hash[TILE_GROUPS];
        EACH_GROUP(g) hash[g] = start[g] ^ spread(probes->seeds[first + j]);
        for (size_t word = 0; word < word_count; word++) EACH_GROUP(g)
            hash[g] = _mm512_mask_mullo_epi64(hash[g], (__mmask8)present[word][g],
                                              hash[g] ^ mixed[word][g], spread(BX_MURMUR_C));
        EACH_GROUP(g)
            _mm512_storeu_si512(out + j * stride + 8 * g,
                                place(probes, first + j, finish(hash[g])));
    }
}

/* Whole tiles of keys from `i` on. Returns where they end. */
INLINE size_t hash_tiles(const bx_keys *keys, size_t i, size_t groups, const bx_probes *probes,
                         size_t first, size_t count, uint64_t *out) {
    const size_t total = keys->count, tile = 8 * groups;
    for (; i + tile <= total; i += tile) {
        __m512i longest = _mm512_setzero_si512();
        EACH_GROUP(g)
            longest = _mm512_max_epu64(longest, _mm512_loadu_si512(keys->sizes + i + 8 * g));
        size_t word_count = (_mm512_reduce_max_epu64(longest) + 7) / 8;
        if (i + 3 * tile <= total)
            for (size_t ahead = 2 * tile; ahead < 3 * tile; ahead++)
                bx_prefetch(keys->data[i + ahead]);
        if (word_count <= MAX_VECTOR_WORDS)
            hash_tile(keys->data + i, keys->sizes + i, groups, word_count, probes, first, count,
                      out + i, total);
        else
            bx_hash_singly(keys, probes, first, count, out, i, i + tile);
    }
    return i;
}

/* Word `word` of eight keys of `length` words (2 to 4) that lie end to end in `rows`. */
INLINE __m512i transposed(const __m512i rows[4], long long length, long long word) {
    const __m512i lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), places = lanes * length + word;
    const __m512i early = _mm512_permutex2var_epi64(rows[0], places, rows[1]);
    if (length == 2) return early;
    return _mm512_mask_blend_epi64(_mm512_test_epi64_mask(places, spread(16)), early,
                                   _mm512_permutex2var_epi64(rows[2], places, rows[length - 1]));
}

/* Digests, UUIDs and rows of numbers: keys of a few whole words need no masks and no pointers. */
INLINE size_t hash_packed(const bx_keys *keys, size_t length, const bx_probes *probes, size_t first,
                          size_t count, uint64_t *out) {
    const size_t total = keys->count, groups = TILE_GROUPS;
    const uint8_t *data = keys->data[0];
    size_t i = 0;
    for (; i + 8 * groups <= total; i += 8 * groups) {
        __m512i mixed[4][TILE_GROUPS], rows[4], hash[TILE_GROUPS];
        EACH_GROUP(g) {
            for (size_t word = 0; word < length; word++, data += 64) {
                bx_prefetch_stream(data);
                rows[word] = mix(_mm512_loadu_si512(data));
            }
            for (size_t word = 0; word < length; word++)
                mixed[word][g] = transposed(rows, (long long)length, (long long)word);
        }
        for (size_t j = 0; j < count; j++) {
            EACH_GROUP(g) hash[g] = spread(probes->seeds[first + j] ^ bx_padded_start(8 * length));
            for (size_t word = 0; word < length; word++)
                EACH_GROUP(g) hash[g] = times_c(hash[g] ^ mixed[word][g]);
            EACH_GROUP(g)
                _mm512_storeu_si512(out + j * total + i + 8 * g,
                                    place(probes, first + j, finish(hash[g])));
        }
    }
    return i;
}

INLINE size_t hash_bytes(const bx_keys *keys, const bx_probes *probes, size_t first, size_t count,
                         uint64_t *out) {
    size_t done = keys->packed_size == 16   ? hash_packed(keys, 2, probes, first, count, out)
                  : keys->packed_size == 24 ? hash_packed(keys, 3, probes, first, count, out)
                  : keys->packed_size == 32
                      ? hash_packed(keys, 4, probes, first, count, out)
                      : hash_tiles(keys, 0, TILE_GROUPS, probes, first, count, out);
    return hash_tiles(keys, done, 1, probes, first, count, out);
}

TARGET static void hash(const bx_keys *keys, const bx_probes *spec, size_t first, size_t count,
                        uint64_t *out) {
    size_t done = 0;
    if (keys->count >= 8) {
        const bx_probes probes = *spec;
        done = keys->words ? hash_words(keys->words, keys->count, &probes, first, count, out)
                           : hash_bytes(keys, &probes, first, count, out);
    }
    if (done < keys->count) bx_hash_singly(keys, spec, first, count, out, done, keys->count);
}

/* Packs in a register: packing straight to memory is very slow on some processors. */
INLINE size_t store_packed(uint64_t *out, __m512i values, __mmask8 mask) {
    _mm512_storeu_si512(out, _mm512_mask_compress_epi64(values, mask, values));
    return (size_t)__builtin_popcount(mask);
}

TARGET static size_t keep(const uint64_t *values, const uint8_t *flags, size_t count,
                          uint64_t *kept) {
    size_t i = 0, total = 0;
    for (; i + 8 <= count; i += 8) { /* the product gathers eight flags in its top byte */
        __mmask8 mask = (__mmask8)(bx_load64(flags + i) * 0x0102040810204080u >> 56);
        total += store_packed(kept + total, _mm512_loadu_si512(values + i), mask);
    }
    return total + bx_portable_keep(values + i, flags + i, count - i, kept + total);
}

TARGET static size_t keep_range(const uint64_t *values, size_t count, uint64_t low, uint64_t end,
                                uint64_t *kept) {
    size_t i = 0, total = 0;
    for (; i + 8 <= count; i += 8) {
        __m512i some = _mm512_loadu_si512(values + i);
        __mmask8 inside =
            _mm512_cmplt_epu64_mask(_mm512_sub_epi64(some, spread(low)), spread(end - low));
        total += store_packed(kept + total, some, inside);
    }
    return total + bx_portable_keep_range(values + i, count - i, low, end, kept + total);
}

typedef __m512i vector;
#define times_low _mm512_mul_epu32

INLINE __m512i low_and_high(__m512i lows, __m512i highs) {
    return _mm512_mask_blend_epi32(0xAAAA, lows, highs);
}

#include "split_x86.h"

/* Two keys in one vector. Each gets a byte that says which of its words have their bit. */
INLINE void match_split_pair(const uint8_t *first, const uint8_t *second, const uint64_t *slots,
                             uint8_t *matched) {
    const __m512i salts = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)BX_BLOCK_SALTS));
    const __m512i lows = _mm512_mask_blend_epi32(0xFF00, _mm512_set1_epi32(0x03020100),
                                                 _mm512_set1_epi32(0x0B0A0908));
    const __m512i both = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)slots));
    const __m512i products = _mm512_mullo_epi32(_mm512_shuffle_epi8(both, lows), salts);
    __m512i words = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)first));
    words = _mm512_inserti64x4(words, _mm256_loadu_si256((const void *)second), 1);
    words = _mm512_srlv_epi32(words, _mm512_srli_epi32(products, 27));
    const __mmask16 mask = _mm512_test_epi32_mask(words, _mm512_set1_epi32(1));
    memcpy(matched, &mask, sizeof mask);
}

INLINE void wide_slots(uint64_t *at, uint64_t blocks) {
    const __m512i hashes = _mm512_loadu_si512(at);
    _mm512_storeu_si512(at, low_and_high(hashes, scale_top(hashes, spread(blocks))));
}

INLINE __m512i wide_bits(uint32_t hash) {
    const uint32_t *salt = BX_BLOCK_SALTS;
    __m512i salts =
        _mm512_setr_epi64(salt[0], salt[1], salt[2], salt[3], salt[4], salt[5], salt[6], salt[7]);
    __m512i product = _mm512_mul_epu32(_mm512_set1_epi32((int)hash), salts);
    return _mm512_rolv_epi64(spread(1), _mm512_srli_epi64(product, 26)); /* uses 6 bits only */
}

INLINE int add_wide(uint8_t *block, uint32_t hash) {
    __m512i bits = wide_bits(hash), before = _mm512_loadu_si512(block);
    _mm512_storeu_si512(block, before | bits);
    return _mm512_testn_epi64_mask(before, bits) != 0;
}

INLINE int test_wide(const uint8_t *block, uint32_t hash) {
    return !_mm512_testn_epi64_mask(_mm512_loadu_si512(block), wide_bits(hash));
}

#define OWN_HASH
#define SPLIT_PAIRS
/* These processors keep more fetches under way, and their L2 caches have 1 or 2 MB. */
#define OWN_LAGS
enum { FETCH_LAG = 32, NEAR_LAG = 64, FAR_LAG = 160, SPLIT_CACHED_BYTES = 2 << 20 };
/* Beyond its cache, a Zen 5 sets wide blocks faster in the loop that also tells what was new. */
#define SLOW_WIDE_SET
#include "complete.h"

/* One key is not worth waking the wide units, which slows the interpreter around it. */
KEY_KERNEL(bx_avx2_add_wide);
KEY_KERNEL(bx_avx2_test_wide);
KEY_KERNEL(bx_avx2_add_split);
KEY_KERNEL(bx_avx2_test_split);

BX_DEFINE_TIER(BX_AVX512, avx512, avx2);
#endif
