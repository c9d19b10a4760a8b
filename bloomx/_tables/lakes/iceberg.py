"""Iceberg tables, through pyiceberg."""

import collections
import functools
import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bloomx._extras import require
from bloomx._files.place import Place
from bloomx._files.remote import Remote
from bloomx._tables.lakes.finding import HINT, ICEBERG, METADATA_NAME
from bloomx._tables.lakes.snapshot import LibraryFile, Log, Snapshot, local_path, stored_id
from bloomx._types import Rows

_tables, pa = require("pyiceberg.table", "iceberg"), require("pyarrow", "iceberg")
_EQUALITY_DELETES = require("pyiceberg.manifest", "iceberg").DataFileContent.EQUALITY_DELETES
_ENDINGS = (".metadata.json", ".gz.metadata.json", ".metadata.json.gz")


class IcebergLog(Log):
    """A catalog or a version hint tells the current metadata file. One that was named stays."""

    format = ICEBERG

    def __init__(self, table: Any) -> None:
        self._catalog: Any = None
        self._excused: set[str] = set()
        self._latest: _IcebergSnapshot | None = None
        if isinstance(table, Place):
            self.place = table
            self.io: Any = _Files(table)
            return
        self.place, self.io = _place_of(table.metadata_location, {}), table.io
        self.is_borrowed = not self.place.path
        if not isinstance(table, _tables.StaticTable):
            self._catalog, self._name = table.catalog, table.name()

    def _read(self) -> Snapshot:
        if self._catalog is None:
            file = self.place if self._is_pinned else _hinted(self.place)
            with self.naming_errors():
                table = self._static_table(file)
        else:
            with self.naming_errors():
                table = self._catalog.load_table(self._name)
            self.place, self.io = _place_of(table.metadata_location, {}), table.io
        latest = self._latest
        if latest is None or latest.metadata != table.metadata:
            with self.naming_errors():
                latest = self._latest = _IcebergSnapshot(self, table)
        return latest

    def require_latest(self) -> None:
        with self.noticing_absence():
            newer = sorted(self._rivals() - self._excused)
        if newer:
            raise ValueError(
                f"the Iceberg table may have changed, as {newer[-1]} lies beside {self.place}, and "
                "only its catalog knows: give the table or its current metadata file to relocate, "
                "or to --dataset"
            )

    def vouch(self) -> None:
        self._excused = self._rivals()

    @property
    def _is_pinned(self) -> bool:
        return self.place.name.endswith(_ENDINGS)

    def _rivals(self) -> set[str]:
        """The other metadata files that are not plainly earlier ones of the same table."""
        if self._catalog is not None or not self._is_pinned:
            return set()
        numbers = {name: _number(name) for name, _ in self.place.parent.children()}
        ours = first = numbers.pop(self.place.name, None) or 0
        present = collections.Counter(numbers.values())
        while first > 0 and present[first - 1]:
            first -= 1
        # A table that is dropped and made again starts from 0, among the old one's files.
        earlier = range(max(first, present[0] > 1), ours)
        return {name for name, number in numbers.items() if number >= 0 and number not in earlier}

    def _static_table(self, file: Place) -> Any:
        serializers = require("pyiceberg.serializers", "iceberg")
        codec = serializers.Compressor.get_compressor(file.name.replace(_ENDINGS[2], _ENDINGS[1]))
        with self.io.new_input(file.address).open() as stream:
            metadata = serializers.FromByteStream.table_metadata(stream, compression=codec)
        catalog = require("pyiceberg.catalog.noop", "iceberg").NoopCatalog("none")
        return _tables.StaticTable(("table",), metadata, file.address, self.io, catalog)


class _IcebergSnapshot(Snapshot):
    deletions = "delete files"

    def __init__(self, log: IcebergLog, table: Any) -> None:
        self._log, self.metadata = log, table.metadata
        self.identity, self.fields = str(self.metadata.table_uuid), table.schema().as_arrow()
        self._tasks, folder = {}, f"{self.metadata.location.rstrip('/')}/"
        tasks = list(table.scan().plan_files())
        _require_whole_log(table, len(tasks))
        for task in reversed(tasks):  # the latest manifest comes first
            for file in (task.file, *task.delete_files):
                _require_known(file, is_data=file is task.file)
            self._tasks[task.file.file_path.removeprefix(folder)] = task
        if len(self._tasks) < len(tasks):
            raise ValueError("it lists a data file twice")
        self.sizes = {name: task.file.file_size_in_bytes for name, task in self._tasks.items()}
        self._deletes = functools.lru_cache(16)(self._read_deletes)  # one may serve many files

    def place(self, name: str) -> Place:
        return self._place_of(self._tasks[name].file)

    def field_identity(self, field: Any) -> str:
        return (stored_id(field) or b"").decode()

    def position(self, field: Any, stored: Sequence[Any]) -> int | None:
        if any(ids := list(map(stored_id, stored))):
            return ids.index(wanted) if (wanted := stored_id(field)) in ids else None
        if not self._mapped_names:
            raise ValueError("it has no field ids, and its table has no name mapping")
        names = self._mapped_names.get(self.field_identity(field), ())
        return next((at for at, one in enumerate(stored) if one.name in names), None)

    def constants(self, name: str) -> dict[tuple[str, ...], Any]:
        file = self._tasks[name].file
        return self._defaults | {
            self._paths[field.source_id]: file.partition[at]
            for at, field in enumerate(self.metadata.specs()[file.spec_id].fields)
            if str(field.transform) == "identity" and field.source_id in self._paths
        }

    def has_deleted_rows(self, name: str) -> bool:
        """A delete file may be listed for every file of its partition."""
        return bool(self._tasks[name].delete_files) and len(self.deleted_rows(name)) > 0

    def deleted_rows(self, name: str) -> Rows:
        task = self._tasks[name]
        found = [self._deletes(file).get(task.file.file_path, ()) for file in task.delete_files]
        return np.concatenate([np.asarray(rows, np.intp) for rows in found])

    def _read_deletes(self, file: Any) -> dict[str, Any]:
        with self._place_of(file).open() as opened, self._log.naming_errors():
            data = opened.read()
            if file.file_format.name == "PUFFIN":
                vectors = require("pyiceberg.table.deletion_vector", "iceberg")
                found = vectors.deletion_vectors_from_puffin_file(vectors.PuffinFile(data))
                return {one.referenced_data_file: one.to_vector() for one in found}
            parquet = require("pyarrow.parquet", "iceberg").ParquetFile(pa.BufferReader(data))
            pairs = parquet.read(["file_path", "pos"], use_threads=False)
            by_file = pairs.group_by("file_path", use_threads=False).aggregate([("pos", "list")])
        rows = (one.values for one in by_file["pos_list"])
        return dict(zip(by_file["file_path"].to_pylist(), rows, strict=True))

    def _place_of(self, file: Any) -> Place:
        place = _place_of(file.file_path, self._log.place.options)
        if place.path or isinstance(self._log.io, _Files):
            return place
        opener = self._log.io.new_input(file.file_path).open
        return LibraryFile(file.file_path, file.file_size_in_bytes, opener)

    @cached_property
    def _paths(self) -> dict[int, tuple[str, ...]]:
        return dict(_paths_in(self.fields, ()))

    @cached_property
    def _defaults(self) -> dict[tuple[str, ...], Any]:
        fields = require("pyiceberg.schema", "iceberg").index_by_id(self.metadata.schema())
        return {path: fields[number].initial_default for number, path in self._paths.items()}

    @cached_property
    def _mapped_names(self) -> dict[str, list[str]]:
        return dict(_names_in(self.metadata.name_mapping() or ()))


class _Files:
    """As much of pyiceberg's FileIO as it takes to read a log through a place's own store."""

    def __init__(self, place: Place) -> None:
        self._place, self.location = place, place.address
        self.properties: dict[str, str] = {}

    def new_input(self, location: str) -> "_Files":
        return _Files(_place_of(location, self._place.options))

    def __len__(self) -> int:
        return self._place.entry().size or len(self.open().getvalue())

    def open(self, seekable: bool = True) -> io.BytesIO:
        with self._place.open() as file:
            return io.BytesIO(file.read())


def _place_of(address: str, options: dict[str, Any]) -> Place:
    return local_path(address) or Remote(address, options)


def _hinted(table: Place) -> Place:
    folder = table / "metadata"
    if not (folder / HINT).find():
        raise ValueError(
            f"{table} is an Iceberg table without a {HINT}, so its folder does not say which "
            f"snapshot is current: pass that snapshot's .metadata.json file in {folder}, as the "
            "catalog names it, or in Python the pyiceberg Table"
        )
    with (folder / HINT).open() as file:
        hint = file.read(1000).decode("utf-8-sig", "replace").strip()

    def named(*stems: str) -> Place | None:
        names = (stem + ending for stem in stems for ending in _ENDINGS)
        return next((folder / name for name in names if (folder / name).find()), None)

    if hint.endswith(_ENDINGS):
        return folder / hint.rpartition("/")[2]
    found = named(f"v{hint}", hint) if hint.isprintable() else None
    if found is None:
        raise ValueError(f"{folder / HINT} says {hint[:60]!r}, but no metadata file is so named")
    # There the rename of the next file is the commit, and the hint is written afterwards.
    while hint.isdecimal() and (later := named(f"v{(hint := str(int(hint) + 1))}")):
        found = later
    return found


def _number(name: str) -> int:
    found = METADATA_NAME.fullmatch(name)
    return int(found[1] or found[2]) if found else -1


def _require_whole_log(table: Any, file_count: int) -> None:
    """An Avro file that is cut between two blocks reads as a shorter one."""
    if (snapshot := table.current_snapshot()) is None:
        return
    manifests = snapshot.manifests(table.io)
    if not manifests and int((snapshot.summary or {}).get("total-data-files") or 0):
        raise ValueError(f"{snapshot.manifest_list} is cut short")
    of_data = (one for one in manifests if not one.content)
    stated = sum((one.added_files_count or 0) + (one.existing_files_count or 0) for one in of_data)
    for one in manifests:  # asking for a size may take a request
        is_suspect = one.content or file_count < stated
        if is_suspect and len(table.io.new_input(one.manifest_path)) < one.manifest_length:
            raise ValueError(f"{one.manifest_path} is cut short")


def _require_known(file: Any, is_data: bool) -> None:
    if file.content == _EQUALITY_DELETES:
        raise ValueError("it has equality deletes: rewrite its data files first")
    if file.file_format.name not in (("PARQUET",) if is_data else ("PARQUET", "PUFFIN")):
        raise ValueError(f"it has {file.file_format.name} files, and only Parquet is read")


def _names_in(mapping: Any) -> Iterator[tuple[str, list[str]]]:
    for field in mapping:
        yield str(field.field_id), field.names
        yield from _names_in(field.fields)


def _paths_in(fields: Any, above: tuple[str, ...]) -> Iterator[tuple[int, tuple[str, ...]]]:
    for field in fields:
        if number := stored_id(field):
            yield int(number), (*above, field.name)
        children = map(field.type.field, range(field.type.num_fields))
        yield from _paths_in(children, (*above, field.name))
