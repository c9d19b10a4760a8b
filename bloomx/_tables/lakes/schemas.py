"""A table's types without the notes on how it stores them, which would be wrong in other files."""

from collections.abc import Sequence
from typing import Any

from bloomx._tables.parquet_file import pa


def plain_schema(fields: Sequence[Any]) -> Any:
    return pa.schema(map(_plain_field, fields))


def _plain_field(field: Any) -> Any:
    return pa.field(field.name, plain_type(field.type), field.nullable)


def plain_type(kind: Any) -> Any:
    if not kind.num_fields:
        return kind
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field))
    return list_like(kind, _plain_field(kind.value_field))


def list_like(kind: Any, item: Any) -> Any:
    return pa.large_list(item) if pa.types.is_large_list(kind) else pa.list_(item)
