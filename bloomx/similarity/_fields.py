"""The texts in a nested or listed field of a table."""

from collections.abc import Iterator
from typing import Any, cast

from bloomx._keys.libraries import has_arrow_interface, is_from
from bloomx._keys.native import each_batch
from bloomx._types import Keys

_ROWS_AT_ONCE = 1 << 13


class FieldTexts(Iterator[Any]):
    """Arrow arrays of texts."""

    def __init__(self, table: Keys, field: str) -> None:
        self._batches = _batches_with_paths(table, field)

    def __next__(self) -> Any:
        from bloomx._tables.arrow_paths import read_path  # which needs the extra

        return read_path(*next(self._batches), is_text=True)

    def with_strings(self) -> Iterator[tuple[Any, Any]]:
        """Each array, and the strings of those texts in it that are joined from several."""
        from bloomx._tables.arrow_paths import joined_strings, read_path

        for rows, path in self._batches:
            yield read_path(rows, path, is_text=True), joined_strings(rows, path)


def _batches_with_paths(table: Keys, field: str) -> Iterator[tuple[Any, Any]]:
    from bloomx._tables.parquet_file import pa
    from bloomx._tables.parquet_paths import path_in_schema

    if is_from("datasets", table, "IterableDataset"):
        parts = cast(Any, table).with_format("arrow").iter(_ROWS_AT_ONCE)
    else:
        parts = each_batch(table)
    for part in parts:
        if not has_arrow_interface(part):
            raise TypeError(f"texts_in takes a table, not {type(table).__name__}")
        reader = pa.RecordBatchReader.from_stream(part)
        (path := path_in_schema(reader.schema, field)).require_readable(is_text=True)
        for batch in reader:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                yield batch.slice(start, _ROWS_AT_ONCE), path


def texts_in(table: Keys, field: str = "text") -> Keys:
    """One text for each row of a table, as a batch that can be read once. It needs pyarrow.

    ``table`` is a Hugging Face ``Dataset``, a dataframe or anything else that gives Arrow data.
    ``field`` is a column or a path into one, as for ``--field``. The strings that it reaches in a
    row are joined by line feeds. :func:`shingles` also takes each short one by itself.

    >>> import pyarrow as pa
    >>> chats = pa.table({"messages": [[{"content": "Hi"}, {"content": "Hello"}]] * 2})
    >>> texts = bloomx.similarity.texts_in(chats, "messages[].content")
    >>> bloomx.similarity.SeenTexts(10).add_many(texts).tolist()
    [True, False]
    """
    return FieldTexts(table, field)
