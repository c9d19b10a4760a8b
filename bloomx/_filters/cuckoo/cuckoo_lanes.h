/* Cuckoo lookups, BX_LANES at a time: locate and matches in vectors. Returns how many it did.
 *
 * Both buckets are always gathered, since a branch on the first would be a guess, and a word XORed
 * with the fingerprint in each slot has a field of zeros where one matches. A bucket must fit one
 * word, so fingerprints of more than 16 bits take the scalar loop.
 */
BX_TARGET static size_t BX_BY_LANES(test)(view v, const uint64_t *hashes, size_t count,
                                          uint8_t *found) {
    uint64_t buckets = v.table.buckets, bucket_bits = SLOTS * v.table.width;
    size_t i = 0;
    for (; i + BX_LANES <= count; i += BX_LANES) {
        bx_vec hash;
        memcpy(&hash, hashes + i, sizeof hash);
        bx_vec scaled = bx_scale_lanes(hash, buckets), first = scaled >> 32;
        bx_vec fingerprint = 1 + (bx_times32(scaled, bx_low_bits(v.table.width)) >> 32);
        bx_vec mixed = bx_times32(fingerprint, FIRST_MIX) & UINT32_MAX;
        mixed = bx_times32(mixed ^ mixed >> 15, SECOND_MIX);
        bx_vec offset = bx_times32(mixed, buckets) >> 32 | (~buckets & 1);
        bx_vec second = offset - first + (buckets & bx_below(offset, first));
        bx_vec wanted = bx_times64(fingerprint, v.starts);
        bx_vec one = bx_peek_lanes(v.table.slots, bx_times32(first, bucket_bits)) ^ wanted;
        bx_vec other = bx_peek_lanes(v.table.slots, bx_times32(second, bucket_bits)) ^ wanted;
        bx_vec zeros = ((one - v.starts) & ~one) | ((other - v.starts) & ~other);
        bx_store_bytes(found + i, (bx_vec)((zeros & v.tops) != 0) & 1);
    }
    return i;
}
