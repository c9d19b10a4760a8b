/* The words and tags of floats and times, BX_LANES at a time. Each returns how many it did: whole
 * vectors, or none if it met a value that is no single signed word. */
typedef float BX_BY_LANES(bx_singles) __attribute__((vector_size(4 * BX_LANES)));
typedef double BX_BY_LANES(bx_doubles) __attribute__((vector_size(8 * BX_LANES)));
typedef int32_t BX_BY_LANES(bx_halves) __attribute__((vector_size(4 * BX_LANES)));

BX_TARGET static inline size_t BX_BY_LANES(bx_float_words)(bx_chunk *chunk, const uint8_t *values,
                                                           size_t width, size_t count) {
    const int64_t beyond = 0x43E0000000000000, infinity = 0x7FF0000000000000; /* 2^63 and inf */
    uint64_t *words = chunk->words;
    uint8_t *tags = chunk->tags;
    bx_vec rare = {0};
    size_t i = 0;
    for (; i + BX_LANES <= count; i += BX_LANES, values += width * BX_LANES) {
        BX_BY_LANES(bx_singles) singles;
        bx_vec bits;
        bx_prefetch_stream(values);
        if (width == 8) {
            memcpy(&bits, values, sizeof bits);
        } else {
            memcpy(&singles, values, sizeof singles);
            bits = (bx_vec)__builtin_convertvector(singles, BX_BY_LANES(bx_doubles));
        }
        const bx_vec size = bits & INT64_MAX, is_nan = bx_below(infinity, size);
        rare |= ~bx_below(size, beyond) & bx_below(size, infinity);
#if BX_LANES == 8
        const __m512i whole = _mm512_cvttpd_epi64((__m512d)bits);
        const __mmask8 is_whole = _mm512_cmpeq_pd_mask(_mm512_cvtepi64_pd(whole), (__m512d)bits);
        const bx_vec word = (bx_vec)_mm512_mask_blend_epi64(is_whole, (__m512i)bits, whole);
        const bx_vec tag = (bx_vec)_mm512_mask_blend_epi64(is_whole, _mm512_set1_epi64(BX_FRACTION),
                                                           _mm512_set1_epi64(BX_INT));
#else /* AVX2 cannot convert to 64-bit integers. Its shifts give 0 for a distance beyond 63. */
        const __m256i digits = (__m256i)(bits << 11 | (uint64_t)1 << 63);
        const __m256i shift = (__m256i)(1086 - (size >> 52));
        const __m256i whole = _mm256_srlv_epi64(digits, shift);
        const bx_vec is_whole = (bx_vec)(_mm256_sllv_epi64(whole, shift) == digits) | (size == 0);
        const bx_vec sign = bx_below(bits, 0);
        const bx_vec word = bx_choose(is_whole, ((bx_vec)whole ^ sign) - sign, bits);
        const bx_vec tag = bx_choose(is_whole, BX_INT, BX_FRACTION);
#endif
        const bx_vec key = bx_choose(is_nan, BX_MISSING_WORD, word);
        bx_store_lanes(words + i, key);
        bx_store_bytes(tags + i, tag & ~is_nan);
    }
    return bx_any_lane(rare) ? 0 : i;
}

BX_TARGET static inline size_t BX_BY_LANES(bx_time_words)(bx_chunk *chunk, const uint8_t *values,
                                                          bx_ticks ticks, size_t count) {
    const int64_t most = INT64_MAX / ticks.tick_ns;
    const uint64_t has_nat = ticks.has_nat ? UINT64_MAX : 0;
    uint64_t *words = chunk->words;
    uint8_t *tags = chunk->tags;
    bx_vec rare = {0};
    size_t i = 0;
    for (; i + BX_LANES <= count; i += BX_LANES, values += ticks.width * BX_LANES) {
        BX_BY_LANES(bx_halves) halves;
        bx_signed value;
        bx_prefetch_stream(values);
        if (ticks.width == 8) {
            memcpy(&value, values, sizeof value);
        } else {
            memcpy(&halves, values, sizeof halves);
            value = __builtin_convertvector(halves, bx_signed);
        }
        const bx_vec missing = (bx_vec)(value == INT64_MIN) & has_nat;
        const bx_vec key =
            bx_choose(missing, BX_MISSING_WORD, (bx_vec)value * (uint64_t)ticks.tick_ns);
        rare |= (bx_vec)((value > most) | (value < -most)) & ~missing;
        bx_store_lanes(words + i, key);
        bx_store_bytes(tags + i, (uint64_t)ticks.tag & ~missing);
    }
    return bx_any_lane(rare) ? 0 : i;
}
