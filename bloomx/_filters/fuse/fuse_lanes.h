/* Fuse lookups, BX_LANES at a time: three cells, whose XOR with the fingerprint must be zero.
 * There is nothing to exit early from, so absent keys cost what present ones do. It does whole
 * vectors only, up to a chunk, and returns how many keys that was. */
BX_TARGET static size_t BX_BY_LANES(test)(bx_fuse t, const uint64_t *hashes, size_t count,
                                          uint8_t *found) {
    const uint64_t length = t.segment_length, size = (t.start_cells + 2 * length) * t.width / 8;
    const size_t vectors = bx_min(count, BX_CHUNK_KEYS) / BX_LANES;
    bx_vec cells[BX_CHUNK_KEYS / BX_LANES][3];
    uint64_t keys[BX_CHUNK_KEYS];
    for (size_t i = 0; i < vectors * BX_LANES; i++) keys[i] = bx_fuse_key(hashes[i], t.salt);
    for (size_t i = 0; i < vectors; i++) {
        const bx_vec key = bx_load_lanes(keys + i * BX_LANES);
        const bx_vec first = bx_scale_lanes(key, t.start_cells) >> 32;
        cells[i][0] = bx_times32(first, t.width);
        cells[i][1] = bx_times32((first + length) ^ (key >> 18 & (length - 1)), t.width);
        cells[i][2] = bx_times32((first + 2 * length) ^ (key & (length - 1)), t.width);
    }
    bx_peek_each(t.cells, size, (uint64_t *)cells, 3 * BX_LANES * vectors);
    for (size_t i = 0; i < vectors; i++) {
        const bx_vec key = bx_load_lanes(keys + i * BX_LANES);
        const bx_vec sum = key ^ key >> 32 ^ cells[i][0] ^ cells[i][1] ^ cells[i][2];
        bx_store_bytes(found + i * BX_LANES, (bx_vec)((sum & bx_low_bits(t.width)) == 0) & 1);
    }
    return vectors * BX_LANES;
}
