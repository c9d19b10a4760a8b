"""Takes the wrapping off a batch, so that readers see only the forms that they know."""

import functools
import itertools
import sys
from collections import UserDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np

from bloomx._keys.columns import Column, Reader
from bloomx._keys.hugging_face import HUGGING_FACE, stored_data
from bloomx._keys.key_type import KeyType
from bloomx._keys.lake_tables import is_lake_class, lake_batches
from bloomx._keys.libraries import (
    class_library,
    has_arrow_interface,
    is_from,
    is_missing_marker,
    is_subclass,
    library_of,
)

_ONLY_KEYS = frozenset({range, set, frozenset, dict})
# These are keys even if a subclass has __array__.
_KEYS: tuple[type, ...] = (np.generic, str, bytes, int, float, tuple)
_COPIED_BYTES = 1 << 23


class Batches:
    """The keys of several arrays, columns or tables in turn, which may come only once."""

    def __init__(self, batches: Iterable[Any], is_checked: bool = False) -> None:
        self._batches, self._is_checked = batches, is_checked

    def each(self) -> Iterator[Any]:
        """Each as ``native`` gives it, and never another ``Batches``."""
        for batch in self._batches:
            if not (self._is_checked or _is_batch(batch)):
                raise TypeError(
                    f"a batch of arrays or tables cannot also hold a {type(batch).__name__}"
                )
            batch = native(batch)
            if isinstance(batch, Batches):
                yield from batch.each()
            elif isinstance(batch, np.ndarray) and isinstance(self._batches, Resumed):
                yield from _copies(np.atleast_1d(batch))
            else:
                yield batch


class LazyBatch:
    """Keys that are worked out anew each time that they are read."""

    def open(self, spelling: int = 0) -> Reader:
        raise NotImplementedError

    def fitted(self, held: KeyType) -> "LazyBatch":
        """The same keys, made in the way that a filter's were."""
        raise NotImplementedError


class Resumed:
    """One pass over an iterable whose first key has been taken out."""

    def __init__(self, source: Any, head: list[Any], rest: Iterator[Any]) -> None:
        self._source, self.parts = source, (head, rest)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(*self.parts)


class _Counted(Resumed):
    def __len__(self) -> int:
        return len(self._source)


_NATIVE = (np.ndarray, str, bytes, bytearray, memoryview, Batches, Resumed, Reader, Column)


def native(keys: Any, arrays_are_items: bool = False) -> Any:
    """The same batch as an array, a library's column or table, Batches, or an iterable of keys.

    Use the result in its place, as the first item of an iterator has been taken.
    ``arrays_are_items`` is for batches of sets or pairs: only tables are then joined end to end.
    """
    if type(keys) in _ONLY_KEYS or isinstance(keys, _NATIVE):
        return keys
    if type(keys).__module__ == "builtins":
        return _by_first_item(keys, arrays_are_items)
    if isinstance(keys, LazyBatch):
        return keys.open()
    keys = _unwrapped(keys)
    if is_from("polars", keys, "LazyFrame"):
        return Batches(_collected(keys))
    if is_from("pyarrow.dataset", keys, "Dataset"):
        return Batches(_scanned(keys))
    if is_from("pyarrow.dataset", keys, "Scanner"):
        return keys.to_reader()
    if is_from("xarray", keys, "DataArray"):  # its Arrow export adds the coordinates
        return _as_array(keys)
    if has_arrow_interface(keys) or (library_of(keys) and not isinstance(keys, Iterator)):
        return keys
    if is_lake_class(type(keys)):
        return Batches(lake_batches(keys))
    if HUGGING_FACE in sys.modules and (stored := stored_data(keys)) is not None:
        return Batches(stored) if isinstance(stored, Iterator) else stored
    _refuse_tables(keys)
    return _by_first_item(keys, arrays_are_items)


def each_batch(keys: Any, arrays_are_items: bool = False) -> Iterator[Any]:
    """A stream's batches in turn, or else the one batch, each as ``native`` gives it."""
    keys = native(keys, arrays_are_items)
    return keys.each() if isinstance(keys, Batches) else iter([keys])


def mapped(keys: Any, convert: Callable[[Any], Any]) -> Any:
    """``convert`` of the batch as ``native`` gives it, or of each in a stream as it is read."""
    keys = native(keys)
    return Batches(map(convert, keys.each()), True) if isinstance(keys, Batches) else convert(keys)


def checked(keys: Any, check: Callable[[Any], object]) -> Any:
    """``native(keys)``. ``check`` sees it first, or each of its batches before that is read."""
    return mapped(keys, lambda batch: (check(batch), batch)[1])


def _package(keys: object) -> str:
    return str(type(keys).__module__).partition(".")[0]


def _unwrapped(keys: Any) -> Any:
    """narwhals exports what the library within would, which is not always its values."""
    is_wrapped = _package(keys) == "narwhals" and hasattr(keys, "to_native")
    return keys.to_native() if is_wrapped else keys


@functools.lru_cache(maxsize=64)
def _is_table(kind: type) -> bool:
    names = {base.__name__ for base in kind.__mro__}
    is_readable = has_arrow_interface(kind) or class_library(kind) is not None
    return is_readable and not names.isdisjoint({"DataFrame", "RecordBatch", "Table"})


def _is_batch(item: Any) -> bool:
    """Whether an item of an iterable is many keys. A list is not: it may be meant as a row."""
    kind: type = type(item)
    return _may_be_batch(kind) and getattr(item, "ndim", 1) != 0


@functools.lru_cache(maxsize=64)
def _may_be_batch(kind: type) -> bool:
    is_table = _is_table(kind)
    if issubclass(kind, _KEYS) or is_subclass("pyarrow", kind, "Scalar"):
        return False
    return (
        hasattr(kind, "__array__")
        or is_table
        or has_arrow_interface(kind)
        or issubclass(kind, LazyBatch | Reader | Column | Resumed)
        or is_subclass("polars", kind, "LazyFrame")
        or is_subclass("pyarrow.dataset", kind, "Dataset", "Scanner")
        or is_subclass(HUGGING_FACE, kind, "Dataset", "Column")
        or is_lake_class(kind)
    )


def _copies(array: Any) -> Iterator[Any]:
    """An iterator may refill one buffer, while a call such as from_keys still holds its keys."""
    count = min(array.nbytes // _COPIED_BYTES + 1, len(array))
    for index in range(count):
        yield array[len(array) * index // count : len(array) * (index + 1) // count].copy()


def _collected(query: Any) -> Iterator[Any]:
    """A generator, so that the query starts only when its rows are wanted."""
    yield from query.collect_batches(maintain_order=True, engine="streaming")


def _scanned(dataset: Any) -> Iterator[Any]:
    """A row group at a time, as a scan of the whole reads hundreds of megabytes ahead."""
    try:
        fragments = dataset.get_fragments()
    except ValueError:  # a filtered dataset does not give them out
        yield from dataset.to_batches()
        return
    for fragment in fragments:
        is_parquet = hasattr(fragment, "split_by_row_group")
        for part in fragment.split_by_row_group() if is_parquet else [fragment]:
            yield from part.to_batches(schema=dataset.schema)


def _refuse_tables(keys: Any) -> None:
    """Iterating over these would give the names of their columns, or lazy scalars."""
    package, name = _package(keys), type(keys).__name__
    if name == "DataFrame" or (package, name) == ("dask", "Array"):
        raise TypeError(
            f"a {package} {name} cannot be read directly: "
            "convert it to pandas or Arrow, or for Dask use bloomx.dask"
        )
    if hasattr(keys, "__dataframe__") or _maps_names_to_columns(keys):
        raise TypeError(
            f"a {package} {name} holds columns, not keys: pass one column, or convert it to "
            "pandas or Arrow. If its names are the keys, pass a list of them"
        )


def _maps_names_to_columns(keys: Any) -> bool:
    """Python's own mappings are batches of their keys, whatever their values are."""
    if not isinstance(keys, Mapping) or isinstance(keys, dict | UserDict):
        return False
    if _package(keys) in sys.stdlib_module_names:
        return False
    name = next(iter(keys), None)
    return hasattr(keys, "attrs") or (isinstance(name, str) and _is_array(keys[name]))


def _is_array(item: object) -> bool:
    if not hasattr(item, "__array__") or isinstance(item, np.generic):
        return False
    return not is_missing_marker(item)


def _by_first_item(keys: Any, arrays_are_items: bool) -> Any:
    """An iterable gives keys, or batches, or parts of the one array that it is."""
    is_array = hasattr(keys, "__array__")
    try:
        items = iter(keys)
    except TypeError:
        if not is_array or isinstance(keys, np.generic):
            raise
        return _as_array(keys)
    head = list(itertools.islice(items, 1))
    if is_array and (_is_array(head[0]) if head else getattr(keys, "ndim", 1) > 1):
        return _as_array(keys)
    is_builtin = isinstance(keys, Collection) and _package(keys) in sys.stdlib_module_names
    again = (
        keys
        if is_builtin
        else (_Counted if isinstance(keys, Sized) else Resumed)(keys, head, items)
    )
    first = head[0] if head else None
    kind: type = type(first)
    if not _may_be_batch(kind):
        return again
    return Batches(again) if (_is_table(kind) if arrays_are_items else _is_batch(first)) else again


def _as_array(keys: Any) -> Any:
    """NumPy would turn pandas' nullable integers into floats, and so into other keys."""
    if library_of(getattr(keys, "dtype", None)) != "pandas":
        return np.asanyarray(keys)
    if library_of(stored := getattr(keys, "data", None)) != "pandas":
        raise TypeError(f"convert the {type(keys).__name__} of {keys.dtype} to a pandas Series")
    return stored
