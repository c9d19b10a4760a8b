"""Iceberg tables. What pyiceberg cannot write is written here, from the specification."""

import itertools
import json
import os
import struct
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.typedef import Record
from pyiceberg.types import LongType

from support.lake import Lake, as_vector, framed_vector, name_parts, positions_of, with_id

PATH_ID, POSITION_ID = 2147483546, 2147483545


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
        *parents, last = name_parts(name)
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
        schema = pa.schema(with_id(field, find(field.name).field_id) for field in rows.schema)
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
        schema = pa.schema(map(with_id, fields, [PATH_ID, POSITION_ID]))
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
            vector = framed_vector(as_vector(positions))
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
            if positions := positions_of(path, names.get(number, column), values):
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
