"""The file format's header and payload layout. docs/formats/ specifies it in full.

offset  size  field                      offset  size  field
     0     8  magic                          32     8  seed
     8     2  format version                 40     8  capacity, or 0
    10     2  kind                           48     8  error rate (a double), or 0
    12     2  scheme                         56     8  key families
    14     2  flags (1: dirty)               64     8  number of fields
    16     4  CRC-32 of the header           72        the kind's fields, 8 bytes each
    20     4  CRC-32 of the payload                    zeros up to a multiple of 64
    24     8  bytes in the payload                     the sections, each padded likewise
"""

import functools
import mmap
import struct
import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import BinaryIO, NamedTuple

from bloomx._arguments import check_capacity, check_error_rate
from bloomx._errors import FormatError
from bloomx._keys.families import UNKNOWN_KEYS, KeyFamilies
from bloomx._kinds import Kind
from bloomx._memory import has_bits_from, round_up
from bloomx._types import Section

MAGIC = b"\x89BLOOMX\n"
VERSION = 1
ALIGNMENT = 64
LEAST_HEADER_BYTES, MAX_HEADER_BYTES = 128, 32768
FLAGS_AT, FAMILIES_AT = 14, 56

_FIXED = struct.Struct("<8sHHHHIIQQQdQQ")
_HEADER_CHECKSUM = slice(16, 20)
_DIRTY = 1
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


class Header(NamedTuple):
    spec: Spec
    families: KeyFamilies
    payload_size: int
    payload_checksum: int
    dirty: bool = False

    @property
    def size(self) -> int:
        return _header_size(len(self.spec.fields))


def float_to_field(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little")


def field_to_float(field: int) -> float:
    return float(struct.unpack("<d", field.to_bytes(8, "little"))[0])


def write(file: BinaryIO, spec: Spec, families: KeyFamilies, sections: Sequence[Section]) -> None:
    """Write a structure to an empty, seekable file."""
    size = checksum = 0
    header_size = _header_size(len(spec.fields))
    file.write(bytes(header_size))
    for piece in payload_pieces(sections, header_size):
        # Sum a copy: another process may be writing to a mapped section.
        stable = bytes(piece)
        size += file.write(stable)
        checksum = zlib.crc32(stable, checksum)
    file.seek(0)
    file.write(pack_header(Header(spec, families, size, checksum)))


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
    packed = bytearray(header.size)
    _FIXED.pack_into(
        packed, 0, MAGIC, VERSION, spec.kind, spec.scheme, _DIRTY * header.dirty,
        0, header.payload_checksum, header.payload_size,
        spec.seed, spec.capacity or 0, spec.error_rate or 0.0, header.families, len(spec.fields),
    )  # fmt: skip
    struct.pack_into(f"<{len(spec.fields)}Q", packed, _FIXED.size, *spec.fields)
    packed[_HEADER_CHECKSUM] = zlib.crc32(packed).to_bytes(4, "little")
    return bytes(packed)


def header_size_in(start: bytes) -> int:
    """How much parse_header needs, judging by the first LEAST_HEADER_BYTES."""
    if len(start) < _FIXED.size or not start.startswith(MAGIC):
        return len(start)
    return min(_header_size(_FIXED.unpack_from(start)[-1]), MAX_HEADER_BYTES)


def parse_header(start: bytes, total_size: int | None) -> Header:
    """The checked header of ``total_size`` bytes, given at least the first MAX_HEADER_BYTES."""
    if not start.startswith(MAGIC):
        raise FormatError("not a bloomx file: it does not start with the format's magic bytes")
    if len(start) < _FIXED.size:
        raise FormatError("the data ends inside the header")
    (
        _, version, kind, scheme, flags, checksum, payload_sum, payload_bytes,
        seed, capacity, error_rate, families, field_count,
    ) = _FIXED.unpack_from(start)  # fmt: skip
    if version != VERSION:
        raise FormatError(f"unknown format version {version}: damaged, or from a newer bloomx")
    size = _header_size(field_count)
    if len(start) < size or size > MAX_HEADER_BYTES:
        raise FormatError("the header is damaged or cut short")
    if zlib.crc32(start[:16] + b"\0\0\0\0" + start[20:size]) != checksum:
        raise FormatError("the header is damaged: its checksum does not match")
    if total_size != size + payload_bytes and total_size is not None:
        raise FormatError(f"the data has {total_size:,} bytes instead of {size + payload_bytes:,}")
    spec = _parse_spec(kind, scheme, flags, seed, capacity, error_rate, field_count, start[72:size])
    return Header(spec, KeyFamilies(families), payload_bytes, payload_sum, flags != 0)


@functools.lru_cache(256)  # tiny filters come in their thousands, in a few geometries
def _parse_spec(
    kind: int, scheme: int, flags: int, seed: int, capacity: int, error_rate: float,
    field_count: int, fields: bytes,
) -> Spec:  # fmt: skip
    if flags & ~_DIRTY or any(fields[8 * field_count :]):
        raise FormatError("the header has unknown flags or padding that is not zero")
    try:
        return Spec(
            Kind(kind),
            seed,
            struct.unpack_from(f"<{field_count}Q", fields),
            check_capacity(capacity) if capacity else None,
            check_error_rate(error_rate) if error_rate else None,
            Scheme(scheme),
        )
    except ValueError as error:
        raise FormatError(f"the header is invalid, or from a newer bloomx: {error}") from None


def families_in(start: bytes | mmap.mmap, is_shared: bool = False) -> KeyFamilies:
    """The families that a file may hold now, given the start of a header that was checked."""
    _, _, _, _, flags, *_, families, _ = _FIXED.unpack_from(start)
    # A lone writer records the families when it closes, so until then any may have been added.
    return UNKNOWN_KEYS if flags & _DIRTY and not is_shared else KeyFamilies(families)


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


def _header_size(field_count: int) -> int:
    return (_FIXED.size + 8 * field_count + ALIGNMENT - 1) & -ALIGNMENT
