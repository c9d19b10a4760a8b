"""The registry of kinds. The loader, the command line and the contract tests all read it."""

import functools
import importlib
from enum import IntEnum, unique
from typing import Any, Self


@unique
class Kind(IntEnum):
    """A class's name, its code in files (never reused), its module, and its ``--kind``, if any."""

    BloomFilter = 1, "_filters.bloom", "bloom"
    BlockedBloomFilter = 2, "_filters.blocked", "blocked"
    CountingBloomFilter = 3, "_filters.counting", "counting"
    PartitionedBloomFilter = 4, "_filters.partitioned", "partitioned"
    ScalableBloomFilter = 5, "_filters.chains.scalable", "scalable"
    VariableIncrementBloomFilter = 6, "_filters.variable_increment", "variable-increment"
    DeletableBloomFilter = 7, "_filters.deletable", "deletable"
    FloomFilter = 8, "_filters.floom", "floom"
    CuckooFilter = 9, "_filters.cuckoo", "cuckoo"
    QuotientFilter = 10, "_filters.quotient", "quotient"
    RotatingBloomFilter = 11, "_filters.chains.rotating", "rotating"
    BinaryFuseFilter = 12, "_filters.fuse", "fuse"
    CountMinSketch = 13, "_filters.count_min"
    HashSetFilter = 14, "_filters.hash_set", "hash-set"
    ExpiringBloomFilter = 15, "_filters.expiring", "expiring"
    RibbonFilter = 16, "_filters.ribbon", "ribbon"
    FilterIndex = 17, "_filters.index"
    ExpiringHashSetFilter = 18, "_filters.expiring_set"
    SplitBlockBloomFilter = 19, "_filters.blocked", "split-block"
    ExactSet = 20, "_filters.exact", "exact"
    LSHIndex = 32, "similarity"
    RedisFilter = 33, "interop"
    ParquetIndex = 34, "interop"
    SeenTexts = 35, "similarity"
    SeenParagraphs = 36, "similarity"

    module: str
    option: str

    def __new__(cls, code: int, module: str = "", option: str = "") -> Self:
        kind = int.__new__(cls, code)
        kind._value_, kind.module, kind.option = code, f"bloomx.{module}", option
        return kind

    @functools.cached_property
    def cls(self) -> Any:
        """Imported only now, so that a kind in a large submodule costs nothing until it is used."""
        return getattr(importlib.import_module(self.module), self.name)
