"""Plain-Python models of the kinds in docs/formats/fingerprints.md, written from that page.

They know nothing of bloomx but the bytes of its files.
"""

import functools
import itertools
import math
import struct
from collections import Counter

from support.reference import key_hash

WORD = 2**64


def scale(h, n):
    return h * n // WORD


def choice(h, n, r):
    return (h * n % WORD >> 32) * r >> 32


def pack(items, width):
    number = sum(item << i * width for i, item in enumerate(items))
    return number.to_bytes(8 * math.ceil(len(items) * width / 64) + 8, "little")


def tally(number):
    return number.to_bytes(8, "little")


def join(*sections):
    return b"".join(section + bytes(-len(section) % 64) for section in sections)


def stored(structure):
    """The fields and the payload of a structure's file."""
    data = structure.to_bytes()
    (size,), (count,) = struct.unpack_from("<Q", data, 24), struct.unpack_from("<I", data, 64)
    return struct.unpack_from(f"<{count}Q", data, 72), data[-size:]


def within_rate(hits, queries, rate):
    """Whether a number of false positives is within four standard errors of a rate."""
    return abs(hits - queries * rate) <= 4 * math.sqrt(queries * rate * (1 - rate)) + 1


class IncrementModel:
    def __init__(self, fields, seed):
        self.size, self.hashes, self.width, *self.increments = fields
        self.seed, self.counters, self.saturated = seed, [0] * self.size, 2**self.width - 1
        self.sums = {0}
        for value in range(self.saturated):
            if any(value - increment in self.sums for increment in self.increments):
                self.sums.add(value)

    def probes(self, key):
        hashes = [key_hash(key, self.seed, i) for i in range(self.hashes)]
        choices = len(self.increments)
        return [
            (scale(h, self.size), self.increments[choice(h, self.size, choices)]) for h in hashes
        ]

    def passes(self, counter, increment):
        return counter == self.saturated or counter - increment in self.sums

    def count(self, key):
        probes = [(self.counters[at], increment) for at, increment in self.probes(key)]
        if not all(self.passes(*probe) for probe in probes):
            return 0
        bounds = [
            max(t for t in range(c // v + 1) if c - t * v in self.sums)
            for c, v in probes
            if c != self.saturated
        ]
        return min(bounds, default=max(c // v for c, v in probes))

    def add(self, key):
        for at, increment in self.probes(key):
            self.counters[at] = min(self.counters[at] + increment, self.saturated)
        return True

    def remove(self, key):
        counters = self.counters.copy()
        for at, increment in self.probes(key):
            if not self.passes(counters[at], increment):
                return False
            counters[at] -= increment * (counters[at] != self.saturated)
        self.counters = counters
        return True

    def payload(self):
        return join(pack(self.counters, self.width))


class CuckooModel:
    def __init__(self, fields, seed):
        (self.size, self.width), self.seed = fields, seed
        self.buckets = [[0] * 4 for _ in range(self.size)]
        self.other = functools.cache(self._other)

    def _other(self, bucket, fingerprint):
        x = fingerprint * 0x9E3779B1 % 2**32
        x = (x ^ x >> 15) * 0x85EBCA6B % 2**32
        offset = x * self.size >> 32 | (self.size % 2 == 0)
        return (offset - bucket) % self.size

    def place(self, key):
        h = key_hash(key, self.seed)
        fingerprint, first = 1 + choice(h, self.size, 2**self.width - 1), scale(h, self.size)
        return fingerprint, [first, self.other(first, fingerprint)]

    def count(self, key):
        fingerprint, pair = self.place(key)
        return sum(self.buckets[bucket].count(fingerprint) for bucket in set(pair))

    def add(self, key):
        """Returns whether it fits."""
        fingerprint, nodes = self.place(key)
        if roomy := [self.buckets[node] for node in nodes if 0 in self.buckets[node]]:
            bucket = min(roomy, key=lambda slots: slots.index(0))
            bucket[bucket.index(0)] = fingerprint
            return True
        paths = [[(nodes[0], None)], [(nodes[1], None)]]  # each bucket, and the slot that led there
        for path in paths:
            here = path[-1][0]
            seen = {path[-2][0] if len(path) > 1 else sum(nodes) - here}
            for slot, resident in enumerate(self.buckets[here]):
                target = self.other(here, resident)
                if 0 in self.buckets[target]:
                    for (bucket, _), (_, left) in itertools.pairwise([*path, (target, slot)]):
                        slots = self.buckets[bucket]
                        slots[left], fingerprint = fingerprint, slots[left]
                    self.buckets[target][self.buckets[target].index(0)] = fingerprint
                    return True
                if target not in seen and len(paths) < 2048:
                    paths.append([*path, (target, slot)])
                seen.add(target)
        return False

    def remove(self, key):
        fingerprint, pair = self.place(key)
        for bucket in (self.buckets[number] for number in pair):
            if fingerprint in bucket:
                bucket[bucket.index(fingerprint)] = 0
                return True
        return False

    def payload(self):
        slots = [slot for bucket in self.buckets for slot in bucket]
        return join(pack(slots, self.width), tally(len(slots) - slots.count(0)))


class HashSetModel:
    def __init__(self, capacity, seed):
        self.seed, self.count = seed, 0
        self.buckets = [[] for _ in range(math.ceil(capacity / 7))]

    def bucket_of(self, h):
        at = scale(h, len(self.buckets))
        while len(self.buckets[at]) == 8 and h not in self.buckets[at]:
            at = (at + 1) % len(self.buckets)
        return self.buckets[at]

    def add(self, key):
        """Returns whether it is new."""
        h = key_hash(key, self.seed) or 1
        if h in self.bucket_of(h):
            return False
        if self.count == 7 * len(self.buckets):
            old, self.buckets = self.buckets, [[] for _ in 2 * self.buckets]
            for held in itertools.chain(*old):
                self.bucket_of(held).append(held)
        self.bucket_of(h).append(h)
        self.count += 1
        return True

    def payload(self):
        slots = (struct.pack("<8Q", *bucket, *[0] * (8 - len(bucket))) for bucket in self.buckets)
        return join(b"".join(slots), tally(self.count))


class QuotientModel:
    """Keeps the multiset, and lays it out afresh each time."""

    def __init__(self, fields, seed):
        (self.size, self.width), self.seed = fields, seed
        self.values = Counter()

    def value(self, key):
        return scale(key_hash(key, self.seed), self.size << self.width)

    def count(self, key):
        return self.values[self.value(key)]

    def add(self, key):
        fits = self.values.total() < self.size - 1
        self.values[self.value(key)] += fits
        return fits

    def remove(self, key):
        present = self.count(key) > 0
        self.values[self.value(key)] -= present
        return present

    def payload(self):
        free = self.size
        for _ in range(2):  # the first lap finds out how far the last runs wrap around
            occupied, continued, shifted, remainders = ([0] * self.size for _ in range(4))
            free -= self.size
            for value in sorted(self.values.elements()):
                home, remainder = divmod(value, 1 << self.width)
                free = max(free, home)
                slot = free % self.size
                continued[slot], shifted[slot] = occupied[home], int(free != home)
                occupied[home], remainders[slot] = 1, remainder
                free += 1
        flags = (pack(bits, 1) for bits in (occupied, continued, shifted))
        return join(*flags, pack(remainders, self.width), tally(self.values.total()))


class CountMinModel:
    def __init__(self, fields, seed):
        self.width, self.depth, self.bits, self.conservative = fields[:4]
        self.seed, self.counters, self.total = seed, [0] * (self.width * self.depth), 0

    def cells(self, key):
        rows = range(self.depth)
        return [i * self.width + scale(key_hash(key, self.seed, i), self.width) for i in rows]

    def count(self, key):
        return min(self.counters[cell] for cell in self.cells(key))

    def add(self, key, weight=1):
        least = self.count(key)
        for cell in self.cells(key):
            old = self.counters[cell]
            new = max(old, least + weight) if self.conservative else old + weight
            self.counters[cell] = min(new, 2**self.bits - 1)
        self.total = min(self.total + weight, WORD - 1)
        return True

    def payload(self):
        return join(pack(self.counters, self.bits)[:-8], tally(self.total))


def fuse_reader(structure):
    """A lookup function over a binary fuse filter's file."""
    (length, segments, width, salt, count), payload = stored(structure)
    table = int.from_bytes(payload, "little")

    def lookup(key):
        g = (key_hash(key, structure.seed) + salt) % WORD
        g = (g ^ g >> 33) * 0xFF51AFD7ED558CCD % WORD
        g = (g ^ g >> 33) * 0xC4CEB9FE1A85EC53 % WORD
        g ^= g >> 33
        first = scale(g, segments * length)
        residue = g ^ g >> 32
        for cell in first, first + length ^ (g >> 18) % length, first + 2 * length ^ g % length:
            residue ^= table >> cell * width
        return count > 0 and residue % 2**width == 0

    return lookup
