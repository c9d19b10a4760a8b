"""Finds many byte signatures at once, in a buffer or a stream.

Each length has a filter of its whole signatures, and a table that confirms the filter's hits.
Signatures of 8 bytes or more also share a gate, a filter of their first 8 bytes, so that most
data is passed over once for all of these lengths together.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bloomx import BlockedBloomFilter
from bloomx._arguments import check_seed
from bloomx._types import Keys, Section
from bloomx.apps._batches import Rows, convert_all

if TYPE_CHECKING:
    from typing_extensions import Buffer

_ERROR_RATE = 1e-4
_GATE_BYTES = 8
_END_BYTES = 32  # a signature over twice this long is tried by its two ends before it is hashed
_BLOCK_BYTES = 1 << 18
_GATHER_BYTES = 1 << 22
_FEW_HITS = 256


def _windows(data: Section, width: int) -> NDArray[np.void]:
    """Every run of ``width`` bytes, without a copy."""
    return np.ndarray((max(len(data) - width + 1, 0),), f"V{width}", data, strides=(1,))


def _gathered(windows: NDArray[np.void], starts: Rows) -> Iterator[NDArray[np.void]]:
    """``windows[starts]`` in parts of bounded size."""
    step = max(_GATHER_BYTES // windows.itemsize, 1)
    return (windows[starts[at : at + step]] for at in range(0, len(starts), step))


class _Sieve:
    """A filter of the bytes from ``shift`` to ``shift + width`` of some signatures."""

    def __init__(self, signatures: list[bytes], shift: int, width: int, seed: int) -> None:
        self._shift, self._width = shift, width
        parts = {signature[shift : shift + width] for signature in signatures}
        self._filter = BlockedBloomFilter.from_keys(parts, _ERROR_RATE, seed=seed)

    def search(self, data: Section, first: int, stop: int, threads: int | None) -> Rows:
        """The starts from ``first`` up to ``stop`` that pass."""
        windows = _windows(data[self._shift :], self._width)[first:stop]
        return np.flatnonzero(self._filter.contains_many(windows, threads=threads)) + first

    def sift(self, data: Section, starts: Rows, threads: int | None) -> Rows:
        """Those of the ascending ``starts`` that pass."""
        if not len(starts):
            return starts
        windows = _windows(data[self._shift :], self._width)
        first, stop = starts[0], starts[-1] + 1
        if 2 * len(starts) > stop - first:  # reading all in place is cheaper than gathering
            passed = self._filter.contains_many(windows[first:stop], threads=threads)
            return starts[passed[starts - first]]
        parts = _gathered(windows, starts)
        masks = [self._filter.contains_many(part, threads=threads) for part in parts]
        return starts[np.concatenate(masks)]


class _Length:
    """The signatures of one length."""

    def __init__(self, signatures: list[bytes], seed: int) -> None:
        length = len(signatures[0])
        self._length, self._table = length, dict(zip(signatures, signatures, strict=True))
        ends = (0, length - _END_BYTES) if length > 2 * _END_BYTES else ()
        self._sieves = [_Sieve(signatures, shift, _END_BYTES, seed) for shift in ends]
        self._sieves.append(_Sieve(signatures, 0, length, seed))

    def find(
        self, data: Section, first: int, stop: int, gated: Rows, threads: int | None
    ) -> tuple[Rows, list[bytes]]:
        """The matches that start from ``first`` up to ``stop``."""
        stop = max(min(stop, len(data) - self._length + 1), 0)
        if self._length < _GATE_BYTES:
            starts = self._sieves[0].search(data, first, stop, threads)
        else:
            starts = gated[gated.searchsorted(first) : gated.searchsorted(stop)]
            for sieve in self._sieves:
                starts = sieve.sift(data, starts, threads)
        if not len(starts):
            return starts, []
        found: list[bytes | None] = []
        for part in _gathered(_windows(data, self._length), starts):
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
        by_length, lengths_by_head = defaultdict(list), defaultdict(set)
        for signature in distinct:
            by_length[len(signature)].append(signature)
            if len(signature) >= _GATE_BYTES:
                lengths_by_head[signature[:_GATE_BYTES]].add(len(signature))
        self._count, self._longest = len(distinct), max(by_length, default=1)
        self._lengths = {length: _Length(by_length[length], seed) for length in sorted(by_length)}
        self._short = [length for length in self._lengths if length < _GATE_BYTES]
        self._lengths_by_head = {head: tuple(used) for head, used in lengths_by_head.items()}
        heads = list(lengths_by_head)
        self._gate = _Sieve(heads, 0, _GATE_BYTES, seed ^ 1) if heads else None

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
            gated = np.zeros(0, np.intp)
            if self._gate:
                gated = self._gate.search(data, first, stop, threads)
            all_starts, signatures = [], []
            for length in self._lengths_to_try(data, gated):
                unseen = max(first, seen - length + 1)
                starts, found = self._lengths[length].find(data, unseen, stop, gated, threads)
                all_starts.append(starts)
                signatures += found
            if signatures:
                starts = np.concatenate(all_starts)
                order = starts.argsort(kind="stable")
                in_order = np.array(signatures, object)[order].tolist()
                matches += zip((starts[order] + offset).tolist(), in_order, strict=True)
        return matches

    def _lengths_to_try(self, data: Section, gated: Rows) -> list[int]:
        """Ascending. A packet with one hit should not pay for every length."""
        if len(gated) > _FEW_HITS:
            return list(self._lengths)
        heads = _windows(data, _GATE_BYTES)[gated].tolist() if len(gated) else ()
        used = {length for head in heads for length in self._lengths_by_head.get(head, ())}
        return self._short + sorted(used)


class SignatureStream:
    """One stream's place in a scan. It keeps fewer bytes than the longest signature has.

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
