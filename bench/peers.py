"""The other Python filters, each fed by its fastest route.

zpds reads NumPy arrays. The others start from a Python list, because none of them reads an array or
a column faster than it reads the list made from it. Making the list is part of the timed work.
"""

from collections.abc import Callable
from typing import NamedTuple

import abloom
import fastbloom_rs
import numpy as np
import pybloomfilter
import rbloom
import zpds


class Peer(NamedTuple):
    make: Callable  # (capacity, error_rate) -> filter
    update: Callable  # (filter, keys)
    contains: Callable  # (filter, keys) -> bool array
    reads_arrays: bool = False

    def keys_from(self, array):
        return array if self.reads_arrays else array.tolist()


def _update(peer, keys):
    peer.update(keys)


def _contains(peer, keys):
    return np.frombuffer(bytearray(map(peer.__contains__, keys)), bool)


def _fastbloom_update(peer, keys):
    (peer.add_int_batch if isinstance(keys[0], int) else peer.add_str_batch)(keys)


def _fastbloom_contains(peer, keys):
    batch = peer.contains_int_batch if isinstance(keys[0], int) else peer.contains_str_batch
    return np.frombuffer(bytearray(batch(keys, check_type=False)), bool)


PEERS = {
    "zpds": Peer(zpds.BloomFilter, zpds.BloomFilter.add_many, zpds.BloomFilter.contains_many, True),
    "abloom": Peer(
        lambda n, rate: abloom.BloomFilter(n, rate, serializable=True), _update, _contains
    ),
    "rbloom": Peer(rbloom.Bloom, _update, _contains),
    "fastbloom-rs": Peer(fastbloom_rs.BloomFilter, _fastbloom_update, _fastbloom_contains),
    "pybloomfiltermmap3": Peer(pybloomfilter.BloomFilter, _update, _contains),
}
