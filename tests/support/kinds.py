"""Every kind of filter, as the contract suite sees it. A new kind adds one line to KINDS."""

from typing import NamedTuple

import pytest

import bloomx


class Kind(NamedTuple):
    name: str
    traits: str
    options: tuple = ()

    @property
    def cls(self):
        return getattr(bloomx, self.name)

    def has(self, trait):
        return trait in self.traits.split()

    def empty(self, capacity=1000, error_rate=0.01, seed=0):
        if self.name == "CountMinSketch":  # with this width, delta bounds the false positives
            return self.cls(1 / (capacity + 1), error_rate, seed=seed, **dict(self.options))
        return self.cls(capacity, error_rate, seed=seed, **dict(self.options))

    def holding(self, keys, capacity=1000, error_rate=0.01, seed=0, threads=None):
        if not self.has("adds"):
            return self.cls.from_keys(keys, error_rate, seed=seed, threads=threads)
        made = self.empty(capacity, error_rate, seed)
        made.update(keys, threads=threads)
        return made

    def __str__(self):
        return "-".join([self.name, *(str(value) for _, value in self.options)])


# sized: error_rate is a ceiling. fills: warns when overfull. maps: has mmap_mode="r+".
_BITS = "adds merges or fills"
KINDS = [
    Kind("BloomFilter", f"{_BITS} and sized maps"),
    Kind("BloomFilter", f"{_BITS} and maps", (("scheme", "murmur2_32"),)),
    Kind("BloomFilter", f"{_BITS} and maps", (("scheme", "murmur3_32"),)),
    Kind("BlockedBloomFilter", f"{_BITS} and sized maps"),
    Kind("CountingBloomFilter", "adds merges plus fills sized removes counts"),
    Kind("CountingBloomFilter", "adds merges plus fills removes counts", (("counter_bits", 16),)),
    Kind("PartitionedBloomFilter", f"{_BITS} and sized maps"),
    Kind("ScalableBloomFilter", "adds sized"),
    Kind("VariableIncrementBloomFilter", "adds merges plus fills sized removes counts"),
    Kind("DeletableBloomFilter", f"{_BITS} sized"),
    Kind("FloomFilter", f"{_BITS} and sized"),
    Kind("CuckooFilter", "adds sized removes counts"),
    Kind("QuotientFilter", "adds merges plus sized removes counts"),
    Kind("RotatingBloomFilter", "adds sized"),
    Kind("BinaryFuseFilter", "sized"),
    Kind("CountMinSketch", "adds merges plus counts"),
]


def kinds(*traits, without=()):
    """Parametrizes a test's ``kind`` over the kinds with all these traits."""
    chosen = [
        kind for kind in KINDS if all(map(kind.has, traits)) and not any(map(kind.has, without))
    ]
    return pytest.mark.parametrize("kind", chosen, ids=str)
