/* Fuse lookups, BX_LANES at a time: three gathers, whose XOR with the fingerprint must be zero.
 * There is nothing to exit early from, so absent keys cost what present ones do. It does whole
 * groups only, and returns how many keys that was. */
BX_TARGET static size_t BX_BY_LANES(test)(bx_fuse t, const uint64_t *hashes, size_t count,
                                          uint8_t *found) {
    uint64_t keys[BX_GROUP], length = t.segment_length;
    size_t done = 0;
    for (; done + BX_GROUP <= count; done += BX_GROUP) {
        /* Apart from the slow multiplications, many gathers can wait for memory at once. */
        for (size_t i = 0; i < BX_GROUP; i++) keys[i] = bx_fuse_key(hashes[done + i], t.salt);
        for (size_t i = 0; i < BX_GROUP; i += BX_LANES) {
            bx_vec key;
            memcpy(&key, keys + i, sizeof key);
            bx_vec first = bx_scale_lanes(key, t.start_cells) >> 32;
            bx_vec second = (first + length) ^ (key >> 18 & (length - 1));
            bx_vec third = (first + 2 * length) ^ (key & (length - 1));
            bx_vec sum = key ^ key >> 32 ^ bx_peek_lanes(t.cells, bx_times32(first, t.width)) ^
                         bx_peek_lanes(t.cells, bx_times32(second, t.width)) ^
                         bx_peek_lanes(t.cells, bx_times32(third, t.width));
            bx_store_bytes(found + done + i, (bx_vec)((sum & bx_low_bits(t.width)) == 0) & 1);
        }
    }
    return done;
}
