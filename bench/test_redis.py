"""Building a Redis filter here and uploading it, against sending the keys.

The packaged servers lack the BF commands, so others stand in. APPEND and GETRANGE move the chunks
of BF.LOADCHUNK and BF.SCANDUMP. SMISMEMBER on an absent set has the request and reply of BF.MADD,
but does no work.
"""

import numpy as np
import pytest
from scale import SCALE

from bloomx.interop import RedisFilter, upload_redis

KEYS, KEYS_IN_CALL = int(2_000_000 * SCALE), 10_000
SENDING = "redis-py, 10,000 keys a call"


class DumpCommands:
    def __init__(self, server):
        self.server, self.chunk_after, self.last = server, {}, 0

    def loadchunk(self, key, cursor, data):
        end = self.server.append(key, data)
        self.chunk_after[self.last], self.last = (cursor, end - len(data), end - 1), cursor

    def scandump(self, key, cursor):
        if cursor == self.last:
            return 0, b""
        following, first, last = self.chunk_after[cursor]
        return following, self.server.getrange(key, first, last)


@pytest.mark.parametrize("form", ["list of text", "int64 array"])
def test_uploading_against_sending(race, server, form):
    numbers = np.random.default_rng(0).integers(0, 2**40, KEYS)
    listed = [f"user:{n}" for n in numbers] if form == "list of text" else numbers.tolist()
    keys = listed if form == "list of text" else numbers
    server.bf = lambda: DumpCommands(server)

    def build_and_upload(capacity):
        f = RedisFilter(capacity, 0.01)
        f.update(keys, threads=1)
        upload_redis(server, "seen", f)

    def send():
        for start in range(0, KEYS, KEYS_IN_CALL):
            server.smismember("absent", listed[start : start + KEYS_IN_CALL])

    race(
        f"Filling a Redis filter with {KEYS:,} keys: {form}",
        {
            "build and upload": lambda: lambda: build_and_upload(KEYS),
            "the same, growing to 5 stages": lambda: lambda: build_and_upload(KEYS // 20),
            SENDING: lambda: send,
        },
        items=KEYS,
    )
