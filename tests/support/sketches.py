"""Kind 35, SeenTexts, from docs/formats/similarity.md."""

import collections
import functools
import struct

import numpy as np

import bloomx

from support import similarity as reference
from support.fingerprint_models import stored
from support.reference import murmur2_64a
from support.variants import forged
from support.words import SPACES


@functools.cache
def _factors(seed):
    return np.array([reference.splitmix(seed, i + 1) % 2**32 | 1 for i in range(288)], np.uint64)


def _band_hash(components, seed=0):
    data = struct.pack(f"<{len(components)}I", *components)
    zeros = -len(data) % 8
    return murmur2_64a(data + bytes(zeros), seed ^ zeros)


def sketch(hashes, band_size, seed):
    """The 256 digits and the 14 bands."""
    f, x = _factors(seed), np.array(hashes, np.uint64)[:, None]
    lanes = (x % 2**32 * f[:16] + (x >> 32) * f[16:32]) % 2**32
    components = (f[32:] * np.tile(lanes, 16) % 2**32).min(axis=0)
    digits = (components * 0x9E3779B1 % 2**32 >> 28).astype(np.uint8)
    bands = components[: 14 * band_size].reshape(14, -1).tolist()
    return digits, [_band_hash(band) >> 32 for band in bands]


class Model:
    """It starts empty, with the settings in the fields of a SeenTexts."""

    def __init__(self, seen):
        _, _, self.band_size, form, size, self.lowercase, self.least, *_ = stored(seen)[0]
        self.shingle, self.rule = (("word", "char")[form % 2], size), form // 2
        self.seed, self.num_rows, self.section = seen.seed, 0, b""
        self.digits, self.filed = {}, collections.defaultdict(list)
        self.found_by_digits = 0

    def judge(self, text, adds=True):
        """The row that it resembles and their similarity, or -1 and NaN."""
        row, self.num_rows = self.num_rows, self.num_rows + adds
        settings = self.shingle, self.seed, self.lowercase, self.rule
        if not (hashes := list(reference.shingle_hashes(text or "", *settings))):
            return -1, np.nan
        digits, bands = sketch(hashes, self.band_size, self.seed)
        packed = (digits[:128] + 16 * digits[128:]).tobytes()
        places = [self.filed[band] for band in enumerate(bands)]
        if all(len(rows) == 8 for rows in places):
            places.append(self.filed[packed])
        equal = {n: np.count_nonzero(self.digits[n] == digits) for n in set().union(*places)}
        best = max(sorted(equal), key=equal.get, default=None)
        if equal and equal[best] >= self.least:
            self.found_by_digits += not any(best in rows for rows in places[:14])
            return best, (equal[best] - 16) / 240
        if adds:
            self.digits[row] = digits
            self.section += packed + struct.pack("<14IQ", *bands, row)
            for rows in places:
                rows += [row] * (len(rows) < 8)
        return -1, np.nan


def old_band_keys(text, num_bands, band_size, shingle, seed, lowercase):
    hashes = list(reference.shingle_hashes(text or "", shingle, seed, lowercase, SPACES))
    signature = reference.minhash(hashes, num_bands * band_size, seed)
    for band in range(num_bands if hashes else 0):
        word = reference.splitmix(seed, band * band_size + 1)
        member = min(hashes, key=lambda x: ((word | 1) * (x >> 32) + (word >> 32)) % 2**32)
        values = signature[band * band_size :][:band_size]
        yield _band_hash(values, reference.splitmix(member, band)) | 1


def with_old_bands(seen, texts, num_bands, band_size):
    """What 1.1.0 made of the texts, with these bands and the other settings of ``seen``."""
    held = bloomx.ScalableBloomFilter(
        seen.capacity * num_bands, seen.error_rate / num_bands, seed=seen.seed, tightening=0.5
    )
    for text in texts:
        settings = seen.shingle, seen.seed, seen.lowercase
        held.update(list(old_band_keys(text, num_bands, band_size, *settings)))
    (threshold, _, _, form, size, lowercase, *_), (fields, payload) = stored(seen)[0], stored(held)
    fields = threshold, num_bands, band_size, form % 2, size, lowercase, *fields
    return bloomx.from_bytes(forged(seen, fields, payload))
