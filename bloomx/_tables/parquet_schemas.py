"""One schema for Parquet files whose columns, or the types of those, differ a little."""

from collections.abc import Callable
from typing import Any

from bloomx._tables.arrow_text import aligned
from bloomx._tables.columns import named_like
from bloomx._tables.parquet_file import ParquetFile, pa

_WIDEST = {
    **dict.fromkeys(("string", "large_string", "string_view"), pa.large_string()),
    **dict.fromkeys(("binary", "large_binary", "binary_view"), pa.large_binary()),
}


class CommonSchema:
    def __init__(self, schema: Any, source: str) -> None:
        self.schema, self._origins = schema, dict.fromkeys(schema.names, source)

    def include(self, other: ParquetFile, were_all_null: Callable[[str], bool]) -> None:
        """Widen it for another file. A column without values has no type to keep."""
        theirs = other.schema()
        if theirs.names != self.schema.names:
            names = named_like(theirs.names, self.schema.names)
            known = {name: one.with_name(name) for name, one in zip(names, theirs, strict=True)}
            for field in (field for field in known.values() if field.name not in self._origins):
                self.schema = self.schema.append(field.with_nullable(True))
                self._origins[field.name] = other.name
            theirs = [known.get(name, pa.field(name, pa.null())) for name in self.schema.names]
        for at, (ours, field) in enumerate(zip(self.schema, theirs, strict=True)):
            kind = _common(ours.type, field.type)
            if kind is None and other.is_all_null(field.name):
                kind = ours.type
            elif kind is None and were_all_null(field.name):
                kind = field.type
            elif kind is None:
                raise ValueError(
                    f"{other.name} and {self._origins[field.name]} differ in their columns "
                    f"({field.name!r} is {field.type} and {ours.type}), so their rows cannot share "
                    "one output: write to a folder, as in -o out/"
                )
            if kind != ours.type:
                self._origins[field.name] = other.name
            self.schema = self.schema.set(at, _retyped(ours, field, kind))


def conformed(batch: Any, schema: Any, source: str) -> Any:
    columns = []
    for column, field in zip(aligned(batch, schema.names), schema, strict=True):
        try:
            if column.type != field.type:
                is_empty = column.null_count == len(column)
                column = pa.nulls(len(column), field.type) if is_empty else column.cast(field.type)
        except pa.ArrowException as error:
            raise ValueError(
                f"{source}: column {field.name!r} does not fit the other inputs' type: {error}"
            ) from error
        columns.append(column)
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def concatenated(tables: list[Any]) -> Any:
    """Tables of different files as one, with missing values for the columns that some lack."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    kinds: dict[str, Any] = {}
    tables = list(tables)
    for at, table in enumerate(tables):
        tables[at] = table.rename_columns(named_like(table.schema.names, list(kinds)))
        for field in tables[at].schema:
            ours = kinds.setdefault(field.name, field.type)
            is_zoned = all(getattr(kind, "tz", None) for kind in (ours, field.type))
            theirs = pa.timestamp(field.type.unit, ours.tz) if is_zoned else field.type
            common = _common(ours, theirs)
            kinds[field.name] = _promoted(field.name, ours, theirs) if common is None else common
    schema = pa.schema(kinds, tables[0].schema.metadata)
    batches = (batch for table in tables for batch in table.to_batches())
    return pa.Table.from_batches([conformed(one, schema, "a file") for one in batches], schema)


def _promoted(name: str, *kinds: Any) -> Any:
    try:
        schemas = [pa.schema({name: kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException as error:
        raise ValueError(
            f"the files differ in the type of a column ({name!r} is {kinds[0]} and {kinds[1]}): "
            "leave it out of the columns"
        ) from error


def _retyped(ours: Any, theirs: Any, kind: Any) -> Any:
    return ours.with_type(kind).with_nullable(ours.nullable or theirs.nullable)


def _common(ours: Any, theirs: Any) -> Any:
    """The type that holds the values of both as they are, or None."""
    types, both = pa.types, (ours, theirs)
    if ours == theirs or types.is_null(theirs):
        return ours
    if types.is_null(ours):
        return theirs
    if any(map(types.is_dictionary, both)):
        return _common(*(kind.value_type if types.is_dictionary(kind) else kind for kind in both))
    if str(ours) in _WIDEST:
        return _WIDEST[str(ours)] if _WIDEST.get(str(theirs)) == _WIDEST[str(ours)] else None
    if set(both) == {pa.timestamp("ns"), pa.timestamp("us")}:  # as INT96 is read; the cast checks
        return pa.timestamp("us")
    is_list = all(types.is_list(kind) or types.is_large_list(kind) for kind in both)
    is_struct = all(map(types.is_struct, both)) and ours.names == theirs.names
    is_map = all(map(types.is_map, both))
    if not (is_list or is_struct or is_map):
        return None
    pairs = [(ours.field(i), theirs.field(i)) for i in range(ours.num_fields)]
    kinds = [_common(a.type, b.type) for a, b in pairs]
    if any(kind is None for kind in kinds):
        return None
    fields = [_retyped(a, b, kind) for (a, b), kind in zip(pairs, kinds, strict=True)]
    if is_map:
        return pa.map_(*fields[0].type)
    return pa.large_list(fields[0]) if is_list else pa.struct(fields)
