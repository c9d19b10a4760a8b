"""What a ParquetIndex keeps beside its sets, and its form in JSON."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from bloomx._files.transfers import public_url
from bloomx._filters.index.packing import is_list_of
from bloomx._keys.part_types import ANY, BYTES, DURATION, FLOAT, FLOAT32, INTEGER, TEXT, TIME, UUID
from bloomx._tables.lakes.finding import DELTA, ICEBERG
from bloomx.interop._dataset.listing import WHOLE, Dataset, Pattern, Version
from bloomx.interop._dataset.spans import are_set_names, files_of

# A bare TIME is from a file that does not say which of these it is.
ZONED_TIME, NAIVE_TIME = TIME | 256, TIME | 512
# What files call each type of column. ANY is that of a partition, or of a column of nulls.
_STORED_NAMES = {
    TEXT: "text", BYTES: "bytes", UUID: "UUID", INTEGER: "number", FLOAT: "float64",
    FLOAT32: "float32", TIME: "time", ZONED_TIME: "zoned time", NAIVE_TIME: "naive time",
    DURATION: "duration", ANY: "any",
}  # fmt: skip
_BY_STORED_NAME = {name: types for types, name in _STORED_NAMES.items()}
_MEMBERS = {"root", "patterns", "columns", "files", "digests", "table"}


class Record(NamedTuple):
    """Of a file, as it was read."""

    version: Version
    types: tuple[int, ...]
    digest: int | None


class Table(NamedTuple):
    format: str
    fields: tuple[str, ...]  # the identities of the key's columns


@dataclasses.dataclass
class Notes:
    dataset: Dataset  # of a table only the root counts, which may be a metadata file
    columns: tuple[str, ...]
    records: dict[str, Record]  # one for every file with sets, and after Ctrl-C perhaps one more
    table: Table | None = None

    @property
    def may_be_of_a_table(self) -> bool:
        """An index without digests is from when a table's folder passed for a plain one."""
        digests = (record.digest is None for record in self.records.values())
        return self.dataset.patterns == WHOLE and all(digests)

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        records = [self.records[name] for name in files_of(names)]
        digests = [record.digest for record in records]
        return {
            "root": public_url(self.dataset.root),
            "patterns": self.dataset.patterns,
            "columns": self.columns,
            "files": [[*one.version, *map(_STORED_NAMES.get, one.types)] for one in records],
            **({"digests": digests} if digests.count(None) < len(digests) else {}),
            **({"table": self.table._asdict()} if self.table else {}),
        }

    @classmethod
    def from_json(cls, notes: dict[str, Any], names: Sequence[str]) -> "Notes":
        match notes:
            case {"root": str(root), "patterns": patterns, "columns": columns, "files": files} if (
                notes.keys() <= _MEMBERS
                and is_list_of(str, columns)
                and is_list_of(list, files)
                and is_list_of(list, patterns)
                and all(is_list_of(str, pattern) and len(pattern) == 2 for pattern in patterns)
                and columns
                and are_set_names(names)
            ):
                records = _records(files, notes.get("digests", [None] * len(files)), len(columns))
                return cls(
                    Dataset(root, tuple(Pattern(*pattern) for pattern in patterns)),
                    tuple(columns),
                    dict(zip(files_of(names), records, strict=True)),
                    _table(notes["table"], len(columns)) if "table" in notes else None,
                )
        raise ValueError("it does not say which dataset and columns it is of")


def _records(files: list[list[Any]], digests: Any, column_count: int) -> list[Record]:
    """A column of the list at a time, as every load of an index waits for this."""
    is_whole = isinstance(digests, list) and len(digests) == len(files)
    if is_whole and set(map(len, files)) <= {2 + column_count}:
        portable, changed, *types = zip(*files, strict=True) if files else [()] * 3
        if (
            _are(str, portable)
            and _are(int, changed)
            and _are(int, digests)
            and all(_are(str, names) and {*names} <= _BY_STORED_NAME.keys() for names in types)
        ):
            parts = zip(*(map(_BY_STORED_NAME.get, names) for names in types), strict=True)
            return list(map(Record, map(Version, portable, changed), parts, digests))
    raise ValueError("a file's version, types or digest are not valid")


def _are(kind: type, values: Sequence[Any]) -> bool:
    return set(map(type, values)) <= {kind, type(None)}


def _table(table: Any, column_count: int) -> Table:
    match table:
        case {"format": format, "fields": fields} if (
            len(table) == 2
            and format in (DELTA, ICEBERG)
            and is_list_of(str, fields)
            and len(fields) == column_count
        ):
            return Table(format, tuple(fields))
    raise ValueError("it does not say what kind of table it is of")
