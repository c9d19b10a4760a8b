"""RedisBloom's filter in plain Python. Tests hold it to the dumps of a real server."""

import math
import struct
from dataclasses import dataclass

from support.reference import murmur2_64a

STAGE = struct.Struct("<QQQddIQB")


@dataclass
class Stage:
    count: int
    rate: float
    per_key: float
    hashes: int
    capacity: int
    bits: bytearray

    @classmethod
    def new(cls, capacity, rate):
        per_key = -math.log(rate) / 0.480453013918201
        words = math.ceil(max(1, int(capacity * per_key)) / 64)
        hashes = math.ceil(0.693147180559945 * per_key)
        return cls(0, rate, per_key, hashes, capacity, bytearray(8 * words))

    def places(self, a, b):
        return (divmod((a + i * b) % 2**64 % (8 * len(self.bits)), 8) for i in range(self.hashes))


class Model:
    def __init__(self, capacity, rate, expansion=2, nonscaling=False):
        self.options, self.expansion = 13 if nonscaling or not expansion else 5, expansion
        self.stages = [Stage.new(capacity, min(rate, 0.25) / (2 if self.options == 5 else 1))]

    @classmethod
    def from_header(cls, header):
        made = cls(1, 0.1)
        made.options, made.expansion = struct.unpack_from("<II", header, 12)
        rows = STAGE.iter_unpack(header[20:])
        made.stages = [Stage(*row[2:7], bytearray(row[0])) for row in rows]
        return made

    def _hashes(self, key):
        a = murmur2_64a(key, 0xC6A4A7935BD1E995)
        return a, murmur2_64a(key, a)

    def __contains__(self, key):
        hashes = self._hashes(key)
        return any(
            all(stage.bits[at] >> bit & 1 for at, bit in stage.places(*hashes))
            for stage in self.stages
        )

    def add(self, key):
        if key in self:
            return False
        if (last := self.stages[-1]).count >= last.capacity:
            if self.options == 13:
                raise OverflowError("non scaling filter is full")
            self.stages.append(last := Stage.new(last.capacity * self.expansion, last.rate / 2))
        for at, bit in last.places(*self._hashes(key)):
            last.bits[at] |= 1 << bit
        last.count += 1
        return True

    def dump(self, chunk_bytes=16 << 20):
        total = sum(stage.count for stage in self.stages)
        header = struct.pack("<QIII", total, len(self.stages), self.options, self.expansion)
        chunks, cursor = [], 1
        for s in self.stages:
            size = len(s.bits)
            header += STAGE.pack(
                size, 8 * size, s.count, s.rate, s.per_key, s.hashes, s.capacity, 0
            )
            for start in range(0, size, chunk_bytes):
                data = bytes(s.bits[start : start + chunk_bytes])
                chunks.append((cursor := cursor + len(data), data))
        return [(1, header), *chunks]

    def load(self, cursor, data):
        start = cursor - 1 - len(data)
        for stage in self.stages:
            if start < len(stage.bits):
                assert start + len(data) <= len(stage.bits)
                stage.bits[start : start + len(data)] = data
                return
            start -= len(stage.bits)
        raise AssertionError("beyond the last stage")
