"""Finds where a path leads in the schema of a Parquet file."""

from typing import Any, NamedTuple

from bloomx._tables.columns import find_column, list_columns
from bloomx._tables.parquet_file import ParquetFile, naming_errors, pa
from bloomx._tables.paths import EVERY, FieldPath, Step, parse_path


class ColumnPath(NamedTuple):
    """Its ``steps`` start within the column, and have the file's own names."""

    path: FieldPath
    column: str
    steps: tuple[Step, ...]
    kind: Any  # the type after the last step
    depth: int  # so many of the steps go into the lists at which the path ended

    @property
    def name(self) -> str:
        return self.path.field if self.steps else self.column

    @property
    def is_scalar(self) -> bool:
        return EVERY not in self.steps and not pa.types.is_nested(_decoded(self.kind))

    def require_readable(self, is_text: bool) -> None:
        """Items of other types could have another text in JSON, and so another key."""
        kind, types = _decoded(self.kind), pa.types
        if types.is_null(kind) or is_string(kind):
            return
        if is_text and self.steps:
            fits = str(kind) in ("binary", "large_binary", "binary_view")
        elif EVERY in self.steps:
            fits = types.is_integer(kind) or types.is_boolean(kind)
        else:
            fits = not types.is_nested(kind)
        if fits:
            return
        advice = self.path.to_member(self.depth, kind.names) if types.is_struct(kind) else ""
        if not (advice or is_text) and EVERY in self.steps:
            advice = ": the items of a list must be strings, integers or booleans"
        wanted = "string" if is_text else "key"
        held = "objects" if types.is_struct(kind) else f"values of type {kind}"
        raise TypeError(f"{self.path.field!r} has {held}, and is not a {wanted}{advice}")


def find_path(file: ParquetFile, field: str) -> ColumnPath | None:
    found = _resolved(file, field)
    return None if isinstance(found, str) else found


def why_absent(file: ParquetFile, field: str) -> str:
    """What to add to a list of the file's columns, if it lacks the field."""
    found = _resolved(file, field)
    return f"; {found}" if isinstance(found, str) and found else ""


def path_in_schema(schema: Any, field: str) -> ColumnPath:
    """For Arrow data that is in no file."""
    is_column = find_column(field, schema.names, "the table") is not None
    path = FieldPath(field, (field,)) if is_column else parse_path(field)
    found: ColumnPath | str = f"its columns are {list_columns(schema.names)}"
    if (at := find_column(path.head, schema.names, "the table")) is not None:
        found = _within(path, schema.names[at], schema.types[at])
    if isinstance(found, str):
        raise ValueError(f"the table has no field {field!r}: {found}")
    return found


def _resolved(file: ParquetFile, field: str) -> ColumnPath | str:
    path = parse_path(field) if file.find(field) is None else FieldPath(field, (field,))
    if (column := file.find(path.head)) is None:
        return path.malformed() if path.is_malformed else ""
    with naming_errors(file.name):
        kind = pa.string() if column in file.partition else file.stored_type(column)
        return _within(path, column, kind)


def _within(path: FieldPath, column: str, kind: Any) -> ColumnPath | str:
    steps: list[Step] = []
    for at, step in enumerate(path.steps[1:], 1):
        if pa.types.is_null(kind):
            break
        if not isinstance(step, str):
            if not (is_list(kind) or is_string(kind)):
                raise ValueError(path.no_list(at))
            steps.append(step)
            kind = kind.value_type if is_list(kind) else kind
            continue
        if is_string(kind) and path.takes_string(at):
            break
        names = kind.names if pa.types.is_struct(kind) else []
        if (place := find_column(step, names, repr(path.before(at)))) is None:
            return _no_member(path, at, kind)
        steps.append(names[place])
        kind = kind.field(place).type
    depth = 0
    while is_list(kind):
        kind, depth = kind.value_type, depth + 1
    return ColumnPath(path, column, (*steps, *[EVERY] * depth), kind, depth)


def _no_member(path: FieldPath, at: int, kind: Any) -> str:
    if path.is_malformed:
        return path.malformed()
    if is_list(kind):
        return path.no_object(at)
    if pa.types.is_struct(kind):
        return f"{path.before(at)!r} has {list_columns(kind.names)}"
    return f"{path.before(at)!r} is a {kind}, and only a struct has members"


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def is_string(kind: Any) -> bool:
    return str(_decoded(kind)) in ("string", "large_string", "string_view")


def _decoded(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind
