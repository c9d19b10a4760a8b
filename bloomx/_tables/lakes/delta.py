"""Delta tables, through deltalake."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import numpy as np

from bloomx._extras import require
from bloomx._files.place import Place
from bloomx._files.remote import Remote, is_url
from bloomx._tables.columns import find_column
from bloomx._tables.lakes.finding import DELTA
from bloomx._tables.lakes.snapshot import LibraryFile, Log, Snapshot, local_path, stored_id
from bloomx._types import Rows

deltalake, pa = require("deltalake", "delta"), require("pyarrow", "delta")

# Any other reader feature may change what a data file means.
_KNOWN_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("typeWidening", "typeWidening-preview", "variantType", "variantType-preview"),
}
# What deltalake calls the options of s3fs, gcsfs and adlfs.
_OPTIONS = {
    "s3": {
        "key": "aws_access_key_id",
        "secret": "aws_secret_access_key",
        "token": "aws_session_token",
        "region_name": "aws_region",
        "endpoint_url": "aws_endpoint_url",
        "profile": "aws_profile",
        "anon": "aws_skip_signature",
        **{name: name for name in ("aws_access_key_id", "aws_secret_access_key")},
        "aws_session_token": "aws_session_token",
    },
    "gs": {"token": "google_application_credentials"},
    "abfs": {
        **{name: name for name in ("account_name", "account_key", "sas_token")},
        **{name: name for name in ("tenant_id", "client_id", "client_secret")},
    },
}
_ESCAPED_BYTES = re.compile(rb"(\\u00[0-9A-F]{2})+")


class DeltaLog(Log):
    format = DELTA

    def __init__(self, table: Any) -> None:
        """Of a DeltaTable, only its place and its options count."""
        if isinstance(table, Place):
            self.place = table
            self.options = _translated(table) if isinstance(table, Remote) else None
        else:
            self.place, self.options = _place_of(table.table_uri), table._storage_options
            self.is_borrowed = not self.place.path

    def _read(self) -> Snapshot:
        # deltalake takes a path for a URL, in which % and # mean other things.
        path = self.place.path
        uri = f"file://{re.sub('[%#? ]', _quoted, path)}" if path else self.place.address
        with self.naming_errors():
            table = deltalake.DeltaTable(uri, storage_options=self.options)
            if unknown := sorted(set(table.protocol().reader_features or ()) - _KNOWN_FEATURES):
                raise ValueError(f"it needs the reader feature {', '.join(unknown)}")
            return _DeltaSnapshot(self, table)


class _DeltaSnapshot(Snapshot):
    deletions = "deletion vectors"

    def __init__(self, log: DeltaLog, table: Any) -> None:
        self._log, self._table, metadata = log, table, table.metadata()
        self.identity, self.fields = metadata.id, pa.schema(table.schema().to_arrow())
        self._mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        self._partitions = metadata.partition_columns
        self._adds = adds = pa.RecordBatchReader.from_stream(table.get_add_actions()).read_all()
        names = list(map(unquote, adds["path"].to_pylist()))
        self._rows = dict(zip(names, range(len(names)), strict=True))
        columns = adds["modification_time"].to_pylist(), names, adds["size_bytes"].to_pylist()
        self.sizes = {name: size for _, name, size in sorted(zip(*columns, strict=True))}
        self._has_vectors = "deletionVectors" in (table.protocol().reader_features or ())

    def place(self, name: str) -> Place:
        log, is_outside = self._log, name.startswith(("/", "file:")) or is_url(name)
        if is_outside and (path := local_path(name)):
            return path
        place = Remote(name, log.place.options) if is_outside else log.place / name
        if place.path or not log.is_borrowed:
            return place
        store, inner = (self._store(str(place.parent)), place.name) if is_outside else (None, name)
        opener = (store or self._own_store).open_input_file
        return LibraryFile(place.address, self.sizes[name], lambda: opener(inner))

    def field_identity(self, field: Any) -> str:
        if self._mapping == "none":
            return str(field.name)
        return str((field.metadata or {}).get(b"delta.columnMapping.physicalName", b"").decode())

    def position(self, field: Any, stored: Sequence[Any]) -> int | None:
        ids = list(map(stored_id, stored))
        if self._mapping == "id" and any(ids):
            wanted = field.metadata[b"delta.columnMapping.id"]
            return ids.index(wanted) if wanted in ids else None
        return find_column(self.field_identity(field), [one.name for one in stored], "the file")

    def constants(self, name: str) -> dict[tuple[str, ...], Any]:
        if not self._partitions:
            return {}
        values = self._adds["partition"][self._rows[name]]
        return {(one,): _unescaped(values[one]) for one in self._partitions}

    def has_deleted_rows(self, name: str) -> bool:
        return self._has_vectors and self._adds["deletion_vector"][self._rows[name]].is_valid

    def deleted_rows(self, name: str) -> Rows:
        is_live = self._vectors[str(self.place(name).resolved)]
        bits = np.unpackbits(np.frombuffer(is_live.buffers()[1], np.uint8), bitorder="little")
        return np.flatnonzero(bits[is_live.offset :][: len(is_live)] == 0)

    @cached_property
    def _vectors(self) -> dict[str, Any]:
        """deltalake gives those of all files, or of none."""
        with self._log.naming_errors():
            vectors = pa.RecordBatchReader.from_stream(self._table.deletion_vectors()).read_all()
        places = map(_place_of, vectors["filepath"].to_pylist())
        masks = (one.values for one in vectors["selection_vector"])
        return {str(place.resolved): mask for place, mask in zip(places, masks, strict=True)}

    @cached_property
    def _own_store(self) -> Any:
        return self._store(self._log.place.address, self.sizes)

    def _store(self, url: str, sizes: dict[str, int] | None = None) -> Any:
        return require("deltalake.fs", "delta").DeltaStorageHandler(url, self._log.options, sizes)


def _place_of(uri: str) -> Place:
    return local_path(plain := unquote(uri).rstrip("/")) or Remote(plain, {})


def _quoted(found: re.Match[str]) -> str:
    return f"%{ord(found[0]):02X}"


def _translated(place: Remote) -> dict[str, str]:
    protocols, settings = place.store_settings()
    settings = settings | (settings.get("client_kwargs") or {})
    names = next((_OPTIONS[one] for one in protocols if one in _OPTIONS), {})
    options = {
        theirs: str(value).lower() if value is True else value
        for ours, theirs in names.items()
        if (value := settings.get(ours)) is True or (value and isinstance(value, str))
    }
    endpoint = options.get("aws_endpoint_url") or os.environ.get("AWS_ENDPOINT_URL", "")
    is_plain = place.address.startswith("http://") or endpoint.startswith("http://")
    return options | ({"allow_http": "true"} if is_plain else {})


def _unescaped(value: Any) -> Any:
    """deltalake escapes the bytes of a partition's value, and gives them back so."""
    if pa.types.is_binary(value.type) and _ESCAPED_BYTES.fullmatch(escaped := value.as_py() or b""):
        return bytes.fromhex(escaped.replace(b"\\u00", b"").decode())
    return value if value.is_valid else None
