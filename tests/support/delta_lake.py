"""Delta tables. What deltalake cannot write is written here, from the specification."""

import itertools
import json
import struct
import uuid
from pathlib import Path
from urllib.parse import quote, unquote

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq

from support.lake import Lake, as_vector, framed_vector, name_parts, plain, positions_of, with_id

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
PHYSICAL_NAME, COLUMN_ID = "delta.columnMapping.physicalName", "delta.columnMapping.id"


def _z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))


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
        field = self._schema_of(pa.schema({name_parts(name)[-1]: kind}))["fields"][0]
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
            positions = before | (positions_of(path, stored, values) if has_column else set())
            if positions == before:
                continue
            vector = as_vector(positions)
            entry = {"sizeInBytes": len(vector), "cardinality": len(positions)}
            if inline:
                entry |= {"storageType": "i", "pathOrInlineDv": _z85(vector)}
            else:
                entry |= {"storageType": "u", "pathOrInlineDv": _z85(name.bytes)}
                entry["offset"] = len(file)
                file += framed_vector(vector)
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
        *parents, last = name_parts(name)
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
        fields.append(with_id(field, notes[COLUMN_ID]) if COLUMN_ID in notes else field)
    return pa.struct(fields)
