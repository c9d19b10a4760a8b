"""A reader of indexes in plain Python, written from docs/formats/indexes.md."""

import json
import struct

from support.fingerprint_models import scale, stored
from support.reference import key_hash, splitmix64


class IndexReader:
    def __init__(self, index):
        (length, *fields), self._rest = stored(index)
        self.seed = index.seed
        self.notes = json.loads(self._take(length).decode(errors="surrogatepass"))
        self.widths = [field % 1024 for field in fields]
        owners = iter(struct.unpack(f"<{sum(self.widths)}i", self._take(4 * sum(self.widths))))
        self.stripes = []
        for field, width in zip(fields, self.widths, strict=True):
            rows, hashes = field >> 17, (field >> 10) % 128
            bits = self._take(-(-rows * hashes * width // 64) * 8 + 8)
            self.stripes.append((rows, hashes, [next(owners) for _ in range(width)], bits))
        assert not self._rest

    def _take(self, size):
        taken, self._rest = self._rest[:size], self._rest[size + -size % 64 :]
        return taken

    def sets_of(self, key):
        h, found = key_hash(key, self.seed), []
        for rows, hashes, owners, bits in self.stripes:
            columns = -1
            for i in range(hashes):
                first = (i * rows + scale(splitmix64(h, i), rows)) * len(owners)
                columns &= int.from_bytes(bits[first // 8 : first // 8 + 65], "little") >> first % 8
            found += [n for c, n in enumerate(owners) if columns >> c & 1 and n != -1]
        return sorted(found)
