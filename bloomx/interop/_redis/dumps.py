"""The (cursor, bytes) pairs of BF.SCANDUMP and BF.LOADCHUNK. All of it is little-endian.

    cursor 1    u64 keys, u32 stages, u32 options, u32 expansion, and for each stage:
                u64 bytes, u64 bits, u64 keys, f64 error rate, f64 bits for each key,
                u32 hashes, u64 capacity, u8 exponent of a size that is a power of two
    the others  a run of one stage's bits; the cursor is 1 + its end in all stages' bytes

There is no checksum, so every number that follows from another is checked against it.
"""

import bisect
import functools
import itertools
import operator
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bloomx._errors import FormatError
from bloomx._keys.tables import row_ranges
from bloomx._types import Section
from bloomx.interop._redis.filter import RedisFilter
from bloomx.interop._redis.layout import Layout, Stage

HEADER_CURSOR = 1
_CHAIN, _STAGE = struct.Struct("<QIII"), struct.Struct("<QQQddIQB")
_EXACT_SIZES, _LONG_HASHES, _NONSCALING = 1, 4, 8
_CHUNK_BYTES = 16 << 20


def to_redis(f: RedisFilter, /) -> list[tuple[int, bytes]]:
    """The (cursor, bytes) pairs for ``BF.LOADCHUNK``, as ``BF.SCANDUMP`` would give them.

    >>> chunks = bloomx.interop.to_redis(bloomx.interop.RedisFilter(100, 0.01))
    >>> [(cursor, len(data)) for cursor, data in chunks]
    [(1, 73), (145, 144)]
    """
    if not isinstance(f, RedisFilter):
        raise TypeError(
            f"Redis would lose the keys of a {type(f).__name__}: add them to an interop.RedisFilter"
        )
    return f._described(_pack)


def _pack(
    layout: Layout, counts: Sequence[int], arrays: Sequence[Section]
) -> list[tuple[int, bytes]]:
    chunks = [(HEADER_CURSOR, _pack_header(layout, counts))]
    for stage, bits in zip(layout.stages, arrays, strict=True):
        for part in row_ranges(bits[: stage.num_bits // 8], _CHUNK_BYTES):
            chunks.append((chunks[-1][0] + len(part), part.tobytes()))
    return chunks


def _pack_header(layout: Layout, counts: Sequence[int]) -> bytes:
    options = _EXACT_SIZES | _LONG_HASHES | _NONSCALING * layout.nonscaling
    chain = _CHAIN.pack(sum(counts), len(counts), options, layout.expansion)
    return chain + b"".join(map(_pack_stage, layout.stages, counts))


def _pack_stage(stage: Stage, count: int) -> bytes:
    capacity, bits, rate, bits_per_key = stage
    return _STAGE.pack(bits // 8, bits, count, rate, bits_per_key, stage.num_hashes, capacity, 0)


def from_redis(chunks: Iterable[Any], /) -> RedisFilter:
    """The filter in the (cursor, bytes) pairs that ``BF.SCANDUMP`` gave.

    They may come in any order, and with the pair that ends a dump. A bad or incomplete dump is a
    :class:`FormatError`.

    >>> f = bloomx.interop.RedisFilter.from_keys(["a"])
    >>> bloomx.interop.from_redis(bloomx.interop.to_redis(f)) == f
    True
    """
    if isinstance(chunks, str | bytes | bytearray | memoryview):
        raise TypeError("from_redis takes the (cursor, bytes) pairs of BF.SCANDUMP, not one string")
    pending = sorted(filter(None, map(_checked_pair, chunks)), key=operator.itemgetter(0))
    if not pending or pending[0][0] != HEADER_CURSOR:
        raise FormatError("the dump lacks its header, the first reply of BF.SCANDUMP")
    try:
        layout, counts = _parse_header(pending.pop(0)[1].tobytes())
        ends = list(itertools.accumulate(stage.num_bits // 8 for stage in layout.stages))
        _check_coverage(pending, ends)  # before the header's word allocates anything
        return RedisFilter._assembled(layout, counts, functools.partial(_move, pending, ends))
    except ValueError as error:
        raise FormatError(f"not a whole RedisBloom dump: {error}") from None


def _checked_pair(pair: Any) -> tuple[int, Section] | None:
    """None for the pair that ends a dump."""
    try:
        cursor, data = pair
        cursor = operator.index(cursor)
        data = np.frombuffer(b"" if data is None else data, np.uint8)
    except (TypeError, ValueError, BufferError) as error:
        raise FormatError(f"a dump is made of (cursor, bytes) pairs: {error}") from None
    return (cursor, data) if cursor or len(data) else None


def _parse_header(header: bytes) -> tuple[Layout, list[int]]:
    if len(header) < _CHAIN.size:
        raise ValueError("its header is cut short")
    total, stage_count, options, expansion = _CHAIN.unpack_from(header)
    if len(header) != _CHAIN.size + stage_count * _STAGE.size:
        raise ValueError(
            "its header has the wrong length: it is damaged, or no Bloom filter's, or from "
            "another server than RedisBloom 2.2.1 or later"
        )
    if options & ~_NONSCALING != _EXACT_SIZES | _LONG_HASHES:
        raise ValueError(
            f"its options ({options}) are damaged, or those of a filter from before RedisBloom "
            "2.2, with 32-bit hashes or sizes that are powers of two"
        )
    rows = list(_STAGE.iter_unpack(header[_CHAIN.size :]))
    stages = [
        Stage(capacity, bits, rate, per_key) for _, bits, _, rate, per_key, _, capacity, _ in rows
    ]
    layout = Layout(expansion, bool(options & _NONSCALING), stages)
    counts = [row[2] for row in rows]
    layout.check()
    if total != sum(counts) or _pack_header(layout, counts) != header:
        raise ValueError("the sizes, counts or hashes in its header do not agree")
    return layout, counts


def _check_coverage(chunks: Sequence[tuple[int, Section]], ends: Sequence[int]) -> None:
    reached = 0
    for cursor, data in chunks:
        start, end = cursor - HEADER_CURSOR - len(data), cursor - HEADER_CURSOR
        if start > reached:
            raise ValueError(f"bytes {reached:,} to {start:,} are missing")
        if start < reached or not start < end <= ends[-1]:
            raise ValueError(f"the chunk with cursor {cursor} is a repeat, or does not belong")
        if end > ends[bisect.bisect(ends, start)]:
            raise ValueError(f"the chunk with cursor {cursor} spans two stages")
        reached = end
    if reached < ends[-1]:
        raise ValueError(f"bytes {reached:,} to {ends[-1]:,} are missing")


def _move(
    chunks: list[tuple[int, Section]], ends: Sequence[int], arrays: Sequence[Section]
) -> None:
    """Each chunk is let go once it is copied, so a download takes about one copy's memory."""
    while chunks:
        cursor, data = chunks.pop()
        start = cursor - HEADER_CURSOR - len(data)
        stage = bisect.bisect(ends, start)
        arrays[stage][start - (ends[stage - 1] if stage else 0) :][: len(data)] = data
