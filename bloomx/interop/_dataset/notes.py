"""What a ParquetIndex keeps beside its sets, and its form in JSON."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from bloomx._files.transfers import public_url
from bloomx._filters.index.packing import is_list_of
from bloomx._keys.part_types import ANY, BYTES, DURATION, FLOAT, FLOAT32, INTEGER, TEXT, TIME, UUID
from bloomx.interop._dataset.listing import Dataset, Pattern, Version

# What files call each type of column. ANY is that of a partition, or of a column of nulls.
_STORED_NAMES = {
    TEXT: "text", BYTES: "bytes", UUID: "UUID", INTEGER: "number", FLOAT: "float64",
    FLOAT32: "float32", TIME: "time", DURATION: "duration", ANY: "any",
}  # fmt: skip
_BY_STORED_NAME = {name: types for types, name in _STORED_NAMES.items()}


class Record(NamedTuple):
    """Of a file, as it was read."""

    version: Version
    types: tuple[int, ...]


@dataclasses.dataclass
class Notes:
    dataset: Dataset
    columns: tuple[str, ...]
    records: dict[str, Record]  # one for every set, and after Ctrl-C perhaps one more

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        records = (self.records[name] for name in names)
        return {
            "root": public_url(self.dataset.root),
            "patterns": self.dataset.patterns,
            "columns": self.columns,
            "files": [[*version, *map(_STORED_NAMES.get, types)] for version, types in records],
        }

    @classmethod
    def from_json(cls, notes: dict[str, Any], names: Sequence[str]) -> "Notes":
        match notes:
            case {"root": str(root), "patterns": patterns, "columns": columns, "files": files} if (
                len(notes) == 4
                and is_list_of(str, columns)
                and is_list_of(list, files)
                and is_list_of(list, patterns)
                and all(is_list_of(str, pattern) and len(pattern) == 2 for pattern in patterns)
                and columns
            ):
                records = (_record(file, len(columns)) for file in files)
                dataset = Dataset(root, tuple(Pattern(*pattern) for pattern in patterns))
                return cls(dataset, tuple(columns), dict(zip(names, records, strict=True)))
        raise ValueError("it does not say which dataset and columns it is of")


def _record(file: list[Any], column_count: int) -> Record:
    match file:
        case [str() | None as portable, int() | None as changed, *types] if len(
            types
        ) == column_count and all(one in _STORED_NAMES.values() for one in types):
            return Record(Version(portable, changed), tuple(_BY_STORED_NAME[one] for one in types))
    raise ValueError("a file's version or types are not valid")
