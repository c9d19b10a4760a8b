"""The file format's header and payload layout. docs/formats/ specifies it in full.

offset  size  field                      offset  size  field
     0     8  magic                          32     8  seed
     8     2  format version                 40     8  capacity, or 0
    10     2  kind                           48     8  error rate (a double), or 0
    12     2  scheme                         56     8  key families
    14     2  flags (1: dirty)               64     4  number of fields
    16     4  CRC-32 of the header           68     4  bytes in the key record; 0 in version 1
    20     4  CRC-32 of the payload          72        the kind's fields, 8 bytes each
    24     8  bytes in the payload                     the key record or zeros, to a multiple of 64
                                                       the sections, each padded likewise
"""

import functools
import mmap
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import BinaryIO, NamedTuple

from bloomx._arguments import check_capacity, check_error_rate
from bloomx._errors import FormatError
from bloomx._files import key_record
from bloomx._keys.key_type import UNKNOWN_KEYS, KeyType, spelling_of
from bloomx._keys.spelling import AS_GIVEN, Spelling
from bloomx._kinds import Kind
from bloomx._memory import has_bits_from, round_up
from bloomx._types import Section

MAGIC = b"\x89BLOOMX\n"
ALIGNMENT = 64
LEAST_HEADER_BYTES, MAX_HEADER_BYTES = 128, 32768
FLAGS_AT, CHECKSUMS_AT = 14, 16

_FIXED = struct.Struct("<8sHHHHIIQQQdQII")
_HEADER_CHECKSUM = slice(16, 20)
_DIRTY = 1
_REREADS = 1000
# Writes of whole huge pages let Linux cache the file in them, which speeds up lookups in a map.
_PIECE_BYTES = 2 << 20


class Scheme(IntEnum):
    """The codes in files, and in _engine/src/schemes.h."""

    murmur2_64a = 0
    murmur2_32 = 1
    murmur3_32 = 2
    guava = 3
    spark_v1 = 4
    spark_v2 = 5
    redis = 6  # only in files: its one kind has the rule in its kernel


class Spec(NamedTuple):
    """All that defines a structure, apart from its contents."""

    kind: Kind
    seed: int
    fields: tuple[int, ...]
    capacity: int | None = None
    error_rate: float | None = None
    scheme: Scheme = Scheme.murmur2_64a
    spelling: Spelling = AS_GIVEN


class Header(NamedTuple):
    spec: Spec
    key_type: KeyType
    payload_size: int
    payload_checksum: int
    dirty: bool = False
    record_size: int | None = None  # in a file, where it cannot change

    @property
    def size(self) -> int:
        """Of one that was parsed."""
        return _header_size(len(self.spec.fields), self.record_size or 0)

    def known_key_type(self, is_shared: bool = False) -> KeyType:
        """In version 1, a lone writer may record the key families only when it closes."""
        is_stale = self.dirty and not self.record_size and not is_shared
        return UNKNOWN_KEYS if is_stale else self.key_type


def float_to_field(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little")


def field_to_float(field: int) -> float:
    return float(struct.unpack("<d", field.to_bytes(8, "little"))[0])


def write(file: BinaryIO, spec: Spec, key_type: KeyType, sections: Sequence[Section]) -> None:
    """Write a structure to an empty, seekable file."""
    size = checksum = 0
    header_size = _header_size(len(spec.fields), len(key_record.pack(key_type, None)[1]))
    file.write(bytes(header_size))
    for piece in payload_pieces(sections, header_size):
        # Sum a copy: another process may be writing to a mapped section.
        stable = bytes(piece)
        size += file.write(stable)
        checksum = zlib.crc32(stable, checksum)
    file.seek(0)
    file.write(pack_header(Header(spec, key_type, size, checksum)))


def payload_checksum(sections: Sequence[Section]) -> int:
    if len(sections) == 1 and (size := len(sections[0])) < _PIECE_BYTES and not size % ALIGNMENT:
        return zlib.crc32(sections[0])  # type: ignore[arg-type]
    checksum = 0
    for piece in payload_pieces(sections):
        checksum = zlib.crc32(piece, checksum)
    return checksum


def payload_pieces(sections: Sequence[Section], offset: int = 0) -> Iterator[bytes | memoryview]:
    """The padded sections, cut where a file that has them at ``offset`` starts a new piece."""
    for section in sections:
        for start in range(-(offset % _PIECE_BYTES), len(section), _PIECE_BYTES):
            yield section[max(start, 0) : start + _PIECE_BYTES].data
        yield bytes(-len(section) % ALIGNMENT)
        offset += payload_size([len(section)])


def pack_header(header: Header) -> bytes:
    spec = header.spec
    families, record = key_record.pack(header.key_type, header.record_size)
    record_at = _FIXED.size + 8 * len(spec.fields)
    packed = bytearray(_header_size(len(spec.fields), len(record)))
    if len(packed) > MAX_HEADER_BYTES:
        raise ValueError(f"the header would pass its limit of {MAX_HEADER_BYTES:,} bytes")
    _FIXED.pack_into(
        packed, 0, MAGIC, 2 if record else 1, spec.kind, spec.scheme, _DIRTY * header.dirty,
        0, header.payload_checksum, header.payload_size,
        spec.seed, spec.capacity or 0, spec.error_rate or 0.0, families,
        len(spec.fields), len(packed) - record_at if record else 0,
    )  # fmt: skip
    struct.pack_into(f"<{len(spec.fields)}Q", packed, _FIXED.size, *spec.fields)
    packed[record_at : record_at + len(record)] = record
    packed[_HEADER_CHECKSUM] = zlib.crc32(packed).to_bytes(4, "little")
    return bytes(packed)


def header_size_in(start: bytes) -> int:
    """How much parse_header needs, judging by the first LEAST_HEADER_BYTES."""
    if len(start) < _FIXED.size or not start.startswith(MAGIC):
        return len(start)
    return min(_header_size(*_FIXED.unpack_from(start)[-2:]), MAX_HEADER_BYTES)


def parse_header(start: bytes, total_size: int | None) -> Header:
    """The checked header of ``total_size`` bytes, given at least the first MAX_HEADER_BYTES."""
    if not start.startswith(MAGIC):
        raise FormatError("not a bloomx file: it does not start with the format's magic bytes")
    if len(start) < _FIXED.size:
        raise FormatError("the data ends inside the header")
    (
        _, version, kind, scheme, flags, checksum, payload_sum, payload_bytes,
        seed, capacity, error_rate, families, field_count, record_size,
    ) = _FIXED.unpack_from(start)  # fmt: skip
    if version not in (1, 2):
        raise FormatError(f"unknown format version {version}: damaged, or from a newer bloomx")
    size = _header_size(field_count, record_size)
    if len(start) < size or size > MAX_HEADER_BYTES or (version == 2) != (record_size > 0):
        raise FormatError("the header is damaged or cut short")
    if zlib.crc32(start[:16] + b"\0\0\0\0" + start[20:size]) != checksum:
        raise FormatError("the header is damaged: its checksum does not match")
    if total_size != size + payload_bytes and total_size is not None:
        raise FormatError(f"the data has {total_size:,} bytes instead of {size + payload_bytes:,}")
    spec, key_type = _parse_definition(
        kind, scheme, flags, seed, capacity, error_rate, families, field_count, record_size,
        start[_FIXED.size : size],
    )  # fmt: skip
    return Header(spec, key_type, payload_bytes, payload_sum, flags != 0, record_size)


@functools.lru_cache(256)  # tiny filters come in their thousands, in a few geometries
def _parse_definition(
    kind: int, scheme: int, flags: int, seed: int, capacity: int, error_rate: float,
    families: int, field_count: int, record_size: int, rest: bytes,
) -> tuple[Spec, KeyType]:  # fmt: skip
    record = rest[8 * field_count :]
    if flags & ~_DIRTY or (record_size != len(record) if record_size else any(record)):
        raise FormatError("the header has unknown flags or padding that is not zero")
    try:
        key_type = key_record.unpack(families, record[:record_size])
        return Spec(
            Kind(kind),
            seed,
            struct.unpack_from(f"<{field_count}Q", rest),
            check_capacity(capacity) if capacity else None,
            check_error_rate(error_rate) if error_rate else None,
            Scheme(scheme),
            spelling_of(key_type) or AS_GIVEN,
        ), key_type
    except ValueError as error:
        raise FormatError(f"the header is invalid, or from a newer bloomx: {error}") from None


def header_in(pages: mmap.mmap) -> Header:
    """That of a mapped file, which a writer may be rewriting at this very moment."""
    size = header_size_in(pages[:LEAST_HEADER_BYTES])
    for _ in range(_REREADS):
        try:
            return parse_header(pages[:size], len(pages))
        except FormatError:
            time.sleep(0.001)
    return parse_header(pages[:size], len(pages))


def payload_size(section_sizes: Sequence[int]) -> int:
    return sum(round_up(size, ALIGNMENT) for size in section_sizes)


def split_payload(payload: Section, section_sizes: Sequence[int]) -> tuple[Section, ...]:
    """Views of the sections, after a check of the padding between them."""
    if len(section_sizes) == 1 and section_sizes[0] == len(payload):
        return (payload,)
    sections, start = [], 0
    for size in section_sizes:
        end = start + round_up(size, ALIGNMENT)
        if has_bits_from(payload[:end], 8 * (start + size)):
            raise FormatError("the padding after a section is not zero")
        sections.append(payload[start : start + size])
        start = end
    return tuple(sections)


def _header_size(field_count: int, record_size: int) -> int:
    return (_FIXED.size + 8 * field_count + record_size + ALIGNMENT - 1) & -ALIGNMENT
