"""Fast, trustworthy Bloom filters for NumPy arrays and dataframes.

>>> f = bloomx.BloomFilter(capacity=1000, error_rate=0.01)
>>> f.update(np.arange(1000))
>>> f.contains_many(np.array([5, 999])).tolist()
[True, True]
"""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

if _find_spec("bloomx._core") is None:
    raise ImportError(
        f"bloomx was imported from {__path__[0]}, a source folder whose extensions are not built. "
        "Build them there with 'pip install -e .', or leave that folder to use an installed copy"
    )

from bloomx import sizing
from bloomx._distinct import estimate_distinct
from bloomx._engine.cpu import simd_level
from bloomx._engine.probes import murmur2_32, murmur2_64a
from bloomx._errors import (
    BloomxError,
    BloomxWarning,
    CapacityWarning,
    FileLockedError,
    FilterAccessError,
    FilterFullError,
    FormatError,
    IncompatibleFiltersError,
    KeyTypeWarning,
    UnclosedFileWarning,
)
from bloomx._files.loading import from_bytes, load
from bloomx._filters.base import Filter
from bloomx._filters.blocked import BlockedBloomFilter, SplitBlockBloomFilter
from bloomx._filters.bloom import BloomFilter
from bloomx._filters.chains.rotating import RotatingBloomFilter
from bloomx._filters.chains.scalable import ScalableBloomFilter
from bloomx._filters.count_min import CountMinSketch
from bloomx._filters.counting import CountingBloomFilter
from bloomx._filters.cuckoo import CuckooFilter
from bloomx._filters.deletable import DeletableBloomFilter
from bloomx._filters.exact import ExactSet
from bloomx._filters.exact.masks import is_first, isin
from bloomx._filters.expiring import ExpiringBloomFilter
from bloomx._filters.expiring_set import ExpiringHashSetFilter
from bloomx._filters.floom import FloomFilter
from bloomx._filters.fuse import BinaryFuseFilter
from bloomx._filters.hash_set import HashSetFilter
from bloomx._filters.index import FilterIndex
from bloomx._filters.mutable import MutableFilter
from bloomx._filters.partitioned import PartitionedBloomFilter
from bloomx._filters.quotient import QuotientFilter
from bloomx._filters.ribbon import RibbonFilter
from bloomx._filters.shared import open_shared
from bloomx._filters.variable_increment import VariableIncrementBloomFilter
from bloomx._keys.key_type import KeyType
from bloomx._keys.matrices import rows

__version__ = "2.0.0"

__all__ = [
    "BinaryFuseFilter",
    "BlockedBloomFilter",
    "BloomFilter",
    "BloomxError",
    "BloomxWarning",
    "CapacityWarning",
    "CountMinSketch",
    "CountingBloomFilter",
    "CuckooFilter",
    "DeletableBloomFilter",
    "ExactSet",
    "ExpiringBloomFilter",
    "ExpiringHashSetFilter",
    "FileLockedError",
    "Filter",
    "FilterAccessError",
    "FilterFullError",
    "FilterIndex",
    "FloomFilter",
    "FormatError",
    "HashSetFilter",
    "IncompatibleFiltersError",
    "KeyType",
    "KeyTypeWarning",
    "MutableFilter",
    "PartitionedBloomFilter",
    "QuotientFilter",
    "RibbonFilter",
    "RotatingBloomFilter",
    "ScalableBloomFilter",
    "SplitBlockBloomFilter",
    "UnclosedFileWarning",
    "VariableIncrementBloomFilter",
    "estimate_distinct",
    "from_bytes",
    "is_first",
    "isin",
    "load",
    "murmur2_32",
    "murmur2_64a",
    "open_shared",
    "rows",
    "simd_level",
    "sizing",
]  # fmt: skip

# The larger submodules load on first use. A type checker that saw __getattr__ would pass any name.
if TYPE_CHECKING:
    from bloomx import apps as apps
    from bloomx import dask as dask
    from bloomx import duckdb as duckdb
    from bloomx import interop as interop
    from bloomx import polars as polars
    from bloomx import ring as ring
    from bloomx import similarity as similarity
    from bloomx import spark as spark
else:

    def __getattr__(name):
        if name in ("apps", "dask", "duckdb", "interop", "polars", "ring", "similarity", "spark"):
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Pickles and tracebacks name the public home, so that private modules are free to move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
