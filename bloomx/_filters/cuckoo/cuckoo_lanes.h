/* Cuckoo lookups and inserts, BX_LANES at a time: locate and matches in vectors.
 *
 * Both buckets are always read, since a branch on the first would be a guess, and a word XORed
 * with the fingerprint in each slot has a field of zeros where one matches. A bucket must fit one
 * word, so fingerprints of more than 16 bits take the scalar loops.
 */
#define other_buckets BX_BY_LANES(other_buckets)
#define locate_lanes BX_BY_LANES(locate_lanes)
#define plan_moves BX_BY_LANES(plan_moves)
#define zero_fields(v, fields) (((fields) - (v).starts) & ~(fields) & (v).tops)

BX_TARGET BX_INLINE bx_vec other_buckets(const view *v, bx_vec bucket, bx_vec fingerprint) {
    const uint64_t buckets = v->table.buckets;
    bx_vec mixed = bx_times32(fingerprint, FIRST_MIX) & UINT32_MAX;
    mixed = bx_times32(mixed ^ mixed >> 15, SECOND_MIX);
    const bx_vec offset = bx_times32(mixed, buckets) >> 32 | (~buckets & 1);
    return offset - bucket + (buckets & bx_below(offset, bucket));
}

/* Returns the fingerprints, and gives the bits at which both buckets start. */
BX_TARGET BX_INLINE bx_vec locate_lanes(const view *v, const uint64_t *hashes, bx_vec bits[2]) {
    const bx_vec hash = bx_load_lanes(hashes);
    const bx_vec scaled = bx_scale_lanes(hash, v->table.buckets), first = scaled >> 32;
    const bx_vec fingerprint = 1 + (bx_times32(scaled, bx_low_bits(v->table.width)) >> 32);
    bits[0] = bx_times32(first, SLOTS * v->table.width);
    bits[1] = bx_times32(other_buckets(v, first, fingerprint), SLOTS * v->table.width);
    return fingerprint;
}

/* Returns how many keys it did. */
BX_TARGET static size_t BX_BY_LANES(test)(view v, const uint64_t *hashes, size_t count,
                                          uint8_t *found) {
    const size_t vectors = bx_min(count, BX_CHUNK_KEYS) / BX_LANES;
    bx_vec words[BX_CHUNK_KEYS / BX_LANES][2], wanted[BX_CHUNK_KEYS / BX_LANES];
    for (size_t i = 0; i < vectors; i++) {
        const bx_vec fingerprint = locate_lanes(&v, hashes + i * BX_LANES, words[i]);
        wanted[i] = bx_times64(fingerprint, v.starts);
    }
    bx_peek_each(v.table.slots, table_bytes(&v), (uint64_t *)words, 2 * BX_LANES * vectors);
    for (size_t i = 0; i < vectors; i++) {
        const bx_vec one = words[i][0] ^ wanted[i], other = words[i][1] ^ wanted[i];
        const bx_vec zeros = zero_fields(v, one) | zero_fields(v, other);
        bx_store_bytes(found + i * BX_LANES, (bx_vec)(zeros != 0) & 1);
    }
    return vectors * BX_LANES;
}

/* The first two steps of displace, for the keys of a group that have no change planned. Inserts
 * make no vacancy, so if a move's bucket keeps one, the search would choose it too. */
BX_TARGET BX_INLINE void plan_moves(const view *v, const uint64_t *hashes,
                                    const uint64_t *const bits[2], const uint64_t *changes,
                                    move *moves) {
    static const uint64_t ways[2 * SLOTS] = {0, 1, 2, 3, 4, 5, 6, 7};
    const unsigned width = v->table.width;
    uint64_t others[BX_GROUP][2 * SLOTS];
    uint8_t keys[BX_GROUP];
    size_t count = 0, deeper = 0;
    for (size_t i = 0; i < BX_GROUP; i++) keys[count] = (uint8_t)i, count += !changes[i];
    for (size_t k = 0; k < count; k++) {
        const place at = locate(v, hashes[keys[k]]);
        for (size_t j = 0; j < 2 * SLOTS; j += BX_LANES) {
            const bx_vec way = bx_load_lanes(ways + j), is_first = bx_below(way, SLOTS);
            const bx_vec bucket = bx_choose(is_first, bx_peek(v->table.slots, bits[0][keys[k]]),
                                            bx_peek(v->table.slots, bits[1][keys[k]]));
            const bx_vec print = bucket >> bx_times32(way % SLOTS, width) & bx_low_bits(width);
            bx_store_lanes(others[k] + j,
                           other_buckets(v, bx_choose(is_first, at.first, at.second), print));
        }
    }
    for (size_t k = 0; k < count; k++)
        for (size_t j = 0; j < 2 * SLOTS; j++) bx_prefetch(address_of(v, others[k][j]));
    uint8_t unmoved[BX_GROUP];
    for (size_t k = 0; k < count; k++) {
        unsigned roomy = 0;
        for (size_t j = 0; j < 2 * SLOTS; j++) roomy |= (matches(v, others[k][j], 0) != 0) << j;
        const unsigned way = __builtin_ctz(roomy | 1 << (2 * SLOTS - 1));
        moves[keys[k]] = (move){bits[way / SLOTS][keys[k]] + way % SLOTS * width, others[k][way]};
        unmoved[deeper] = (uint8_t)k, deeper += !roomy;
    }
    for (size_t k = 0; k < deeper; k++) /* where their searches will go on */
        for (size_t j = 0; j < SLOTS * SLOTS; j++) {
            const uint64_t bucket = others[unmoved[k]][j / SLOTS];
            bx_prefetch(address_of(v, other_bucket(v, bucket, get_slot(v, bucket, j % SLOTS))));
        }
}

/* add_all for whole groups, up to a chunk. A group's writes are planned in vectors, from its
 * buckets as they were at its start. A key goes the scalar way if one has changed since. */
BX_TARGET static size_t BX_BY_LANES(add)(view v, const uint64_t *hashes, size_t count,
                                         uint8_t *fresh) {
    uint64_t bits[2][BX_CHUNK_KEYS], prints[BX_CHUNK_KEYS];
    uint64_t words[2][BX_GROUP], targets[BX_GROUP], changes[BX_GROUP];
    move moves[BX_GROUP];
    uint8_t *slots = v.table.slots;
    for (size_t i = 0; i < count; i += BX_LANES) {
        bx_vec both[2];
        bx_store_lanes(prints + i, locate_lanes(&v, hashes + i, both));
        bx_store_lanes(bits[0] + i, both[0]);
        bx_store_lanes(bits[1] + i, both[1]);
    }
    for (size_t i = 0; i < BX_GROUP; i++)
        bx_prefetch(slots + bits[0][i] / 8), bx_prefetch(slots + bits[1][i] / 8);
    for (size_t start = 0; start < count; start += BX_GROUP) {
        const uint64_t *const own[2] = {bits[0] + start, bits[1] + start};
        const size_t next = start + BX_GROUP < count ? BX_GROUP : 0;
        bx_vec blocked = {0};
        for (size_t i = 0; i < BX_GROUP; i++)
            for (size_t side = 0; side < 2; side++)
                words[side][i] = bx_load64(slots + own[side][i] / 8);
        for (size_t i = 0; i < BX_GROUP; i += BX_LANES) {
            const bx_vec wanted = bx_times64(bx_load_lanes(prints + start + i), v.starts);
            bx_vec vacancy[2], bit[2], held = {0};
            for (size_t side = 0; side < 2; side++) {
                bit[side] = bx_load_lanes(own[side] + i);
                const bx_vec bucket = bx_load_lanes(words[side] + i) >> (bit[side] & 7);
                held |= zero_fields(v, bucket ^ wanted);
                vacancy[side] = zero_fields(v, bucket) & -zero_fields(v, bucket);
            }
            const bx_vec later = (bx_vec)(vacancy[0] - 1 > vacancy[1] - 1);
            const bx_vec top = bx_choose(later, vacancy[1], vacancy[0]);
            const bx_vec target = bx_choose(later, bit[1], bit[0]);
            const bx_vec slot = 2 * top - (top >> (v.table.width - 1));
            blocked |= (bx_vec)(top == 0);
            bx_store_lanes(targets + i, target >> 3);
            bx_store_lanes(changes + i, (wanted & slot) << (target & 7));
            bx_store_bytes(fresh + start + i, (bx_vec)(held == 0) & 1);
        }
        if (bx_any_lane(blocked)) plan_moves(&v, hashes + start, own, changes, moves);
        for (size_t i = 0; i < BX_GROUP; i++) {
            uint64_t moved = 0;
            for (size_t side = 0; side < 2; side++) {
                bx_prefetch(slots + own[side][i + next] / 8);
                moved |= bx_load64(slots + own[side][i] / 8) ^ words[side][i];
            }
            if (__builtin_expect(!moved && changes[i], 1))
                bx_store64(slots + targets[i], bx_load64(slots + targets[i]) | changes[i]);
            else if ((moved || !make_move(&v, moves[i], prints[start + i])) &&
                     !add_one(&v, hashes[start + i], fresh + start + i))
                return start + i;
        }
    }
    return count;
}

#undef other_buckets
#undef locate_lanes
#undef plan_moves
#undef zero_fields
