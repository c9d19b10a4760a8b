"""Type aliases for signatures."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class ArrayLike(Protocol):
    def __array__(self) -> Any: ...


class LazyFrame(Protocol):
    def collect_schema(self) -> Any: ...


class Dataset(Protocol):
    def to_batches(self) -> Any: ...


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> int | None: ...


class LakeTable(Protocol):
    def scan(self) -> Any: ...


class LakeScan(Protocol):
    def plan_files(self) -> Any: ...


Keys: TypeAlias = (
    Iterable[Any]
    | ArrowArray
    | ArrowStream
    | ArrayLike
    | LazyFrame
    | Dataset
    | LakeTable
    | LakeScan
)
Mask: TypeAlias = NDArray[np.bool_]
Counts: TypeAlias = NDArray[np.uint64]
Rows: TypeAlias = NDArray[np.intp]
Section: TypeAlias = NDArray[np.uint8]
FilePath: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, Any] | None
