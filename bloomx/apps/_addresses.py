"""Block and allow lists of IP addresses and ranges.

All addresses are handled as 128 bits, IPv4 in its mapped form. The key of an IPv4 range is the
integer ``network << 8 | length``, and that of an IPv6 range is 16 bytes and then the length.
"""

import ipaddress
from contextlib import suppress
from functools import partial
from socket import AF_INET, AF_INET6, inet_pton
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.pieces import Piece
from bloomx._types import Mask, Rows
from bloomx.apps._lists import EntryList

_MAPPED = bytes(10) + b"\xff\xff"
_IPV6_GROUPS = 256  # a group is the prefix length, plus this for IPv6
_IPV6_KEY = np.dtype([("high", ">u8"), ("low", ">u8"), ("length", "u1")])


class AddressList(EntryList):
    """A block or allow list of IPv4 and IPv6 addresses and CIDR ranges, which grows as needed.

    A covered address is always found. Hits are confirmed unless ``exact=False``, which lets
    through at most the share ``error_rate`` of other addresses. ``clock`` gives the time in
    seconds. Addresses are text, :mod:`ipaddress` objects, integers, or 4 or 16 packed bytes.

    >>> blocked = bloomx.apps.AddressList(["192.0.2.0/24", "2001:db8::1"])
    >>> "192.0.2.77" in blocked, "::ffff:192.0.2.77" in blocked, "2001:db8::2" in blocked
    (True, True, False)
    """

    _MAX_GROUPS = 129

    def _check_form(self, batch: object) -> None:
        if isinstance(batch, np.ndarray) and batch.dtype.kind == "S":
            raise TypeError(
                "an S array could hold text or packed addresses: use astype(str) for text, and "
                "view('V4') or view('V16') for packed ones"
            )

    def _key(self, entry: Any) -> int | bytes:
        if isinstance(entry, ipaddress.IPv4Network | ipaddress.IPv6Network):
            entry = str(entry)
        if isinstance(entry, str) and "/" in entry:
            network = ipaddress.ip_network(entry.strip())
            packed = network.network_address.packed
            length = network.prefixlen + 128 - network.max_prefixlen
            packed = _MAPPED + packed if network.version == 4 else packed
        else:
            packed, length = _pack(entry), 128
        if packed.startswith(_MAPPED):
            return int.from_bytes(packed[12:]) << 8 | length - 96
        return packed + bytes([length])

    def _entry(self, key: int | bytes) -> str:
        if isinstance(key, int):
            return f"{ipaddress.IPv4Address(key >> 8)}/{key & 255}".removesuffix("/32")
        return f"{ipaddress.IPv6Address(key[:16])}/{key[16]}".removesuffix("/128")

    def _group(self, key: int | bytes) -> int:
        return key & 255 if isinstance(key, int) else _IPV6_GROUPS + key[16]

    def _ipv4_lengths(self) -> list[int]:
        return [group for group in self._groups if group < _IPV6_GROUPS]

    def _ipv6_lengths(self) -> list[int]:
        return [group - _IPV6_GROUPS for group in self._groups if group >= _IPV6_GROUPS]

    def _covering_keys(self, address: Any) -> list[Any]:
        packed = _pack(address)
        number = int.from_bytes(packed)
        if packed.startswith(_MAPPED):
            return [(number & _netmask(n, 32)) << 8 | n for n in self._ipv4_lengths()]
        return [((number & _netmask(n, 128)) << 8 | n).to_bytes(17) for n in self._ipv6_lengths()]

    def _match(self, piece: Piece, threads: int | None) -> Mask:
        numbers = _only_ipv4(piece)
        if numbers is not None:
            return self._match_ipv4(numbers, threads)
        present, packed = _pack_all(piece)
        high, low = np.frombuffer(packed, ">u8").astype(np.uint64).reshape(-1, 2).T
        mapped = (high == 0) & (low >> 32 == 0xFFFF)
        covered = np.zeros(len(piece), bool)
        covered[present[mapped]] = self._match_ipv4(low[mapped], threads)
        covered[present[~mapped]] = self._match_ipv6(high[~mapped], low[~mapped], threads)
        return covered

    def _match_ipv4(self, numbers: NDArray[Any], threads: int | None) -> Mask:
        covered, shifted = np.zeros(len(numbers), bool), numbers.astype(np.uint64) << 8
        for length in self._ipv4_lengths():
            self._mark_listed(shifted & _netmask(length, 32) << 8 | length, covered, threads)
        return covered

    def _match_ipv6(self, high: NDArray[Any], low: NDArray[Any], threads: int | None) -> Mask:
        covered, keys = np.zeros(len(high), bool), np.empty(len(high), _IPV6_KEY)
        for length in self._ipv6_lengths():
            high_mask, low_mask = divmod(_netmask(length, 128), 2**64)
            keys["high"], keys["low"], keys["length"] = high & high_mask, low & low_mask, length
            self._mark_listed(keys.view("V17"), covered, threads)
        return covered


def _netmask(length: int, width: int) -> int:
    return (1 << width) - (1 << width - length)


def _pack(address: Any) -> bytes:
    """The 16 bytes of one address."""
    if isinstance(address, str):
        try:
            packed = inet_pton(AF_INET6 if ":" in address else AF_INET, address)
        except (OSError, ValueError):  # ipaddress knows zones too, and words the error
            packed = ipaddress.ip_address(address.strip()).packed
    elif isinstance(address, bytes):
        packed = address
        if len(packed) not in (4, 16):
            raise ValueError(f"a packed address has 4 or 16 bytes; decode {packed[:50]!r} if text")
    elif isinstance(address, ipaddress.IPv4Address | ipaddress.IPv6Address):
        packed = address.packed
    elif isinstance(address, int) and not isinstance(address, bool):
        packed = ipaddress.ip_address(address).packed
    else:
        raise TypeError(f"expected an IP address, not {type(address).__name__}")
    return packed if len(packed) == 16 else _MAPPED + packed


def _pack_all(piece: Piece) -> tuple[Rows, bytes]:
    """The rows that are not missing, and 16 bytes for each of them."""
    if (array := piece.as_array()) is not None and array.dtype == np.dtype("V16"):
        return np.arange(len(piece)), array.tobytes()
    packed = piece.convert(lambda address: b"" if address is None else _pack(address), [])
    return np.flatnonzero(np.fromiter(map(len, packed), bool, len(packed))), b"".join(packed)


def _only_ipv4(piece: Piece) -> NDArray[Any] | None:
    """The addresses as numbers, if all are IPv4 in a form that converts in bulk."""
    with suppress(OSError, TypeError, ValueError):
        if isinstance(piece.values(np.arange(1))[0], str):
            return np.frombuffer(b"".join(map(partial(inet_pton, AF_INET), piece.values())), ">u4")
    if (array := piece.as_array()) is not None:
        if array.dtype == np.dtype("V4"):
            return array.view(">u4")
        if array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < 2**32:
            return array
    return None
