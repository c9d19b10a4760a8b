"""Finds the Arrow data behind a Hugging Face dataset, whose own iterator takes 10 µs a row."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bloomx._keys.libraries import is_from

HUGGING_FACE = "datasets.arrow_dataset"  # many programs have a `datasets` of their own
_EXACT_FORMATS = (None, "arrow", "pandas", "polars")
_GATHERED_BYTES, _GATHERED_ROWS = 1 << 26, 1 << 20


def stored_data(keys: Any) -> Any:
    """A pyarrow column or table, or an iterator of them; None if the rows must be iterated."""
    if is_from("datasets.dataset_dict", keys, "DatasetDict", "IterableDatasetDict"):
        raise TypeError(f"a {type(keys).__name__} holds splits, not keys: choose a split's column")
    if is_from(HUGGING_FACE, keys, "Column"):
        dataset, data = _column(keys)
        if not _is_shown_as_stored(dataset, keys.features):
            return None
    elif is_from(HUGGING_FACE, keys, "Dataset"):
        dataset, data = keys, _table(keys)
    else:
        return None
    if dataset._indices is None:
        return data
    return _gathered(data, dataset._indices.column(0))  # as select, shuffle and filter leave it


def _column(column: Any) -> tuple[Any, Any]:
    """Its dataset, and its values in the order of storage."""
    source, name = column.source, column.column_name
    if is_from(HUGGING_FACE, source, "Dataset"):
        return source, source.data.column(name)
    dataset, structs = _column(source)
    return dataset, structs.flatten()[structs.type.get_field_index(name)]


def _table(dataset: Any) -> Any:
    shown = dataset.format
    names = [
        name
        for name in dataset.column_names
        if shown["output_all_columns"] or name in shown["columns"]
    ]
    if not _is_shown_as_stored(dataset, {name: dataset.features[name] for name in names}):
        raise TypeError(
            "this Dataset transforms, decodes or rounds what it stores, so its rows could mean "
            "either: pass one column, or select_columns(...).with_format(None)"
        )
    return dataset.data.table.select(names)


def _is_shown_as_stored(dataset: Any, features: Any) -> bool:
    if isinstance(features, dict):
        return all(_is_shown_as_stored(dataset, feature) for feature in features.values())
    if hasattr(features, "feature"):  # a list
        return _is_shown_as_stored(dataset, features.feature)
    if hasattr(features, "decode_example") and getattr(features, "decode", True):
        return False
    shown = dataset.format
    if shown["type"] in _EXACT_FORMATS:
        return True
    # The formats for tensors narrow floats to 32 bits, and JAX's integers too.
    is_narrowed = shown["type"] == "jax" or getattr(features, "dtype", "") in ("float64", "double")
    return not (shown["type"] == "custom" or shown["format_kwargs"] or is_narrowed)


def _gathered(data: Any, indices: Any) -> Iterator[Any]:
    """The rows at ``indices``, a bounded number at a time."""
    chunks = data.chunks if hasattr(data, "chunks") else data.to_batches()
    starts = np.cumsum([0, *map(len, chunks)])
    size = sum(chunk.nbytes for chunk in chunks)
    step = min(_GATHERED_BYTES * len(data) // (size + 1) + 1, _GATHERED_ROWS)
    for start in range(0, len(indices), step):
        rows = indices.slice(start, step).to_numpy().astype(np.int64)
        # pyarrow's take first joins all chunks, which for a mapped file may not fit in memory.
        yield data.take(rows) if size <= _GATHERED_BYTES else _take(chunks, starts, rows)


def _take(chunks: list[Any], starts: NDArray[Any], rows: NDArray[np.int64]) -> Any:
    pyarrow, order = sys.modules["pyarrow"], np.argsort(rows)
    rows, back = rows[order], np.empty_like(order)
    back[order] = np.arange(len(order))
    cuts = rows.searchsorted(starts)
    taken = [
        chunks[index].take(rows[cuts[index] : cuts[index + 1]] - starts[index])
        for index in np.flatnonzero(np.diff(cuts))
    ]
    is_column = isinstance(chunks[0], pyarrow.Array)
    return (pyarrow.chunked_array if is_column else pyarrow.Table.from_batches)(taken).take(back)
