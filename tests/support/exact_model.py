"""Exact equality and the file of an ExactSet, in plain Python from the docs."""

import datetime
import decimal
import math
import struct
import uuid

from support.fingerprint_models import stored
from support.reference import MASK, SALTS, encode, murmur2_32, murmur2_64a, nanoseconds, splitmix64

MISSING, INTEGER, UNSIGNED, FRACTION, TIME, DURATION = range(6)
STRING, ROW, LONG_INTEGER, FAR_TIME, FAR_DURATION = range(6, 11)
OF_EACH_CLASS = [
    None, -1, 2**64 - 1, 0.5, datetime.date(2024, 2, 29), datetime.timedelta(3), "long " * 40,
    (2**70, None, "é"), -(2**70), datetime.date(9999, 1, 1), datetime.timedelta(-999_999),
]  # fmt: skip
C = 0xC6A4A7935BD1E995
_INVERSE = pow(C, -1, 2**64)


def value_of(key):
    """What a Python set is to compare. It finds 17 == 17.0 and -1 != 2**64 - 1 by itself."""
    if isinstance(key, tuple):
        return tuple(map(value_of, key)) if len(key) != 1 else value_of(key[0])
    if isinstance(key, datetime.date | datetime.timedelta):
        return frozenset([isinstance(key, datetime.date) and "time", str(nanoseconds(key))])
    if isinstance(key, str | uuid.UUID):
        return encode(key)
    return None if key != key else key


def class_of(key):
    if key is None or key != key:
        return MISSING
    if isinstance(key, str | bytes | uuid.UUID):
        return STRING
    if isinstance(key, datetime.date | datetime.timedelta):
        is_near = -(2**63) <= nanoseconds(key) < 2**63
        return (TIME if is_near else FAR_TIME) + isinstance(key, datetime.timedelta)
    if isinstance(key, float | decimal.Decimal) and (math.isinf(key) or key != int(key)):
        return FRACTION
    if isinstance(key, tuple):
        return ROW
    return INTEGER if -(2**63) <= key < 2**63 else UNSIGNED if 0 < key < 2**64 else LONG_INTEGER


def identity(key):
    if isinstance(key, tuple) and len(key) == 1:
        return identity(key[0])
    parts = map(class_of, key) if isinstance(key, tuple) else []
    return class_of(key), encode(key) + bytes(
        UNSIGNED if one == LONG_INTEGER else one for one in parts
    )


def first_seed(seed=0):
    return splitmix64(seed, 2**30)


def word_with_hash(wanted, seed):
    """MurmurHash64A of one word, backwards."""
    h = (wanted ^ wanted >> 47) * _INVERSE & MASK
    h = ((h ^ h >> 47) * _INVERSE & MASK ^ seed ^ 8 * C) * _INVERSE & MASK
    return (h ^ h >> 47) * _INVERSE & MASK


def digest(data, seed):
    total = len(data)
    for start in range(0, max(len(data), 1), 64):
        if start:
            total = total * C & MASK
            total = (total ^ total >> 47) * C & MASK
        for i, word in enumerate(struct.unpack("<8Q", data[start : start + 64].ljust(64, b"\0"))):
            secret = splitmix64(seed, i)
            low, high = (word + secret) % 2**32, ((word >> 32) + (secret >> 32)) % 2**32
            total = total + (low * high if word else 0) & MASK
    return struct.pack("<Q", total)


class Table:
    def __init__(self, fields, payload):
        self.key_class, self.groups, self.count, size, self.seed, self.has_zero = fields
        self.slots = struct.unpack_from(f"<{32 * self.groups}Q", payload)
        self.front = int.from_bytes(payload[256 * self.groups : 288 * self.groups], "little")
        start = -(-288 * self.groups // 64) * 64
        self.records, self.size = payload[start : start + size], start + -(-size // 64) * 64

    def record(self, at):
        size = shift = 0
        while self.records[at] & 128:
            size, shift, at = size | (self.records[at] & 127) << shift, shift + 7, at + 1
        return self.records[at + 1 : at + 1 + (size | self.records[at] << shift)]

    def passes_front(self, data, h):
        high, low = h >> 32, h % 2**32
        if self.key_class < STRING:
            c, s = 0x5BD1E995, self.seed % 2**32
            t = ((s ^ 8) * c ^ 0x33333333) * pow(c, -1, 2**32) % 2**32 ^ 8
            twisted = struct.pack("<Q", int.from_bytes(data, "little") ^ 0x6A09E367 << 32)
            high, low = murmur2_32(twisted, s), murmur2_32(twisted, t)
        start = 256 * (high * self.groups >> 32)
        bits = [start + 32 * i + (low * salt % 2**32 >> 27) for i, salt in enumerate(SALTS)]
        return all(self.front >> bit & 1 for bit in bits)

    def distance_to(self, data):
        """How many buckets from its home the key lies, or None."""
        is_word = self.key_class < STRING
        h = murmur2_64a(data if is_word else digest(data, self.seed), self.seed)
        if not self.passes_front(data, h):
            return None
        if is_word and not h:
            return 0 if self.has_zero else None
        home = h * 4 * self.groups >> 64
        for step in range(8 * 128):
            if not (slot := self.slots[(8 * home + step) % len(self.slots)]):
                return None
            has_print = slot % 2**24 == h % 2**24 | 2**23
            if slot == h if is_word else has_print and self.record(slot >> 24) == data:
                return step // 8
        return None


def tables_of(exact_set):
    (fields, payload), tables = stored(exact_set), {}
    for at in range(0, len(fields), 6):
        table = tables[fields[at]] = Table(fields[at : at + 6], payload)
        payload = payload[table.size :]
    return tables


def distance_to(tables, key):
    key_class, data = identity(key)
    return tables[key_class].distance_to(data) if key_class in tables else None
