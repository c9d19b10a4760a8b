"""A table's data file, with the columns that the table has now and without its deleted rows."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from bloomx._tables.arrow_paths import with_items
from bloomx._tables.arrow_text import chosen_rows
from bloomx._tables.lakes.schemas import list_like, plain_type
from bloomx._tables.lakes.snapshot import Snapshot
from bloomx._tables.parquet_file import ParquetFile, naming_errors, no_rows, pa


class TableFile(ParquetFile):
    """An index keeps the deleted rows, which a rollback of the table may bring back."""

    _FINE_UNIT = "us"  # neither format lets an INT96 time be finer

    def __init__(self, file: Any, table: Snapshot, name: str, keeps_deleted: bool = False) -> None:
        super().__init__(str(table.place(name)), file, {}, False)
        self._table, self._constants, self.names = table, table.constants(name), table.schema.names
        self._starts, self._start = np.cumsum([0, *self.group_rows]), 0
        self._int96: set[str] = set()  # the table says what its times are
        self._deleted = np.empty(0, np.intp)
        if table.has_deleted_rows(name) and not keeps_deleted:
            self._deleted = np.sort(table.deleted_rows(name))

    def of_groups(self, groups: range, file: Any) -> Self:
        part = super().of_groups(groups, file)
        part._start = int(self._starts[groups.start])
        return part

    def schema(self, names: list[str] | None = None) -> Any:
        schema = self._table.schema
        return schema if names is None else pa.schema(map(schema.field, names))

    @property
    def notes(self) -> dict[bytes, bytes]:
        return {}

    def stored_type(self, name: str) -> Any:
        return self._table.schema.field(name).type

    def batches(self, names: list[str] | None = None, most_rows: int = 0) -> Iterator[Any]:
        schema, stored = self.schema(names), list(self._stored)
        fields = list(map(self._table.fields.field, schema.names))
        with naming_errors(self.name):
            places = [self._table.position(field, stored) for field in fields]
        sources = [None if at is None else stored[at].name for at in places]
        start, present = self._start, [name for name in sources if name is not None]
        for batch in self._read(self._fine, present, most_rows):
            columns = [
                self._projected(None if source is None else batch[source], field, len(batch))
                for source, field in zip(sources, fields, strict=True)
            ]
            rows = pa.record_batch(columns, schema=schema) if columns else batch
            first, end = self._deleted.searchsorted([start, start + len(batch)])
            if first < end:
                is_live = np.ones(len(batch), np.bool_)
                is_live[self._deleted[first:end] - start] = False
                rows = chosen_rows(rows, is_live)
            start += len(batch)
            yield rows
        self._require_rows(start - self._start)
        if start == self._start:
            yield no_rows(schema)

    def _projected(self, array: Any, field: Any, length: int, above: tuple[str, ...] = ()) -> Any:
        kind, types, path = plain_type(field.type), pa.types, (*above, field.name)
        if array is None or types.is_null(array.type):
            value = self._constants.get(path)
            return pa.nulls(length, kind) if value is None else _repeated(value, kind, length)
        if types.is_struct(kind) and types.is_struct(array.type):
            stored, children = list(array.type), []
            for child in field.type:
                at = self._table.position(child, stored)
                values = None if at is None else array.field(at)
                children.append(self._projected(values, child, length, path))
            return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
        if types.is_map(kind) and types.is_map(array.type):
            entries, count = field.type.field(0), len(array.values)
            pair = zip(array.values.flatten(), entries.type, strict=True)
            children = [self._projected(*one, count, (*path, entries.name)) for one in pair]
            items = pa.StructArray.from_arrays(children, fields=list(kind.field(0).type))
            return with_items(array, kind, items)
        if hasattr(kind, "value_field") and hasattr(array.type, "value_field"):
            array = array.cast(list_like(kind, array.type.value_field))
            items = self._projected(array.values, field.type.value_field, len(array.values), path)
            return with_items(array, kind, items)
        return array if array.type == kind else array.cast(kind, safe=not types.is_timestamp(kind))


def _repeated(value: Any, kind: Any, length: int) -> Any:
    one = value if isinstance(value, pa.Scalar) else pa.scalar(value, kind)
    return pa.repeat(one, length).cast(kind)
