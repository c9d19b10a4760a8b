"""Key encoding, hashing and probe rules in plain Python. It shares no code with bloomx."""

import datetime
import decimal
import math
import struct
import uuid

MASK = 2**64 - 1
MISSING = struct.pack("<Q", 0x7FF8000000000000)
SALTS = (
    0x47B6137B, 0x44974D91, 0x8824AD5B, 0xA2B7289D, 0x705495C7, 0x2DF1424B, 0x9EFC4947, 0x5C6BFB31
)  # fmt: skip


def encode(key):
    if key is None or key != key:
        return MISSING
    if isinstance(key, str):
        return key.encode("utf-8", "surrogatepass")
    if isinstance(key, bytes):
        return key
    if isinstance(key, uuid.UUID):
        return key.bytes
    if isinstance(key, tuple):
        parts = [encode(part) for part in key]
        if len(parts) == 1:
            return parts[0]
        return b"".join(struct.pack("<I", len(part)) + part for part in parts)
    if isinstance(key, float) and not (math.isfinite(key) and key.is_integer()):
        return struct.pack("<d", key)
    if isinstance(key, datetime.date | datetime.timedelta):
        return encode(nanoseconds(key))
    assert isinstance(key, int | float | decimal.Decimal)
    number = int(key)
    if -(2**63) <= number < 2**64:
        return struct.pack("<Q", number % 2**64)
    size = 16
    while not -(2 ** (8 * size - 1)) <= number < 2 ** (8 * size - 1):
        size += 8
    return number.to_bytes(size, "little", signed=True)


def nanoseconds(time):
    if isinstance(time, datetime.datetime):
        aware = time if time.tzinfo else time.replace(tzinfo=datetime.UTC)
        time = aware - datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    elif isinstance(time, datetime.date):
        time = time - datetime.date(1970, 1, 1)
    return ((time.days * 86_400 + time.seconds) * 10**6 + time.microseconds) * 1000


def murmur2_64a(data, seed):
    c = 0xC6A4A7935BD1E995
    h = seed ^ (len(data) * c & MASK)
    whole = len(data) // 8 * 8
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        x = word * c & MASK
        h = (h ^ ((x ^ x >> 47) * c & MASK)) * c & MASK
    if data[whole:]:
        h = (h ^ int.from_bytes(data[whole:], "little")) * c & MASK
    h = (h ^ h >> 47) * c & MASK
    return h ^ h >> 47


def murmur2_32(data, seed):
    c, mask = 0x5BD1E995, 2**32 - 1
    h = seed ^ len(data)
    whole = len(data) // 4 * 4
    for (word,) in struct.iter_unpack("<I", data[:whole]):
        x = word * c & mask
        h = (h * c ^ (x ^ x >> 24) * c) & mask
    if data[whole:]:
        h = (h ^ int.from_bytes(data[whole:], "little")) * c & mask
    h = (h ^ h >> 13) * c & mask
    return h ^ h >> 15


def splitmix64(seed, index):
    z = (seed + (index + 1) * 0x9E3779B97F4A7C15) & MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def key_hash(key, seed=0, probe=0):
    data = encode(key)
    zeros = -len(data) % 8
    return murmur2_64a(data + bytes(zeros), splitmix64(seed, probe) ^ zeros)


def positions(key, num_bits, num_hashes, seed=0):
    return [key_hash(key, seed, probe) * num_bits >> 64 for probe in range(num_hashes)]


def blocked_positions(key, num_bits, seed=0):
    h = key_hash(key, seed)
    block = h * (num_bits // 512) >> 64
    return [512 * block + 64 * word + (h * salt % 2**32 >> 26) for word, salt in enumerate(SALTS)]


def split_block_positions(key, num_bits, seed=0):
    blocks, data = num_bits // 256, encode(key)
    if len(data) == 8:
        c, first = 0x5BD1E995, splitmix64(seed, 0) % 2**32
        second = ((first ^ 8) * c ^ 0x33333333) * pow(c, -1, 2**32) % 2**32 ^ 8
        twisted = struct.pack("<Q", int.from_bytes(data, "little") ^ 0x6A09E367 << 32)
        block, h = murmur2_32(twisted, first) * blocks >> 32, murmur2_32(twisted, second)
    else:
        block = (h := key_hash(key, seed)) * blocks >> 64
    return [256 * block + 32 * word + (h * salt % 2**32 >> 27) for word, salt in enumerate(SALTS)]


def binomial_ceiling(trials, rate):
    """Hits that chance exceeds about once in 30,000 runs."""
    return trials * rate + 4 * math.sqrt(trials * rate * (1 - rate)) + 1
