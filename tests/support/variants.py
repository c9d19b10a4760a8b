"""Plain-Python filters written from docs/formats/variants.md, and helpers to compare them."""

import functools
import itertools
import math
import operator
import struct
import zlib

import numpy as np

from support.reference import positions, splitmix64

# Words and other keys take different paths through a kernel; some keys recur, near and far.
NUMBERS = [i * i % 1913 if i % 3 else i // 7 for i in range(2400)]
TEXTS = [f"key {number}" + "!" * (number % 9) for number in NUMBERS]


def classic_probes(key, seed, m, k):
    return positions(key, m, k, seed)


def sliced_probes(key, seed, m, k):
    return [i * (m // k) + at for i, at in enumerate(classic_probes(key, seed, m // k, k))]


def key_with_probes(wanted, m):
    """An integer whose classic probes, under seed 0, are these."""
    return next(key for key in itertools.count() if classic_probes(key, 0, m, 2) == wanted)


def bit_section(ones, m):
    return sum(1 << at for at in ones).to_bytes(-(-m // 64) * 8, "little")


def padded(*sections):
    return b"".join(section + bytes(-len(section) % 64) for section in sections)


def stored_fields(f):
    data = f.to_bytes()
    return struct.unpack_from(f"<{struct.unpack_from('<I', data, 64)[0]}Q", data, 72)


def stored_payload(f):
    data = f.to_bytes()
    return data[len(data) - struct.unpack_from("<Q", data, 24)[0] :]


def without_record(f):
    """Its file in format version 1, as a release without key types would have written it."""
    return forged(f)


def forged(f, fields=None, payload=None):
    """The filter's file with other fields or another payload, and checksums to match."""
    fields = stored_fields(f) if fields is None else fields
    payload = stored_payload(f) if payload is None else payload
    count_and_fields = struct.pack(f"<{1 + len(fields)}Q", len(fields), *fields)
    header = bytearray(padded(f.to_bytes()[:64] + count_and_fields))
    header[8] = 1  # the version without a key record
    struct.pack_into("<IIQ", header, 16, 0, zlib.crc32(payload), len(payload))
    struct.pack_into("<I", header, 16, zlib.crc32(header))
    return bytes(header) + payload


def measured_rate(f, queries):
    """The share of absent keys that pass. Tests add no negative numbers."""
    return f.contains_many(-1 - np.arange(queries)).mean()


def noise(rate, queries):
    return 4 * math.sqrt(rate * (1 - rate) / queries)


def assert_follows(f, model, keys):
    """Every way of adding gives the model's answers and bytes."""
    singly, in_bulk = f.copy(), f.copy()
    expected = [model.add(key) for key in keys]
    assert f.add_many(keys).tolist() == expected
    assert [singly.add(key) for key in keys] == expected
    in_bulk.update(keys)
    for made in (f, singly, in_bulk):
        assert stored_payload(made) == model.payload()
    asked = [*keys[::5], *(key * 2 for key in keys[::5])]
    present = [key in model for key in asked]
    assert f.contains_many(asked).tolist() == [key in f for key in asked] == present


class Bits:
    """A classic filter, or with other probes a partitioned one."""

    def __init__(self, seed, m, k, rule=classic_probes):
        self.m, self.ones = m, set()
        self.probes = functools.cache(lambda key: rule(key, seed, m, k))

    def __contains__(self, key):
        return self.ones.issuperset(self.probes(key))

    def add(self, key):
        was_new = key not in self
        self.ones.update(self.probes(key))
        return was_new

    def payload(self):
        return padded(bit_section(self.ones, self.m))


class Deletable(Bits):
    def __init__(self, seed, m, k, regions):
        super().__init__(seed, m, k)
        self.regions, self.width, self.flags = regions, -(-m // regions), set()

    def add(self, key):
        was_new = key not in self
        for at in self.probes(key):
            if at in self.ones:
                self.flags.add(at // self.width)
            self.ones.add(at)
        return was_new

    def remove(self, key):
        if key not in self:
            return False
        self.ones -= {at for at in self.probes(key) if at // self.width not in self.flags}
        return key not in self

    def payload(self):
        return super().payload() + padded(bit_section(self.flags, self.regions))


class Floom(Bits):
    def __init__(self, seed, m, k, regions, rule=classic_probes):
        super().__init__(seed, m, k, rule)
        self.regions, self.masks = regions, set()

    def mask(self, key):
        touched = (max(0, (at * self.regions - 1) // self.m) for at in self.probes(key))
        return functools.reduce(operator.or_, (1 << region for region in touched))

    def __contains__(self, key):
        return super().__contains__(key) and self.mask(key) in self.masks

    def add(self, key):
        was_new = super().add(key)
        self.masks.add(self.mask(key))
        return was_new

    def payload(self):
        return super().payload() + padded(bit_section(self.masks, 2**self.regions))


class Staged:
    def __contains__(self, key):
        return any(key in stage for stage in self.stages)

    def payload(self):
        counter = padded(self.counter.to_bytes(8, "little"))
        return counter + b"".join(stage.payload() for stage in self.stages)


class Scalable(Staged):
    def __init__(self, capacity, error_rate, seed, growth, tightening):
        self.error_rate, self.seed = error_rate, seed
        self.growth, self.tightening = growth, tightening
        self.fields = list(struct.unpack("<2Q", struct.pack("<2d", growth, tightening)))
        self.stages = []
        self.open_stage(capacity)

    def open_stage(self, n):
        j = len(self.stages)
        q = self.error_rate * (1 - self.tightening) * self.tightening**j
        p = q / (1 + q)
        k = math.ceil(math.log2(1 / p))
        m = k * next(s for s in itertools.count(1) if (1 - (1 - 1 / s) ** n) ** k <= p)
        self.stages.append(Bits(splitmix64(self.seed, j), m, k, sliced_probes))
        self.fields += [n, m, k]
        self.limit, self.counter = n, 0

    def add(self, key):
        if key in self:
            return False
        if self.counter == self.limit:
            self.open_stage(math.ceil(self.growth * self.limit))
        self.counter += 1
        return self.stages[-1].add(key)


class Rotating(Staged):
    def __init__(self, seed, m, k, generations, limit):
        self.new_stage = lambda: Bits(seed, m, k)
        self.stages = [self.new_stage() for _ in range(generations)]
        self.limit, self.counter = limit, 0

    def rotate(self):
        self.stages, self.counter = [*self.stages[1:], self.new_stage()], 0

    def add(self, key):
        was_new = key not in self
        if self.counter == self.limit:
            self.rotate()
        self.counter += 1
        self.stages[-1].add(key)
        return was_new
