"""Loop prevention with a filter in each packet: Whitaker and Wetherall's Icarus."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from bloomx._arguments import check_int
from bloomx.apps.network._graphs import Graph, Node, Trip, follow, read_links
from bloomx.apps.network._masks import check_bits, check_mask_size, draw_mask

_MAX_ALLOWANCE = 15
_MAX_HOPS = 255


class LoopHeader(NamedTuple):
    """What a packet carries: its filter, and the allowances that it has used up.

    >>> bloomx.apps.network.LoopHeader()
    LoopHeader(bits=0, reprieves=0, failures=0)
    """

    bits: int = 0
    reprieves: int = 0
    failures: int = 0


class _Allowances(NamedTuple):
    reprieves: int
    failures: int

    @classmethod
    def checked(cls, reprieves: int, failures: int) -> "_Allowances":
        return cls(
            check_int("reprieves", reprieves, 0, _MAX_ALLOWANCE),
            check_int("failures", failures, 0, _MAX_ALLOWANCE),
        )

    def after_collision(self, header: LoopHeader) -> LoopHeader | None:
        if header.reprieves < self.reprieves:
            return header._replace(reprieves=header.reprieves + 1)
        if header.failures < self.failures:
            return LoopHeader(failures=header.failures + 1)
        return None


class LoopGuard:
    """One interface, which ORs its mask into each packet. A packet that is unchanged has collided.

    A collision uses up one of the packet's ``reprieves``. With none left it uses up one of its
    ``failures``, which empties the filter and restores the reprieves. With neither left the packet
    is dropped, and the interface draws a new mask so that an unlucky path does not fail for ever.
    It redraws at most once in ``redraw_interval`` packets, or never if that is None.

    ``address`` is any key that is the interface's own, such as its MAC address.

    >>> guard = bloomx.apps.network.LoopGuard("02:00:00:00:00:01", reprieves=0, failures=0)
    >>> header = guard.forward(bloomx.apps.network.LoopHeader())
    >>> header.bits.bit_count(), guard.forward(header)
    (4, None)
    """

    def __init__(
        self,
        address: object,
        *,
        num_bits: int = 64,
        num_hashes: int = 4,
        reprieves: int = 2,
        failures: int = 2,
        redraw_interval: int | None = 100,
        seed: int = 0,
    ) -> None:
        self._num_bits, self._num_hashes = check_mask_size(num_bits, num_hashes, "num_hashes")
        self._allowances = _Allowances.checked(reprieves, failures)
        if redraw_interval is not None:
            redraw_interval = check_int("redraw_interval", redraw_interval, 1, 2**63)
        self._redraw_interval = redraw_interval
        self._address, self._seed = address, seed
        self._packets = self._next_redraw = 0
        self._draw()

    def _draw(self) -> None:
        self._mask = draw_mask(
            self._address, self._packets, self._num_bits, self._num_hashes, self._seed
        )

    @property
    def mask(self) -> int:
        """The ``num_hashes`` bits that this interface now sets."""
        return self._mask

    def forward(self, header: LoopHeader) -> LoopHeader | None:
        """The header to send on, or None if the packet is dropped.

        >>> guard = bloomx.apps.network.LoopGuard("eth0")
        >>> guard.forward(bloomx.apps.network.LoopHeader(guard.mask)).reprieves
        1
        """
        bits = check_bits("the header's bits", header.bits, self._num_bits)
        # A negative count would buy a looping packet any number of laps.
        _Allowances.checked(header.reprieves, header.failures)
        self._packets += 1
        if self._mask & ~bits:
            return header._replace(bits=bits | self._mask)
        spared = self._allowances.after_collision(header)
        if spared is None and self._redraw_interval and self._packets >= self._next_redraw:
            self._next_redraw = self._packets + self._redraw_interval
            self._draw()
        return spared


class LoopNetwork:
    """A :class:`LoopGuard` on each end of each link. Options go to the guards.

    >>> from itertools import cycle
    >>> from bloomx.apps.network import LoopNetwork
    >>> network = LoopNetwork({0: [1, 2], 1: [0, 2], 2: [0, 1]}, reprieves=0, failures=0)
    >>> network.send(cycle([0, 1, 2]))
    Trip(path=(0, 1, 2, 0), arrived=False)
    """

    def __init__(self, graph: Graph, **options: Any) -> None:
        self._links = read_links(graph)
        ends = ((node, neighbour) for node in self._links for neighbour in self._links[node])
        self._guards = {end: LoopGuard(number, **options) for number, end in enumerate(ends)}

    def send(self, route: Iterable[Node]) -> Trip:
        """Pass a packet along a route, which may loop without end, until it arrives or is dropped.

        >>> bloomx.apps.network.LoopNetwork({0: [1], 1: [0, 2], 2: [1]}).send([0, 1, 2]).arrived
        True
        """
        nodes = follow(self._links, route)
        path, header = [next(nodes)], LoopHeader()
        for node in nodes:
            forwarded = self._guards[path[-1], node].forward(header)
            if forwarded is None:
                return Trip(tuple(path), arrived=False)
            path.append(node)
            header = forwarded
        return Trip(tuple(path), arrived=True)


def false_drop_rate(
    hops: int, *, num_bits: int = 64, num_hashes: int = 4, reprieves: int = 2, failures: int = 2
) -> float:
    """The exact chance, over random masks, that a packet is dropped on a path without a loop.

    >>> round(bloomx.apps.network.false_drop_rate(10, reprieves=0, failures=0), 5)
    0.08701
    """
    num_bits, num_hashes = check_mask_size(num_bits, num_hashes, "num_hashes")
    allowances = _Allowances.checked(reprieves, failures)
    num_masks = math.comb(num_bits, num_hashes)
    # A Markov chain over headers in which `bits` is the number of bits set: which ones is moot.
    chances, dropped = {LoopHeader(): 1.0}, 0.0
    for _ in range(check_int("hops", hops, 0, _MAX_HOPS)):
        following: defaultdict[LoopHeader, float] = defaultdict(float)
        for header, chance in chances.items():
            unset = num_bits - header.bits
            for new in range(max(num_hashes - header.bits, 0), min(num_hashes, unset) + 1):
                share = math.comb(unset, new) * math.comb(header.bits, num_hashes - new) / num_masks
                if new:
                    following[header._replace(bits=header.bits + new)] += chance * share
                elif spared := allowances.after_collision(header):
                    following[spared] += chance * share
                else:
                    dropped += chance * share
        chances = following
    return min(dropped, 1.0)
