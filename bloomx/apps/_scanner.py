"""Finds many byte signatures at once, in a buffer or a stream.

Small filters, tested at every few offsets, mark where a signature may start (``src/sieve.c``).
An automaton runs from those marks and gives the exact matches (``src/automaton.c``).
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from bloomx._arguments import check_seed
from bloomx._keys.pieces import convert_all
from bloomx._threads import map_blocks, thread_count
from bloomx._types import Keys
from bloomx.apps._matcher import Matcher

if TYPE_CHECKING:
    from typing_extensions import Buffer

_BITS_PER_KEY = 16
_PIECE_BYTES = 1 << 22  # the least that pays for handing it to a thread

_Matches = list[tuple[int, bytes]]


class SignatureScanner:
    """Finds every occurrence of every signature, overlapping ones too, and nothing else.

    Signatures are bytes; text stands for its UTF-8. Threads may share a scanner.

    >>> scanner = bloomx.apps.SignatureScanner([b"ana", b"nan"])
    >>> scanner.scan(b"banana")
    [(1, b'ana'), (2, b'nan'), (3, b'ana')]
    """

    def __init__(self, signatures: Keys, *, seed: int = 0) -> None:
        seed = check_seed(seed)
        self._matcher = Matcher(convert_all(signatures, _signature), seed, _BITS_PER_KEY)

    def __len__(self) -> int:
        return len(self._matcher.signatures)

    def __repr__(self) -> str:
        lengths = set(map(len, self._matcher.signatures))
        return f"<SignatureScanner, {len(self):,} signatures of {len(lengths):,} lengths>"

    def scan(self, data: "Buffer", *, threads: int | None = None) -> list[tuple[int, bytes]]:
        """The (offset, signature) pairs in any buffer, such as bytes or an mmap, sorted.

        >>> bloomx.apps.SignatureScanner(["aa", "a"]).scan(b"aab")
        [(0, b'a'), (0, b'aa'), (1, b'a')]
        """
        if type(data) is bytes and threads is None and len(data) < _PIECE_BYTES:
            return self._matcher.find(data, 0, None, 0)[0]  # a packet cannot afford more calls
        return self._scan(_as_bytes(data), 0, None, threads)[0]

    def stream(self) -> "SignatureStream":
        """A new stream, to be fed chunk by chunk.

        >>> stream = bloomx.apps.SignatureScanner([b"worm"]).stream()
        >>> stream.feed(b"a wo"), stream.feed(b"rm")
        ([], [(2, b'worm')])
        """
        return SignatureStream(self)

    def _scan(
        self, data: bytes | memoryview, offset: int, state: int | None, threads: int | None
    ) -> tuple[_Matches, int]:
        """As ``Matcher.find``, on threads if the data is long."""
        if (threads is None and len(data) < 2 * _PIECE_BYTES) or thread_count(threads) == 1:
            return self._matcher.find(data, offset, state, 0)
        return _in_pieces(self._matcher, memoryview(data), offset, state, threads)


class SignatureStream:
    """One stream's place in a scan. It keeps none of the data.

    Get one from :meth:`SignatureScanner.stream`. The class is public only to name that result.

    >>> stream = bloomx.apps.SignatureScanner([b"abc"]).stream()
    >>> [match for chunk in (b"ab", b"cab", b"c") for match in stream.feed(chunk)]
    [(0, b'abc'), (3, b'abc')]
    """

    def __init__(self, scanner: SignatureScanner) -> None:
        self._scanner = scanner
        self._offset = self._state = 0

    def feed(self, chunk: "Buffer", *, threads: int | None = None) -> list[tuple[int, bytes]]:
        """The matches that end in this chunk, sorted, with offsets from the stream's start.

        >>> bloomx.apps.SignatureScanner([b"b"]).stream().feed(b"abc")
        [(1, b'b')]
        """
        data = chunk if type(chunk) is bytes else _as_bytes(chunk)
        matches, self._state = self._scanner._scan(data, self._offset, self._state, threads)
        self._offset += len(data)
        return matches


def _in_pieces(
    matcher: Matcher, data: memoryview, offset: int, state: int | None, threads: int | None
) -> tuple[_Matches, int]:
    # No piece is shorter than a signature, so the last one alone decides a stream's state.
    longest = max(map(len, matcher.signatures[-1:]), default=0)
    count = max(len(data) // max(_PIECE_BYTES, longest), 1)

    def find(piece: int) -> tuple[_Matches, int]:
        first, stop = len(data) * piece // count, len(data) * (piece + 1) // count
        cut = min(longest, len(data) - stop)
        entered = 0 if piece and state else state
        return matcher.find(data[first : stop + cut], offset + first, entered, cut)

    matches, left = _Matches(), 0
    for found in map_blocks(find, range(count), threads):
        matches += found[0]
        left = found[1]
    return matches, left


def _signature(value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"a signature must be bytes or str, not {type(value).__name__}")
    if not value:
        raise ValueError("a signature cannot be empty: it would match everywhere")
    return value.encode("utf-8", "surrogatepass") if isinstance(value, str) else bytes(value)


def _as_bytes(data: "Buffer") -> bytes | memoryview:
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(
            f"expected bytes or another buffer, not {type(data).__name__}: "
            "encode text, and feed the chunks of a file to stream()"
        ) from None
    if isinstance(data, np.ndarray) and data.dtype.hasobject:
        raise TypeError("expected a buffer of bytes, not an array of objects")
    if not view.c_contiguous:
        return view.tobytes()
    return view if view.ndim == view.itemsize == 1 else np.frombuffer(view, np.uint8).data
