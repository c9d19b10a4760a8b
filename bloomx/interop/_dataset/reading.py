"""The keys of one file of a dataset."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.part_types import ANY, TIME, type_of_column
from bloomx._keys.tables import zip_columns
from bloomx._tables.columns import find_column
from bloomx.interop._dataset.meanings import meanings_of
from bloomx.interop._dataset.notes import NAIVE_TIME, ZONED_TIME

if TYPE_CHECKING:
    from bloomx._tables.parquet_file import ParquetFile


class KeyColumns:
    """Where a file has the key's parts: in its columns, in its path, or nowhere.

    A column may be in both places, and engines differ in which they believe. If ``is_exact``, the
    file counts, as that is what its rows will show.
    """

    def __init__(
        self,
        file: "ParquetFile",
        columns: Sequence[str],
        partition: Mapping[str, str | None],
        is_exact: bool = False,
    ) -> None:
        self.names = [None if name in file.partition else name for name in map(file.find, columns)]
        self.types = tuple(_type_of(file, name) for name in self.names)
        texts = list(partition.values())
        in_path = (find_column(column, list(partition), file.name) for column in columns)
        self._constants = [
            [] if at is None or (name and is_exact) else meanings_of(texts[at], is_exact)
            for name, at in zip(self.names, in_path, strict=True)
        ]

    def keys(self, file: "ParquetFile") -> Reader:
        """Of the same file, or of some of its groups. A row may stand for several."""
        return Reader(self._keys(file))

    def forms(self, arrays: Sequence[Any]) -> Iterator[Sequence[Any]]:
        """The parts of each key that these rows stand for."""
        choices = [
            (_forms(array) if name else [] if values else [array])
            + [[value] * len(array) for value in values]
            for name, array, values in zip(self.names, arrays, self._constants, strict=True)
        ]
        return itertools.product(*choices)

    def _keys(self, file: "ParquetFile") -> Iterator[Column]:
        if any(self.names):
            batches = (arrays for _, arrays in file.key_batches(self.names))
        else:
            batches = ([[None]] * len(self.names) for rows in file.group_rows if rows)
        for arrays in batches:
            for parts in self.forms(arrays):
                yield from as_rows(parts)


def as_rows(parts: Sequence[Any]) -> Iterator[Column]:
    return zip_columns(list(map(open_batch, parts)))


def _type_of(file: "ParquetFile", name: str | None) -> int:
    if name is None:
        return ANY
    types = type_of_column(file.stored_type(name))
    return types if types != TIME else ZONED_TIME if file.is_zoned(name) else NAIVE_TIME


def _forms(array: Any) -> list[Any]:
    """Engines find a narrow float by the digits that it prints as, which are another double."""
    is_narrow = str(array.type) in ("float", "halffloat")
    return [array, array.cast("string").cast("double")] if is_narrow else [array]
