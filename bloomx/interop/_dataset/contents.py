"""The files that a dataset has at one moment, be it a folder or a table."""

import functools
import itertools
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bloomx._files.place import Place
from bloomx._files.remote import REQUESTS_AT_ONCE
from bloomx._tables.columns import find_column, missing_columns
from bloomx._tables.folders import partition_values
from bloomx._tables.lakes.snapshot import Log, Snapshot
from bloomx.interop._dataset.listing import Access, Dataset, Version
from bloomx.interop._dataset.notes import Table

if TYPE_CHECKING:
    from bloomx._tables.fetching import Fetched
    from bloomx._tables.parquet_file import ParquetFile


class Opened(NamedTuple):
    file: "ParquetFile"
    fetched: "Fetched"

    def of_groups(self, groups: range) -> "ParquetFile":
        return self.file.of_groups(groups, self.fetched.handle())


class Contents:
    versions: dict[str, Version]
    columns: tuple[str, ...]  # the key's, by their names of today
    table: Snapshot | None = None
    note: Table | None = None  # what an index keeps of that

    def places(self, names: Collection[str]) -> list[Place]:
        raise NotImplementedError

    @property
    def requests_at_once(self) -> int:
        is_local = all(place.path for place in self.places([*itertools.islice(self.versions, 1)]))
        return 1 if is_local else REQUESTS_AT_ONCE

    def spelled_columns(self) -> tuple[str, ...]:
        """The key's columns as the files spell them. One that none of them has is an error."""
        return self.columns

    def require_whole(self, names: Iterable[str]) -> None:
        """Fail if an engine that is handed these files would find rows that are deleted."""

    def open(self, name: str, keeps_deleted: bool = False) -> Opened:
        from bloomx._tables.fetching import Fetched  # which needs the extra

        (place,), size = self.places([name]), self.versions[name].size
        fetched = Fetched(place, size)
        return Opened(self._parquet(name, place, fetched.handle(), keeps_deleted), fetched)

    def partition(self, name: str) -> dict[str, str | None]:
        """The columns that are only text in a file's path."""
        return {}

    def folder_texts(self, column: str) -> dict[str, str]:
        """By folder, the text that a column has in its path."""
        found, position = {}, functools.cache(lambda names: find_column(column, names, "a path"))
        for folder, partition in self._partitions.items():
            if (at := position(tuple(partition))) is not None:
                found[folder] = list(partition.values())[at]
        return {folder: text for folder, text in found.items() if text is not None}

    @functools.cached_property
    def _partitions(self) -> dict[str, dict[str, str | None]]:
        folders = {name.rpartition("/")[0] for name in self.versions if "=" in name}
        return {folder: self.partition(f"{folder}/") for folder in folders}

    def _parquet(self, name: str, place: Place, file: Any, keeps_deleted: bool) -> "ParquetFile":
        raise NotImplementedError


class FolderContents(Contents):
    def __init__(
        self, dataset: Dataset, access: Access, versions: dict[str, Version], columns: Sequence[str]
    ) -> None:
        self._dataset, self._access = dataset, access
        self.versions, self.columns = versions, tuple(columns)

    def places(self, names: Collection[str]) -> list[Place]:
        return self._dataset.places(names, self._access)

    def partition(self, name: str) -> dict[str, str | None]:
        return partition_values(name)

    def spelled_columns(self) -> tuple[str, ...]:
        from bloomx._tables.parquet_file import spelled_names

        return spelled_names(self.columns, (self.open(name).file for name in self.versions))

    def _parquet(self, name: str, place: Place, file: Any, keeps_deleted: bool) -> "ParquetFile":
        from bloomx._tables.parquet_file import ParquetFile

        return ParquetFile(str(place), file, self.partition(name), False)


class TableContents(Contents):
    """By the identities that the key's columns had ``earlier``, it follows a rename."""

    def __init__(self, log: Log, columns: Sequence[str], earlier: Table | None) -> None:
        fields = earlier.fields if earlier else ()
        table, title = log.current(), f"the {log.format} table {log.place}"
        names, identities = table.fields.names, list(map(table.field_identity, table.fields))
        keys = []
        for part, column in enumerate(columns):
            at = find_column(column, names, title)
            if at is None and fields and fields[part] in identities:
                at = identities.index(fields[part])
            if at is None:
                raise ValueError(missing_columns([column], names, title))
            keys.append(at)
        self.table = self._table = table
        self.columns = tuple(names[at] for at in keys)
        self.note = Table(log.format, tuple(identities[at] for at in keys))
        # A data file never changes, but the table may come to mean another column of it.
        meaning = table.identity, self.note.fields, [str(table.fields[at].type) for at in keys]
        mark = zlib.crc32(ascii(meaning).encode())
        self.versions = {name: Version(f"{size} {mark:08x}") for name, size in table.sizes.items()}

    def places(self, names: Collection[str]) -> list[Place]:
        return list(map(self._table.place, names))

    def require_whole(self, names: Iterable[str]) -> None:
        if name := next(filter(self._table.has_deleted_rows, names), None):
            raise ValueError(
                f"{self._table.place(name)} holds rows that its table's {self._table.deletions} "
                "remove, so its name would mislead: take the rows, with read or with --rows"
            )

    def _parquet(self, name: str, place: Place, file: Any, keeps_deleted: bool) -> "ParquetFile":
        from bloomx._tables.lakes.projection import TableFile

        return TableFile(file, self._table, name, keeps_deleted)
