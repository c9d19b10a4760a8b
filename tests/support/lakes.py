"""Delta and Iceberg tables with one interface. ``scan`` is the library's own answer.

What a library cannot write is written here, from the format's specification.
"""

import functools
import itertools
import json
import os
import struct
import uuid
import zlib
from pathlib import Path
from urllib.parse import quote, unquote

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import manifest
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from pyroaring import BitMap

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
VECTOR_MAGIC = bytes.fromhex("d1d33964")
PATH_ID, POSITION_ID = 2147483546, 2147483545
PHYSICAL_NAME, COLUMN_ID = "delta.columnMapping.physicalName", "delta.columnMapping.id"


def plain(kind):
    """An Arrow type without the choices of layout that readers are free to make."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: plain(field.type) for field in kind})
    if pa.types.is_map(kind):
        return pa.map_(plain(kind.key_type), plain(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(plain(kind.value_type))
    if kind in (pa.large_string(), pa.string_view()):
        return pa.string()
    return pa.binary() if kind in (pa.large_binary(), pa.binary_view()) else kind


def rows_of(table):
    """The rows as tuples, in an order that depends only on their values."""
    return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)


def contents(table):
    """What two answers must share: names, types and rows."""
    return [(field.name, plain(field.type)) for field in table.schema], rows_of(table)


def _roaring(positions):
    return VECTOR_MAGIC + struct.pack("<qi", 1, 0) + BitMap(positions).serialize()


def _framed(vector):
    return struct.pack(">i", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))


def _z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))


def _positions(path, column, values):
    stored = pq.ParquetFile(path).read([column])[column].to_pylist()
    return {position for position, value in enumerate(stored) if value in values}


def _with_id(field, number):
    return field.with_metadata({"PARQUET:field_id": str(number)})


class Lake:
    """``table`` is the library's object, and ``place`` the path that stands for the table."""

    def matching(self, key, values):
        """The library's rows with these values of a column, or of a list of columns."""
        rows = self.scan()
        if isinstance(key, str):
            keys = rows[key].to_pylist()
        else:
            keys = zip(*(rows[name].to_pylist() for name in key), strict=True)
        return rows.filter(pa.array([each in values for each in keys], pa.bool_()))

    def listing(self):
        """Every file and folder, with the size of each file."""
        return {path: path.is_file() and path.stat().st_size for path in self.folder.rglob("*")}


class Delta(Lake):
    """``mapping`` is a mode of column mapping, which renames and drops need."""

    def __init__(self, folder, rows, partition_by=(), *, mapping=None):
        self.folder = Path(folder).absolute()
        self.place = str(self.folder)
        self._names = itertools.count(1)
        self._hidden = {}
        self._mapping = mapping
        rows = pa.table(rows)
        if mapping:
            self._create(rows.schema, partition_by)
        else:
            deltalake.DeltaTable.create(self.place, rows.schema, partition_by=list(partition_by))
        if len(rows):
            self.append(rows)

    @property
    def table(self):
        return deltalake.DeltaTable(self.place)

    def scan(self):
        rows = pa.table(self.table.scan())
        return rows.cast(pa.schema({field.name: plain(field.type) for field in rows.schema}))

    def files(self):
        return sorted(str(self._path(add)) for add in self.adds())

    def version(self):
        return len(list(self.folder.glob("_delta_log/*.json"))) - 1

    def append(self, rows):
        if self._mapping:
            self.add_file(rows)
        else:
            deltalake.write_deltalake(self.place, self._typed(rows), mode="append")

    def overwrite(self, rows):
        if self._mapping:
            self.commit(*map(self._removal, self.adds()), *self._write(rows))
        else:
            deltalake.write_deltalake(self.place, self._typed(rows), mode="overwrite")

    def delete(self, column, values):
        """Rewrites the files without the rows."""
        self.table.delete(f"{column} in ({', '.join(map(repr, values))})")

    def compact(self):
        if self._mapping:
            self.overwrite(self.scan())
        else:
            self.table.optimize.compact()

    def checkpoint(self):
        self.table.create_checkpoint()

    def restore(self, version):
        """Makes the files of a version live again, with the deletion vectors that they had."""
        then, now = self.adds(version), self.adds()
        gone = [self._removal(add) for add in now if add not in then]
        self.commit(*gone, *({"add": add} for add in then if add not in now))

    def add_column(self, name, kind):
        """A name is a tuple for a field inside a column."""
        field = self._schema_of(pa.schema({_parts(name)[-1]: kind}))["fields"][0]
        self._change_fields(name, lambda fields, _: fields.append(field))

    def rename(self, name, new):
        self._change_fields(name, lambda _, field: field.update(name=new), {name: new})

    def drop(self, name):
        self._change_fields(name, lambda fields, field: fields.remove(field))

    def promote(self, name):
        """Widens an int to a long. deltalake cannot scan the table after this."""
        self.require("typeWidening")

        def widen(_, field):
            field["type"] = "long"
            field["metadata"]["delta.typeChanges"] = [{"fromType": "integer", "toType": "long"}]

        self._change_fields(name, widen)

    def add_file(self, rows, **options):
        """Appends through pyarrow's writer, which takes the options."""
        self.commit(*self._write(rows, **options))

    def hide(self, column, values, *, inline=False):
        """Deletes rows by deletion vectors. Those on disk share one file."""
        self.require("deletionVectors")
        stored = self._field(self._schema(), column)["metadata"].get(PHYSICAL_NAME, column)
        name = uuid.UUID(int=next(self._names))
        file, actions = bytearray(b"\1"), []
        for add in self.adds():
            before = self._hidden.get(json.dumps(add.get("deletionVector"), sort_keys=True), set())
            path = self._path(add)
            has_column = stored in pq.read_schema(path).names
            positions = before | (_positions(path, stored, values) if has_column else set())
            if positions == before:
                continue
            vector = _roaring(positions)
            entry = {"sizeInBytes": len(vector), "cardinality": len(positions)}
            if inline:
                entry |= {"storageType": "i", "pathOrInlineDv": _z85(vector)}
            else:
                entry |= {"storageType": "u", "pathOrInlineDv": _z85(name.bytes)}
                entry["offset"] = len(file)
                file += _framed(vector)
            self._hidden[json.dumps(entry, sort_keys=True)] = positions
            stats = json.dumps({"numRecords": pq.read_metadata(path).num_rows})
            add = {key: value for key, value in add.items() if value is not None}
            actions += [
                self._removal(add),
                {"add": add | {"deletionVector": entry, "stats": stats}},
            ]
        if len(file) > 1:
            (self.folder / f"deletion_vector_{name}.bin").write_bytes(file)
        self.commit(*actions)

    def require(self, feature):
        """Adds a feature that readers and writers must know."""
        features = set(self._latest("protocol").get("readerFeatures") or [])
        if feature not in features:
            names = sorted(features | {feature} | ({"columnMapping"} if self._mapping else set()))
            versions = {"minReaderVersion": 3, "minWriterVersion": 7}
            self.commit({"protocol": versions | {"readerFeatures": names, "writerFeatures": names}})

    def borrow(self, other):
        """Adds another table's files by their absolute paths, as a shallow clone does."""
        self.commit(*({"add": add | {"path": other._path(add).as_uri()}} for add in other.adds()))

    def commit(self, *actions):
        lines = [{"commitInfo": {"timestamp": 0, "operation": "WRITE"}}, *actions]
        path = self.folder / "_delta_log" / f"{self.version() + 1:020}.json"
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def adds(self, version=None):
        live = {}
        for actions in self._log()[: None if version is None else version + 1]:
            for action in actions:
                if "remove" in action:
                    live.pop(action["remove"]["path"], None)
            live |= {each["add"]["path"]: each["add"] for each in actions if "add" in each}
        return list(live.values())

    def _log(self):
        commits = sorted(self.folder.glob("_delta_log/*.json"))
        return [[json.loads(line) for line in path.read_text().splitlines()] for path in commits]

    def _latest(self, kind):
        return [each[kind] for actions in self._log() for each in actions if kind in each][-1]

    def _schema(self):
        return json.loads(self._latest("metaData")["schemaString"])

    def _path(self, add):
        return self.folder / unquote(add["path"].removeprefix("file://"))

    def _removal(self, add):
        kept = {key: add[key] for key in ("path", "deletionVector") if add.get(key)}
        return {"remove": kept | {"dataChange": True, "deletionTimestamp": 0}}

    def _typed(self, rows):
        schema = deltalake.Schema.from_json(json.dumps(self._schema()))
        return pa.table(rows, pa.schema(schema.to_arrow()))

    def _create(self, schema, partition_by):
        (self.folder / "_delta_log").mkdir(parents=True)
        metadata = {
            "id": str(uuid.uuid5(uuid.NAMESPACE_URL, self.place)),
            "format": {"provider": "parquet", "options": {}},
            "partitionColumns": list(partition_by),
            "configuration": {"delta.columnMapping.mode": self._mapping},
        }
        protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
        self.commit({"protocol": protocol}, self._metadata(metadata, self._schema_of(schema)))

    def _metadata(self, metadata, schema):
        if self._mapping:
            metadata["configuration"]["delta.columnMapping.maxColumnId"] = str(next(self._names))
        return {"metaData": metadata | {"schemaString": json.dumps(schema)}}

    def _schema_of(self, schema):
        def name_physically(node):
            if self._mapping and "metadata" in node:
                number = next(self._names)
                node["metadata"] = {COLUMN_ID: number, PHYSICAL_NAME: f"col-{number}"}
            return node

        text = deltalake.Schema.from_arrow(schema).to_json()
        return json.loads(text, object_hook=name_physically)

    def _field(self, kind, name):
        return next((field for field in _fields(kind) if field["name"] == name), None)

    def _change_fields(self, name, change, renamed=None):
        metadata = self._latest("metaData")
        kind = schema = self._schema()
        *parents, last = _parts(name)
        for parent in parents:
            kind = self._field(kind, parent)["type"]
        change(_fields(kind), self._field(kind, last))
        columns = [(renamed or {}).get(each, each) for each in metadata["partitionColumns"]]
        self.commit(self._metadata(metadata | {"partitionColumns": columns}, schema))

    def _write(self, rows, **options):
        rows, schema = self._typed(rows), self._schema()
        stored = pa.schema(_physical(pa.struct(rows.schema), schema))
        names = dict(zip(rows.column_names, stored.names, strict=True))
        partition_by = [names[name] for name in self._latest("metaData")["partitionColumns"]]
        columns = [
            column.combine_chunks().view(field.type)
            for column, field in zip(rows.columns, stored, strict=True)
        ]
        rows, groups = pa.table(columns, stored), {}
        for number in range(len(rows)):
            values = tuple(rows[name][number].cast(pa.string()).as_py() for name in partition_by)
            groups.setdefault(values, []).append(number)
        for values, numbers in groups.items():
            path = self.folder / f"part {next(self._names)}.parquet"
            pq.write_table(rows.take(numbers).drop_columns(partition_by), path, **options)
            add = {
                "path": quote(path.name),
                "partitionValues": dict(zip(partition_by, values, strict=True)),
                "size": path.stat().st_size,
                "stats": json.dumps({"numRecords": len(numbers)}),
            }
            yield {"add": add | {"modificationTime": 0, "dataChange": True}}


def _parts(name):
    return (name,) if isinstance(name, str) else name


def _fields(kind):
    """The fields of a Delta struct, or of the struct in an array or among a map's values."""
    return kind.get("fields") or _fields(kind.get("elementType") or kind["valueType"])


def _physical(kind, delta):
    """An Arrow type under the names and ids that a Delta type has in its files."""
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _physical(kind.item_type, delta["valueType"]))
    if pa.types.is_list(kind):
        return pa.list_(_physical(kind.value_type, delta["elementType"]))
    if not pa.types.is_struct(kind):
        return kind
    fields = []
    for field, entry in zip(kind, delta["fields"], strict=True):
        notes = entry["metadata"]
        field = pa.field(notes.get(PHYSICAL_NAME, field.name), _physical(field.type, entry["type"]))
        fields.append(_with_id(field, notes[COLUMN_ID]) if COLUMN_ID in notes else field)
    return pa.struct(fields)


class Iceberg(Lake):
    """A table of a catalog. With ``hinted``, its folder always names its current metadata."""

    def __init__(self, folder, rows, partition_by=(), *, hinted=True, properties=None):
        self.folder = Path(folder).absolute()
        self._names = itertools.count(1)
        self._hinted = hinted
        self.folder.mkdir(parents=True)
        self.catalog = SqlCatalog(
            "lake", uri=f"sqlite:///{self.folder}.db", warehouse=self.folder.parent.as_uri()
        )
        self.catalog.create_namespace("shop")
        rows = pa.table(rows)
        self._table = self.catalog.create_table(
            "shop.rows", rows.schema, f"file://{self.folder}", properties=properties or {}
        )
        self.partition_by(*partition_by)
        if len(rows):
            self.append(rows)

    @property
    def table(self):
        return self.catalog.load_table("shop.rows")

    @property
    def metadata_file(self):
        return self._table.metadata_location.removeprefix("file://")

    @property
    def place(self):
        return str(self.folder) if self._hinted else self.metadata_file

    def scan(self):
        return self._table.scan().to_arrow()

    def files(self):
        return sorted(file.file_path.removeprefix("file://") for file in self._data_files())

    def version(self):
        return self._table.metadata.current_snapshot_id

    def append(self, rows):
        self._table.append(self._typed(rows))
        self._committed()

    def overwrite(self, rows):
        self._table.overwrite(self._typed(rows))
        self._committed()

    def delete(self, column, values):
        """Rewrites the files without the rows."""
        self._table.delete(f"{column} in ({', '.join(map(repr, values))})")
        self._committed()

    def compact(self):
        self.overwrite(self.scan())

    def restore(self, version):
        self._table.manage_snapshots().set_current_snapshot(version).commit()
        self._committed()

    def add_column(self, name, kind, **options):
        """A name is a tuple for a field inside a column."""
        kind = self.catalog._convert_schema_if_needed(pa.schema({"new": kind})).fields[0].field_type
        self._change_schema("add_column", name, kind, **options)

    def rename(self, name, new):
        *parents, last = _parts(name)
        self._change_schema("rename_column", (*parents, last), new)

    def drop(self, name):
        self._change_schema("delete_column", name)

    def promote(self, name):
        """Widens an int to a long."""
        self._change_schema("update_column", name, LongType())

    def partition_by(self, *columns, transform="identity"):
        """Replaces the partitioning of the files to come."""
        with self._table.update_spec() as update:
            for field in self._table.spec().fields:
                update.remove_field(field.name)
            for column in columns:
                update.add_field(column, transform)
        self._committed()

    def add_file(self, rows, **options):
        """Appends a file of pyarrow's, which has no field ids."""
        path = self._new_path("plain.parquet")
        pq.write_table(pa.table(rows), path, **options)
        self._table.add_files([f"file://{path}"])
        self._committed()

    def add_bare_file(self, rows, *partition):
        """Appends a file that leaves its partition columns to the manifest, as Hive's do."""
        rows, path = pa.table(rows), self._new_path("bare.parquet")
        find = self._table.schema().find_field
        schema = pa.schema(_with_id(field, find(field.name).field_id) for field in rows.schema)
        pq.write_table(rows.cast(schema), path)
        with self._table.transaction() as change, change.update_snapshot().fast_append() as append:
            append.append_data_file(self._entry(path, len(rows), Record(*partition)))
        self._committed()

    def hide(self, column, values):
        """Deletes rows by position delete files, one for each partition."""
        groups = {}
        for file, positions in self._found(column, values):
            rows = groups.setdefault((file.spec_id, file.partition), [])
            rows += [{"file_path": file.file_path, "pos": position} for position in positions]
        fields = pa.field("file_path", pa.string(), False), pa.field("pos", pa.int64(), False)
        schema = pa.schema(map(_with_id, fields, [PATH_ID, POSITION_ID]))
        deletes = []
        for (spec, partition), rows in groups.items():
            path = self._new_path("deletes.parquet")
            pq.write_table(pa.Table.from_pylist(rows, schema).sort_by("file_path"), path)
            content = manifest.DataFileContent.POSITION_DELETES
            deletes.append((spec, self._entry(path, len(rows), partition, content=content)))
        self._commit_deletes(deletes)

    def hide_by_equality(self, column, values):
        """pyiceberg cannot scan the table after this."""
        field = self._table.schema().as_arrow().field(column)
        path = self._new_path("equal.parquet")
        pq.write_table(pa.table([values], pa.schema([field])), path)
        content = manifest.DataFileContent.EQUALITY_DELETES
        ids = [self._table.schema().find_field(column).field_id]
        self._commit_deletes(
            [(0, self._entry(path, len(values), Record(), content=content, equality_ids=ids))]
        )

    def finish_with_vectors(self, column, values):
        """Deletes rows by deletion vectors in one Puffin file, and goes to version 3."""
        path = self._new_path("vectors.puffin")
        body, blobs, found = bytearray(b"PFA1"), [], list(self._found(column, values))
        for file, positions in found:
            vector = _framed(_roaring(positions))
            notes = {"referenced-data-file": file.file_path, "cardinality": str(len(positions))}
            blob = {"type": "deletion-vector-v1", "fields": [POSITION_ID], "properties": notes}
            blob |= {"snapshot-id": -1, "sequence-number": -1}
            blobs.append(blob | {"offset": len(body), "length": len(vector)})
            body += vector
        footer = json.dumps({"blobs": blobs}).encode()
        path.write_bytes(body + b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1")
        deletes = []
        for (file, positions), blob in zip(found, blobs, strict=True):
            details = {
                "_table_format_version": 3,
                "content": manifest.DataFileContent.POSITION_DELETES,
                "file_format": manifest.FileFormat.PUFFIN,
                "referenced_data_file": file.file_path,
                "content_offset": blob["offset"],
                "content_size_in_bytes": blob["length"],
            }
            entry = self._entry(path, len(positions), file.partition, **details)
            deletes.append((file.spec_id, entry))
        self._commit_deletes(deletes, layout=3)
        self.finish_as_version_3()

    def finish_as_version_3(self, **defaults):
        """Gives columns initial defaults. The table leaves its catalog, and cannot change again."""
        metadata = json.loads(Path(self.metadata_file).read_text())
        for field in metadata["schemas"][-1]["fields"]:
            if field["name"] in defaults:
                field["initial-default"] = field["write-default"] = defaults[field["name"]]
        number = len(list(self.folder.glob("metadata/*.metadata.json")))
        path = self.folder / "metadata" / f"{number:05}-{uuid.UUID(int=number)}.metadata.json"
        path.write_text(json.dumps(metadata | {"format-version": 3, "next-row-id": 0}))
        self._table = StaticTable.from_metadata(f"file://{path}")
        self._committed()

    def hint(self, text):
        (self.folder / "metadata" / "version-hint.text").write_text(text)

    def _committed(self):
        if self._hinted:
            self.hint(os.path.basename(self.metadata_file))

    def _typed(self, rows):
        return pa.table(rows, self._table.schema().as_arrow())

    def _change_schema(self, method, *arguments, **options):
        with self._table.update_schema() as update:
            getattr(update, method)(*arguments, **options)
        self._committed()

    def _new_path(self, suffix):
        (self.folder / "data").mkdir(exist_ok=True)
        return self.folder / "data" / f"{next(self._names)}-{suffix}"

    def _data_files(self):
        return [task.file for task in self._table.scan().plan_files()]

    def _found(self, column, values):
        """Each data file with such rows, and their positions."""
        number = str(self._table.schema().find_field(column).field_id).encode()
        for file in self._data_files():
            path = file.file_path.removeprefix("file://")
            names = {
                (field.metadata or {}).get(b"PARQUET:field_id"): field.name
                for field in pq.read_schema(path)
            }
            if positions := _positions(path, names.get(number, column), values):
                yield file, sorted(positions)

    def _entry(self, path, count, partition, **details):
        details = {
            "content": manifest.DataFileContent.DATA,
            "file_format": manifest.FileFormat.PARQUET,
        } | details
        return manifest.DataFile.from_args(
            file_path=f"file://{path}",
            partition=partition,
            record_count=count,
            file_size_in_bytes=path.stat().st_size,
            **details,
        )

    def _commit_deletes(self, deletes, layout=2):
        with self._table.transaction() as change:
            producer = _DeleteCommit(Operation.DELETE, change, self._table.io)
            producer.deletes, producer.layout = deletes, layout
            producer.commit()
        self._committed()


class _DeleteManifest(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes", "format-version": str(self.layout)}

    def new_writer(self):
        schema = self._with_partition(self.layout)
        return AvroOutputFile(self._output_file, schema, "manifest_entry", schema, self._meta)


class _DeleteCommit(_FastAppendFiles):
    def _manifests(self):
        made = []
        for spec, file in self.deletes:
            output = self.new_manifest_output()
            writer = _DeleteManifest(
                self.spec(spec), self.schema(), output, self.snapshot_id, "null"
            )
            writer.layout = self.layout
            with writer:
                writer.add(manifest.ManifestEntry.from_args(data_file=file))
            made.append(writer.to_manifest_file())
        return made + self._existing_manifests()


FORMATS = {"delta": Delta, "iceberg": Iceberg}
# The tables whose columns can be renamed and dropped.
EVOLVING = {
    "delta by name": functools.partial(Delta, mapping="name"),
    "delta by id": functools.partial(Delta, mapping="id"),
    "iceberg": Iceberg,
}


def for_each(makers):
    """Runs a test with each of these as ``make``."""
    return pytest.mark.parametrize("make", makers.values(), ids=makers)


def assert_reads(index, lake, key, values, count):
    """The index gives the library's rows, so many of them, both stale and refreshed."""
    expected = contents(lake.matching(key, values))
    assert len(expected[1]) == count, expected
    assert (found := contents(index.read(values))) == expected, ("stale", found, expected)
    index.refresh()
    assert (found := contents(index.read(values))) == expected, ("refreshed", found, expected)
