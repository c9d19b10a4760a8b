"""Damages a file, and then makes its checksums right."""

import struct
import zlib

EDGES = [0, 1, 2, 3, 4, 8, 31, 32, 33, 63, 64, 65, 255, 512, 1024, 1025, 2**31, 2**32, 2**63, 2**64]


def header_size(data):
    return (72 + 8 * data[64] + data[68] + 63) // 64 * 64


def mutated(data, chance):
    data = bytearray(data)
    start = header_size(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        how = chance.randrange(7)
        if how < 3:  # a field, or a word of the payload
            at = 8 * (
                chance.randrange(5, 9 + data[64] % 32) if how else chance.randrange(len(data) // 8)
            )
            old = int.from_bytes(data[at : at + 8], "little")
            new = chance.choice(
                [chance.choice(EDGES) - chance.randrange(2), old + 1, old - 1, 2 * old, old // 2]
            )
            data[at : at + 8] = (new % 2**64).to_bytes(8, "little")
        elif how == 3:
            record = min(72 + 8 * data[64] + chance.randrange(12), len(data) - 1)
            data[chance.choice([10, 12, 14, record, record])] = chance.randrange(14)
        elif how == 4:
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        elif how == 5:
            at = chance.choice([start, chance.randrange(len(data))])
            size = len(data[at : at + chance.choice([8, 64, 10**6])])
            data[at : at + size] = chance.choice(
                [bytes(size), b"\xff" * size, chance.randbytes(size)]
            )
        else:
            data = (
                (data + bytes(len(data) - start))
                if chance.randrange(2)
                else data[: max(start, len(data) - 64)]
            )
    start = min(header_size(data), len(data))
    struct.pack_into("<IIQ", data, 16, 0, zlib.crc32(data[start:]), len(data) - start)
    struct.pack_into("<I", data, 16, zlib.crc32(data[:start]))
    return bytes(data)
