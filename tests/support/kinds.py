"""Every kind of filter in the registry, as the contract suite sees it."""

from typing import NamedTuple

import pytest

import bloomx
from bloomx import _kinds as registry


class Kind(NamedTuple):
    name: str
    traits: str
    options: tuple = ()

    @property
    def cls(self):
        return registry.Kind[self.name].cls

    @property
    def required(self):
        """The options that have no default. This ttl's first tick lasts for centuries."""
        return {"ttl": 1e11} if self.name.startswith("Expiring") else {}

    def has(self, trait):
        return trait in self.traits.split()

    def empty(self, capacity=1000, error_rate=0.01, seed=0, **more):
        options = {"seed": seed, **self.required, **dict(self.options), **more}
        if self.name == "CountMinSketch":  # with this width, delta bounds the false positives
            return self.cls(1 / (capacity + 1), error_rate, **options)
        return self.cls(capacity, error_rate, **options)

    def holding(self, keys, capacity=1000, error_rate=0.01, seed=0, threads=None, **more):
        if not self.has("adds"):
            return self.cls.from_keys(keys, error_rate, seed=seed, threads=threads, **more)
        made = self.empty(capacity, error_rate, seed, **more)
        made.update(keys, threads=threads)
        return made

    def state(self, f):
        """What equal filters have in common. An exact set's bytes also show how it grew."""
        return f.copy() if self.has("exact") else f.to_bytes()

    def __str__(self):
        return "-".join([self.name, *(str(value) for _, value in self.options)])


_METHODS = {
    "adds": "add", "removes": "remove", "counts": "count", "merges": "merge", "or": "__or__",
    "and": "__and__", "plus": "__add__", "bits": "bits", "jaccard": "estimated_jaccard",
}  # fmt: skip
# A kind is held to all that its methods suggest, unless it is excused here.
_EXCUSED = {
    "DeletableBloomFilter": "removes",  # it may decline to
    "CuckooFilter": "fills",  # these two raise instead
    "QuotientFilter": "fills",
    "CountMinSketch": "fills sized",
    "ExactSet": "sized",
}
_VARIANTS = {
    "BloomFilter": [("scheme", "murmur2_32"), ("scheme", "murmur3_32")],
    "CountingBloomFilter": [("counter_bits", 16)],
}


def _traits(cls):
    yield from (trait for trait, method in _METHODS.items() if method in dir(cls))
    yield "sized"  # error_rate is a ceiling
    if getattr(cls, "_CAN_OVERFILL", False):
        yield "fills"  # warns when it is overfull
    if cls is bloomx.ExactSet:
        yield "exact"
    if cls._WRITES_THROUGH:
        yield "maps"  # has mmap_mode="r+"
    if cls._IS_SHAREABLE:
        yield "shares"


def _with_variants(entry):
    traits = set(_traits(entry.cls)) - set(_EXCUSED.get(entry.name, "").split())
    yield Kind(entry.name, " ".join(traits))
    for option in _VARIANTS.get(entry.name, ()):
        yield Kind(entry.name, " ".join(traits - {"sized"}), (option,))


KINDS = [
    kind
    for entry in registry.Kind
    # The keys of a RedisFilter are not those of the contract, so it has tests of its own.
    if issubclass(entry.cls, bloomx.Filter) and entry.name != "RedisFilter"
    for kind in _with_variants(entry)
]


def kinds(*traits, without=()):
    """Parametrizes a test's ``kind`` over the kinds with all these traits."""
    chosen = [
        kind for kind in KINDS if all(map(kind.has, traits)) and not any(map(kind.has, without))
    ]
    return pytest.mark.parametrize("kind", chosen, ids=str)
