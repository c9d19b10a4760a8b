"""A dict as the keys of an index, where its names would quietly match nothing."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from bloomx._keys.batches import open_batch
from bloomx._keys.columns import Reader
from bloomx._keys.libraries import has_arrow_interface
from bloomx._keys.tables import zip_columns
from bloomx._types import Keys


def index_keys(keys: Keys, columns: Sequence[str] = ()) -> Keys:
    """The batch itself, or the table that a mapping of exactly these ``columns`` stands for."""
    if not isinstance(keys, Mapping):
        return keys
    if not columns:
        raise TypeError(
            f"a {type(keys).__name__} could mean its keys or a table of its values: pass its "
            ".keys(), one of its values, or a dataframe"
        )
    if set(keys) != set(columns):
        raise TypeError(
            f"a {type(keys).__name__} must give the values of the index's columns, "
            f"{list(columns)}, and no others. To ask for its own keys, pass its .keys()"
        )
    for name in columns:
        _require_column(name, keys[name], is_alone=len(columns) == 1)
    if len(columns) == 1:
        only: Keys = keys[columns[0]]
        return only
    parts = [open_batch(keys[name]).counted() for name in columns]
    if len(set(lengths := [part.length for part in parts])) > 1:
        raise ValueError(f"the columns {list(columns)} differ in length: {lengths}")
    return Reader(zip_columns(parts), lengths[0])


def _require_column(name: str, values: Any, is_alone: bool) -> None:
    is_batch = isinstance(values, Iterable) or has_arrow_interface(values)
    if not is_batch or isinstance(values, str | bytes | bytearray | memoryview | Mapping):
        raise TypeError(f"column {name!r} must be a list of values, not {type(values).__name__}")
    if isinstance(values, Set) and not is_alone:
        raise TypeError(f"column {name!r} is a set, which has no order to make rows by: use a list")
