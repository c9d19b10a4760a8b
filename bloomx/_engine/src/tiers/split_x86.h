/* Split blocks on x86. A block is one AVX2 vector. The hashing is one text for vectors of either
 * width: a tier defines `vector`, and spread, high, low_and_high and times_low for it. */

typedef uint32_t lanes32 __attribute__((vector_size(sizeof(vector))));
typedef long long loose_vector __attribute__((vector_size(sizeof(vector)), aligned(1), may_alias));

#define SPLIT_GROUP (sizeof(vector) / 4)

INLINE vector split_slots_of(vector block_hashes, vector bit_hashes, uint64_t blocks) {
    return low_and_high(bit_hashes, times_low(block_hashes, spread(4 * blocks))) &
           spread(BX_SPLIT_MASK);
}

/* The keys of the first vector take the even lanes, and those of the second the odd ones. Loads
 * that are off by half a key bring the halves there. */
INLINE void split_slots(const uint64_t *words, uint64_t seed, uint64_t blocks, uint64_t *out) {
#define AT(offset) *(const loose_vector *)((const uint8_t *)words + (offset))
    const vector lows = low_and_high(AT(0), AT(sizeof(vector) - 4));
    const vector highs = low_and_high(AT(4), AT(sizeof(vector)));
#undef AT
    lanes32 block, bits;
    BX_SPLIT_HASHES((lanes32)lows, (lanes32)highs, seed, block, bits);
    ((loose_vector *)out)[0] = split_slots_of((vector)block, (vector)bits, blocks);
    ((loose_vector *)out)[1] = split_slots_of(high((vector)block), high((vector)bits), blocks);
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
