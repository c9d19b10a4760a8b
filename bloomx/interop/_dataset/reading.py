"""The keys of one file of a dataset."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bloomx._errors import FormatError
from bloomx._files.folders import partition_values
from bloomx._files.places import Place
from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Column, Reader
from bloomx._keys.part_types import ANY, FLOAT32, type_of_column
from bloomx._keys.readings import read_as
from bloomx._keys.tables import zip_columns
from bloomx.interop._dataset.listing import open_file


@contextlib.contextmanager
def keys_of(place: Place, name: str, columns: Sequence[str]) -> Iterator[tuple[Reader, list[int]]]:
    """The keys, and each column's type. Any error in the block names the file."""
    from bloomx.interop._parquet_batches import ParquetFile, pa  # which needs the extra

    try:
        with open_file(place) as opened:
            file = ParquetFile(str(place), opened, {}, with_index=False)
            partition = partition_values(name.split("/")[:-1])
            _require_columns(file, columns, list(partition))
            stored = [column for column in columns if column in file.names]
            types = {field.name: type_of_column(field.type) for field in file.schema(stored)}
            constants = {one: _meanings(partition[one]) for one in columns if one in partition}
            yield (
                Reader(_rows(file, columns, constants)),
                [types.get(column, ANY) for column in columns],
            )
    except (pa.ArrowException, OSError, TypeError, ValueError) as error:
        if isinstance(error, MemoryError) or str(place) in str(error):
            raise
        is_ours = type(error) in (TypeError, ValueError)
        problem = "" if is_ours else " cannot be read as Parquet"
        raise (type(error) if is_ours else FormatError)(f"{place}{problem}: {error}") from error


def _require_columns(file: Any, columns: Sequence[str], partition: list[str]) -> None:
    names = list(dict.fromkeys([*file.names, *partition]))
    for column in columns:
        if column not in names:
            shown = ", ".join(map(repr, names[:20])) + (", ..." if names[20:] else "")
            raise ValueError(f"{file.name} has no column {column!r}; it has {shown}")
        if file.names.count(column) > 1:
            raise ValueError(f"{file.name} has several columns named {column!r}")


def _meanings(text: str | None) -> list[Any]:
    """A folder's name does not say what type its value has, so it goes in as each that it may."""
    if text is None:
        return [None]
    forms = read_as(next(open_batch([text])), ANY & ~FLOAT32).columns
    values = dict.fromkeys(form.pick(np.zeros(1, np.intp))[0] for form in forms)
    return list(values | dict.fromkeys([None] * (text.upper() == "NULL")))


def _rows(file: Any, columns: Sequence[str], constants: dict[str, list[Any]]) -> Iterator[Column]:
    if stored := [column for column in columns if column in file.names]:
        batches = ((len(batch), batch) for batch in file.batches(stored))
    else:
        batches = ((1, None) for rows in file.group_rows if rows)
    for count, batch in batches:
        choices = [  # a column may be in both places, and engines differ in which they believe
            (_forms(batch[name]) if name in stored else [])
            + [[one] * count for one in constants.get(name, ())]
            for name in columns
        ]
        for parts in itertools.product(*choices):
            yield from zip_columns(list(map(open_batch, parts)))


def _forms(array: Any) -> list[Any]:
    """Engines find a narrow float by the digits that it prints as, which are another double."""
    is_narrow = str(array.type) in ("float", "halffloat")
    return [array, array.cast("string").cast("double")] if is_narrow else [array]
