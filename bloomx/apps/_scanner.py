"""Finds many byte signatures at once, in a buffer or a stream.

Each length has a filter of its signatures, and a table that confirms the filter's hits.
Signatures of 8 bytes or more also share a gate, a filter of their first bytes, so that most
data is passed over once for all of these lengths together.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bloomx import BlockedBloomFilter
from bloomx._arguments import check_seed
from bloomx._keys.pieces import convert_all
from bloomx._types import Keys, Rows, Section

if TYPE_CHECKING:
    from typing_extensions import Buffer

_ERROR_RATE = 1e-4
_LEAST_GATED = 8
_MOST_HEAD_BYTES = 16
_DIGESTED_BYTES = 24
_MIXER = 0x61C8864680B583EB
_BLOCK_BYTES = 1 << 16
_GATHER_BYTES = 1 << 22
_FEW_HITS = 64  # cheaper to look up one by one than to filter
_NO_ROWS: Rows = np.zeros(0, np.intp)


def _windows(data: Section, width: int) -> NDArray[np.void]:
    """Every run of ``width`` bytes, without a copy."""
    return np.ndarray((max(len(data) - width + 1, 0),), f"V{width}", data, strides=(1,))


def _gathered(windows: NDArray[np.void], starts: Rows) -> Iterator[NDArray[np.void]]:
    """``windows[starts]`` in parts of bounded size."""
    step = max(_GATHER_BYTES // windows.itemsize, 1)
    return (windows[starts[at : at + step]] for at in range(0, len(starts), step))


def _digests(data: Section, width: int, starts: Rows | slice) -> NDArray[np.int64]:
    """A 64-bit key for the window at each start: its first, middle and last 8 bytes, mixed.

    Filters hash such words several times as fast as byte strings, whatever the width.
    """
    words, count = _windows(data, 8).view("<i8"), len(data) - width + 1
    shifts = [] if width == 8 else [width - 8] if width <= 16 else [width // 2 - 4, width - 8]
    digests = words[:count][starts].astype(np.int64)  # the one array that a block allocates
    for shift in shifts:
        digests *= _MIXER
        digests += words[shift : shift + count][starts]
    return digests


class _Prefilter:
    """A filter of the first ``width`` bytes of some signatures."""

    def __init__(self, signatures: list[bytes], width: int, seed: int) -> None:
        self._width = width
        heads = np.frombuffer(b"".join(signature[:width] for signature in signatures), np.uint8)
        keys = self._keys(heads, slice(None, None, width))
        self._filter = BlockedBloomFilter.from_keys(keys, _ERROR_RATE, seed=seed)

    def _keys(self, data: Section, starts: Rows | slice) -> NDArray[np.int64]:
        if self._width >= 8:
            return _digests(data, self._width, starts)
        padded = np.concatenate([data, np.zeros(8 - self._width, np.uint8)])
        digests = _digests(padded, 8, starts)
        digests &= 256**self._width - 1
        return digests

    def search(self, data: Section, first: int, stop: int, threads: int | None) -> Rows:
        """The starts from ``first`` up to ``stop`` that pass."""
        block = data[first : stop + self._width - 1]
        if len(block) < self._width:
            return _NO_ROWS
        passed = self._filter.contains_many(self._keys(block, slice(None)), threads=threads)
        return np.flatnonzero(passed) + first

    def passing(self, data: Section, starts: Rows, threads: int | None) -> Rows:
        """Those of ``starts`` that pass."""
        return starts[self._filter.contains_many(self._keys(data, starts), threads=threads)]


class _Length:
    """The signatures of one length."""

    def __init__(self, signatures: list[bytes], seed: int) -> None:
        self._length = len(signatures[0])
        self._table = dict(zip(signatures, signatures, strict=True))
        self._prefilter = _Prefilter(signatures, self._length, seed)
        self._whole = None  # turns away near misses in the bytes that a digest leaves out
        if self._length > _DIGESTED_BYTES:
            self._whole = BlockedBloomFilter.from_keys(signatures, _ERROR_RATE, seed=seed)

    def find(
        self, data: Section, first: int, stop: int, gated: Rows, threads: int | None
    ) -> tuple[Rows, list[bytes]]:
        """The matches that start from ``first`` up to ``stop``."""
        windows = _windows(data, self._length)
        if self._length < _LEAST_GATED:
            starts = self._prefilter.search(data, first, stop, threads)
        else:
            starts = gated[gated.searchsorted(first) : gated.searchsorted(len(windows))]
            if len(starts) > _FEW_HITS:
                starts = self._prefilter.passing(data, starts, threads)
        if self._whole is not None and len(starts) > _FEW_HITS:
            parts = _gathered(windows, starts)
            masks = [self._whole.contains_many(part, threads=threads) for part in parts]
            starts = starts[np.concatenate(masks)]
        found: list[bytes | None] = []
        for part in _gathered(windows, starts):
            found += map(self._table.get, part.tolist())
        confirmed = list(filter(None, found))
        if len(confirmed) < len(found):
            starts = starts[np.fromiter(map(bool, found), bool, len(found))]
        return starts, confirmed


class SignatureScanner:
    """Finds every occurrence of every signature, overlapping ones too, and nothing else.

    Signatures are bytes; text stands for its UTF-8. Threads may share a scanner.

    >>> scanner = bloomx.apps.SignatureScanner([b"ana", b"nan"])
    >>> scanner.scan(b"banana")
    [(1, b'ana'), (2, b'nan'), (3, b'ana')]
    """

    def __init__(self, signatures: Keys, *, seed: int = 0) -> None:
        seed = check_seed(seed)
        distinct = dict.fromkeys(convert_all(signatures, _signature))
        by_length = defaultdict(list)
        for signature in distinct:
            by_length[len(signature)].append(signature)
        self._count, self._longest = len(distinct), max(by_length, default=1)
        self._lengths = {length: _Length(by_length[length], seed) for length in sorted(by_length)}
        self._short = [length for length in self._lengths if length < _LEAST_GATED]
        gated = [signature for signature in distinct if len(signature) >= _LEAST_GATED]
        self._head_bytes = min([_MOST_HEAD_BYTES, *map(len, gated)])
        self._gate = _Prefilter(gated, self._head_bytes, seed ^ 1) if gated else None
        self._lengths_by_head: dict[bytes, set[int]] = {}
        for signature in gated:
            head = signature[: self._head_bytes]
            self._lengths_by_head.setdefault(head, set()).add(len(signature))

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<SignatureScanner, {self._count:,} signatures of {len(self._lengths):,} lengths>"

    def scan(self, data: "Buffer", *, threads: int | None = None) -> list[tuple[int, bytes]]:
        """The (offset, signature) pairs in any buffer, such as bytes or an mmap, sorted.

        >>> bloomx.apps.SignatureScanner(["aa", "a"]).scan(b"aab")
        [(0, b'a'), (0, b'aa'), (1, b'a')]
        """
        return self._scan(_as_bytes(data), 0, 0, threads)

    def stream(self) -> "SignatureStream":
        """A new stream, to be fed chunk by chunk.

        >>> stream = bloomx.apps.SignatureScanner([b"worm"]).stream()
        >>> stream.feed(b"a wo"), stream.feed(b"rm")
        ([], [(2, b'worm')])
        """
        return SignatureStream(self)

    def _scan(
        self, data: Section, seen: int, offset: int, threads: int | None
    ) -> list[tuple[int, bytes]]:
        """The matches that end beyond the first ``seen`` bytes, with ``offset`` added."""
        matches: list[tuple[int, bytes]] = []
        for first in range(0, len(data), _BLOCK_BYTES):
            stop = first + _BLOCK_BYTES
            gated = self._gate.search(data, first, stop, threads) if self._gate else _NO_ROWS
            all_starts, signatures = [_NO_ROWS], []
            for length in self._lengths_to_try(data, gated):
                unseen = max(first, seen - length + 1)
                starts, found = self._lengths[length].find(data, unseen, stop, gated, threads)
                all_starts.append(starts)
                signatures += found
            starts = np.concatenate(all_starts)
            if (starts[1:] < starts[:-1]).any():
                order = starts.argsort(kind="stable")
                starts, signatures = starts[order], np.array(signatures, object)[order].tolist()
            matches += zip((starts + offset).tolist(), signatures, strict=True)
        return matches

    def _lengths_to_try(self, data: Section, gated: Rows) -> list[int]:
        """Ascending. A packet with one hit should not pay for every length."""
        if len(gated) > _FEW_HITS:
            return list(self._lengths)
        heads = _windows(data, self._head_bytes)[gated].tolist()
        used = {length for head in heads for length in self._lengths_by_head.get(head, ())}
        return self._short + sorted(used)


class SignatureStream:
    """One stream's place in a scan. It keeps fewer bytes than the longest signature has.

    Get one from :meth:`SignatureScanner.stream`. The class is public only to name that result.

    >>> stream = bloomx.apps.SignatureScanner([b"abc"]).stream()
    >>> [match for chunk in (b"ab", b"cab", b"c") for match in stream.feed(chunk)]
    [(0, b'abc'), (3, b'abc')]
    """

    def __init__(self, scanner: SignatureScanner) -> None:
        self._scanner = scanner
        self._tail: Section = np.zeros(0, np.uint8)
        self._tail_offset = 0

    def feed(self, chunk: "Buffer", *, threads: int | None = None) -> list[tuple[int, bytes]]:
        """The matches that end in this chunk, sorted, with offsets from the stream's start.

        >>> bloomx.apps.SignatureScanner([b"b"]).stream().feed(b"abc")
        [(1, b'b')]
        """
        data = np.concatenate([self._tail, _as_bytes(chunk)])
        matches = self._scanner._scan(data, len(self._tail), self._tail_offset, threads)
        dropped = max(len(data) - (self._scanner._longest - 1), 0)
        self._tail, self._tail_offset = data[dropped:].copy(), self._tail_offset + dropped
        return matches


def _signature(value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"a signature must be bytes or str, not {type(value).__name__}")
    if not value:
        raise ValueError("a signature cannot be empty: it would match everywhere")
    return value.encode("utf-8", "surrogatepass") if isinstance(value, str) else bytes(value)


def _as_bytes(data: "Buffer") -> Section:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(
            f"expected bytes or another buffer, not {type(data).__name__}: "
            "encode text, and feed the chunks of a file to stream()"
        ) from None
    if isinstance(data, np.ndarray) and data.dtype.hasobject:
        raise TypeError("expected a buffer of bytes, not an array of objects")
    return np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8)
