"""Tells which library an object comes from, without importing any."""

import functools
import sys


def is_from(library: str, keys: object, *class_names: str) -> bool:
    """Whether the object is of one of these classes."""
    module = sys.modules.get(library)
    kinds = (getattr(module, name, None) for name in class_names)
    return module is not None and isinstance(keys, tuple(filter(None, kinds)))


def has_arrow_interface(keys: object) -> bool:
    return hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__")


def library_of(data: object) -> str | None:
    """The dataframe library that the object's class comes or derives from."""
    kind: type = type(data)
    return class_library(kind)


@functools.lru_cache(maxsize=64)
def class_library(kind: type) -> str | None:
    roots = (str(base.__module__).partition(".")[0].lstrip("_") for base in kind.__mro__)
    return next((root for root in roots if root in ("pandas", "polars", "duckdb")), None)


def is_missing_marker(key: object) -> bool:
    markers = ("pandas", "NA"), ("pandas", "NaT"), ("numpy.ma", "masked")
    return any(key is getattr(sys.modules.get(module), name, markers) for module, name in markers)
