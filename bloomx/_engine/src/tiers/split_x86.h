/* Split blocks on x86. A block is one AVX2 vector. The hashing is one text for vectors of either
 * width, as its shuffles stay within 128 bits: a tier defines `vector`, and names its instructions
 * with WIDE. */

typedef uint32_t lanes32 __attribute__((vector_size(sizeof(vector))));
typedef float loose_floats __attribute__((vector_size(sizeof(vector)), aligned(1), may_alias));

#define SPLIT_GROUP (sizeof(vector) / 4)

/* The low and the high halves of two vectors of words. Unpacking puts them back in order. */
typedef struct {
    lanes32 low, high;
} halves;

INLINE halves halves_of(loose_floats first, loose_floats second) {
    return (halves){(lanes32)WIDE(shuffle_ps)(first, second, 0x88),
                    (lanes32)WIDE(shuffle_ps)(first, second, 0xDD)};
}

INLINE vector first_words(lanes32 low, lanes32 high) {
    return WIDE(unpacklo_epi32)((vector)low, (vector)high);
}

INLINE vector second_words(lanes32 low, lanes32 high) {
    return WIDE(unpackhi_epi32)((vector)low, (vector)high);
}

INLINE void split_slots(const uint64_t *words, uint64_t seed, uint64_t blocks, uint64_t *out) {
    const loose_floats *vectors = (const loose_floats *)words;
    const halves keys = halves_of(vectors[0], vectors[1]);
    lanes32 block, bits;
    BX_SPLIT_HASHES(keys.low, keys.high, seed, block, bits);
    const vector first = WIDE(mul_epu32)(first_words(block, block), spread(blocks));
    const vector second = WIDE(mul_epu32)(second_words(block, block), spread(blocks));
    ((loose_floats *)out)[0] = (loose_floats)low_and_high(first_words(bits, bits), first);
    ((loose_floats *)out)[1] = (loose_floats)low_and_high(second_words(bits, bits), second);
}

/* The number of the key's bit in each word. */
INLINE __m256i split_bits(uint32_t hash) {
    const __m256i salts = _mm256_loadu_si256((const __m256i *)BX_BLOCK_SALTS);
    return _mm256_srli_epi32(_mm256_mullo_epi32(_mm256_set1_epi32((int)hash), salts), 27);
}

INLINE int add_split(uint8_t *block, uint32_t hash) {
    const __m256i bits = _mm256_sllv_epi32(_mm256_set1_epi32(1), split_bits(hash));
    const __m256i before = _mm256_loadu_si256((const __m256i *)block);
    _mm256_storeu_si256((__m256i *)block, before | bits);
    return !_mm256_testc_si256(before, bits);
}

INLINE int test_split(const uint8_t *block, uint32_t hash) {
    const __m256i words = _mm256_loadu_si256((const __m256i *)block);
    return _mm256_testc_si256(_mm256_srlv_epi32(words, split_bits(hash)), _mm256_set1_epi32(1));
}

/* A bit for each of a group's sizes that is 8. */
INLINE unsigned sized_as_words(const uint64_t *sizes) {
    unsigned found = 0;
    for (int half = 0; half < 2; half++) {
        const __m256i some = _mm256_loadu_si256((const __m256i *)sizes + half);
        const __m256i equal = _mm256_cmpeq_epi64(some, _mm256_set1_epi64x(8));
        found |= (unsigned)_mm256_movemask_pd((__m256d)equal) << 4 * half;
    }
    return found;
}
