"""The keys of one file of a dataset."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bloomx._files.place import Place
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.part_types import ANY, FLOAT32, type_of_column
from bloomx._keys.readings import read_as
from bloomx._keys.tables import zip_columns
from bloomx._tables.columns import find_column
from bloomx._tables.folders import partition_values


@contextlib.contextmanager
def keys_of(place: Place, name: str, columns: Sequence[str]) -> Iterator[tuple[Reader, list[int]]]:
    """The keys, and each column's type. Any error in the block names the file."""
    from bloomx._tables.parquet_file import ParquetFile, naming_errors  # which needs the extra

    with naming_errors(str(place)), place.open(seekable=True) as opened:
        file, partition = ParquetFile(str(place), opened, {}, False), partition_values(name)
        names, values = list(map(file.find, columns)), list(partition.values())
        in_path = [find_column(column, list(partition), file.name) for column in columns]
        constants = [[] if at is None else _meanings(values[at]) for at in in_path]
        types = [
            ANY if one is None else type_of_column(file.schema([one])[0].type) for one in names
        ]
        yield Reader(_rows(file, names, constants)), types


def names_in(files: Mapping[str, Place], columns: Sequence[str]) -> tuple[str, ...]:
    """The columns as the files spell them. One that none of them has is an error."""
    from bloomx._tables.parquet_file import ParquetFile, spelled_names

    def opened() -> Iterator[ParquetFile]:
        for name, place in files.items():
            with place.open(seekable=True) as file:
                yield ParquetFile(str(place), file, partition_values(name), False)

    return spelled_names(columns, opened())


def _meanings(text: str | None) -> list[Any]:
    """A folder's name does not say what type its value has, so it goes in as each that it may."""
    if text is None:
        return [None]
    forms = read_as(next(open_batch([text])), ANY & ~FLOAT32).columns
    values = dict.fromkeys(form.pick(np.zeros(1, np.intp))[0] for form in forms)
    return list(values | dict.fromkeys([None] * (text.upper() == "NULL")))


def _rows(file: Any, names: list[str | None], constants: list[list[Any]]) -> Iterator[Column]:
    if any(names):
        batches = (keys for _, keys in file.key_batches(names))
    else:
        batches = ([[None]] * len(names) for rows in file.group_rows if rows)
    for keys in batches:
        choices = [  # a column may be in both places, and engines differ in which they believe
            (_forms(array) if name else [] if values else [array])
            + [[value] * len(array) for value in values]
            for name, array, values in zip(names, keys, constants, strict=True)
        ]
        for parts in itertools.product(*choices):
            yield from zip_columns(list(map(open_batch, parts)))


def _forms(array: Any) -> list[Any]:
    """Engines find a narrow float by the digits that it prints as, which are another double."""
    is_narrow = str(array.type) in ("float", "halffloat")
    return [array, array.cast("string").cast("double")] if is_narrow else [array]
