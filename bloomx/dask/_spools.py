"""Building shards in two steps, with the hashes waiting in temporary files between them.

A spool has the hashes of a group of partitions, sorted by shard: first a table that gives each
shard's piece, then the pieces. So a shard is filled by one task and never passes through Dask.
"""

import functools
import struct
import zlib
from typing import NamedTuple

import numpy as np

from bloomx._errors import FormatError
from bloomx._files.place import Place
from bloomx._filters.mixins import SupportsMerge
from bloomx._filters.partials import fill
from bloomx._filters.plan import Plan
from bloomx._keys.key_type import NO_KEYS, KeyType, union
from bloomx._types import Counts, Keys
from bloomx.dask._folder import new_spool_path, write_shard
from bloomx.dask._routing import Routing, split_keys

_ENTRY = struct.Struct("<QQI")  # a piece's offset, size and CRC-32
_EMPTY_CHECKSUM = 1  # not zero, so that a table of zeros cannot pass for one of empty pieces


class Spooled(NamedTuple):
    files: list[tuple[Place, int]]  # with their sizes
    key_type: KeyType


def write_spool(routing: Routing, folder: Place, generation: str, *partitions: Keys) -> Spooled:
    split = split_keys(routing, *partitions)
    pieces = [piece.astype("<u8", copy=False) for piece in split.pieces]
    # A name of its own: a repeat of this task must not disturb those who read the first file.
    path = new_spool_path(folder, generation)
    with open(path.path, "xb") if path.path else path.replacing() as file:  # it needs no sync
        offset = _ENTRY.size * len(pieces)
        for piece in pieces:
            file.write(_ENTRY.pack(offset, piece.nbytes, zlib.crc32(piece.data, _EMPTY_CHECKSUM)))
            offset += piece.nbytes
        file.writelines(piece.view(np.uint8).data for piece in pieces)
    return Spooled([(path, offset)], split.key_type)


def gather_spools(*parts: Spooled) -> Spooled:
    files = [file for part in parts for file in part.files]
    return Spooled(files, functools.reduce(union, (part.key_type for part in parts), NO_KEYS))


def build_shard(plan: Plan[SupportsMerge], number: int, spooled: Spooled, path: Place) -> int:
    """Fill and save a shard, and return its checksum."""
    shard = fill(plan.build)
    for spool, size in spooled.files:
        shard.update(_read_piece(spool, size, number), threads=1)
    return write_shard(shard, path)


def _read_piece(path: Place, total: int, number: int) -> Counts:
    entry = path.read_range(number * _ENTRY.size, _ENTRY.size)
    offset, size, checksum = _ENTRY.unpack(entry.ljust(_ENTRY.size, b"\0"))
    if offset + size <= total:
        data = path.read_range(offset, size)
        if zlib.crc32(data, _EMPTY_CHECKSUM) == checksum:
            return np.frombuffer(data, "<u8")
    raise FormatError(f"the temporary file {path} was damaged during the build")
