"""A reader of ribbon filters in plain Python, written from docs/formats/ribbon.md."""

import itertools
import math

import xxhash

from support.fingerprint_models import WORD, scale, stored
from support.reference import encode, key_hash, splitmix64

CUTS = 0, 17, 38, 128


def fmix64(x):
    x = (x ^ x >> 33) * 0xFF51AFD7ED558CCD % WORD
    x = (x ^ x >> 33) * 0xC4CEB9FE1A85EC53 % WORD
    return x ^ x >> 33


def fold(y):
    return y % WORD ^ y >> 64


def next_name(x):
    x = (x + 0x9E3779B97F4A7C16) % WORD
    x = (x ^ x >> 30 & ~1) * 0xBF58476D1CE4E5B9 % WORD
    x = (x ^ x >> 27 & ~1) * 0x94D049BB133111EB % WORD
    return x ^ x >> 31 & ~1


class Level:
    def __init__(self, fields, payload):
        self.stage, self.shards, self.blocks, self.narrow, self.split = fields
        total = self.shards * self.blocks
        code_bytes = 64 * math.ceil(math.ceil(total / 2) / 256)
        word_bytes = 64 * math.ceil((total * (self.narrow + 1) - self.split + self.narrow + 9) / 8)
        self.codes, self.words = payload[:code_bytes], payload[code_bytes:][:word_bytes]
        self.size = code_bytes + word_bytes

    def width(self, block):
        return self.narrow + (block >= self.split)

    def column(self, block, j):
        word = block * self.narrow + max(0, block - self.split) + j
        return int.from_bytes(self.words[8 * word :][:8], "little")

    def passes(self, name):
        """None if the name is bumped."""
        slots = 64 * self.blocks
        start = scale(name, self.shards) * slots + scale(name * self.shards % WORD, slots - 63)
        bucket, block = start // 128, start // 64
        if start % 128 < CUTS[self.codes[bucket // 4] >> 2 * (bucket % 4) & 3]:
            return None
        picks = fold((name ^ 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9) | 1
        fingerprint = fold((name ^ 0xC4CEB9FE1A85EC53) * 0x94D049BB133111EB)
        for j in range(self.width(block)):
            bits = (self.column(block, j) | self.column(block + 1, j) << 64) >> start % 64
            if (bits & picks).bit_count() % 2 != fingerprint >> j & 1:
                return False
        return True


def levels_of(structure):
    (_, *fields), payload = stored(structure)
    levels, rest = [], memoryview(payload)
    for first in range(0, len(fields), 5):
        levels.append(Level(fields[first : first + 5], rest))
        rest = rest[levels[-1].size :]
    assert not rest or not levels
    return levels


def ribbon_reader(structure):
    """A lookup function over a ribbon filter's file."""
    stages = [
        (stage, list(own))
        for stage, own in itertools.groupby(levels_of(structure), lambda level: level.stage)
    ]

    def passes(key, stage, levels):
        name = key_hash(key, structure.seed) & ~1
        if stage:
            second = xxhash.xxh64_intdigest(encode(key), structure.seed)
            name = fmix64(second ^ splitmix64(name, stage)) & ~1
        for level in levels:
            if (answer := level.passes(name)) is not None:
                return answer
            name = next_name(name)
        raise AssertionError("bumped from the last level")

    return lambda key: bool(stages) and all(passes(key, *stage) for stage in stages)
