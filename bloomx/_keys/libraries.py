"""Tells which library an object comes from, without importing any."""

import functools
import sys


def is_from(library: str, keys: object, *class_names: str) -> bool:
    """Whether the object is of one of these classes."""
    if module := sys.modules.get(library):
        for name in class_names:
            if isinstance(keys, getattr(module, name, ())):
                return True
    return False


def is_subclass(library: str, kind: type, *class_names: str) -> bool:
    module = sys.modules.get(library)
    return any(issubclass(kind, getattr(module, name, ())) for name in class_names)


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
    pandas, masked = sys.modules.get("pandas"), sys.modules.get("numpy.ma")
    return key is getattr(pandas, "NA", None) or key is getattr(masked, "masked", None)
