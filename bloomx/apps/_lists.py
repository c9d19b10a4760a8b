"""What the block and allow lists share: release, expiry, growth and confirmation."""

import heapq
import math
import numbers
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, ClassVar

import numpy as np

from bloomx import CountingBloomFilter
from bloomx._arguments import check_error_rate, check_seed
from bloomx._engine.locking import Hold
from bloomx._keys.builtin import builtin
from bloomx._keys.native import checked
from bloomx._keys.pieces import Piece, mask_by_piece, pieces
from bloomx._types import Keys, Mask
from bloomx.apps._lock import Lock

_FIRST_CAPACITY = 1024


class EntryList:
    """Entries in a counting filter, beside a record of them and their deadlines.

    The record is what makes release safe: only a key that went in is taken out, and only once.
    Entries fall into groups, such as prefix lengths, and a lookup tries each group in use.
    """

    _MAX_GROUPS: ClassVar[int]  # that one lookup can try

    def __init__(
        self,
        entries: Keys = (),
        error_rate: float = 0.01,
        *,
        exact: bool = True,
        seed: int = 0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._rate_per_group = check_error_rate(error_rate) / self._MAX_GROUPS
        self._exact, self._seed, self._clock = bool(exact), check_seed(seed), clock
        self._deadlines: dict[Any, float] = {}
        self._expiring: list[tuple[float, int, Any]] = []  # a heap, with outdated items too
        self._groups: Counter[int] = Counter()
        self._lock = Lock()
        self._rebuild(_FIRST_CAPACITY)
        self.update(entries)

    def _check_form(self, batch: object) -> None:
        """Refuse a form of batch that could be misread."""

    def _key(self, entry: Any) -> Any:
        """The filter key of an entry."""
        raise NotImplementedError

    def _entry(self, key: Any) -> str:
        """The usual spelling of a key's entry."""
        raise NotImplementedError

    def _group(self, key: Any) -> int:
        raise NotImplementedError

    def _covering_keys(self, address: Any) -> list[Any]:
        """The keys of the entries that would cover an address. The lock is held."""
        raise NotImplementedError

    def _match(self, piece: Piece, threads: int | None) -> Mask:
        """Which addresses are covered. The lock is held."""
        raise NotImplementedError

    def add(self, entry: Any, /, *, ttl: float | timedelta | None = None) -> bool:
        """List an entry, for ``ttl`` seconds or for good, and return whether it is new.

        Adding an entry again can extend its stay, but never shortens it.

        >>> blocked = bloomx.apps.AddressList()
        >>> blocked.add("192.0.2.0/24", ttl=600), blocked.add("192.0.2.0/24")
        (True, False)
        """
        return self._insert([self._key(builtin(entry))], _seconds(ttl)) == 1

    def update(self, entries: Keys, *, ttl: float | timedelta | None = None) -> None:
        """:meth:`add` for each entry. After an error, those before its ``index`` are listed.

        >>> blocked = bloomx.apps.AddressList()
        >>> blocked.update(["192.0.2.1", "2001:db8::/32"], ttl=60)
        >>> list(blocked)
        ['192.0.2.1', '2001:db8::/32']
        """
        seconds = _seconds(ttl)
        for piece in pieces(checked(entries, self._check_form)):
            keys: list[Any] = []
            try:
                with piece.locating_errors():
                    piece.convert(self._key, keys)
            finally:
                self._insert(keys, seconds)

    def remove(self, entry: Any, /) -> bool:
        """Release an entry, and return whether it was listed. Wider entries still apply.

        >>> blocked = bloomx.apps.AddressList(["192.0.2.1"])
        >>> blocked.remove("192.0.2.1"), blocked.remove("192.0.2.1")
        (True, False)
        """
        key = self._key(builtin(entry))
        now = self._clock()
        with Hold(write=self._lock):
            self._expire(now)
            listed = key in self._deadlines
            if listed:
                self._release(key)
            return listed

    def __contains__(self, address: object, /) -> bool:
        address = builtin(address)
        if address is None:
            return False
        now = self._clock()
        with Hold(write=self._lock):
            self._expire(now)
            return any(
                key in self._filter and (not self._exact or key in self._deadlines)
                for key in self._covering_keys(address)
            )

    def contains_many(self, addresses: Keys, *, threads: int | None = None) -> Mask:
        """Whether an entry covers each address. None covers a missing value.

        >>> blocked = bloomx.apps.AddressList(["192.0.2.0/24"])
        >>> blocked.contains_many(["192.0.2.7", "198.51.100.7", None]).tolist()
        [True, False, False]
        """

        def match(piece: Piece) -> Mask:
            now = self._clock()
            with Hold(write=self._lock):
                self._expire(now)
                return self._match(piece, threads)

        return mask_by_piece(checked(addresses, self._check_form), match)

    def __len__(self) -> int:
        now = self._clock()
        with Hold(write=self._lock):
            self._expire(now)
            return len(self._deadlines)

    def __iter__(self) -> Iterator[str]:
        now = self._clock()
        with Hold(write=self._lock):
            self._expire(now)
            return map(self._entry, list(self._deadlines))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}, {len(self):,} entries, exact={self._exact}>"

    def _mark_listed(self, keys: Any, covered: Mask, threads: int | None) -> None:
        """Set ``covered`` where an array of keys has a listed one."""
        hits = np.flatnonzero(self._filter.contains_many(keys, threads=threads))
        if self._exact:
            hits = hits[~covered[hits]]
            listed = map(self._deadlines.__contains__, keys[hits].tolist())
            hits = hits[np.fromiter(listed, bool, len(hits))]
        covered[hits] = True

    def _insert(self, keys: list[Any], seconds: float) -> int:
        now = self._clock()
        with Hold(write=self._lock):
            self._expire(now)
            deadlines, deadline = self._deadlines, now + seconds
            new = [key for key in dict.fromkeys(keys) if key not in deadlines]
            if len(deadlines) + len(new) > self._capacity:
                self._rebuild(2 * (len(deadlines) + len(new)))
            self._filter.update(new)
            self._groups.update(map(self._group, new))
            for key in keys:
                if deadlines.get(key, -math.inf) < deadline:
                    deadlines[key] = deadline
                    if deadline < math.inf:
                        heapq.heappush(self._expiring, (deadline, self._group(key), key))
            if len(self._expiring) > 2 * len(deadlines):
                current = {item for item in self._expiring if deadlines.get(item[2]) == item[0]}
                self._expiring = sorted(current)
            return len(new)

    def _rebuild(self, capacity: int) -> None:
        larger = CountingBloomFilter(capacity, self._rate_per_group, seed=self._seed)
        larger.update(self._deadlines)
        self._filter, self._capacity = larger, capacity

    def _expire(self, now: float) -> None:
        """The clock is read before the lock is taken: it is the user's, and a fork would wait."""
        while self._expiring and self._expiring[0][0] <= now:
            deadline, _, key = heapq.heappop(self._expiring)
            if self._deadlines.get(key) == deadline:
                self._release(key)

    def _release(self, key: Any) -> None:
        del self._deadlines[key]
        self._filter.remove(key)
        group = self._group(key)
        self._groups[group] -= 1
        if not self._groups[group]:
            del self._groups[group]


def _seconds(ttl: object) -> float:
    if ttl is None:
        return math.inf
    ttl = builtin(ttl)
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real | None):
        raise TypeError(f"ttl must be seconds or a timedelta, not {type(ttl).__name__}")
    if seconds is None or seconds <= 0:
        raise ValueError("ttl must be positive; None lists an entry for good")
    return float(seconds)
