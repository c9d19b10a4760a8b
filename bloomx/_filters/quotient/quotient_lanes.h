/* Quotient lookups of BX_GROUP keys, BX_LANES at a time: find_run without loops or branches.
 *
 * Runs lie in the order of their homes. So a key's run starts at the first run head from its home
 * on, after skipping one head for each run that is "owed": whose home is before ours, but which
 * was pushed up to it or beyond. Those are the occupied homes less the run heads, counted from the
 * last slot before ours that is not shifted. Each flag array gives WINDOW slots in one word, so
 * that is a few population counts, and the run's remainders are compared in one word as well.
 *
 * The trade-off: it sees one window on each side of the home. A key gets UNDECIDED, and the caller
 * asks the scalar code, if its cluster starts before that, more than MOST_OWED runs are owed, its
 * run passes a word, or the windows would wrap. The fuller the table, the more keys pay twice.
 *
 * Meanwhile it fetches the flags for the group of hashes at `next`, unless that is NULL.
 */
BX_TARGET static void BX_BY_LANES(test_group)(const bx_quotient *table, uint64_t starts,
                                              const uint64_t *hashes, const uint64_t *next,
                                              uint8_t *found) {
    enum { VECTORS = BX_GROUP / BX_LANES, MOST_OWED = 6 };
    const bx_quotient t = *table;
    bx_vec homes[VECTORS], wanted[VECTORS], near_end[VECTORS], heads[VECTORS];
    bx_vec occupied[VECTORS], continued[VECTORS], shifted[VECTORS], firsts[VECTORS], used[VECTORS];
    for (size_t i = 0; i < VECTORS; i++) {
        bx_vec scaled = bx_scale_lanes(bx_load_lanes(hashes + i * BX_LANES), slot_count(&t));
        bx_vec home = scaled >> 32;
        wanted[i] = bx_times64((scaled & UINT32_MAX) >> (32 - t.width), starts);
        near_end[i] = bx_below(home, WINDOW) | bx_below(slot_count(&t) - 2 * WINDOW, home);
        homes[i] = bx_choose(near_end[i], WINDOW, home);
    }
    for (size_t i = 0; i < BX_GROUP; i++) {
        const uint64_t home = ((uint64_t *)homes)[i], byte = home / 8;
        bx_prefetch(t.remainders.bytes + home * t.width / 8 + 2); /* its run starts near there */
        bx_prefetch(t.remainders.bytes + home * t.width / 8 + 12);
        ((uint64_t *)occupied)[i] = bx_load64(t.occupied.bytes + byte - WINDOW / 8); /* and home */
        ((uint64_t *)continued)[i] = bx_load64(t.continued.bytes + byte - WINDOW / 8);
        ((uint64_t *)shifted)[i] = bx_load64(t.shifted.bytes + byte - WINDOW / 8);
        ((uint64_t *)heads)[i] = bx_load64(t.continued.bytes + byte);
    }
    bx_vec undecided[VECTORS];
    for (size_t i = 0; i < VECTORS; i++) {
        const bx_vec within = homes[i] & 7;
        occupied[i] >>= within, continued[i] >>= within, shifted[i] >>= within;
        heads[i] = ~(heads[i] >> within) & WHOLE_WINDOW;
        /* Smear the last unshifted slot's bit downwards, to mask the earlier clusters off. */
        bx_vec skipped = ~shifted[i] & WHOLE_WINDOW;
        for (unsigned step = 1; step < WINDOW; step *= 2) skipped |= skipped >> step;
        bx_vec counted = skipped ^ WHOLE_WINDOW, later = heads[i];
        bx_vec owed = bx_ones(occupied[i] & counted) - bx_ones(~continued[i] & counted);
        /* Drop the owed heads; x & (x - 1) clears the lowest. The next two bound our run. */
        for (uint64_t j = 0; j < MOST_OWED; j++) later &= later + bx_below(j, owed);
        bx_vec offset = bx_ones((later - 1) & ~later & WHOLE_WINDOW);
        later &= later - 1;
        bx_vec bits = bx_times32(bx_ones((later - 1) & ~later) - offset, t.width);
        bx_vec has_run = -(occupied[i] >> WINDOW & 1), too_long = bx_below(WINDOW, bits);
        bx_vec unusual = (bx_vec)(skipped == 0) | (bx_vec)(later == 0) | bx_below(MOST_OWED, owed);
        undecided[i] = near_end[i] | (has_run & (unusual | too_long));
        used[i] = ((((bx_vec){0} + 1) << (bits & ~too_long)) - 1) & has_run & ~undecided[i];
        firsts[i] = bx_times32(homes[i] + offset, t.width) & has_run;
        if (next) fetch_windows(&t, next + i * BX_LANES, BX_LANES);
    }
    bx_peek_each(t.remainders.bytes, 0, (uint64_t *)firsts, BX_GROUP);
    for (size_t i = 0; i < VECTORS; i++) {
        /* A remainder that equals ours leaves a field of zeros: see bx_zero_fields. */
        bx_vec unlike = firsts[i] ^ wanted[i];
        bx_vec zeros = (unlike - starts) & ~unlike & starts << (t.width - 1) & used[i];
        bx_vec answers = ((bx_vec)(zeros != 0) & 1) | (undecided[i] & UNDECIDED);
        bx_store_bytes(found + i * BX_LANES, answers);
    }
}
